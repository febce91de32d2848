"""The breaks of a session, and a guard's record over many, with its words."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from debriefd.core.acts import guards_named
from debriefd.core.events import Break, Call, Event, Notice, Result, Turn, TurnEnd
from debriefd.core.text import one_line
from debriefd.outputs.phrasing import plural
from debriefd.processors.session import Session


class Broken(NamedTuple):
    guard: str
    agent: str
    session: str
    time: str
    turn: int
    """For a sub-agent's, the turn that started it; 0 if that is unknown."""
    line: int
    """Of the transcript that holds it, which may be a sub-agent's."""
    what: str
    refused: bool
    moment: str

    def as_json(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if name != "moment"}


@dataclass(slots=True)
class Record:
    chances: int = 0
    sessions: int = 0
    """Those with a chance."""
    breaks: list[Broken] = field(default_factory=list)

    def __str__(self) -> str:
        if not self.chances:
            return "no chance to break it"
        chances = f"{plural(self.chances, 'chance')} in {plural(self.sessions, 'session')}"
        refused = sum(each.refused for each in self.breaks)
        breaks = plural(len(self.breaks), "break") if self.breaks else "no break"
        return f"{chances}, {breaks}" + f" ({refused} refused)" * bool(refused)

    def listing(self, most: int | None) -> list[str]:
        """The newest breaks, with the oldest of them first."""
        shown = self.breaks[-most:] if most else self.breaks
        lines = [
            f"  {each.time[:10] or 'no date':10}  {each.session[:13]}  turn {each.turn or '?'}  "
            f"{'refused: ' * each.refused}{one_line(each.what, 160)}"
            for each in shown
        ]
        hidden = len(self.breaks) - len(shown)
        return [f"  ({plural(hidden, 'earlier break')} not shown)"] * bool(hidden) + lines


def breaks_of(session: Session) -> list[Broken]:
    """With its sub-agents', in the order of time."""
    found: dict[tuple[str, str], Broken] = {}
    own = session.main.identity
    for stream in (session.main, *session.children):
        breaks = [event for event in stream.events if type(event) is Break]
        if not breaks:
            continue
        refused = set(_refusals(stream.events))
        starts = (e.turn for e in session.main.events if type(e) is Call and e.key == stream.identity.call)
        started = next(starts, 0)
        for each in breaks:
            turn = each.turn if stream is session.main else started
            where = (own.agent, own.id, each.time, turn, each.line)
            broken = Broken(each.guard, *where, each.what, (each.guard, each.key) in refused, each.moment)
            found.setdefault((each.guard, each.moment), broken)
    return sorted(found.values(), key=lambda each: each.time)


def _refusals(events: list[Event]) -> Iterator[tuple[str, str]]:
    """Each as the guard's id and the key of its break. One client ends the turn before it is refused."""
    ended = ""
    for event in events:
        if type(event) is Result:
            yield from ((guard, event.key) for guard in guards_named(event.reason))
        elif type(event) is Notice and event.kind == "wake":
            yield from ((guard, key) for guard in guards_named(event.text) for key in (event.key, ended))
        elif type(event) in (Turn, TurnEnd):
            ended = event.key if type(event) is TurnEnd else ""
