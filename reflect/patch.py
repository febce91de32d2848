"""Lessons' changes as one diff. The files are only read: applying it is the user's act."""

import os
import re
from collections.abc import Sequence
from difflib import unified_diff
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from debriefd.core.errors import Problem, reason
from debriefd.core.secrets import mask
from debriefd.core.text import one_line
from debriefd.reflect.instruction_files import bytes_of, masked_lines
from debriefd.reflect.markdown import is_generated, managed_lines
from debriefd.reflect.records import Cause
from debriefd.sources.base import SourceError

_MARKER = re.compile(r"\s*(?:(?:[-*+]|\d+[.)])\s+)?")
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_OF_RULES = re.compile(r"(?i)rule|convention|guideline|principle|notes")
"""Under another heading, a numbered list is one of steps."""
_BOM = "\ufeff"
_LONGEST = 12
"""Lines that one rule may be wrapped over."""


class Patch(NamedTuple):
    diff: bytes
    folder: Path
    """Where `git apply` takes it: the top of the file's repository, or else the file's folder."""
    files: Sequence[str]
    """From that folder."""


def has_patch(cause: Cause) -> bool:
    """A folder of settings may be made for the file, but not a project's that is gone."""
    missing = [folder for folder in Path(cause.file_to_edit).parents if not os.path.isdir(folder)]
    is_placed = not missing or any(name.startswith(".") for name in missing[-1].parts[-2:])
    is_deleted = cause.existed and not os.path.exists(cause.file_to_edit)
    return bool(cause.rule and cause.file_to_edit) and is_placed and not is_deleted


def patch_for(*causes: Cause) -> Patch:
    by_file: dict[Path, list[Cause]] = {}
    for cause in causes:
        if cause.rule and cause.existed and not os.path.exists(cause.file_to_edit):
            raise Problem(f"{cause.file_to_edit} has been deleted, and no patch brings it back")
        if not has_patch(cause):
            advice = one_line(f"{cause.fix} {cause.rule}", 1000) or "It has no open cause"
            raise Problem(f"there is no edit to make a patch of. {advice}")
        # git changes nothing through a link.
        by_file.setdefault(Path(os.path.realpath(cause.file_to_edit)), []).append(cause)
    folder, *others = dict.fromkeys(map(_folder_of, by_file))
    if others:
        raise Problem(f"one patch cannot change both {folder} and {others[0]}. Make one for each")
    names = {path: str(path.relative_to(folder)) for path in by_file}
    diff = "".join(_changes(path, names[path], own) for path, own in by_file.items())
    return Patch(diff.encode(errors="surrogateescape"), folder, [*names.values()])


def _folder_of(file: Path) -> Path:
    repositories = (folder for folder in file.parents if (folder / ".git").exists())
    return next(repositories, None) or next(folder for folder in file.parents if folder.is_dir())


def _changes(path: Path, name: str, causes: Sequence[Cause]) -> str:
    old = _text_of(path)
    # Where a secret stands next to a rule's own place, the end of the file or its start may do.
    for place in ("own", "end", "start"):
        new = old or ""
        for cause in {each.rule: each for each in causes}.values():
            new = _with_rule(path, new, cause, place)
        if changes := _diff(name, old, new):
            return changes
    rules = " ".join(each.rule for each in causes)
    raise Problem(f"a patch of {path} would show a secret that is in it. Add the line yourself: {rules}")


def _text_of(path: Path) -> str | None:
    try:
        if b"\0" in (data := bytes_of(path)):
            raise SourceError("it is not UTF-8 text")
    except FileNotFoundError:
        return None
    except (OSError, SourceError) as error:
        raise Problem(f"cannot make a patch of {path}: {reason(error)}") from None
    return data.decode(errors="surrogateescape")


def _with_rule(path: Path, text: str, cause: Cause, place: str) -> str:
    """Every other byte stays, and new lines end as the first does."""
    if cause.head and not text:
        return f"{cause.head}{cause.rule}\n"
    bom = _BOM if text.startswith(_BOM) else ""
    lines = _LINE.findall(text.removeprefix(_BOM))
    ending = "\r\n" if lines and lines[0].endswith("\r\n") else "\n"
    rule = [one_line(line, 2000) for line in cause.rule.splitlines() if line.strip()]
    named = one_line(cause.rule.removeprefix("- "), 80)
    if is_generated(lines):
        raise Problem(f"{path} is generated, and would lose the rule. Add it to the file's source: {named}")
    owned = managed_lines(lines)
    standing = {_words(line) for line in lines if "~~" not in line and "<!--" not in line}
    if standing.issuperset(map(_words, rule)):
        raise Problem(f"{path} has the rule already: {named}")
    stated = _find(lines, cause.quoted, (cause.line or 1) - 1) if cause.quoted and not cause.target else None
    if cause.verdict == "ignored" and not stated:
        raise Problem(f"{path} no longer has the rule that the report quoted: {named}")
    may_replace = place == "own" and not cause.stays
    if place == "start" and not text.removeprefix(_BOM).startswith("---"):
        start, stop, new = 0, 0, [*rule, ""]
    elif stated and may_replace and stated[0] not in owned and _stands_alone(lines, *stated, cause.quoted):
        start, stop = stated
        new = [_marker(lines[start]) + rule[0].removeprefix(_marker(rule[0])), *rule[1:]]
    elif place == "own":
        start, new = _addition(lines, cause.section, rule, owned)
        stop = start
    else:
        start, stop, new = len(lines), len(lines), ["", "## Rules", "", *rule]
    before = lines[:start]
    if before and not before[-1].endswith("\n"):
        before[-1] += ending
    return bom + "".join([*before, *(line + ending for line in new), *lines[stop:]])


def _marker(line: str) -> str:
    return found[0] if (found := _MARKER.match(line)) else ""


def _words(text: str) -> str:
    return " {} ".format(" ".join(re.findall(r"\w+", text.removeprefix(_marker(text)).casefold())))


def _find(lines: list[str], rule: str, near: int) -> tuple[int, int] | None:
    """The fewest lines that hold the rule's words; of several places, the nearest."""
    wanted = _words(re.sub(r"\w*…$", "", rule))
    words = [_words(mask(line)).strip() for line in lines]
    for length in range(1, _LONGEST + 1):
        starts = [
            at for at in range(len(lines)) if wanted in f" {' '.join(filter(None, words[at : at + length]))} "
        ]
        if starts:
            start = min(starts, key=lambda at: abs(at - near))
            return start, start + length
    return None


def _stands_alone(lines: list[str], start: int, stop: int, quoted: str) -> bool:
    """Whether the lines can be replaced: they say no more than was quoted, and lean on no "Never:" above."""
    held = "".join(lines[start:stop])
    above = [line for line in lines[:start] if line.strip() and _marker(line) != _marker(held)]
    if _introduces(held):
        return False
    follows = bool(_marker(held)) and bool(above) and _introduces(above[-1])
    return _words(held) == _words(quoted) and not held.lstrip().startswith(("#", "|", ">")) and not follows


def _introduces(line: str) -> bool:
    return line.rstrip().rstrip("*_").endswith(":")


def _addition(lines: list[str], section: str, rule: list[str], owned: set[int]) -> tuple[int, list[str]]:
    """Before which line the rule goes, and the lines to put there."""
    # Another tool's block ends the section before it, as a heading would.
    read = ("#\n" if at in owned else line.replace("\r", " ") for at, line in enumerate(lines))
    blocks = SyntaxTreeNode(MarkdownIt().parse("".join(read))).children
    headings = [at for at, block in enumerate(blocks) if block.type == "heading"]
    section = section or "Rules"
    own = next((at for at in headings if _words(blocks[at].children[0].content) == _words(section)), None)
    if own is None:
        gap = [""] if lines and lines[-1].strip() else []
        return len(lines), [*gap, f"## {one_line(section, 200)}", "", *rule]

    def end_of(block: SyntaxTreeNode) -> int:
        start, stop = block.map or (0, 0)
        return max(at for at in range(start, stop) if lines[at].strip()) + 1

    inside = blocks[own : next((at for at in headings if at > own), len(blocks))]
    kinds = ("bullet_list", "ordered_list") if _OF_RULES.search(section) else ("bullet_list",)
    for lead, block in pairwise(inside):
        if block.type in kinds and not _introduces(lines[end_of(lead) - 1]):
            first, final = block.children[0].info, block.children[-1].info
            number = final and int(final) + (first != final or len(block.children) == 1)
            return end_of(block), [re.sub(r"^- ", f"{number}{block.markup} ", line) for line in rule]
    if len(rule) == 1 and inside[1:]:
        rule = [rule[0].removeprefix("- ")]  # Among paragraphs, tables and code, one bullet looks stray.
    # After a list that something introduces, the rule would be read as one of its items.
    # Nor does it go below the section's closing line, or after words that lead on to the next heading.
    while inside[1:] and (inside[-1].type == "hr" or _introduces(lines[end_of(inside[-1]) - 1])):
        inside.pop()
    last = inside[0] if inside[-1].type == "bullet_list" else inside[-1]
    at = end_of(last)
    return at, ["", *rule, *([""] if lines[at:] and lines[at].strip() else [])]


def _diff(name: str, old: str | None, new: str) -> str:
    """In git's form. `old` is None for a file that is to be made. Empty if it would show a secret."""
    a, b = _quoted(f"a/{name}"), _quoted(f"b/{name}")
    header = f"diff --git {a} {b}\n" + ("new file mode 100644\n--- /dev/null" if old is None else f"--- {a}")
    before, after = _LINE.findall(old or ""), _LINE.findall(new)
    secret = {
        line
        for line, masked in zip(before, masked_lines(old or ""), strict=False)
        if line.rstrip("\n") != masked
    }
    # Context cannot be masked, and git takes no hunk without it. So there is less of it near a secret.
    for context in (3, 2, 1):
        hunks = list(unified_diff(before, after, n=context))[2:]
        if secret.isdisjoint(line[1:] for line in hunks):
            break
    else:
        return ""
    ended = (line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in hunks)
    return f"{header}\n+++ {b}\n{''.join(ended)}"


def _quoted(path: str) -> str:
    if re.fullmatch(r"[\w./+@-]+", path, re.ASCII):
        return path
    data = path.encode(errors="surrogateescape")
    return '"{}"'.format("".join(chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:03o}" for b in data))
