"""Compares the text that a refused edit expected with what a later read shows.

Most refusals are slips of spacing or escaping, so only letters are compared.
"""

import re
from typing import Literal

from debriefd.sources.events import Call, Result
from debriefd.sources.secrets import mask

_LINE_END = re.compile(r"\n|\\n")
_NOT_LETTERS = re.compile(r"\\[tr]|[\W\d_]")
_REPEATED = re.compile(
    r"(?:^String: |Failed to find expected lines in .*:\n)((?s:.*?))(?:</tool_use_error>|\n\(note: |\Z)",
    re.MULTILINE,
)
_INCOMPLETE = re.compile(r"truncated|omitted \d|unchanged since|has more lines|Showing lines|capped at")
_LONGEST_READ = 50_000
_LINE = 80
_MARGIN = 40
"""Letters that a range must show beyond a line, for the line after it to have been in view."""


def expected_lines(result: Result, call: Call) -> list[str]:
    """The letters of each line, masked. The refusal repeats the text, or else the call's input begins it."""
    if repeated := _REPEATED.search((result.body or "")[:8000]):
        text = repeated[1]
    else:
        old = (value for name, value in call.input.items() if name.startswith("old"))
        text = str(next(old, "")).partition("… [")[0]
    lines = (_NOT_LETTERS.sub("", line) for line in _LINE_END.split(mask(text)) if "{REDACTED" not in line)
    return [line[:_LINE] for line in lines if len(line) >= 8][:40]


def look_for(lines: list[str], result: Result, call: Call) -> Literal["there", "absent", "unknown"]:
    """What this read of the file says about the expected lines."""
    body = result.body or ""
    if not lines or len(call.targets) != 1 or len(body) > _LONGEST_READ:
        return "unknown"
    shown = _NOT_LETTERS.sub("", body)
    places = [shown.find(line) for line in lines]
    if min(places) >= 0:
        return "there"
    if not shown or _INCOMPLETE.search(body):
        return "unknown"
    first, last = call.span or (1, 0)
    if first == 1 and (last == 0 or body.count("\n") + 1 < last):
        return "absent"
    # In a part of the file, only a neighbour that occurs once says where a line should have been.
    if places.count(-1) > 2 * (len(lines) - places.count(-1)):
        return "unknown"
    for number, (line, place) in enumerate(zip(lines, places, strict=True)):
        if place >= 0 and shown.count(line) == 1:
            beyond = len(shown) - place - len(line)
            if places[number + 1 : number + 2] == [-1] and beyond > _MARGIN + _LINE * (len(line) == _LINE):
                return "absent"
            if number and places[number - 1] < 0 and place > _MARGIN:
                return "absent"
    return "unknown"
