"""The few words that say what a session waits for."""

import re

from debriefd.processors.shared.wording import relative
from debriefd.sources.events import Call
from debriefd.sources.text import one_line

_LONGEST = 160
_MARKUP = re.compile(r"^[\s#>*+-]+|\*\*")
_SENTENCE_END = re.compile(r"(?<=[.!?:])\s+(?=[^\sa-z])")


def subject_of(call: Call, cwd: str) -> str:
    if call.role == "plan":
        return one_line(_lines(call.text)[0], _LONGEST)
    if call.role == "question":
        first, *others = _lines(call.detail or call.text)
        return one_line(first, _LONGEST - 15) + (f" (and {len(others)} more)" if others else "")
    if call.shell:
        return one_line(call.text, _LONGEST)
    return one_line(f"{call.tool} {relative(call.targets[0], cwd) if call.targets else call.text}", _LONGEST)


def closing_words(reply: str) -> str:
    """The question that a last reply ends on, or else its first line, which tends to be the outcome."""
    lines = _lines(reply)
    if lines[-1].endswith(("?", "？")):
        return one_line(_SENTENCE_END.split(lines[-1])[-1], _LONGEST)
    return one_line(next((line for line in lines if " " in line), lines[0]), _LONGEST)


def _lines(text: str) -> list[str]:
    return [plain for line in text.split("\n") if (plain := _MARKUP.sub("", line).strip())] or [""]
