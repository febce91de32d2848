"""What every rule shares: its explanation, its occurrences, and the finding that gathers them."""

from dataclasses import dataclass
from typing import Any, ClassVar

from debriefd.processors.base import Processor
from debriefd.processors.options import option
from debriefd.processors.outcomes import Alert, Finding, Severity
from debriefd.sources.rows import Table
from debriefd.sources.text import one_line

_SHOWN = 3


@dataclass(frozen=True)
class RuleOptions:
    enabled: bool = option(True, "Run this rule.")


@dataclass(slots=True)
class Occurrence:
    turns: list[int]
    proven: bool
    evidence: str
    subject: str = ""
    """What the suggestion is about: a path or a command."""


class Rule(Processor):
    id: ClassVar[str]
    name: ClassVar[str]
    severity: ClassVar[Severity]
    why: ClassVar[str]
    trigger: ClassVar[str]
    """With `{option}` standing for that option's value."""
    proof: ClassVar[str]
    suggestion: ClassVar[str]
    """With `{subject}` standing for the first occurrence's."""
    advice: ClassVar[str] = ""
    """What the hook tells the agent itself; empty if it should tell it nothing."""
    repeats: ClassVar[bool] = False
    """It may notify again after the session has recovered."""
    urgent: ClassVar[bool] = True
    Options: ClassVar[type[Any]] = RuleOptions

    @property
    def options(self) -> Any:
        return self.scope.settings.rules[self.id]

    @property
    def table(self) -> Table[Occurrence]:
        return self.scope.rows[self.id]

    def record(self, key: str, occurrence: Occurrence, moment: str = "", time: str = "") -> None:
        """Keep an occurrence, in place of any with this key. Alert if the given moment newly proves it."""
        earlier = self.table.get(key)
        was_proven = earlier is not None and earlier.proven
        if was_proven and not occurrence.proven:
            return
        self.table.put(key, occurrence)
        if occurrence.proven and not was_proven and moment:
            self.scope.emit(Alert(moment, time, self.gather([occurrence])))

    def finding(self) -> Finding | None:
        found = sorted(self.table.values(), key=lambda occurrence: occurrence.turns)
        return self.gather([each for each in found if each.proven] or found) if found else None

    def unjudged(self) -> str:
        """Why the transcript does not allow a verdict, if it does not."""
        return ""

    def gather(self, found: list[Occurrence]) -> Finding:
        evidence = "; ".join(occurrence.evidence for occurrence in found[:_SHOWN])
        if len(found) > _SHOWN:
            evidence += f"; and {len(found) - _SHOWN} more"
        return Finding(
            self.id,
            self.severity,
            "proven" if found[0].proven else "hypothesis",
            sorted({turn for occurrence in found for turn in occurrence.turns}),
            evidence,
            self.suggestion.format(subject=found[0].subject),
        )

    def short(self, path: str) -> str:
        """A path as the user would name it: from the project, where it is in there."""
        return quoted(relative(path, self.scope.facts.cwd))


def relative(path: str, folder: str) -> str:
    inside = folder and path.startswith(folder) and path[len(folder) : len(folder) + 1] in ("/", "\\")
    return path[len(folder) + 1 :] if inside else path


def quoted(text: str, limit: int = 80) -> str:
    return f"`{one_line(text, limit).replace('`', chr(39))}`"


def turn_list(turns: list[int]) -> str:
    """As in "turn 4", "turns 4–7" or "turns 2, 5, 9"."""
    turns = sorted(set(turns))
    if len(turns) == 1:
        return f"turn {turns[0]}"
    if turns[-1] - turns[0] == len(turns) - 1 or len(turns) > 6:
        return f"turns {turns[0]}–{turns[-1]}"
    return "turns " + ", ".join(map(str, turns))
