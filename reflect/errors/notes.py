"""What reflection remembers of a session, so that it is read once and may then be deleted."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from debriefd.core.events import Call, Event, Reply, UserMessage
from debriefd.core.text import digest, one_line
from debriefd.processors.session import Session
from debriefd.reflect.errors.stumbles import Stumble, find_stumbles

_DEED = 110
_SAID = 140
_MARKUP = re.compile(r"`|\*\*|^#+ ", re.MULTILINE)


@dataclass(frozen=True)
class Lead:
    """What led up to one of the user's messages."""

    time: str
    """The message's."""
    turn: int
    did: str


@dataclass(frozen=True)
class SessionNotes:
    """These are kept for longer than transcripts, so a new field needs a default."""

    agent: str
    id: str
    path: str
    project: str
    root: str
    cwd: str
    started: str
    stumbles: list[Stumble] = field(default_factory=list)
    leads: list[Lead] = field(default_factory=list)

    @property
    def mark(self) -> str:
        """Stands for the session where a report quotes it."""
        return digest(f"{self.agent}:{self.id}")


def notes_of(session: Session) -> SessionNotes:
    main, who = session.main, session.main.identity
    place = (main.facts.project, main.facts.root, who.cwd or main.facts.cwd)
    seen = (find_stumbles(session), list(_leads(main.events)))
    return SessionNotes(who.agent, who.id, main.path, *place, who.started or main.tally.first, *seen)


def _leads(events: Sequence[Event]) -> Iterator[Lead]:
    calls: list[Call] = []
    last: Call | Reply | None = None
    answered = False
    for event in events:
        if isinstance(event, Call | Reply):
            if answered:
                calls, answered = [], False
            last = event
            if isinstance(event, Call) and event.kind != "todo":
                calls.append(event)
        elif type(event) is UserMessage and last:
            answered = True
            yield Lead(event.time, last.turn, _did(calls, last))


def _did(calls: Sequence[Call], last: Call | Reply) -> str:
    """The call that was cut short, or else the last that changed something and the agent's closing words."""
    if isinstance(last, Call):
        return _deed(last, calls)
    changes = [call for call in calls if call.writes]
    said = f"said “{one_line(_MARKUP.sub('', last.text), _SAID)}”"
    return f"{_deed(changes[-1], calls)}, then {said}" if changes else said


def _deed(call: Call, calls: Sequence[Call]) -> str:
    text = one_line(call.text.replace("`", "'"), _DEED)
    if call.kind == "edit" and call.targets:
        name = one_line(call.targets[0].replace("\\", "/").rpartition("/")[2].replace("`", "'"), _DEED)
        others = len({path for each in calls if each.kind == "edit" for path in each.targets}) - 1
        return f"edited `{name}`" + (f" and {others} more" if others else "")
    if call.shell:
        return f"ran `{text}`"
    asks = {"plan": "proposed a plan", "question": "asked you a question"}
    if call.role in asks or call.kind == "agent":
        return asks.get(call.role, "started a sub-agent")
    return f"called {one_line(call.tool, 60)}" + (f" on `{text}`" if text else "")
