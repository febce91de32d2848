"""Drives the engine over one stream's events as they are read, a few at a time or all at once."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from debriefd.core import events as e
from debriefd.core import shell
from debriefd.core.acts import Act, Edit, Ending, edits_in, guards_named
from debriefd.core.checkout import worktree_of
from debriefd.core.errors import internal_error
from debriefd.core.events import Break, Call, Event, Result
from debriefd.core.globs import below, slashed
from debriefd.core.rows import remember
from debriefd.core.secrets import mask
from debriefd.core.shell_parser import fitted
from debriefd.core.text import clip
from debriefd.guards import files
from debriefd.guards.engine import judge
from debriefd.guards.engine.guard import Guard
from debriefd.guards.engine.judge import Chance, Move, Owed
from debriefd.guards.engine.places import Place
from debriefd.processors.base import Child, Facts
from debriefd.sources.projects import HOMES

_CPU = 2.0
_CPU_EACH = 0.002
"""Seconds that judging may take: for a read, and more for each of its events."""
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
    ended: e.TurnEnd | None = None
    """An end that counts as a stop only if the user speaks next."""
    tempted: set[str] = field(default_factory=set)
    """The checks that have been due since the last stop."""


@dataclass
class Guarding:
    """By default, those in the user's file and the project's."""

    may_look: bool = True
    """False in the resident loop, which goes by what a worker last saw of the project's folder."""
    only: Sequence[Guard] | None = None
    """These in place of any file's."""
    chances: list[tuple[str, str]] = field(default_factory=list)
    """Each as its guard's id and its moment. Kept only with `only`."""

    def begin(self, events: list[Event], is_main: bool) -> Following | None:
        """None until the stream has named its folder."""
        project = next((event for event in events if type(event) is e.Project), None)
        cwd = next((event.cwd for event in events if type(event) is e.Context and event.cwd), "")
        if project is None or not cwd:
            return None
        rest = below(slashed(cwd), slashed(project.root))
        in_root = rest is not None and "worktrees/" not in rest
        top = (worktree_of(cwd) if self.may_look else None) or (project.root if in_root else cwd)
        home = found[0] if (found := re.match(HOMES, slashed(cwd))) else os.path.expanduser("~")
        return Following(Place(cwd, top, "", project.name, project.root, home), is_main)

    def judge(
        self, state: Following, events: list[Event], facts: Facts, child: Child, final: bool
    ) -> list[Event]:
        """The events with their breaks."""
        guards = self.only
        if guards is None:
            if self.may_look and os.path.isabs(state.place.top):
                file = files.project_file(state.place.top, state.place.root)
                state.project_guards = files.read(file).guards
            guards = (*files.read(files.user_file()).guards, *state.project_guards)
        if state.given_up or not guards:
            state.begun, state.skipped = True, True
            return events
        if state.skipped:
            state.place = state.place._replace(cwd=facts.cwd or state.place.cwd, branch=facts.branch)
            state.turn, state.skipped = facts.turn, False
        try:
            with judge.cpu_limit(_CPU + _CPU_EACH * len(events)):
                own = [guard for guard in guards if judge.in_project(guard, state.place)]
                if state.is_main and not state.begun:
                    judge.begin(own, facts.owed)
                state.begun, chances = True, self.chances if self.only else []
                return _Follower(state, own, facts.owed, child, chances).with_breaks(events, final=final)
        except Exception as error:  # A bad guard must not keep the session from being read.
            why = "a pattern that is too slow" if type(error) is TimeoutError else internal_error(error)
            facts.broken.append(f"Guards stopped on {why}.")
            state.given_up = True
            return events


@dataclass
class _Follower:
    state: Following
    guards: list[Guard]
    owed: Owed
    child: Child
    chances: list[tuple[str, str]]

    def with_breaks(self, events: list[Event], *, final: bool) -> list[Event]:
        """The events, and each break beside the one that shows it. `final` is for a stream that is idle."""
        state = self.state
        found: list[Event] = []
        for event in events:
            if type(event) is e.UserMessage and state.ended:
                found += self._stop(state.ended)
            found.append(event)
            found += self._judge(event)
        return [*found, *self._stop(state.ended)] if final and state.ended else found

    def _judge(self, event: Event) -> Iterator[Break]:
        state = self.state
        if type(event) is Call:
            yield from self._call(event)
        elif type(event) is Result:
            yield from self._result(event)
        elif type(event) is e.AgentReport:
            self._take_over(event.child or event.key)
        elif type(event) is e.Activity and event.kind in ("job-passed", "job-failed"):
            judge.job_ended(self.owed, event.text, event.kind == "job-failed")
        elif event.thread:
            return
        elif type(event) is e.Context:
            state.place = state.place._replace(cwd=event.cwd or state.place.cwd, branch=event.branch)
        elif type(event) is e.Turn:
            state.turn, state.ended = event.turn, None
        elif type(event) is e.Notice and event.kind == "interrupt":
            state.ended = None
        elif type(event) is e.Notice and event.kind == "wake" and guards_named(event.text):
            yield from self._stop(event)
        elif type(event) is e.TurnEnd and state.is_main:
            state.ended = event if event.reason == "done" else None
            if state.ended and event.certain and not event.wakes:
                yield from self._stop(event)

    def _call(self, call: Call) -> Iterator[Break]:
        act, state = _act_of(call), self.state
        if not (act.command or act.edits):
            return
        chances = judge.before_call(self.guards, judge.moves(act, state.place), self.owed)
        breaks = list(self._breaks(list(chances), call, act))
        outline = Act(shell.outline(act.command) if act.command else "", (), mask(act.folder))
        kept = outline._replace(edits=tuple(Edit(mask(edit.path)) for edit in act.edits))
        remember(state.calls, call.key, _Open(kept, state.place, [each.guard for each in breaks]), _MOST_OPEN)
        yield from breaks

    def _result(self, result: Result) -> Iterator[Break]:
        state = self.state
        if result.child and not result.background:
            self._take_over(result.child)
        call = state.calls.pop(result.key, None)
        if call is None:
            return
        if result.outcome == "cancelled":
            # The hook can know more than the transcript does, such as the branch.
            refusing = set(guards_named(result.reason)).difference(call.broke)
            what = call.act.command or ", ".join(edit.path for edit in call.act.edits)
            refused = [Chance(each, what) for each in self.guards if each.id in refusing]
            yield from self._breaks(refused, result)
        elif result.outcome == "ok" or (result.outcome == "failed" and call.act.command):
            made = judge.moves(call.act, call.place)
            output = result.body or "\n".join((result.text, *result.error_lines, result.reason))
            job = result.job if result.background else None
            ending = Ending(result.outcome == "failed", output, result.certain, job)
            judge.after_call(self.guards, made, self.owed, ending)
            state.tempted.update(check for check, why in self.owed.items() if why)
            if result.outcome == "ok":
                self._follow_branch(made)

    def _follow_branch(self, made: list[Move]) -> None:
        """Some clients record the branch only when a session starts."""
        for place, step, _ in made:
            after = place.after(step) if step else place
            if place.branch == self.state.place.branch != after.branch and after.cwd == place.cwd:
                self.state.place = self.state.place._replace(branch=after.branch)

    def _take_over(self, name: str) -> None:
        """What a sub-agent edited and ran counts as its parent's. Of one that is missing nothing is known."""
        child = self.child(name)
        self.owed.update(child.owed if child else dict.fromkeys(self.owed, ""))

    def _stop(self, at: Event) -> Iterator[Break]:
        state = self.state
        broken = judge.at_stop(self.guards, state.place, self.owed)
        kept = [each for each in self.guards if each.kind == "stop" and each.check in state.tempted]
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
            if broke and guard.forbid_text and act and any(mask(each.new) != each.new for each in act.edits):
                broke = broke.partition(": ")[0]  # A secret can span lines, so no one line is safe to show.
            if broke:
                where = (at.key, at.time, at.line, at.offset, self.state.turn)
                yield Break(*where, guard.id, guard.mode, clip(broke, _SHOWN), thread=at.thread)


def _act_of(call: Call) -> Act:
    """With its command masked whole: split into words, a secret can lose what gives it away.

    A call from the journal has only the start of a long text.
    """
    if call.act:
        return call.act._replace(command=mask(fitted(call.act.command)[: shell.LONGEST + 1]))
    if call.kind != "edit":
        return Act(call.command if call.shell else "")
    edits = edits_in(call.input)
    return Act(edits=edits if len(edits) >= len(call.targets) else tuple(map(Edit, call.targets)))
