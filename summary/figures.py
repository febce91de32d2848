"""The answers to questions across sessions. Each figure covers only what the filter lets through."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from debriefd.store.spend import Spend

# What can be shown to have gone wrong in a session. Its verdict and its rank come from this alone.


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
    def rank(self) -> tuple[int, int, int]:
        """Greater is worse. Interruptions only break ties: people also stop an agent to add to a prompt or to
        send it again, and one that was a complaint is counted as the correction that follows it."""
        return self.count - self.interruptions, self.corrections, self.interruptions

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
    whole = Trouble()
    for each in troubles:
        whole.corrections += each.corrections
        whole.interruptions += each.interruptions
        whole.guard_breaks += each.guard_breaks
        whole.failed_calls += each.failed_calls
        for sums, own in ((whole.errors, each.errors), (whole.findings, each.findings)):
            for name, count in own.items():
                sums[name] = sums.get(name, 0) + count
    return whole


class SessionRow(NamedTuple):
    agent: str
    id: str
    project: str
    branch: str
    title: str
    started: int | None
    """Seconds since the epoch. This, `ended` and `turns` are of the whole session."""
    ended: int | None
    turns: int
    spend: Spend
    """With its sub-agents', and less what it copied. So is `trouble`."""
    trouble: Trouble


class Share(NamedTuple):
    """One project's, model's or day's part."""

    name: str
    """A day is local, and written `2026-03-01`. An unknown model or day is ""."""
    sessions: int
    spend: Spend
    trouble: Trouble | None = None
    """A project's only."""


@dataclass(frozen=True, slots=True)
class Summary:
    since: int | None
    """Seconds since the epoch; None is all time."""
    sessions: int
    spend: Spend
    trouble: Trouble
    projects: list[Share]
    """Dearest first, as are `models`."""
    models: list[Share]
    days: list[Share]
    """Oldest first, and only those with a response."""
    worst: list[SessionRow]
    troubled: int
    """How many sessions have any trouble."""
    rewritten_caches: Spend
    """The extra cost of context that had dropped out of the cache. `cache_write` is its tokens."""
    failed_calls: Spend
    """The responses of which every call failed."""
    most_rewritten: SessionRow | None
    most_failed: SessionRow | None
    """The sessions with the greatest part of those two."""
    dearest: list[SessionRow]


class Figures(NamedTuple):
    """What a session's report needs from the config and the price list."""

    project: str
    spend: Spend
    turns: dict[int, Spend]
    """A sub-agent's cost is in the turn that launched it, or in turn 0 if that is not known."""
    unpriced: list[str]
    """The models with no price; "" for responses that name none."""
    waits: list[float]
    """The seconds of each wait for the user."""


class Fix(NamedTuple):
    """A lesson that awaits an answer."""

    id: str
    project: str
    subject: str
    seen: str
    """How often, in words."""
    file: str
    """The one to change, or ""."""
