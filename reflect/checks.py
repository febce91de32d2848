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
from debriefd.reflect.words import bypasses, sentences, terms

_CODE = re.compile(r"`([^`]+)`")
_PATH = re.compile(r"(?<![\w`])(?:[.~]*/[\w.@-]+/[\w./@-]*\w|[\w.@-]+/[\w./@-]*\.[a-z]{1,5}\b|--[a-z][\w-]+)")
_LINK = re.compile(
    r"\w+://[^\s`)]*[^\s`).,;]|\bwww\.[\w./-]*\w|(?<![^\s(])@[\w./~-]*\w"
    r"|\b[\w.-]+\.[a-z]{2,4}/[\w./-]*\w|\b\d+(?:\.\d+){3}\b"
)
_PLACEHOLDER = re.compile(r"<[^<>]*>|^[(\[]\w+[)\]]$|\{[^{}]*\}|\b(?:v?X(?:\.[YZ])*|[NY])\b")
_WORD = re.compile(r"-*\w(?:[\w-]*\w)?")
_COMMAND = re.compile(r"(?:\w+=\S+ +)*[a-z./~][\w./-]* +[^\s=:({]|\./\S+\.(?:sh|py)$")
_COMPARISON = re.compile(r"\w+ [!=]==? \w+")
_UNQUOTED = re.compile(r"(?i)\b(?:run|running|execute) ([\w./-]+) (?!(?:from|in|on|with|before|after)\b)")
_FETCHERS = ("curl", "wget", "sh", "bash", "npm", "npx", "pip", "brew")
_AGAINST = r"never|not|\w+n['’]t|avoid|instead of|rather than|before|after|when|while|you"
_RECOMMENDS = re.compile(
    rf"(?i)(?:\b({_AGAINST}) )?(?:\b(?:use|using|run|running|try|call|prefer|works(?: is)?)"
    r"|instead[:,]|works:) (?:only |just )?$"
)
_MEANS = re.compile(r"(?i)\b(?:with|via) $")
_WARNS = re.compile(rf"(?i)\b(?:{_AGAINST}|if|fails?)\b[^,.;:]*$")
_REPORTS = re.compile(
    r"(?i)\b(?:(?:fail|abort|exit|stop|end|refuse)\w*(?: \S+){0,3} with"
    r"|says?|reports?|prints?|error|see|on) $"
)
"""What follows is an error's words, and no command."""
_COMPLAINS = re.compile(r"[\w .]*\b(?:not|no|cannot|failed|denied|unknown|invalid)\b(?:[\w .]|\b-\b)*")
_ENGLISH = frozenset(
    """a after always and as at before by each every for from has if in into is it keep never no not of on
    only or than that the through to use when with you""".split()
)
_SCRIPTS = [re.compile(f"[{each}]") for each in ("a-zA-Z", "\u3040-\u9fff", "\uac00-\ud7af", "\u0400-\u04ff")]


def as_line(written: str) -> str:
    """What the model wrote, as it is checked and kept."""
    return one_line(mask(written), 1000).removeprefix("- ")


def fault_of(line: str, evidence: Sequence[Evidence], given: str, language: str) -> str:
    """Empty if it has none. `given` is more that it may draw on, and `language` a sample of the file."""
    bare = _CODE.sub("x", line)
    if len(line) > LONGEST_LINE or len(sentences(bare)) > 3:
        return "it is too long, or makes several points"
    if not terms(line) or (line.isascii() and " " not in line) or line[-1] in "?？":
        return "it is no order"
    # A weak model copies. Only a finished sentence of the user's may do as it is.
    is_finished = line[-1] in ".。" and not line[0].islower()
    if any(line in each.item.text and not (each.message and is_finished) for each in evidence):
        return "it is a copy of its evidence"
    if language and not _is_like(bare, _CODE.sub("", language)):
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
    programs = {*_FETCHERS, *(text.partition(" ")[0] for each in sessions for text in each.ran)}
    programs.update(word for each in evidence if each.error for word in each.error.step[:1])
    if any(name in programs and name not in typed for name in _UNQUOTED.findall(bare)):
        return "it has a command that is not marked as one, and so cannot be checked"
    said = [text for each in evidence if each.error for text in each.error.lines]
    for found in _CODE.finditer(line):
        before, name = line[: found.start()], found[1]
        if (_REPORTS.search(before) or _COMPLAINS.fullmatch(name)) and any(_has(text, name) for text in said):
            continue
        if _COMPARISON.fullmatch(name):
            continue
        verb = _RECOMMENDS.search(before)
        is_offered = not verb[1] if verb else bool(_MEANS.search(before)) and not _WARNS.search(before)
        if (is_offered or not name.isalpha()) and not _words(_PLACEHOLDER.sub(" ", name)) <= seen:
            return f"`{name}` is not in its evidence"
        if _COMMAND.match(name) and not _has(typed, name) and not _is_proven(name, is_offered, evidence):
            return f"`{name}` was not seen to work"
    return ""


def _is_proven(command: str, is_offered: bool, evidence: Sequence[Evidence]) -> bool:
    """A remedy for an error must have helped there. What only a stranger names must have been run."""
    errors = [each.error for each in evidence if each.error and each.error.failed]
    if errors and is_offered:
        # `cargo` is among the words of `/opt/bin/cargo`, and may be the very thing that was not found.
        program = command.split()[0]
        is_missing = any(each.step[:1] == [program] and "not found" in each.text for each in errors)
        remedies = (text for each in errors for text in _remedies(each))
        return any(_has(text, command) and (not is_missing or program in text.split()) for text in remedies)
    known = [
        text for each in errors for text in (each.failed, each.worked, *(c for c, ok in each.then if ok))
    ]
    known += [" ".join(each.step) for each in errors]
    known += [text for each in evidence for text in each.session.ran]
    strangers = [text for each in evidence if not each.message for text in _texts(each)]
    is_the_users = any(e.message for e in evidence) and not any(_has(text, command) for text in strangers)
    return is_the_users or any(_has(text, command) for text in known)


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


def _is_like(line: str, sample: str) -> bool:
    """It has the sample's alphabet and, if that is English, one of the little words that a sentence needs."""
    words, theirs = (re.findall(r"\w+", each.lower()) for each in (line, sample))
    is_english = 10 * sum(word in _ENGLISH for word in theirs) > len(theirs)
    return _script(line) == _script(sample) and not (
        is_english and len(words) > 8 and _ENGLISH.isdisjoint(words)
    )


def _script(text: str) -> int:
    """Which it is mostly written in. A character of Chinese or Korean says as much as several letters."""
    counts = [len(pattern.findall(text)) * (4 if at in (1, 2) else 1) for at, pattern in enumerate(_SCRIPTS)]
    return counts.index(max(counts))
