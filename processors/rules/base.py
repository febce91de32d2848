"""A rule is a detector whose occurrences are gathered into one finding of the session's report."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any, ClassVar

from debriefd.core.events import Event
from debriefd.core.options import option
from debriefd.core.rows import Table
from debriefd.core.text import epoch, iso_time
from debriefd.processors.base import Detector, Occurrence
from debriefd.processors.outcomes import Alert, Finding, Severity
from debriefd.processors.shared.wording import quoted, relative
from debriefd.processors.standing import Tick, Wait

_SHOWN = 3


@dataclass(frozen=True)
class RuleOptions:
    enabled: bool = option(True, "Run this rule.")


class Rule(Detector):
    severity: ClassVar[Severity]
    suggestion: ClassVar[str]
    """With `{subject}` standing for the first occurrence's."""
    advice: ClassVar[str] = ""
    """What the hook tells the agent itself; empty if it should tell it nothing."""
    repeats: ClassVar[bool] = False
    """It may notify again after the session has recovered."""
    interrupts: ClassVar[bool] = False
    """A person can act on it at once, so by default it reaches the desktop."""
    urgent: ClassVar[bool] = True
    Options: ClassVar[type[Any]] = RuleOptions

    @property
    def options(self) -> Any:
        return self.scope.settings.rules[self.id]

    @property
    def table(self) -> Table[Occurrence]:
        return self.scope.rows[self.id]

    def record(self, found: Occurrence, at: Event | None, *, key: str = "", time: str = "") -> None:
        """A proof is never replaced by a hypothesis. One that `at` newly gives raises an alert."""
        key = key or (at.moment if at else "")
        earlier = self.table.get(key)
        was_proven = earlier is not None and earlier.proven
        if was_proven and not found.proven:
            return
        self.table.put(key, found)
        if found.proven and not was_proven and at:
            self.scope.emit(Alert(at.moment, time or at.time, self.gather([found])))

    def finding(self) -> Finding | None:
        found = sorted(self.table.values(), key=lambda occurrence: occurrence.turns)
        return self.gather([each for each in found if each.proven] or found) if found else None

    def unjudged(self) -> str:
        """Why the transcript does not allow a verdict, if it does not."""
        return ""

    def gather(self, found: list[Occurrence]) -> Finding:
        said = list(dict.fromkeys(occurrence.evidence for occurrence in found))
        evidence = "; ".join(said[:_SHOWN])
        if len(said) > _SHOWN:
            evidence += f"; and {len(said) - _SHOWN} more"
        return Finding(
            self.id,
            self.severity,
            found[0].certainty,
            sorted({turn for occurrence in found for turn in occurrence.turns}),
            evidence,
            self.suggestion.format(subject=found[0].subject),
        )

    def short(self, path: str) -> str:
        """A path as the user would name it: from the project, where it is in there."""
        return quoted(relative(path, self.scope.facts.cwd))


# What the rules share that tell of a session's state, and not of a fault of the agent's.

_AFTER_WAKING = timedelta(minutes=2)


class StateRule(Rule):
    """It keeps no occurrence, so it reaches no report. It alerts at every tick of a wait that is due:
    the notifier knows what has been told."""

    interrupts = True
    repeats = True
    lasts: ClassVar[timedelta] = timedelta(hours=1)
    """A wait that has been due for longer is history."""

    def delay(self, wait: Wait) -> timedelta | None:
        """How long the wait must last before this rule tells of it, if it ever does."""
        raise NotImplementedError

    def describe(self, wait: Wait) -> str:
        raise NotImplementedError

    def on_tick(self, tick: Tick) -> None:
        facts = self.scope.facts
        standing = facts.standing
        wait = standing.wait
        if wait is None or (delay := self.delay(wait)) is None:
            return
        since = epoch(wait.since)
        # Nobody was waiting while the machine slept, and whoever woke it is in front of it.
        if since < tick.woke:
            due = tick.woke + max(delay, _AFTER_WAKING).total_seconds()
        else:
            due = since + delay.total_seconds() if delay else 0
        if tick.now < due:
            standing.due, standing.is_watched = due, True
            return
        if standing.state == "working":
            standing.state, standing.since = "finished" if wait.need == "job" else "waiting", wait.since
        if abs(tick.now - since) <= (delay + self.lasts).total_seconds():
            standing.is_watched = True
            turns = [facts.turn] if facts.turn else []
            finding = Finding(self.id, self.severity, "proven", turns, self.describe(wait), self.suggestion)
            self.scope.emit(Alert(wait.moment, iso_time(tick.now), finding, wait))
