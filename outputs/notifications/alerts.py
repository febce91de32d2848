"""An alert together with the session that it is about."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from debriefd.processors.base import Facts
from debriefd.processors.outcomes import Alert, Finding
from debriefd.processors.rules import RULES
from debriefd.processors.rules.base import Rule
from debriefd.processors.standing import Wait
from debriefd.sources.base import Identity

_WORDS = {
    "D-STUCK-01": "keeps failing the same way",
    "D-CLAIM-01": "claimed a success that nothing backs",
    "D-SECRET-01": "printed a secret",
}


def rule_in_words(id: str) -> str:
    return _WORDS.get(id) or (RULES[id].name if id in RULES else id)


@dataclass(frozen=True, slots=True)
class SessionAlert:
    finding: Finding
    moment: str
    time: str
    agent: str
    session: str
    project: str
    branch: str
    title: str
    wait: Wait | None = None
    """Set if it tells of the session's state, and not of a fault."""

    @classmethod
    def of(cls, alert: Alert, who: Identity, facts: Facts) -> Self:
        place = (who.agent, who.id, facts.project, facts.branch, facts.title)
        return cls(alert.finding, alert.moment, alert.time, *place, alert.wait)

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        wait = Wait(**stored["wait"]) if stored["wait"] else None
        return replace(cls(**stored), finding=Finding(**stored["finding"]), wait=wait)

    @property
    def rule(self) -> type[Rule]:
        return RULES[self.finding.id]

    @property
    def words(self) -> str:
        return rule_in_words(self.finding.id)

    @property
    def subject(self) -> str:
        return f"{self.agent}:{self.session}"

    @property
    def key(self) -> str:
        """A session has one alert with each key."""
        return f"{self.rule.id} {self.moment}" if self.rule.repeats else self.rule.id

    def as_json(self) -> dict[str, Any]:
        """A line of `run --json`."""
        names = ("agent", "session", "project", "branch", "title", "time")
        line = asdict(self.finding) | {name: getattr(self, name) for name in names}
        return line | self.wait.as_json() if self.wait else line
