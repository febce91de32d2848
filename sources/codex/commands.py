"""Codex reads, searches and often patches through the shell. This tells which a command does."""

import re
import shlex
from itertools import pairwise

from debriefd.core import shell
from debriefd.core.events import Kind
from debriefd.core.shell import Step
from debriefd.sources.tools import absolute

Span = tuple[int, int]
WHOLE = (1, 0)

_SHELL = re.compile(r"(?i)(?:^|[/\\])(?:(?:ba|z|da|k|fi)?sh|pwsh|powershell|cmd)(?:\.exe)?$")
_SCRIPT_FLAGS = ("-c", "-lc", "-ic", "-lic", "-command", "/c")
_WRAPPED = re.compile(r"""(?:/bin/)?(?:ba|z)?sh -l?c (?:'([^']++)'|"([^"\\$`]++)")""")
_PATCHER = re.compile(r"\bapply_?patch(?=\s)")
_SED_RANGE = re.compile(r"(\d{1,9})(?:,(\+?\d{1,9}|\$))? ?p")
_LINES = re.compile(r"(?:-n ?|--lines[= ]|-)(\+?\d{1,9})")
_EXPANDS = re.compile(r"[*?{`<]|\$\(")
_DECORATION = frozenset({"echo", "printf", "true", "pwd"})
_SEARCHERS = shell.SEARCHERS | {"ls", "tree", "Get-ChildItem"}
_PATTERN_FIRST = _SEARCHERS - {"find", "ls", "tree", "Get-ChildItem"}
_TAKES_A_VALUE = {
    "nl": frozenset("-b -w -s -v -n -i".split()),
    "head": frozenset({"-n", "--lines"}),
    "tail": frozenset({"-n", "--lines"}),
    "Get-Content": frozenset("-Encoding -TotalCount -First -Head".split()),
    "tree": frozenset({"-L", "-I"}),
    **dict.fromkeys(
        _PATTERN_FIRST, frozenset("-A -B -C -e -g -m -t -T --glob --type --context --max-count".split())
    ),
}


def command_text(command: object) -> str:
    """A command as it would be typed, whether it is recorded as one string or as a program's arguments."""
    if not isinstance(command, list):
        return _unwrapped(command) if isinstance(command, str) else ""
    words = [word for word in command if isinstance(word, str)]
    if len(words) > 2 and words[-2].lower() in _SCRIPT_FLAGS and _SHELL.search(words[0][-40:]):
        return _unwrapped(words[-1])
    if len(words) == 2 and words[0] in ("apply_patch", "applypatch"):
        return "\n".join(words)
    return shlex.join(words)


def _unwrapped(command: str) -> str:
    """Some models put `bash -lc '…'` round a command that gets a shell anyway."""
    found = _WRAPPED.fullmatch(command.strip())
    return found[1] or found[2] if found else command


def patch_folder(command: str, cwd: str) -> str | None:
    """The folder in which the command applies a patch, or None if it does something else."""
    if "*** Begin Patch" not in command or not (patcher := _PATCHER.search(command)):
        return None
    # The patch itself can be longer than the parser takes.
    match [step.words for step in shell.steps(command[: patcher.end()])]:
        case [(program,)] if program == patcher[0]:
            return cwd
        case [("cd", folder), (program,)] if program == patcher[0]:
            return absolute(folder, cwd)
    return None


def look(command: str, cwd: str) -> tuple[Kind, list[str], Span | None] | None:
    """The kind, targets and span of a command that only looks, if it is all reading or all searching.

    Several ranges are given as the one that covers them.
    """
    files: list[str] = []
    spans: list[Span] = []
    folders: list[str] = []
    searches = False
    for first, *filters in _pipelines(command):
        if first.program == "cd" and len(first.words) == 2:
            cwd = absolute(first.words[1], cwd)
        elif first.program in _SEARCHERS or first.words[:2] == ("git", "grep"):
            searches = True
            folders += (absolute(path, cwd) for path in _searched(first))
        elif first.program not in _DECORATION or filters:
            span, paths = _shown(first)
            for step in filters:
                span = _narrowed(span, step)
            if not span or not paths or any(map(_EXPANDS.search, paths)):
                return None
            spans.append(span)
            files += (absolute(path, cwd) for path in paths)
    if searches == bool(files):
        return None
    if searches:
        return "search", list(dict.fromkeys(filter(None, folders))), None
    span = _covering(spans)
    return "read", list(dict.fromkeys(files)), None if span == WHOLE else span


def _pipelines(command: str) -> list[list[Step]]:
    found: list[list[Step]] = []
    for step in shell.steps(command):
        if step.joined_by == "|" and found:
            found[-1].append(step)
        else:
            found.append([step])
    return found


def _operands(step: Step) -> list[str]:
    valued, words = _TAKES_A_VALUE.get(step.program, frozenset()), step.words
    return [
        word for before, word in pairwise(words) if word and not word.startswith("-") and before not in valued
    ]


def _searched(step: Step) -> list[str]:
    if step.program == "find":
        return [word for word in step.words[1:2] if not word.startswith("-")]
    if step.program == "git":
        return []
    has_pattern = step.program in _PATTERN_FIRST and not {"--files", "-e"}.intersection(step.words)
    return _operands(step)[has_pattern:][:20]


def _shown(step: Step) -> tuple[Span | None, list[str]]:
    """The lines that a step prints of its input, if that is all it does, and the files that it names."""
    program, words, operands = step.program, step.words, _operands(step)
    if program in ("cat", "nl"):
        return WHOLE, operands
    if program == "sed" and "-n" in words and operands:
        ranges = [_SED_RANGE.fullmatch(part.strip()) for part in operands[0].rstrip("; ").split(";")]
        spans = [_sed_span(int(found[1]), found[2] or found[1]) for found in ranges if found]
        return _covering(spans) if len(spans) == len(ranges) else None, operands[1:]
    if program in ("head", "tail"):
        flags = " ".join(word for word in words[1:] if word not in operands)
        lines = found[1] if (found := _LINES.fullmatch(flags)) else "" if flags else "10"
        if lines and lines.startswith("+") == (program == "tail") and int(lines):
            return (int(lines), 0) if program == "tail" else (1, int(lines)), operands
    if program == "Get-Content" and not {"-Tail", "-Last", "-Wait"}.intersection(words):
        pairs = pairwise(words)
        limit = next((value for flag, value in pairs if flag in ("-TotalCount", "-First", "-Head")), "")
        return (1, int(limit)) if re.fullmatch(r"\d{1,9}", limit) else WHOLE, operands
    return None, []


def _sed_span(first: int, last: str) -> Span:
    if last == "$":
        return max(first, 1), 0
    return max(first, 1), max(first + int(last) if last[0] == "+" else int(last), first, 1)


def _narrowed(span: Span | None, step: Step) -> Span | None:
    """The lines of a file that are left when `span` of it is piped through `step`."""
    kept, paths = _shown(step)
    if not span or not kept or paths:
        return None
    ends = [end for end in (span[1], kept[1] and span[0] + kept[1] - 1) if end]
    first, last = span[0] + kept[0] - 1, min(ends, default=0)
    return (first, last) if first <= last or not last else None


def _covering(spans: list[Span]) -> Span:
    firsts, lasts = zip(*spans, strict=True)
    return min(firsts), max(lasts) if all(lasts) else 0
