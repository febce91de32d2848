"""A session as a whole: what reports, timelines and analyses are rendered from."""

from dataclasses import dataclass, field

from debriefd.core.events import Call, Event, Result
from debriefd.processors.base import Facts
from debriefd.processors.outcomes import Conclusions
from debriefd.sources.base import Identity, Tally


@dataclass(slots=True)
class Stream:
    """One thread's events, in the transcript's order."""

    identity: Identity
    path: str
    size: int
    events: list[Event]
    tally: Tally
    facts: Facts


@dataclass(slots=True)
class Session:
    main: Stream
    children: list[Stream] = field(default_factory=list)
    """Sub-agents, whichever file they were written to. `identity.call` is set where the call is known."""
    conclusions: Conclusions = field(default_factory=Conclusions)
    gone: bool = False
    """The transcript has been deleted, and this is what the store kept."""

    @property
    def skipped(self) -> int:
        """The records that could not be read."""
        return sum(sum(each.tally.skipped.values()) for each in (self.main, *self.children))

    def child_of(self, call: Call) -> Stream | None:
        return next((child for child in self.children if child.identity.call == call.key), None)


def calls_with_results(events: list[Event]) -> list[tuple[Call, Result | None]]:
    results = {event.key: event for event in events if type(event) is Result}
    return [(event, results.get(event.key)) for event in events if type(event) is Call]
