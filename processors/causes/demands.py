"""What one remark asks for."""

from dataclasses import dataclass

from debriefd.processors.causes.directives import Directive, directive_in
from debriefd.processors.causes.expectations import Expectation, shown_by
from debriefd.processors.causes.plain_text import plain, terms
from debriefd.processors.causes.tools import Choice, choices_in
from debriefd.processors.causes.types import Remark


@dataclass(frozen=True, eq=False)
class Demand:
    remark: Remark
    plain: str
    terms: frozenset[str]
    choice: Choice | None
    directive: Directive | None
    expectation: Expectation | None
    clear: bool
    """Whether it shows its expectation by itself, and not by a hint."""

    @property
    def occasion(self) -> str:
        """Remarks of one session share it: saying a thing twice in one task does not make it a habit."""
        session = self.remark.session
        return f"#{self.remark.number}" if session in ("", "unknown") else session


def read(remark: Remark) -> Demand:
    text = plain(remark.quote)
    choice = next(iter(choices_in(text)), None)
    return Demand(remark, text, terms(remark.quote), choice, directive_in(remark.quote), *shown_by(text))
