"""A rule is a detector whose occurrences are gathered into one finding of the session's report."""

from dataclasses import dataclass
from typing import Any, ClassVar

from debriefd.core.events import Event
from debriefd.core.options import Section, option
from debriefd.core.rows import Table
from debriefd.processors.base import Detector, certainty
from debriefd.processors.outcomes import Alert, Finding, Severity
from debriefd.processors.wording import quoted, relative

_SHOWN = 3


@dataclass(slots=True)
class Occurrence:
    evidence: str
    """What happened, in words."""
    proven: bool
    turns: list[int]
    subject: str = ""
    """What the suggestion is about: a path or a command."""


class RuleOptions(Section):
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

    def record(self, key: str, found: Occurrence, at: Event | None = None, time: str = "") -> None:
        """Keep an occurrence in place of any with its key, but never a hypothesis in place of a proof.

        If the event `at` newly proves it, that raises an alert.
        """
        was_proven = (earlier := self.table.get(key)) and earlier.proven
        if found.proven or not was_proven:
            self.table.put(key, found)
        if found.proven and not was_proven and at:
            self.alert(found, at, time)

    def alert(self, found: Occurrence, at: Event, time: str = "") -> None:
        """`time` is when it became known, if that is later than the event that proves it."""
        self.scope.emit(Alert(at.moment, time or at.time, self.gather([found])))

    def finding(self) -> Finding | None:
        found = sorted(self.table.values(), key=lambda occurrence: occurrence.turns)
        return self.gather([each for each in found if each.proven] or found) if found else None

    def unjudged(self) -> str:
        """Why the transcript does not allow a verdict, if it does not."""
        return ""

    def gather(self, found: list[Occurrence]) -> Finding:
        said = list(dict.fromkeys(occurrence.evidence for occurrence in found))
        evidence = "; ".join(said[:_SHOWN]) + f"; and {len(said) - _SHOWN} more" * (len(said) > _SHOWN)
        turns = sorted({turn for occurrence in found for turn in occurrence.turns})
        suggestion = self.suggestion.format(subject=found[0].subject)
        return Finding(self.id, self.severity, certainty(found[0].proven), turns, evidence, suggestion)

    def short(self, path: str) -> str:
        """A path as the user would name it: from the project, where it is in there."""
        return quoted(relative(path, self.scope.facts.cwd))
