"""Follows whether the main agent works or waits, which each version of the client records differently."""

from dataclasses import dataclass

from debriefd.sources.base import Reading
from debriefd.sources.claude.records import key_of, release
from debriefd.sources.events import Activity, ActivityKind, EndReason, Mode, TurnEnd
from debriefd.sources.jsonl import Record
from debriefd.sources.records import At
from debriefd.sources.text import digest, string

_FINAL = ("end_turn", "stop_sequence", "refusal")
_SCRIPTED = ("sdk-cli", "sdk-py", "claude-code-github-action")
"""Entry points. Not `sdk-ts`, which editors and other apps with a person in front of them use."""
_UNASKED = ("bypassPermissions", "dontAsk", "auto")
_STOP_REASONS_FROM = (2, 1, 64)
_SHELL_PROGRESS = ((2, 1, 9), (2, 1, 71))
_CALL_STARTED_FROM = (2, 1, 358)
TIMER = "timer"
"""Stands for the id of any scheduled prompt."""


@dataclass(slots=True)
class Waits:
    working: bool = False
    """The model has responded since the last certain end."""
    wakes: bool = False
    """As last sent. Only the last mark of an end may know of it."""
    queued: bool = False
    version: tuple[int, ...] = ()
    headless: bool = False
    asks: bool = True
    mode: tuple[bool, bool, bool] = (False, True, False)
    """As last sent."""

    def configure(self, record: Record) -> None:
        self.version = release(string(record.get("version"))[:30]) or self.version
        if entry := record.get("entrypoint"):
            self.headless = entry in _SCRIPTED
        if permissions := record.get("permissionMode"):
            self.asks = permissions not in _UNASKED

    def send_mode(self, at: At, reading: Reading) -> None:
        marks = _SHELL_PROGRESS[0] <= self.version <= _SHELL_PROGRESS[1] or self.version >= _CALL_STARTED_FROM
        mode = (self.headless, self.asks and not self.headless, marks)
        if mode != self.mode:
            self.mode = mode
            reading.events.append(Mode(digest(str(mode)), *at, *mode))

    def may_be_last(self, message: Record) -> bool:
        """Whether a line of prose can end the turn. Old versions write it before they know."""
        reason = message.get("stop_reason")
        return reason in _FINAL if reason else () < self.version < _STOP_REASONS_FROM

    def end(self, reason: EndReason, record: Record, at: At, reading: Reading, wakes: bool = False) -> None:
        """Several records can mark one end, and a local command gets such a mark too."""
        if self.working or reason != "done" or wakes > self.wakes:
            self.working, self.wakes = False, wakes
            reading.events.append(TurnEnd(key_of(record), *at, reason, wakes=wakes))

    def set_queued(self, queued: bool, at: At, reading: Reading) -> None:
        if queued != self.queued:
            self.queued = queued
            self.signal("queued" if queued else "dequeued", at, reading)

    def signal(self, kind: ActivityKind, at: At, reading: Reading) -> None:
        reading.events.append(Activity(digest(kind), *at, kind))


def lets_stop(summary: Record) -> bool:
    """Whether the Stop hooks that a `stop_hook_summary` lists have let the turn end."""
    errors = summary.get("hookErrors") or ()
    refused = any("non-blocking" not in string(error)[:80] for error in errors)
    return bool(summary.get("preventedContinuation")) or not refused
