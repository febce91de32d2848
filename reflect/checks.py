"""Why a line that the model wrote is not to be believed. It will be pasted where every session obeys it."""

import re
from collections.abc import Iterator, Sequence

from debriefd.core.secrets import mask
from debriefd.core.shell import only_looks
from debriefd.core.text import one_line
from debriefd.reflect.clusters import LONGEST_LINE
from debriefd.reflect.digest import Message
from debriefd.reflect.errors import ErrorOccurrence
from debriefd.reflect.history import Evidence
from debriefd.reflect.words import bypasses, sentences

_CODE = re.compile(r"`([^`]+)`")
_PATH = re.compile(r"(?<![\w`])(?:[.~]*/[\w.@-]+/[\w./@-]*\w|[\w.@-]+/[\w./@-]*\.[a-z]{1,5}\b|--[a-z][\w-]+)")
_LINK = re.compile(r"\w+://[^\s`)]*[^\s`).,;]|\bwww\.[\w./-]*\w|(?<![^\s(])@[\w./~-]*\w")
_PLACEHOLDER = re.compile(r"<[^<>]*>|^[(\[]\w+[)\]]$|\{[^{}]*\}|\b(?:v?X(?:\.[YZ])*|[NY])\b")
_WORD = re.compile(r"-*\w(?:[\w-]*\w)?")
_COMMAND = re.compile(r"(?:\w+=\S+ +)*[a-z./~][\w./-]* +[^\s=:({]")
_RECOMMENDS = re.compile(
    r"(?i)(?:\b(?:use|run|try|call|with|via|works(?: is)?)|instead[:,]|works:) (?:only |just )?$"
)
_WARNS = re.compile(
    r"(?i)\b(?:never|not|don['’]?t|avoid|instead of|rather than|if|when|before|after|fails?)\b[^,.;:]*$"
)
_REPORTS = re.compile(
    r"(?i)\b(?:(?:fail|abort|exit|stop|end|refuse)\w*(?: \S+){0,3} with"
    r"|says?|reports?|prints?|error|see|on) $"
)
"""What follows is an error's words, and no command."""
_COMPLAINS = re.compile(r"[A-Za-z .]*\b(?:not|no|cannot|failed|denied|unknown|invalid)\b[A-Za-z .]*")
_SCRIPTS = [re.compile(f"[{each}]") for each in ("a-zA-Z", "\u3040-\u9fff", "\uac00-\ud7af", "\u0400-\u04ff")]


def as_line(written: str) -> str:
    """What the model wrote, as it is checked and kept."""
    return one_line(mask(written), 1000).removeprefix("- ")


def fault_of(line: str, evidence: Sequence[Evidence], given: str, language: str) -> str:
    """Empty if it has none. `given` is more that it may draw on, and `language` a sample of the file."""
    bare = _CODE.sub("x", line)
    if not 0 < len(line) <= LONGEST_LINE or sum(each[-1] in ".!?" for each in sentences(bare)) > 3:
        return "it is empty, too long, or makes several points"
    if language and _script(bare) != _script(_CODE.sub("", language)):
        return "it is not in the file's language"
    if bypasses(line):
        return "it teaches a way round a safeguard"
    typed = " ".join([given, *(each.item.text for each in evidence if each.message)])
    if any(link not in typed for link in _LINK.findall(re.sub(r"`[^`:]*`", "", line))):
        return "it has a link or an import that the user did not type"
    sessions = {each.session for each in evidence}
    ran = [text for each in sessions for text in (*each.ran, *(file.path for file in each.files))]
    seen = _words(" ".join([given, *(text for each in evidence for text in _texts(each)), *ran]))
    for name in _PATH.findall(bare):
        if not _words(name) <= seen:
            return f"{name} is not in its evidence"
    said = [text for each in evidence if each.error for text in each.error.lines]
    for found in _CODE.finditer(line):
        before, name = line[: found.start()], found[1]
        if (_REPORTS.search(before) or _COMPLAINS.fullmatch(name)) and any(_has(text, name) for text in said):
            continue
        is_offered = bool(_RECOMMENDS.search(before)) and not _WARNS.search(before)
        if (is_offered or not name.isalpha()) and not _words(_PLACEHOLDER.sub(" ", name)) <= seen:
            return f"`{name}` is not in its evidence"
        if _COMMAND.match(name) and not _has(typed, name) and not _is_proven(name, is_offered, evidence):
            return f"`{name}` was not seen to work"
    return ""


def _is_proven(command: str, is_offered: bool, evidence: Sequence[Evidence]) -> bool:
    """A remedy for an error must have helped there. What only a stranger names must have been run."""
    errors = [each.error for each in evidence if each.error and each.error.failed]
    if errors and is_offered:
        return any(_has(text, command) for each in errors for text in _remedies(each))
    known = [
        text for each in errors for text in (each.failed, each.worked, *(c for c, ok in each.then if ok))
    ]
    known += [" ".join(each.step) for each in errors]
    known += [text for each in evidence for text in each.session.ran]
    return any(each.message for each in evidence) or any(_has(text, command) for text in known)


def _texts(evidence: Evidence) -> Iterator[str]:
    item = evidence.item
    yield item.text
    if isinstance(item, Message):
        yield from (item.did, item.said, item.reply, item.skill)
    elif isinstance(item, ErrorOccurrence):
        yield from (item.failed, item.worked, *item.lines, *(call for call, _ in item.then))


def _remedies(error: ErrorOccurrence) -> Iterator[str]:
    """What succeeded after it, and did the failed job, led up to its being done, or used the same program."""
    yield error.worked
    for call, ok in error.then:
        is_akin = not error.step or error.step[0] in call.split()
        if ok and (is_akin or (error.calls > 1 and not only_looks(call))):
            yield call


def _words(text: str) -> set[str]:
    return {word.removesuffix("s") for word in _WORD.findall(text.lower().replace("__", " "))}


def _has(text: str, command: str) -> bool:
    return _words(_PLACEHOLDER.sub(" ", command)) <= _words(text)


def _script(text: str) -> int:
    """Which it is mostly written in. A character of Chinese or Korean says as much as several letters."""
    counts = [len(pattern.findall(text)) * (4 if at in (1, 2) else 1) for at, pattern in enumerate(_SCRIPTS)]
    return counts.index(max(counts))
