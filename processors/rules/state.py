"""What the rules share that tell of a session's state, and not of a fault of the agent's."""

from datetime import timedelta
from typing import ClassVar

from debriefd.processors.outcomes import Alert, Finding
from debriefd.processors.rules.base import Rule
from debriefd.processors.states.standing import Tick, Wait
from debriefd.sources.text import epoch, iso_time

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
            standing.state, standing.since = "waiting", wait.since
        if abs(tick.now - since) <= (delay + self.lasts).total_seconds():
            standing.is_watched = True
            turns = [facts.turn] if facts.turn else []
            finding = Finding(self.id, self.severity, "proven", turns, self.describe(wait), self.suggestion)
            self.scope.emit(Alert(wait.moment, iso_time(tick.now), finding, wait))
