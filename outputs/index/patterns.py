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
    "context-decay": "the agent tries `{}` again after it has failed",
    "regression-to-the-mean": "the agent runs `{}` although the user forbade it",
    "format-loss": "the agent does not answer as asked: `{}`",
    "language-leakage": "the agent writes `{}` against the user's wishes",
    "excessive-reading": "the agent reads `{}` over and over, or page by page",
    "weak-grounding": "the agent guesses where `{}` is or what it holds, and is wrong",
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
    return shared(
        [
            f"{error.type}: {_CAUSES[error.type].format(subject[1])}"
            for error in errors
            if error.type in _CAUSES and error.certainty == "proven"
            if (subject := _SUBJECT.search(error.signal))
        ]
        for errors in sessions
    )


def shared(sessions: Iterable[Iterable[str]]) -> list[Pattern]:
    """What two or more of these sessions have in common. Commonest first."""
    places: dict[str, set[int]] = {}
    for number, causes in enumerate(sessions, 1):
        for cause in causes:
            places.setdefault(cause, set()).add(number)
    found = [Pattern(cause, sorted(numbers)) for cause, numbers in places.items() if len(numbers) > 1]
    return sorted(found, key=lambda each: (-len(each.sessions), each.pattern))
