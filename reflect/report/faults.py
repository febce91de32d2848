"""A fault that recurs, with where its line belongs and what the user has said of it."""

from dataclasses import dataclass, field
from typing import Any

from debriefd.core.text import epoch
from debriefd.reflect.causes.types import Cause
from debriefd.reflect.errors.recurrence import Recurring
from debriefd.reflect.report.rates import Rate


@dataclass(frozen=True)
class Fault:
    recurring: Recurring
    cause: Cause
    """Always `absent`. It has no file if the project's instructions cannot be read."""
    answer: str = ""
    answered: str = ""
    """When."""
    story: str = ""
    rate: Rate = field(default_factory=Rate)

    @property
    def id(self) -> str:
        return self.recurring.key[:8]

    @property
    def key(self) -> str:
        """Changes when there is news of it."""
        return f"{self.recurring.key} {self.fixed}" if self.came_back else self.recurring.key

    @property
    def subject(self) -> str:
        return self.recurring.subject

    @property
    def context(self) -> str:
        return self.recurring.project

    @property
    def sessions(self) -> list[str]:
        return [each.session.id for each in self.recurring.sightings]

    @property
    def last(self) -> str:
        return self.recurring.sightings[-1].stumble.time

    @property
    def fixed(self) -> str:
        return self.answered if self.answer == "fixed" else ""

    @property
    def came_back(self) -> int:
        times = [each.stumble.time for each in self.recurring.sightings] if self.fixed else []
        return sum(epoch(time) > epoch(self.fixed) for time in times)

    @property
    def awaits_answer(self) -> bool:
        return not self.answer or bool(self.came_back)

    def as_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "project": self.context,
            "error": self.recurring.example.stumble.error,
            "sessions": self.sessions,
            "worked": self.recurring.example.stumble.worked or None,
            "verdict": "absent" if self.awaits_answer else "tracked",
            "file": self.cause.file or None,
            "fix": f"{self.cause.fix}\n\n{self.cause.rule}".rstrip(),
        }
