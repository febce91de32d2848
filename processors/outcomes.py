"""What processors conclude. These are stored and printed as JSON, so their fields are for good."""

from dataclasses import dataclass, field
from typing import Literal

from debriefd.processors.standing import Wait

Severity = Literal["WARN", "INFO"]
Certainty = Literal["proven", "hypothesis"]


@dataclass(frozen=True, slots=True)
class Finding:
    """All that one rule found in one session."""

    id: str
    severity: Severity
    certainty: Certainty
    turns: list[int]
    evidence: str
    suggestion: str


@dataclass(frozen=True, slots=True)
class Alert:
    """A rule has just proved one occurrence."""

    moment: str
    """Of the event that proved it."""
    time: str
    finding: Finding
    wait: Wait | None = None


@dataclass(frozen=True, slots=True)
class Correction:
    """A message in which the user shows that the agent went wrong."""

    moment: str
    time: str
    line: int
    turn: int
    """The last turn before the message."""
    trigger: str
    score: float
    quote: str
    context: str
    """`skill NAME` while a skill is active, otherwise the project's name."""


@dataclass(frozen=True, slots=True)
class SessionError:
    """One error of the taxonomy, at the event that shows it."""

    moment: str
    type: str
    signal: str
    certainty: Certainty
    line: int
    offset: int | None

    @property
    def key(self) -> str:
        return f"{self.type}:{self.moment}"


@dataclass(slots=True)
class Conclusions:
    findings: list[Finding] = field(default_factory=list)
    """Proven ones first."""
    unjudged: list[str] = field(default_factory=list)
    """A sentence for each thing that the transcript does not let us judge."""
    corrections: list[Correction] = field(default_factory=list)
    errors: list[SessionError] = field(default_factory=list)
