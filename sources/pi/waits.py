"""Follows whether pi works or waits. It records neither that it is scripted nor that it will retry."""

import re
from dataclasses import dataclass

from debriefd.sources.api_errors import error_cause
from debriefd.sources.base import Reading
from debriefd.sources.events import ApiError, EndReason, ErrorCause, Mode, TurnEnd
from debriefd.sources.records import At
from debriefd.sources.text import VALUE, clip, digest, epoch

_UNTYPED = 2
"""Seconds from the client's start within which a prompt came from its command line."""
_RETRIES: dict[ErrorCause, int] = {"rate-limit": 3, "overloaded": 3, "network": 3, "context": 1}
"""How often it tries again by default. It meets a full context by compacting."""
_STATUS = re.compile(r"\b[45]\d\d\b")
_CUT_OFF = re.compile(r"terminated|other side closed|stream was interrupted|ENOTFOUND|EAI_AGAIN")
_SPENT = re.compile(r"quota exceeded|out of budget|reached (?:your monthly|today's) ", re.IGNORECASE)


@dataclass(slots=True)
class Waits:
    working: bool = False
    started: str = ""
    """When the client had got ready, until the first prompt after that."""
    headless: bool | None = None
    failures: int = 0

    def prompted(self, at: At, reading: Reading) -> None:
        """A second prompt is taken to show a person, as under `pi "words"`."""
        is_first = bool(self.started) and at[0] >= self.started  # A fork's copies are older.
        self.set_headless(is_first and epoch(at[0]) - epoch(self.started) < _UNTYPED, at, reading)
        self.started = "" if is_first else self.started
        self.working, self.failures = True, 0

    def set_headless(self, headless: bool, at: At, reading: Reading) -> None:
        if headless != self.headless:
            self.headless = headless
            reading.events.append(Mode(digest(str(headless)), *at, headless, asks=False))

    def end(self, reason: EndReason, key: str, at: At, reading: Reading) -> None:
        self.working, self.failures = False, 0
        reading.events.append(TurnEnd(key, *at, reason))

    def failed(self, message: str, key: str, at: At, reading: Reading) -> None:
        status = _STATUS.search(message, 0, 30)
        cause = error_cause(message, int(status[0]) if status else 0)
        if _SPENT.search(message, 0, 1000):
            cause = "usage-limit"
        elif cause == "other" and _CUT_OFF.search(message, 0, 1000):
            cause = "network"
        self.failures += 1
        retrying = self.failures <= _RETRIES.get(cause, 0)
        reading.events.append(ApiError(key, *at, "api-error", clip(message, 2 * VALUE), cause, retrying))
        if not retrying:
            self.end("error", key, at, reading)
