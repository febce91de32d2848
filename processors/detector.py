"""The one shape of a rule and an error type: what it declares, and how it records what it finds."""

from dataclasses import dataclass, field
from typing import ClassVar

from debriefd.processors.base import Processor
from debriefd.processors.outcomes import Certainty
from debriefd.sources.events import Event


@dataclass(slots=True)
class Occurrence:
    evidence: str
    """What happened, in words."""
    proven: bool
    turns: list[int] = field(default_factory=list)
    subject: str = ""
    """What a rule's suggestion is about: a path or a command."""

    @property
    def certainty(self) -> Certainty:
        return "proven" if self.proven else "hypothesis"


class Detector(Processor):
    """Subclass `Rule` to reach the report and notifications, or `ErrorType` to reach the error index."""

    id: ClassVar[str]
    name: ClassVar[str]
    why: ClassVar[str]
    """What is wrong with it."""
    trigger: ClassVar[str]
    """What makes it a hypothesis. In a rule's, `{option}` stands for that option's value."""
    proof: ClassVar[str]
    """What else the transcript must show for it to be proven."""

    def record(self, found: Occurrence, at: Event | None, *, key: str = "", time: str = "") -> None:
        """Keep an occurrence, in place of any with the same key, which is by default the moment of `at`.

        `at` is the event that shows it, or None if only the session as a whole does. `time` is when
        it became known, if that is later than `at`.
        """
        raise NotImplementedError
