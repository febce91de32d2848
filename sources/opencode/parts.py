"""The parts of a response, its texts and its calls, in one shape for 1.x and 2.x. Nothing is masked yet."""

from dataclasses import dataclass
from typing import NamedTuple

from debriefd.core.events import ErrorCause
from debriefd.core.text import VALUE, clip, count, items, mapping, string
from debriefd.sources.jsonl import Record
from debriefd.sources.records import error_cause

_YEAR_8000 = 190_000_000_000_000


class Text(NamedTuple):
    text: str
    thought: bool


@dataclass(slots=True)
class Tool:
    id: str
    name: str
    status: str
    input: Record
    metadata: Record
    started: int
    ended: int
    output: str
    """Or the error's message."""
    error: str = ""
    """The error's type, which only 2.x records."""

    @property
    def final(self) -> bool:
        return self.status in ("completed", "error")


def millis(value: object) -> int:
    """A believable time in milliseconds since the epoch, or 0."""
    return int(value) if isinstance(value, int | float) and 1 < value < _YEAR_8000 else 0


def _tool(id: object, name: object, state: Record, started: object, ended: object, output: str) -> Tool:
    status, arguments = string(state.get("status")), mapping(state.get("input"))
    metadata = mapping(state.get("metadata"))
    return Tool(string(id), string(name), status, arguments, metadata, millis(started), millis(ended), output)


def tool_part(part: Record) -> Tool:
    state = mapping(part.get("state"))
    time = mapping(state.get("time"))
    output = string(state.get("error" if state.get("status") == "error" else "output"))
    return _tool(part.get("callID"), part.get("tool"), state, time.get("start"), time.get("end"), output)


def tool_content(part: Record) -> Tool:
    state, time = mapping(part.get("state")), mapping(part.get("time"))
    error = mapping(state.get("error"))
    texts = [string(mapping(block).get("text")) for block in items(state.get("content"))]
    code = count(mapping(state.get("metadata")).get("exit"))
    if code and texts[-1:] == [f"Exited with code {code}"]:
        texts.pop()
    output = string(error.get("message")) or "\n".join(filter(None, texts))
    tool = _tool(part.get("id"), part.get("name"), state, time.get("created"), time.get("completed"), output)
    tool.error = string(error.get("type"))
    return tool


# Reads the error that OpenCode stores when a request to the model has failed for good.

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
