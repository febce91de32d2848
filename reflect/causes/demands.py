"""What one remark asks for."""

import re
from dataclasses import dataclass

from debriefd.reflect.causes.directives import Directive, directive_in
from debriefd.reflect.causes.expectations import Expectation, shown_by
from debriefd.reflect.causes.plain_text import plain, terms
from debriefd.reflect.causes.tools import Choice, choices_in
from debriefd.reflect.causes.types import Remark

_REPROACH = re.compile(
    r"\b(why (did|are|do|would|have)(nt)? you|you (\w+ed|didnt|did not|forgot|keep|never|wrote|ran|made|left)"
    r"|you should(nt| not|ve| have)|supposed to|(i|who) (said|told|asked)|i (didnt|did not|never) ask"
    r"|again|stop \w+ing)\b"
)
_REFUSAL = re.compile(r"\b(no|not|dont|never|stop|avoid|instead of|rather than)\b")
_FOR_NOW = re.compile(r"\b(for now|yet|this time)\b")
_CURT = 10
"""Words."""


@dataclass(frozen=True, eq=False)
class Demand:
    remark: Remark
    plain: str
    terms: frozenset[str]
    choice: Choice | None
    directive: Directive | None
    expectation: Expectation | None

    @property
    def objects(self) -> bool:
        """Whether it finds fault with what the agent did, and does not only say what to do next."""
        if _FOR_NOW.search(self.plain):
            return False
        # In a longer message, a "don't" is as often a limit on the work that is being asked for.
        curt = len(self.plain.split()) <= _CURT and (self.directive or self.expectation)
        return bool((curt and _REFUSAL.search(self.plain)) or _REPROACH.search(self.plain))

    @property
    def occasion(self) -> str:
        """Remarks of one session share it: saying a thing twice in one task does not make it a habit."""
        session = self.remark.session
        return f"#{self.remark.number}" if session in ("", "unknown") else session


def read(remark: Remark) -> Demand:
    text = plain(remark.quote)
    choice = next(iter(choices_in(text)), None)
    return Demand(remark, text, terms(remark.quote), choice, directive_in(remark.quote), shown_by(text))
