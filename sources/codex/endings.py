"""How a Codex turn ends, and why a request to the model failed."""

from collections.abc import Callable
from dataclasses import dataclass

from debriefd.sources.api_errors import error_cause
from debriefd.sources.base import Reading
from debriefd.sources.codex.tools import object_in
from debriefd.sources.events import ApiError, EndReason, Notice, TurnEnd
from debriefd.sources.jsonl import Record
from debriefd.sources.records import At
from debriefd.sources.text import VALUE, clip, count, epoch, iso_time, mapping, string

ENDS = frozenset({"task_complete", "turn_complete", "turn_aborted"})
ERRORS = frozenset({"error", "stream_error"})
_NOT_THE_MODELS = ("thread_rollback_failed", "active_turn_not_steerable")
_YEAR_8000 = 190_000_000_000

KeyOf = Callable[[str], str]


@dataclass(slots=True)
class Endings:
    owed: bool = False
    """A prompt or a call has not been followed by a reply."""
    told: bool = False
    """An error has ended the turn, ahead of the turn's own last record."""
    resets: str = ""
    """When the allowance comes back, if the latest word on it was that it is spent."""

    def limits(self, limits: Record, time: str) -> None:
        windows = [window for name in ("primary", "secondary") if (window := mapping(limits.get(name)))]
        if windows:
            ends = [
                count(window.get("resets_at")) or epoch(time) + count(window.get("resets_in_seconds"))
                for window in windows
                if isinstance(used := window.get("used_percent"), int | float) and used >= 100
            ]
            self.resets = iso_time(max(ends)) if ends and epoch(time) < max(ends) < _YEAR_8000 else ""

    def error(self, event: Record, key_of: KeyOf, at: At, reading: Reading) -> None:
        retrying = event["type"] == "stream_error"
        if not self.told and not any(name in str(event.get("codex_error_info")) for name in _NOT_THE_MODELS):
            reading.events.append(self._failure(event, retrying, key_of, at))
            if not retrying:
                reading.events.append(TurnEnd(key_of("end"), *at, "error"))
                self.told = True

    def end(self, event: Record, answered: bool, key_of: KeyOf, at: At, reading: Reading) -> None:
        """`answered` says that the model has responded at all in this turn."""
        reason: EndReason = "done"
        if event["type"] == "turn_aborted":
            reason = "interrupted"
            if event.get("reason") == "interrupted":
                reading.events.append(Notice(key_of("interrupt"), *at, "interrupt"))
        elif error := event.get("error") or self._unrecorded_limit(at[0]):
            reason = "error"
            if not self.told:
                reading.events.append(self._failure(mapping(error), False, key_of, at))
        elif self.owed and not answered:
            reason = "error"  # Older versions keep no record of a failed request.
        if not self.told:
            reading.events.append(TurnEnd(key_of("end"), *at, reason))
        self.owed = self.told = False

    def _unrecorded_limit(self, time: str) -> Record:
        return {"message": "Usage limit reached"} if self.owed and self.resets > time else {}

    def _failure(self, error: Record, retrying: bool, key_of: KeyOf, at: At) -> ApiError:
        message, info = string(error.get("message")), error.get("codex_error_info")
        text = clip(string(mapping(object_in(message).get("error")).get("message")) or message, VALUE)
        # The kind is a name, or an object with that name as its one key.
        kind, details = next(iter(mapping(info).items()), (string(info), None))
        cause = error_cause(f"{kind} {message}", count(mapping(details).get("http_status_code")))
        resets = self.resets if cause in ("usage-limit", "rate-limit") and self.resets > at[0] else ""
        return ApiError(key_of(f"api-error{text}"), *at, "api-error", text, cause, retrying, resets)
