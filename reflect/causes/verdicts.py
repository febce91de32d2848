"""A verdict in words: what was found, and what to do about it."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace

from debriefd.core.text import one_line
from debriefd.reflect.causes.directives import IMPERATIVE
from debriefd.reflect.causes.passages import Document
from debriefd.reflect.causes.plain_text import plain
from debriefd.reflect.causes.shelf import Audience, Citation, Shelf
from debriefd.reflect.causes.types import NO_CAUSE, Cause, Remark

# For each kind of rule: a new heading, and the existing headings that suit it.
SECTIONS = {
    "git": ("Git", r"git|commits|committing|branch(es|ing)|pull requests|version control"),
    "tests": ("Testing", r"tests|testing|verification|quality"),
    "workflow": ("Workflow", r"workflows?|process|ways of working|working|behaviou?r"),
    "code": ("Code style", r"code|coding|style"),
    "tools": ("Tools", r"tools|tooling|package manage\w+|environment|commands"),
    "docs": ("Documentation", r"documentation|docs"),
    "writing": ("Communication", r"communication|tone|writing|responses"),
    "": ("Rules", r"rules|guidelines|conventions|constraints|instructions|preferences|important"),
}
# A heading with any other word is about something narrower.
_GENERAL = re.compile(
    r"and|general|important|key|core|project|development|rules|guidelines|conventions|standards|style|notes"
    r"|workflow|practices|best|quality|commit|pr"
)
_FIRM = re.compile(r"\b(never|always|must|do not|dont|required)\b")
_CODE = re.compile(r"`[^`]+`")
_DEEP = 100
"""A rule below this line is easily lost among the rest."""


def stated_cause(
    citations: Sequence[Citation], remarks: Sequence[Remark], shelf: Shelf, rule: str = "", enforce: str = ""
) -> Cause:
    """`ignored` if the agent had any of `citations`, otherwise `unloaded`. `rule` is a firm wording.

    Split `remarks` by `Shelf.saw` first: one of them speaks for all.
    """
    reader = shelf.reader_of(remarks)
    # Another file may have the same words, so the one that the agent reads comes first.
    ranked = sorted(citations, key=lambda one: (one.document.former, one.document.path not in reader.loads))
    cited = next(filter(reader.saw, ranked), ranked[0])
    path, passage = cited.document.path, cited.passage
    quoted = one_line(passage.text, 400)
    if cited.document.former and reader.saw(cited):
        fix = f"The session was given this rule, but {path} is gone or no longer has it in these words."
        return Cause("ignored", path, passage.section, None, quoted, fix)
    if cited.document.former:
        return absent_cause(rule or one_line(passage.statement, 400), "", remarks, shelf)
    if not reader.saw(cited):
        return _unloaded(cited, reader)

    firm = bool(_FIRM.search(f"{plain(passage.lead)} {passage.plain}")) or passage.plain.startswith("no ")
    steps = []
    if not firm:
        steps.append("state it as an order that allows no exception")
    if passage.line > _DEEP:
        steps.append(f"move it from line {passage.line} to the top of the file")
    elif firm and not enforce:
        steps.append("give the reason for it in the same line, with an example of the mistake")
    advice = " and ".join(steps)
    fix = f"{advice[0].upper()}{advice[1:]}." if advice else "The wording is already firm."
    if enforce:
        fix += f" To make it certain, enforce it with {enforce}."
    elif firm:
        fix += " If a script can tell when it is broken, enforce it with a guard."
    paste = "" if firm or passage.kind != "text" else _firmly(passage.text, rule)
    return Cause("ignored", path, passage.section, passage.line, quoted, _noted(fix, path, reader), paste)


def _unloaded(cited: Citation, reader: Audience) -> Cause:
    path, passage = cited.document.path, cited.passage
    cause = Cause("unloaded", path, passage.section, passage.line, one_line(passage.text, 400))
    if reader.cuts(cited):
        fix = f"{reader.name} stops reading {path} after line {reader.last_lines[path]}. Move the rule up."
        return replace(cause, fix=_noted(fix, path, reader))
    if path in reader.loads:
        fix = "By its transcript, the session was not given this line. If it is newer, leave it as it is."
        return replace(cause, fix=_noted(fix, path, reader))
    home = reader.home.path
    fix = _noted(f"{reader.name} does not read {path}.", path, reader) + f" Copy the rule to {_named(home)}"
    if reader.imports and home and path not in reader.notes:
        relative = posixpath.relpath(path, posixpath.dirname(home))
        fix += f", or import the whole file there with the line `@{relative}`"
    rule = f"- {one_line(passage.statement, 400)}"
    return replace(cause, fix=_noted(f"{fix}.", home, reader), rule=rule, target=home)


def _firmly(stated: str, rule: str) -> str:
    """What to put in the place of a soft rule. It must be no softer, and lose none of its names."""
    if IMPERATIVE.match(stated) and len(stated) <= 400 and not stated.lower().startswith("only "):
        return f"- Always {stated[0].lower()}{one_line(stated[1:], 400)}"
    whole = all(name in rule for name in _CODE.findall(stated))
    return f"- {rule}" if rule and whole and not rule.startswith("Avoid ") else ""


def absent_cause(
    rule: str,
    kind: str,
    remarks: Sequence[Remark],
    shelf: Shelf,
    *,
    shared: bool = False,
    in_skill: bool = False,
    opposed: Sequence[Citation] = (),
) -> Cause:
    """A new rule goes in the project's file; `shared`, in the user's own; `in_skill`, in the skill's.

    `opposed` say the opposite of it. No cause is named if the rule may be in a file that could not be read.
    """
    if any(shelf.audience(remark).unread for remark in remarks):
        return NO_CAUSE

    def file_for(reader: Audience) -> Document:
        if shared:
            return reader.everywhere
        return reader.skill if reader.skill and (in_skill or not reader.home.path) else reader.home

    reader, *others = shelf.readers_of(remarks)
    document = file_for(reader)
    section = section_for(kind, document)
    where = f'under "{section}"' if section in document.headings else f'under a new heading "{section}"'
    fix = f"Add this rule to {_named(document.path)}, {where}."
    if shared:
        fix = f"This came up in several projects, so it belongs in your global instructions. {fix}"
    elif shelf.caveat:
        fix += f" {shelf.caveat}"
    fix = _noted(fix, document.path, reader)
    for other in others:
        own = file_for(other)
        if own.path != document.path and document.path not in other.loads:
            fix = _noted(f"{fix} For {other.name}, add it to {own.path} too.", own.path, other)
    for citation in opposed[:1]:
        fix += f" Line {citation.passage.line} of {citation.document.path} says the opposite: change it too."
    return Cause("absent", document.path, section, fix=fix, rule=f"- {rule}")


def section_for(kind: str, document: Document) -> str:
    for pattern in (SECTIONS[kind][1], SECTIONS[""][1]):
        for heading in document.headings:
            rest, suits = re.subn(rf"\b(?:{pattern})\b", " ", heading.lower())
            if suits and all(map(_GENERAL.fullmatch, re.findall(r"[^\W\d]+", rest))):
                return heading
    return SECTIONS[kind][0]


def _named(path: str) -> str:
    return path or "the project's instruction file"


def _noted(fix: str, path: str, reader: Audience) -> str:
    return f"{fix} {reader.notes[path]}" if path in reader.notes else fix
