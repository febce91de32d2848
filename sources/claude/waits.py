"""Follows whether the main agent works or waits, which each version of the client records differently."""

import re
from datetime import datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from msgspec import Struct

from debriefd.core.events import Activity, ActivityKind, ApiError, Awaited, EndReason, ErrorCause
from debriefd.core.text import VALUE, clip, count, dig, digest, epoch, iso_time, mapping, string
from debriefd.sources.claude.records import key_of
from debriefd.sources.jsonl import Record
from debriefd.sources.records import error_cause
from debriefd.sources.sender import Sender

_FINAL = ("end_turn", "stop_sequence", "refusal")
_SCRIPTED = ("sdk-cli", "sdk-py", "claude-code-github-action")
"""Entry points. Not `sdk-ts`, which editors and other apps with a person in front of them use."""
_UNASKED = ("bypassPermissions", "dontAsk", "auto")
_STOP_REASONS_FROM = (2, 1, 64)
_SHELL_PROGRESS = ((2, 1, 9), (2, 1, 71))
_CALL_STARTED_FROM = (2, 1, 358)


@lru_cache(maxsize=16)
def _release(version: str) -> tuple[int, ...]:
    """A client's version in a form that can be compared; empty if it is none."""
    found = re.match(r"(\d{1,6})\.(\d{1,6})\.(\d{1,6})", version)
    return tuple(map(int, found.groups())) if found else ()


class Waits(Struct):
    working: bool = False
    """The model has responded since the last certain end."""
    wakes: bool = False
    """As last sent. Only the last mark of an end may know of it."""
    queued: bool = False
    version: tuple[int, ...] = ()
    headless: bool = False
    asks: bool = True
    retrying: ErrorCause | None = None
    """The cause of the error that is being retried."""

    def configure(self, record: Record) -> None:
        self.version = _release(string(record.get("version"))[:30]) or self.version
        if entry := record.get("entrypoint"):
            self.headless = entry in _SCRIPTED
        if permissions := record.get("permissionMode"):
            self.asks = permissions not in _UNASKED

    def send_mode(self, out: Sender) -> None:
        marks = _SHELL_PROGRESS[0] <= self.version <= _SHELL_PROGRESS[1] or self.version >= _CALL_STARTED_FROM
        out.set_mode(self.headless, self.asks, marks)

    def may_be_last(self, message: Record) -> bool:
        """Whether a line of prose can end the turn. Old versions write it before they know."""
        reason = message.get("stop_reason")
        return reason in _FINAL if reason else () < self.version < _STOP_REASONS_FROM

    def end(self, reason: EndReason, record: Record, out: Sender, wakes: Awaited = "") -> None:
        """Several records can mark one end, and a local command gets such a mark too."""
        if self.working or reason != "done" or bool(wakes) > self.wakes:
            self.working, self.wakes = False, bool(wakes)
            out.turn_end(key_of(record), reason, wakes)

    def set_queued(self, queued: bool, out: Sender) -> None:
        if queued != self.queued:
            self.queued = queued
            self.signal("queued" if queued else "dequeued", out)

    def signal(self, kind: ActivityKind, out: Sender) -> None:
        out.send(Activity, digest(kind), kind)

    def retried(self, record: Record, out: Sender) -> None:
        """Take an `api_error` record, which nests the server's answer or the socket's error."""
        error = mapping(record.get("error"))
        body = mapping(dig(error, "error", "error")) or mapping(error.get("error"))
        said = string(body.get("message") or error.get("message") or dig(error, "cause", "code"))
        status = count(error.get("status"))
        cause = error_cause(f"{string(body.get('type'))} {said}", status)
        if cause == "other" and "cause" in error:
            cause = "network"
        if cause != self.retrying:
            self.retrying, text = cause, clip(f"{status or ''} {said}".strip(), VALUE)
            out.send(ApiError, key_of(record), "api-error", text, cause, True)


def lets_stop(summary: Record) -> bool:
    """Whether the Stop hooks that a `stop_hook_summary` lists have let the turn end."""
    errors = summary.get("hookErrors") or ()
    refused = any("non-blocking" not in string(error)[:80] for error in errors)
    return bool(summary.get("preventedContinuation")) or not refused


# Reads why a request to the model failed for good, and when a limit lifts.

_STATUS = re.compile(r"API Error:? \(?(\d{3})\b")
_RESET_EPOCH = re.compile(r"limit reached\|(\d{10})\b")
_RESET_CLOCK = re.compile(
    r"resets? (?:at )?(?:(?P<month>[A-Z][a-z]{2}) (?P<day>\d\d?)(?:, \d{4})?(?:,| at)? )?"
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d))? ?(?P<half>[ap])m \((?P<zone>[\w/+-]{1,40})\)"
)
_MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()


def fatal_error(record: Record, text: str, out: Sender) -> None:
    """From the message that the client writes in the model's place when it gives up."""
    start = text[:1000]
    status = count(record.get("apiErrorStatus")) or (int(found[1]) if (found := _STATUS.match(start)) else 0)
    cause = error_cause(f"{string(record.get('error'))} {start}", status)
    out.send(ApiError, key_of(record), "api-error", clip(text, VALUE), cause, False, _resets(start, out.time))


def _resets(text: str, time: str) -> str:
    """The client names the next such time on the user's clock. Without its zone, that says nothing."""
    if found := _RESET_EPOCH.search(text):
        return iso_time(int(found[1]))
    if not time or not (found := _RESET_CLOCK.search(text)):
        return ""
    try:
        now = datetime.fromtimestamp(epoch(time), ZoneInfo(found["zone"])).replace(second=0, microsecond=0)
        hour = int(found["hour"]) % 12 + 12 * (found["half"] == "p")
        then = now.replace(hour=hour, minute=int(found["minute"] or 0))
        if found["month"]:
            month = _MONTHS.index(found["month"]) + 1
            then = then.replace(year=now.year + (month < now.month), month=month, day=int(found["day"]))
        elif then < now:
            then += timedelta(days=1)
    except (KeyError, OSError, ValueError):  # No such zone, or no such date.
        return ""
    return iso_time(then.timestamp())
