"""Which guards judge a stream as it is read."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from debriefd.core.checkout import worktree_of
from debriefd.core.errors import internal_error
from debriefd.core.events import Context, Event, Project
from debriefd.core.globs import below, slashed
from debriefd.guards import files
from debriefd.guards.engine.follower import Follower, Following
from debriefd.guards.engine.guard import Guard
from debriefd.guards.engine.judge import cpu_limit
from debriefd.guards.engine.places import Place
from debriefd.processors.base import Facts
from debriefd.sources.projects import HOMES

_CPU = 2.0
_CPU_EACH = 0.002
"""Seconds that judging may take: for a read, and more for each of its events."""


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
        project = next((event for event in events if type(event) is Project), None)
        cwd = next((event.cwd for event in events if type(event) is Context and event.cwd), "")
        if project is None or not cwd:
            return None
        rest = below(slashed(cwd), slashed(project.root))
        in_root = rest is not None and "worktrees/" not in rest
        top = (worktree_of(cwd) if self.may_look else None) or (project.root if in_root else cwd)
        home = found[0] if (found := re.match(HOMES, slashed(cwd))) else os.path.expanduser("~")
        return Following(Place(cwd, top, "", project.name, project.root, home), is_main)

    def judge(
        self,
        state: Following,
        events: list[Event],
        facts: Facts,
        child: Callable[[str], Facts | None],
        final: bool,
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
            with cpu_limit(_CPU + _CPU_EACH * len(events)):
                follower = Follower(state, guards, facts.owed, child)
                events = follower.with_breaks(events, final=final)
        except Exception as error:  # A bad guard must not keep the session from being read.
            why = "a pattern that is too slow" if type(error) is TimeoutError else internal_error(error)
            facts.broken.append(f"Guards stopped on {why}.")
            state.given_up = True
            return events
        if self.only is not None:
            self.chances += follower.chances
        return events
