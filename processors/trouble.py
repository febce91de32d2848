"""What can be shown to have gone wrong in a session. Its verdict and its rank come from this alone."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field


@dataclass(slots=True)
class Trouble:
    corrections: int = 0
    interruptions: int = 0
    guard_breaks: int = 0
    errors: dict[str, int] = field(default_factory=dict)
    """Proven errors, by type."""
    findings: dict[str, int] = field(default_factory=dict)
    """Proven warnings, by rule. A rule has at most one finding in a session."""
    failed_calls: int = 0
    """Of the main thread. Healthy sessions have them, so they are no part of `count`."""
    turn: int | None = None
    """Where the first of what is counted happened."""

    @property
    def count(self) -> int:
        proven = self.guard_breaks + sum(self.errors.values()) + sum(self.findings.values())
        return self.corrections + self.interruptions + proven

    @property
    def rank(self) -> tuple[bool, int, int]:
        """Greater is worse. Interruptions alone come last: a script that drives the agent makes them too."""
        count = self.count
        return count > self.interruptions, count, self.corrections

    def add(self, kind: str, name: str | None, amount: int = 1, turn: int | None = None) -> None:
        """Take rows of the findings table for which `is_shown` holds."""
        if kind == "failure":
            self.failed_calls += amount * (turn is not None)
            return
        if kind == "correction":
            self.corrections += amount
        elif kind == "interruption":
            self.interruptions += amount
        elif kind == "guard":
            self.guard_breaks += amount
        else:
            counts = self.errors if kind == "error" else self.findings
            counts[name or ""] = counts.get(name or "", 0) + amount
        if turn and (self.turn is None or turn < self.turn):
            self.turn = turn


def is_shown(kind: str, severity: str | None, certainty: str | None) -> bool:
    return kind != "rejection" and severity != "INFO" and certainty != "hypothesis"


def together(troubles: Iterable[Trouble]) -> Trouble:
    errors: Counter[str] = Counter()
    findings: Counter[str] = Counter()
    whole = Trouble(errors=errors, findings=findings)
    for each in troubles:
        whole.corrections += each.corrections
        whole.interruptions += each.interruptions
        whole.guard_breaks += each.guard_breaks
        whole.failed_calls += each.failed_calls
        if each.errors or each.findings:
            errors.update(each.errors)
            findings.update(each.findings)
    return whole
