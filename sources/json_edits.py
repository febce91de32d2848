"""Adds to and removes from a JSON text, and leaves every other character of it as it was."""

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

Place = Sequence[str | int]
"""The keys and indices that lead to a value."""

_BETWEEN = re.compile(r"[\ufeff\s,:]*")
_decode = json.JSONDecoder().raw_decode


class _Member(NamedTuple):
    key: str | int
    start: int
    value: int
    end: int


def _skip(text: str, at: int) -> int:
    return found.end() if (found := _BETWEEN.match(text, at)) else at


def _members(text: str, opening: int) -> tuple[list[_Member], int]:
    """What the object or array holds, and where its closing bracket is."""
    members: list[_Member] = []
    at = _skip(text, opening + 1)
    while text[at] not in "]}":
        key, after_key = _decode(text, at) if text[opening] == "{" else (len(members), at)
        value = _skip(text, after_key)
        members.append(_Member(key, at, value, _decode(text, value)[1]))
        at = _skip(text, members[-1].end)
    return members, at


def _find(text: str, place: Place) -> int:
    at = _skip(text, 0)
    for step in place:
        at = {each.key: each.value for each in _members(text, at)[0]}[step]
    return at


def _margin(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip(" \t"))]


def appended(text: str, place: Place, value: object, key: str | None = None) -> str:
    """`text` with `value` at the end of the array at `place`, or under `key` in the object there."""
    opening = _find(text, place)
    members, closing = _members(text, opening)
    label = "" if key is None else f"{json.dumps(key)}: "
    if members and "\n" not in text[opening:closing]:
        end = members[-1].end
        return f"{text[:end]}, {label}{json.dumps(value, ensure_ascii=False)}{text[end:]}"
    step = found[1] if (found := re.search(r"\n([ \t]+)\S", text)) else "  "
    outer = ("\r\n" if "\r\n" in text else "\n") + _margin(text, opening)
    inner = outer.rstrip(" \t") + _margin(text, members[-1].start) if members else outer + step
    new = inner + label + json.dumps(value, indent=step, ensure_ascii=False).replace("\n", inner)
    if members:
        return f"{text[: members[-1].end]},{new}{text[members[-1].end :]}"
    return text[: opening + 1] + new + outer + text[closing:]


def removed(text: str, place: Place) -> str:
    """`text` without the value at `place`."""
    opening = _find(text, place[:-1])
    members, closing = _members(text, opening)
    index = {each.key: index for index, each in enumerate(members)}[place[-1]]
    if len(members) == 1:
        return text[: opening + 1] + text[closing:]
    if index:
        return text[: members[index - 1].end] + text[members[index].end :]
    return text[: members[0].start] + text[members[1].start :]
