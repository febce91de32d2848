"""All of a timeline that the transcript alone decides."""

from collections import Counter
from dataclasses import dataclass

from debriefd.processors.session import Session
from debriefd.processors.timeline.approval import Approvals
from debriefd.processors.timeline.claims import Claims
from debriefd.processors.timeline.entries import Entries
from debriefd.processors.timeline.order import Thread, threads_of
from debriefd.processors.timeline.places import PlacePatterns, Places, Tree
from debriefd.processors.timeline.settings import TimelineSettings
from debriefd.processors.timeline.states import States
from debriefd.processors.timeline.survey import Survey, survey


@dataclass(slots=True)
class Timeline:
    threads: list[Thread]
    survey: Survey
    entries: Entries
    states: States

    @property
    def state(self) -> str | None:
        """Where the session left its own task."""
        return next(iter(self.states.tasks.values())).state

    def module(self) -> str | None:
        """The top folder with most edits: in task and agent worktrees, or failing those in the main one."""
        for kinds in (("task_worktree", "agent_worktree"), ("main_worktree",)):
            tops: Counter[str] = Counter()
            for place, edits in self.entries.edited.items():
                if place.tree.type in kinds and "/" in place.inside:
                    tops[place.inside.partition("/")[0]] += edits
            if tops:
                return tops.most_common(1)[0][0]
        return None


class Builder:
    """Holds the compiled settings. The survey comes first: it says which repository to ask about."""

    def __init__(self, settings: TimelineSettings) -> None:
        self._settings = settings
        self.layout = PlacePatterns(settings)
        self._claims, self._approvals = Claims(settings), Approvals(settings.approvals)

    def survey(self, session: Session) -> tuple[list[Thread], Survey]:
        threads = threads_of(session)
        return threads, survey(threads, self.layout, self._claims)

    def build(self, threads: list[Thread], found: Survey, trees: list[Tree], *, full: bool) -> Timeline:
        start = found.contexts[0].cwd if found.contexts else threads[0].stream.identity.cwd
        states = States(self._settings, found.task.name if found.task else "", found.delegations)
        entries = Entries(found, Places(self.layout, trees, start), states, self._approvals, full)
        entries.walk(threads)
        return Timeline(threads, found, entries, states)
