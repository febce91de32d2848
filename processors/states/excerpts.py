"""The few words that say what a session waits for."""

import re

from debriefd.processors.shared.wording import relative
from debriefd.sources.events import Call
from debriefd.sources.text import one_line

_LONGEST = 160
_PATH = 60
_MARKUP = re.compile(r"^(?:\s|[#>*+-]+\s)+|\*\*|\]\([^)\s]{0,500}\)|\[(?=[^\[\]]{0,200}\]\()")
_SENTENCE_END = re.compile(r"(?<=[.!?:])\s+(?=[^\sa-z])")
_ORNAMENT = re.compile(r"─{3}|-{3}|```|^\s*\|")


def subject_of(call: Call, cwd: str) -> str:
    if call.role == "plan":
        return _cut(_lines(call.text)[0])
    if call.role == "question":
        first, *others = _lines(call.detail or call.text)
        return _cut(first) + (f" (and {len(others)} more)" if others else "")
    if call.shell:
        return command_line(call.text)
    target = relative(call.targets[0], cwd) if call.targets else call.text
    return _cut(f"{call.tool} {target if len(target) <= _PATH else f'…{target[-_PATH:]}'}")


def command_line(command: str) -> str:
    start, is_cut, _ = command.partition("<<")
    return _cut(f"{start}<< …" if is_cut else start)


def closing_words(reply: str) -> str:
    """How a last reply opens, which tends to be the outcome, and any question that it ends on."""
    lines = _lines(reply)
    opening = lines[0]
    for line in lines[1:4]:
        if len(opening) >= 25 and not opening.endswith(":"):
            break
        opening += f" {line}" if opening[-1] in ".:!" else f": {line}"
    question = _SENTENCE_END.split(lines[-1])[-1]
    if not question.endswith(("?", "？")) or (opening.endswith(question) and len(opening) <= _LONGEST):
        return _cut(opening)
    room = _LONGEST - len(question) - 3
    return (
        f"{_cut(opening, room).removesuffix('…')} … {one_line(question, _LONGEST)}"
        if room >= 30
        else _cut(question)
    )


def _cut(text: str, limit: int = _LONGEST) -> str:
    """On one line, and not cut inside a word if that can be helped."""
    line = one_line(text, limit)
    words = line.rpartition(" ")[0]
    return f"{words}…" if line.endswith("…") and len(line) >= limit - 1 and len(words) > limit // 2 else line


def _lines(text: str) -> list[str]:
    lines = (_MARKUP.sub("", line).strip() for line in text.split("\n") if not _ORNAMENT.search(line))
    return [line for line in lines if line] or [""]
