"""Tells how a turn ends. 2.x records that twice: on the last response, and on the `idle` after it."""

from dataclasses import dataclass, field

from debriefd.core.events import ApiError, EndReason, Event, Notice, Result, TurnEnd
from debriefd.core.text import digest
from debriefd.sources.opencode.messages import Message, time_of
from debriefd.sources.opencode.parts import Failure

At = tuple[str, int, None]
"""An event's time, line and offset."""

_GOES_ON = ("", "tool-calls", "unknown")


@dataclass(slots=True)
class Turns:
    working: bool = False
    """The last response is under way, or its calls all ran and the agent was to go on."""
    stopped: bool = False
    """An interruption or failure has been told since the last response began."""
    ended: bool = False
    """The turn's end has been told."""
    awaited: set[str] = field(default_factory=set)
    """The background sub-agents whose reports will set the agent going again."""
    limited: tuple[Failure, str, At] | None = None
    """A refusal by the provider, with its key and place, of which the next message will say more."""

    def before(self, message: Message, events: list[Event]) -> None:
        if self.limited:
            (failure, own, then), self.limited = self.limited, None
            retrying = message.kind == "assistant"
            wait = message.failure.wait if message.failure and message.kind == "idle" else 0
            resets = time_of(message.created + wait) if wait and message.created else ""
            events.append(ApiError(own, *then, "api-error", failure.text, failure.cause, retrying, resets))
            if not retrying:
                self._end("error", message if message.kind == "idle" else None, own, then, events)
        if message.kind in ("user", "synthetic", "assistant"):
            self.ended = False

    def after_response(self, message: Message, key: str, at: At, over: bool, events: list[Event]) -> None:
        outcomes = {event.outcome for event in events if type(event) is Result}
        rejected = "rejected" in outcomes
        # 2.x ends the turn on a rejection by interrupting it.
        self.stopped = rejected and message.interrupted
        self._stop(message, key, at, events)
        if message.settled and not self.stopped:
            if rejected and not any(event.tag == "UserMessage" for event in events):
                self._end("interrupted", message, key, at, events)  # With a reason given, it goes on.
            elif message.finish not in _GOES_ON:
                # Some providers say `stop` after calls too, and later clients then go on.
                self._end("done", message, key, at, events, certain=not outcomes)
        went_on = bool(outcomes) and not rejected and message.finish != "stop"
        self.working = not self.stopped and (not over or (went_on and message.settled))

    def idle(self, message: Message, key: str, at: At, events: list[Event]) -> None:
        self._stop(message, key, at, events)
        self._end("error" if message.finish == "failed" else "done", message, key, at, events)
        self.working = self.stopped = False

    def _stop(self, message: Message, key: str, at: At, events: list[Event]) -> None:
        told, failure = self.stopped, message.failure
        if message.interrupted:
            if not told:
                events.append(Notice(key, *at, "interrupt"))
            self.stopped = True
            self._end("interrupted", message, key, at, events)
        elif failure and not told:
            self.stopped = True
            if failure.wait_follows and message.kind == "assistant":
                self.limited = failure, key, at
                return
            resets = time_of(message.last_active + failure.wait) if failure.wait and message.created else ""
            events.append(ApiError(key, *at, "api-error", failure.text, failure.cause, resets=resets))
            self._end("error", message, key, at, events)

    def _end(
        self,
        reason: EndReason,
        last: Message | None,
        key: str,
        at: At,
        events: list[Event],
        certain: bool = True,
    ) -> None:
        """A wait runs from here, so this alone takes the time of completion, which an upgrade can move."""
        if not self.ended:
            self.ended = certain
            time = max(at[0], time_of(last.last_active) if last else "")
            end = TurnEnd(digest(f"{key} end"), time, at[1], None, reason, certain, bool(self.awaited))
            end.waits_for = "agent" if end.wakes else ""
            events.append(end)
