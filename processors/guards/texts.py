"""Forbidden text: a regular expression that an edit must not bring in."""

import re
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from debriefd.sources.acts import Edit

LONGEST_LINE = 500
"""Characters of a line that are searched. Longer lines are data, and make a search slow."""
_MOST_GAPS = 3
_BEYOND = re.compile(rf"^(.{{{LONGEST_LINE}}}).+", re.MULTILINE)


def check_expression(expression: str) -> None:
    """Raises `ValueError` for one that is invalid, matches anything, or can run for ever."""
    try:
        if re.search(expression, "", re.MULTILINE):
            raise ValueError("it matches empty text")
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"not a regular expression ({error})") from None
    if _gaps(_parser.parse(expression), repeated=False) > _MOST_GAPS:
        raise ValueError(f"more than {_MOST_GAPS} of .* and [^x]* make it too slow")


def _gaps(node: Any, repeated: bool) -> int:
    """How many repeats of nearly any character follow each other."""
    if not isinstance(node, tuple | list | _parser.SubPattern) or not len(node):
        return 0
    name = getattr(node[0], "name", "")
    if name in ("MAX_REPEAT", "MIN_REPEAT"):
        least, most, body = node[1]
        if repeated and least != most:
            raise ValueError("a repeat within a repeat can run for ever")
        wide = most > 10 and len(body) == 1 and re.search("ANY|NEGATE|NOT_LITERAL", repr(body[0]))
        return bool(wide) + _gaps(body, repeated or most > 3)
    if name == "BRANCH":
        if repeated:
            raise ValueError("a choice within a repeat can run for ever")
        return max(_gaps(each, repeated) for each in node[1][1])
    return sum(_gaps(each, repeated) for each in node)


def brought_in(expression: str, edit: Edit) -> str | None:
    """The line on which the edit adds a match. Text that it only keeps or moves does not count."""
    search, new = re.compile(expression, re.MULTILINE), _BEYOND.sub(r"\1", edit.new)
    found = list(search.finditer(new))
    if not found or len(found) <= len(search.findall(_BEYOND.sub(r"\1", edit.old))):
        return None
    lines = [new[new.rfind("\n", 0, each.end() - 1) + 1 :].partition("\n")[0] for each in found[:20]]
    return next((line for line in lines if line not in edit.old), lines[0]).strip()
