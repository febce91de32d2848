"""How evidence names paths, commands and turns, and the few words that say what a session waits for."""

import re

from debriefd.core.events import Call
from debriefd.core.text import one_line


def relative(path: str, folder: str) -> str:
    inside = folder and path.startswith(folder) and path[len(folder) : len(folder) + 1] in ("/", "\\")
    return path[len(folder) + 1 :] if inside else path


def file_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


def quoted(text: str, limit: int = 80) -> str:
    return f"`{one_line(text, limit).replace('`', chr(39))}`"


def turn_list(turns: list[int]) -> str:
    """As in "turn 4", "turns 4–7" or "turns 2, 5, 9"."""
    turns = sorted(set(turns))
    if len(turns) == 1:
        return f"turn {turns[0]}"
    if turns[-1] - turns[0] == len(turns) - 1 or len(turns) > 6:
        return f"turns {turns[0]}–{turns[-1]}"
    return "turns " + ", ".join(map(str, turns))


# The few words that say what a session waits for, and whether its last reply asks anything.

_LONGEST = 160
_PATH = 60
_MARKUP = re.compile(r"^(?:\s|[#>*+-]+\s)+|\*\*|\]\([^)\s]{0,500}\)|\[(?=[^\[\]]{0,200}\]\()")
_ORNAMENT = re.compile(r"─{3}|-{3}|```|^\s*\||^\s*</?[\w-]+>\s*$")
# For an app to draw, and not to be read: `::name{…}`, and blocks such as `<oai-mem-citation>`.
_DIRECTIVE = re.compile(r'(?<![\w:])::[a-z][\w-]*\{(?:title="([^"\n]*)")?.*|(?s:<(\w+-[\w-]+)>\n.*?</\2>)')
_SALES = re.compile(r"(?<=[.!] )(?:(?![.!] ).)*https?://.*?(?=(?i:try again|resets?\b)|$)")


def subject_of(call: Call, cwd: str) -> str:
    if call.role == "plan":
        return _cut(_lines(call.text)[0])
    if call.role == "question":
        first, *others = _lines(call.detail or call.text)
        # A long one tends to give its reasons first.
        asked = len(first) > _LONGEST and call.questions and closing_question(call.questions[0][0])
        return (asked or _cut(first)) + (f" (and {len(others)} more)" if others else "")
    if call.shell:
        return command_line(call.text)
    target = relative(call.targets[0], cwd) if call.targets else call.text
    return _cut(f"{call.tool} {target if len(target) <= _PATH else f'…{target[-_PATH:]}'}")


def command_line(command: str) -> str:
    start, is_cut, _ = command.partition("<<")
    return _cut(f"{start}<< …" if is_cut else start)


def limit_in_brief(error: str) -> str:
    """Without the links to buy more, which come before the time at which it lifts."""
    return _SALES.sub("", error).replace(". try again", ". Try again").strip()


def opening_words(reply: str) -> str:
    """How a last reply opens, which tends to be the outcome."""
    opening, *lines = _lines(reply)
    for line in lines[:3]:
        if len(opening) >= 25 and not opening.endswith(":"):
            break
        opening += f" {line}" if opening[-1] in ".:!" else f": {line}"
    return _cut(opening)


def _cut(text: str, limit: int = _LONGEST) -> str:
    """On one line, and not cut inside a word if that can be helped."""
    line = one_line(text, limit)
    words = line.rpartition(" ")[0]
    return f"{words}…" if line.endswith("…") and len(line) >= limit - 1 and len(words) > limit // 2 else line


def _lines(text: str) -> list[str]:
    shown = _DIRECTIVE.sub(r"\1", text).split("\n")
    lines = (_MARKUP.sub("", line).strip() for line in shown if not _ORNAMENT.search(line))
    return [line for line in lines if line] or [""]


_NOT_PROSE = re.compile(r"(?s:```.*?(?:```|\Z))|^[ \t]*[|>].*", re.MULTILINE)
_QUOTED = re.compile(r'`[^`\n]*`|"[^"\n]*"|“[^”\n]*”|「[^」\n]*」|«[^»\n]*»')
# The Latin, full-width, Arabic and Ethiopic marks, Greek's semicolon, and Armenian's, which is inside a word.
_MARK = re.compile(r"(?:(?<![\s?])\?+|(?<=\w\s)\?|(?<=[ά-ώ])[;\u037e])[!*_)]*(?!\S)|[？؟፧]\**|՞[^։\n]*։?")
_SENTENCE_END = re.compile(r"[.!?][*_]*\s+(?=[^\sa-z])|[。！？؟\n]")
_ITEM = re.compile(r"\s*(?:[-*•]\s|\**(?:\d+|[A-Za-z])[.)])")
_TO_THE_USER = re.compile(r"(?i)\b(?:your?|we|i|me|want|should|shall|which|ok|okay|proceed|ready|confirm)\b")
_WHY = re.compile(r"(?i)\W*(?:so )?(?:why|warum|pourquoi|por qué?|perché|почему|为什么|なぜ)")
_ANSWER = re.compile(
    r"(?i)\W*(?:(?:yes|no|nope|ja|nein|oui|non|sí|да|нет)\s*[,.!—–-]|because|weil|porque|因为)"
)
_COURTESY = re.compile(
    r"(?i)\W*(?:(?:is there |need )?anything else|(?:how|what) (?:else )?can I help)[^,]{0,30}$"
)
_AFTERWORD = 900
"""Characters that can follow a question, as its options and a recommendation do."""


def closing_question(reply: str) -> str:
    """What the reply ends by asking its user. Empty if nothing."""
    text = _NOT_PROSE.sub("", _DIRECTIVE.sub("", reply)).rstrip()
    bare = _QUOTED.sub(lambda found: "X" * len(found[0]), text)
    for mark in reversed(list(_MARK.finditer(bare, max(0, len(bare) - _AFTERWORD)))):
        start = max((end.end() for end in _SENTENCE_END.finditer(bare, 0, mark.start())), default=0)
        question = text[start : mark.end()]
        if not _COURTESY.match(question) and _is_left_open(question, bare[mark.end() :]):
            said = _lines(question)[0]
            return _cut(said) if len(said) <= _LONGEST else f"{_cut(said, 90)} …{one_line(said[-65:], 65)}"
    return ""


def _is_left_open(question: str, rest: str) -> bool:
    if not rest:
        return True
    if question.startswith("#") and not _TO_THE_USER.search(question):
        return False
    if "\n#" in rest or rest.count("\n\n") > 3 or _WHY.match(question) or _ANSWER.match(rest):
        return False
    if _TO_THE_USER.search(question) or rest.lstrip().startswith(("If ", "(y")):
        return True
    # With no such word, as in another language, a short or bold one that prose follows is a lead-in.
    beside, _, below = rest.partition("\n")
    if beside.strip()[-1:] in ("", ":") and _ITEM.match(below):
        return True
    is_lead_in = len(question.encode()) < 20 or question.endswith("**")
    return not is_lead_in and len(rest) < _AFTERWORD / 4
