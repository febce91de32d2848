"""Follows whether Copilot CLI's main agent works or waits."""

from dataclasses import dataclass, field

from debriefd.core.events import Activity, ApiError, Awaited, EndReason, ErrorCause, Mode, TurnEnd
from debriefd.core.text import COMMAND, VALUE, clip, count, digest, label, mapping, string
from debriefd.sources.base import Reading
from debriefd.sources.jsonl import Record
from debriefd.sources.records import At, error_cause

_SCRIPTED = "You are running in non-interactive mode"
_SUBJECTS = ("fullCommandText", "fileName", "path", "url", "toolName", "intention", "kind")
_MOST_REQUESTS = 30
_CAUSES: dict[str, ErrorCause] = {
    "quota": "usage-limit",
    "rate_limit": "rate-limit",
    "context_limit": "context",
    "authentication": "auth",
    "authorization": "auth",
}


@dataclass(slots=True)
class Waits:
    working: bool = False
    said_last: bool = False
    """The last response made no call, or declared the task complete."""
    refused: bool = False
    """Since the last response, the user has rejected a call."""
    headless: bool = False
    requests: list[str] = field(default_factory=list)
    """The keys of the open requests for permission, sub-agents' too."""

    def prompted_with(self, system_prompt: str, at: At, reading: Reading) -> None:
        """Only the system prompt tells a run under `-p` from one in a terminal."""
        headless = _SCRIPTED in system_prompt[:1000]
        if headless != self.headless:
            self.headless = headless
            reading.events.append(Mode(digest(str(headless)), *at, headless, not headless))

    def end(self, reason: EndReason, key: str, at: At, reading: Reading, wakes: Awaited = "") -> None:
        self.working = self.said_last = self.refused = False
        reading.events.append(TurnEnd(key, *at, reason, True, bool(wakes), wakes))

    def step_ended(self, key: str, wakes: Awaited, at: At, reading: Reading) -> None:
        """What the client calls the end of a turn follows each response and its calls."""
        if self.said_last:
            self.end("done", key, at, reading, wakes)
        elif self.refused:
            reading.events.append(TurnEnd(key, *at, "interrupted", certain=False))

    def failed(self, error: Record, key: str, thread: str, at: At, reading: Reading) -> None:
        message, kind = string(error.get("message")), string(error.get("errorType"))
        cause = _CAUSES.get(kind) or error_cause(f"{kind} {message}", count(error.get("statusCode")))
        reading.events.append(ApiError(key, *at, "api-error", clip(message, 2 * VALUE), cause))
        if not thread:
            self.end("error", key, at, reading)

    def asking(self, data: Record, at: At, reading: Reading) -> None:
        key, request = digest(data["requestId"]), mapping(data.get("permissionRequest"))
        if not data.get("resolvedByHook") and len(self.requests) < _MOST_REQUESTS:
            subject = next(filter(None, (string(request.get(name)) for name in _SUBJECTS)), "")
            action = "" if request.get("kind") in ("shell", subject) else label(request.get("kind"))
            self.requests.append(key)
            reading.events.append(Activity(key, *at, "asking", f"{action} {clip(subject, COMMAND)}".strip()))

    def answered(self, key: str | None, at: At, reading: Reading) -> None:
        """End one request for permission, or all."""
        for each in [each for each in self.requests if key in (None, each)]:
            self.requests.remove(each)
            reading.events.append(Activity(each, *at, "answered"))
