"""What a text is for, and what it is against."""

import re
from functools import lru_cache
from typing import NamedTuple

from debriefd.reflect.causes.plain_text import plain, terms

_NEGATION = re.compile(r"\b(never|dont|not|no|avoid|stop|shouldnt|instead of|rather than)\b")
_ALTERNATIVES = [
    terms(pair)
    for pair in (
        "single double, tabs spaces, named default, absolute relative, snake camel, merge rebase,"
        " british american, uppercase lowercase"
    ).split(",")
]


class Stance(NamedTuple):
    wanted: frozenset[str]
    banned: frozenset[str]
    """The terms that follow a negation in their clause."""

    def swaps(self, other: "Stance") -> bool:
        """Whether one wants a thing in the place of what the other wants."""
        ours, theirs = self.wanted - other.wanted, other.wanted - self.wanted
        if not (ours and theirs):
            return False
        rejected = ((self.banned - self.wanted, theirs), (other.banned - other.wanted, ours))
        return any(len(banned) == 1 and banned <= wanted for banned, wanted in rejected) or any(
            pair & ours and pair & theirs for pair in _ALTERNATIVES
        )


@lru_cache(maxsize=8192)
def stance_of(text: str) -> Stance:
    clauses = [plain(clause) for clause in re.split(r"[,;:.!?]\s", text)]
    parts = [_NEGATION.split(clause, maxsplit=1) for clause in clauses]
    wanted, banned = (part[0] for part in parts), (part[2] for part in parts if len(part) > 1)
    return Stance(terms(" ".join(wanted)), terms(" ".join(banned)))
