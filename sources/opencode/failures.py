"""Reads the error that OpenCode stores when a request to the model has failed for good."""

from typing import NamedTuple

from debriefd.sources.api_errors import error_cause
from debriefd.sources.events import ErrorCause
from debriefd.sources.jsonl import Record
from debriefd.sources.text import VALUE, clip, count, mapping, string

_A_YEAR = 366 * 86_400_000


class Failure(NamedTuple):
    text: str
    """Masked and clipped."""
    cause: ErrorCause
    wait: int = 0
    """The milliseconds until the provider will take a request again, if it said."""
    wait_follows: bool = False
    """2.x has that only on the `idle` row that comes next."""


def error_name(error: Record) -> str:
    return string(error.get("name")) or string(error.get("type"))


def failure_of(error: Record, row: Record) -> Failure:
    name, details = error_name(error), mapping(error.get("data")) or error
    text = string(details.get("message")) or name or "error"
    status = count(details.get("statusCode") or details.get("status"))
    headers = mapping(details.get("responseHeaders"))
    wait = (
        count(row.get("retryAfterMs") or error.get("retryAfterMs"))
        or _number(headers.get("retry-after-ms"))
        or _number(headers.get("retry-after")) * 1000
    )
    cause = error_cause(f"{name} {text[:500]} {string(details.get('responseBody'))}", status)
    return Failure(clip(text, VALUE), cause, wait if wait < _A_YEAR else 0, error.get("status") == 429)


def _number(header: object) -> int:
    whole = string(header).partition(".")[0]
    return int(whole) if whole.isdecimal() and len(whole) < 12 else 0
