"""Patterns across all of the index's batches, for the nightly report."""

import re
from dataclasses import dataclass

from debriefd.config import Config
from debriefd.core.errors import Problem
from debriefd.core.secrets import mask
from debriefd.core.text import one_line
from debriefd.outputs.index.document import IndexedError, find_patterns
from debriefd.outputs.index.writer import read_index

_DATE = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass(frozen=True, slots=True)
class RecurringPattern:
    pattern: str
    """One line: the error's type, then its cause."""
    sessions: list[str]
    """Their paths, two or more, in the index's order."""
    last: str
    """The date on which one of them was last indexed, as YYYY-MM-DD; empty if the index gives none."""


def recurring_patterns(config: Config) -> list[RecurringPattern]:
    """Commonest first. An index that is absent or broken has none."""
    try:
        sessions = read_index(config.index_file).sessions
    except Problem:
        return []
    errors: dict[str, list[IndexedError]] = {}
    dates: dict[str, str] = {}
    for session in sessions:
        errors.setdefault(session.path, []).extend(session.errors)
        dates[session.path] = session.date[:10] if _DATE.match(session.date) else ""
    paths = list(errors)
    found = []
    for each in find_patterns(errors.values()):
        members = [paths[number - 1] for number in each.sessions]
        last = max(dates[path] for path in members)
        found.append(RecurringPattern(one_line(mask(each.pattern), 200), members, last))
    return found
