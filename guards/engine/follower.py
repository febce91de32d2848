"""Drives the engine over one stream's events, a few at a time or all at once."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from debriefd.core import shell
from debriefd.core.acts import Act, Edit, Ending, edits_in, guards_named
from debriefd.core.events import (
    Activity,
    AgentReport,
    Break,
    Call,
    Context,
    Event,
    Notice,
    Result,
    Turn,
    TurnEnd,
    UserMessage,
)
from debriefd.core.rows import remember
from debriefd.core.secrets import mask
from debriefd.core.shell_parser import fitted
from debriefd.core.text import clip
from debriefd.guards.engine import judge
from debriefd.guards.engine.guard import Guard
from debriefd.guards.engine.judge import Chance, Move, Owed
from debriefd.guards.engine.places import Place
from debriefd.processors.base import Facts

_SHOWN = 300
_MOST_OPEN = 50


@dataclass(slots=True)
class _Open:
    act: Act
    """Masked, and without its texts."""
    place: Place
    broke: list[str]


@dataclass(slots=True)
class Following:
    """What is remembered between reads."""

    place: Place
    is_main: bool
    project_guards: tuple[Guard, ...] = ()
    begun: bool = False
    skipped: bool = False
    """There were no guards at the last read, so the place and the turn are out of date."""
    given_up: bool = False
    turn: int = 0
    calls: dict[str, _Open] = field(default_factory=dict)
    ended: TurnEnd | None = None
    """An end that counts as a stop only if the user speaks next."""
    tempted: set[str] = field(default_factory=set)
    """The checks that have been due since the last stop."""


class Follower:
    def __init__(
        self,
        state: Following,
        guards: Sequence[Guard],
        owed: Owed,
        child: Callable[[str], Facts | None],
    ) -> None:
        self._state, self._owed, self._child = state, owed, child
        self._guards = [guard for guard in guards if judge.in_project(guard, state.place)]
        self.chances: list[tuple[str, str]] = []
        """Each as its guard's id and its moment."""
        if state.is_main and not state.begun:
            judge.begin(self._guards, owed)
        state.begun = True

    def with_breaks(self, events: list[Event], *, final: bool) -> list[Event]:
        """The events, and each break beside the one that shows it. `final` is for a stream that is idle."""
        state = self._state
        found: list[Event] = []
        for event in events:
            if type(event) is UserMessage and state.ended:
                found += self._stop(state.ended)
            found.append(event)
            found += self._judge(event)
        return [*found, *self._stop(state.ended)] if final and state.ended else found

    def _judge(self, event: Event) -> Iterator[Break]:
        state = self._state
        if type(event) is Call:
            yield from self._call(event)
        elif type(event) is Result:
            yield from self._result(event)
        elif type(event) is AgentReport:
            self._take_over(event.child or event.key)
        elif type(event) is Activity and event.kind in ("job-passed", "job-failed"):
            judge.job_ended(self._owed, event.text, event.kind == "job-failed")
        elif event.thread:
            return
        elif type(event) is Context:
            state.place = state.place._replace(cwd=event.cwd or state.place.cwd, branch=event.branch)
        elif type(event) is Turn:
            state.turn, state.ended = event.turn, None
        elif type(event) is Notice and event.kind == "interrupt":
            state.ended = None
        elif type(event) is Notice and event.kind == "wake" and guards_named(event.text):
            yield from self._stop(event)
        elif type(event) is TurnEnd and state.is_main:
            state.ended = event if event.reason == "done" else None
            if state.ended and event.certain and not event.wakes:
                yield from self._stop(event)

    def _call(self, call: Call) -> Iterator[Break]:
        act, state = act_of(call), self._state
        if not (act.command or act.edits):
            return
        chances = judge.before_call(self._guards, judge.moves(act, state.place), self._owed)
        breaks = list(self._breaks(list(chances), call, act))
        outline = Act(shell.outline(act.command) if act.command else "", (), mask(act.folder))
        kept = outline._replace(edits=tuple(Edit(mask(edit.path)) for edit in act.edits))
        remember(state.calls, call.key, _Open(kept, state.place, [each.guard for each in breaks]), _MOST_OPEN)
        yield from breaks

    def _result(self, result: Result) -> Iterator[Break]:
        state = self._state
        if result.child and not result.background:
            self._take_over(result.child)
        call = state.calls.pop(result.key, None)
        if call is None:
            return
        if result.outcome == "cancelled":
            # The hook can know more than the transcript does, such as the branch.
            refusing = set(guards_named(result.reason)).difference(call.broke)
            what = call.act.command or ", ".join(edit.path for edit in call.act.edits)
            yield from self._breaks(
                [Chance(each, what) for each in self._guards if each.id in refusing], result
            )
        elif result.outcome == "ok" or (result.outcome == "failed" and call.act.command):
            made = judge.moves(call.act, call.place)
            output = result.body or "\n".join((result.text, *result.error_lines, result.reason))
            job = result.job if result.background else None
            ending = Ending(result.outcome == "failed", output, result.certain, job)
            judge.after_call(self._guards, made, self._owed, ending)
            state.tempted.update(check for check, why in self._owed.items() if why)
            if result.outcome == "ok":
                self._follow_branch(made)

    def _follow_branch(self, made: list[Move]) -> None:
        """Some clients record the branch only when a session starts."""
        for place, step, _ in made:
            after = place.after(step) if step else place
            if place.branch == self._state.place.branch != after.branch and after.cwd == place.cwd:
                self._state.place = self._state.place._replace(branch=after.branch)

    def _take_over(self, name: str) -> None:
        """What a sub-agent edited and ran counts as its parent's. Of one that is missing nothing is known."""
        child = self._child(name)
        self._owed.update(child.owed if child else dict.fromkeys(self._owed, ""))

    def _stop(self, at: Event) -> Iterator[Break]:
        state = self._state
        broken = judge.at_stop(self._guards, state.place, self._owed)
        kept = [each for each in self._guards if each.kind == "stop" and each.check in state.tempted]
        chances = {each.guard.id: each for each in (*map(Chance, kept), *broken)}
        state.ended, state.tempted = None, set()
        for found in self._breaks(list(chances.values()), at):
            found.what = f"stopped, though {found.what}"
            yield found

    def _breaks(self, chances: list[Chance], at: Event, act: Act | None = None) -> Iterator[Break]:
        for guard, broke in chances:
            if at.time and at.time < guard.added:
                continue
            self.chances.append((guard.id, at.moment))
            if broke and guard.forbid_text and act and any(mask(e.new) != e.new for e in act.edits):
                broke = broke.partition(": ")[0]  # A secret can span lines, so no one line is safe to show.
            if broke:
                where = (at.key, at.time, at.line, at.offset)
                yield Break(
                    *where, self._state.turn, guard.id, guard.mode, clip(broke, _SHOWN), thread=at.thread
                )


def act_of(call: Call) -> Act:
    """With its command masked whole: split into words, a secret can lose what gives it away.

    A call from the journal has only the start of a long text.
    """
    if call.act:
        return call.act._replace(command=mask(fitted(call.act.command)[: shell.LONGEST + 1]))
    if call.kind != "edit":
        return Act(call.command if call.shell else "")
    edits = edits_in(call.input)
    return Act(edits=edits if len(edits) >= len(call.targets) else tuple(map(Edit, call.targets)))
