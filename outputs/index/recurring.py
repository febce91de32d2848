"""Patterns across all of the index's batches, for the nightly report."""

import re
from dataclasses import dataclass

from debriefd.config import Config
from debriefd.core.secrets import mask
from debriefd.core.text import one_line
from debriefd.outputs.index.document import Unusable, find_patterns, parse
from debriefd.outputs.shared_file import read_shared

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
        contents = parse(read_shared(config.index_file))
    except (Unusable, OSError):
        return []
    paths = list(contents.errors)
    patterns = []
    for each in find_patterns(contents.errors.values()):
        members = [paths[number - 1] for number in each.sessions]
        last = max((found[0] for path in members if (found := _DATE.match(contents.dates[path]))), default="")
        patterns.append(RecurringPattern(one_line(mask(each.pattern), 200), members, last))
    return patterns
