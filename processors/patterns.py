"""Finds causes that sessions share.

The index keeps only an error's type and signal, so a detector that knows the cause names it as the
signal's first quoted text. Two errors of one type that name the same thing have the same cause.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

_SUBJECT = re.compile(r"`([^`]+)`")
# The other types' signals quote a symptom, which is not enough.
_CAUSES = {
    "context-decay": "`{}` is tried again after it has failed",
    "regression-to-the-mean": "`{}` is run although the user forbade it",
    "format-loss": "the instruction `{}` is not followed",
    "language-leakage": "`{}` is used against the user's wishes",
    "excessive-reading": "`{}` is read at length when less would do",
    "weak-grounding": "work on `{}` rests on what was not checked",
}


class Described(Protocol):
    @property
    def type(self) -> str: ...
    @property
    def signal(self) -> str: ...
    @property
    def certainty(self) -> str: ...


@dataclass(frozen=True, slots=True)
class Pattern:
    pattern: str
    sessions: list[int]
    """Places in the list of sessions, from 1."""


def find_patterns(sessions: Iterable[Iterable[Described]]) -> list[Pattern]:
    """The causes proven in two or more of these sessions, each given as its errors. Commonest first."""
    shared: dict[tuple[str, str], set[int]] = {}
    for number, errors in enumerate(sessions, 1):
        for error in errors:
            subject = _SUBJECT.search(error.signal)
            if subject and error.type in _CAUSES and error.certainty == "proven":
                shared.setdefault((error.type, subject[1]), set()).add(number)
    found = [
        Pattern(f"{kind}: {_CAUSES[kind].format(subject)}", sorted(numbers))
        for (kind, subject), numbers in shared.items()
        if len(numbers) > 1
    ]
    return sorted(found, key=lambda each: (-len(each.sessions), each.pattern))
