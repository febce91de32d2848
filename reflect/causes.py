"""How a lesson stands to the instruction files: whether they state it, since when, and what to do."""

import os
import posixpath
import re
from collections.abc import Sequence
from functools import cache

from msgspec.structs import replace

from debriefd.core import git
from debriefd.core.text import epoch, iso_time, one_line
from debriefd.reflect.clusters import sessions_in
from debriefd.reflect.history import Evidence
from debriefd.reflect.instructions import Audience, Citation, InstructionSet
from debriefd.reflect.lesson import Cause, Record
from debriefd.reflect.markdown import Document
from debriefd.reflect.orders import IMPERATIVE, agrees
from debriefd.reflect.words import plain, terms

# A new heading, and the existing headings that suit: for an error, and for any rule.
_TOOLS = ("Tools", r"tools|tooling|package manage\w+|environment|commands|troubleshooting|gotchas")
_RULES = ("Rules", r"rules|guidelines|conventions|constraints|instructions|preferences|important|workflows?")
# A heading with any other word is about something narrower.
_GENERAL = re.compile(
    r"and|general|important|key|core|project|development|rules|guidelines|conventions|standards|style|notes"
    r"|workflow|practices|best|quality|commit|pr"
)
_FIRM = re.compile(r"\b(never|always|must|do not|dont|required)\b")
_CODE = re.compile(r"`[^`]+`")
_DEEP = 100
"""A rule below this line is easily lost among the rest."""
_SAME = 0.6
"""A line with this share of a rule's terms is another wording of it."""
_GIT_SECONDS = 20
_NO_LINE = {
    "error": "No way round it was seen twice. Mend its cause, or tell the agent what to do instead.",
    "routine": "You keep asking for this. A line in the instructions, or a skill, would spare you that.",
}


class Causes:
    def __init__(self) -> None:
        self._additions = cache(_additions)

    def of(self, record: Record, evidence: Sequence[Evidence], instructions: InstructionSet) -> Cause:
        """`instructions` are those of the project of `evidence[0]`."""
        own = [each for each in evidence if each in instructions.audiences]
        if cited := instructions.by_name.get(record.stated) or _pasted(record.text, instructions):
            ignoring = [each for each in own if any(instructions.saw(each, one) for one in cited)]
            if ignoring or (cited := [each for each in cited if not each.document.former]):
                cause = _stated(cited, instructions.readers_of(ignoring or own)[0], record.text)
                return self._dated(cause, record.cause, evidence)
        if not record.text:
            return Cause("absent", fix=_NO_LINE[record.kind]) if record.kind in _NO_LINE else Cause()
        # The rule may be in the file that could not be read.
        if any(instructions.audiences[each].unread for each in own) and record.kind != "error":
            return record.cause
        # What comes up only during one skill, and more than once, is that skill's.
        in_skill = len({each.skill for each in evidence}) == 1 and sessions_in(evidence) > 1
        return _absent(record, own, instructions, len({each.project.name for each in evidence}) > 1, in_skill)

    def _dated(self, cause: Cause, before: Cause, evidence: Sequence[Evidence]) -> Cause:
        """With the time at which its rule was added, if that was after some of the evidence."""
        if not cause.line:
            return cause
        path, about = os.path.realpath(cause.file), terms(cause.quoted)
        additions = self._additions(path) if about else []
        committed = [time for time, line in additions if len(line & about) >= _SAME * len(about)]
        # A rule that is in no commit, or that was lacking last time, was written by the file's last change.
        is_new = (bool(additions) and not committed) or (before.verdict == "absent" and bool(before.file))
        changed = [os.path.getmtime(path)] if is_new and os.path.exists(path) else []
        added = min(filter(None, [*committed, *changed, epoch(before.added)]), default=0)
        times = [epoch(each.time) for each in evidence]
        # A transcript that has the rule knows better than git, which sees it only once it is committed.
        given = (file.content or "" for file in evidence[0].session.files if file.time <= evidence[0].time)
        if added <= min(times) or any(cause.quoted[:80] in " ".join(text.split()) for text in given):
            return cause
        if added > max(times) and not cause.target:
            fix = "The rule was added afterwards, and the trouble has not come since. Leave it as it is."
            cause = replace(cause, fix=fix, rule="")
        return replace(cause, added=iso_time(added))


def _pasted(line: str, instructions: InstructionSet) -> list[Citation]:
    """The places that have `line`, also if it was edited a little."""
    about = terms(line)
    return [
        each
        for each in (instructions.citations if about else ())
        if len(about & each.passage.terms) >= 0.75 * len(about | each.passage.terms) and each.passage.speaks
        if agrees(line, each.passage.statement)
    ]


def _stated(citations: Sequence[Citation], reader: Audience, rule: str) -> Cause:
    """`ignored` if the agent had any of `citations`, otherwise `unloaded`. `rule` is a firm wording."""
    # Another file may have the same words, so the one that the agent reads comes first.
    ranked = sorted(citations, key=lambda one: (one.document.former, one.document.path not in reader.loads))
    cited = next(filter(reader.saw, ranked), ranked[0])
    path, passage = cited.document.path, cited.passage
    quoted = one_line(passage.text, 400)
    if cited.document.former:
        fix = f"The session was given this rule, but {path} is gone or no longer has it in these words."
        return Cause("ignored", path, passage.section, None, quoted, fix)
    if not reader.saw(cited):
        return _unloaded(cited, reader)
    firm = bool(_FIRM.search(f"{plain(passage.lead)} {passage.plain}")) or passage.plain.startswith("no ")
    steps = []
    if not firm:
        steps.append("state it as an order that allows no exception")
    if passage.line > _DEEP:
        steps.append(f"move it from line {passage.line} to the top of the file")
    elif firm:
        steps.append("give the reason for it in the same line, with an example of the mistake")
    advice = " and ".join(steps)
    fix = f"{advice[0].upper()}{advice[1:]}." if advice else "The wording is already firm."
    if firm:
        fix += " If a script can tell when it is broken, enforce it with a guard."
    paste = "" if firm or passage.kind != "text" else _firmly(passage.text, rule)
    return Cause("ignored", path, passage.section, passage.line, quoted, _noted(fix, path, reader), paste)


def _unloaded(cited: Citation, reader: Audience) -> Cause:
    path, passage = cited.document.path, cited.passage
    cause = Cause("unloaded", path, passage.section, passage.line, one_line(passage.text, 400))
    if reader.cuts(cited):
        fix = f"{reader.name} stops reading {path} after line {reader.last_lines[path]}. Move the rule up."
        return replace(cause, fix=_noted(fix, path, reader))
    if path in reader.loads and reader.drops(cited):
        fix = f"{reader.name} skips all between the first two `---` of {path}. Delete the first."
        return replace(cause, fix=fix)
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


def _absent(
    record: Record, evidence: Sequence[Evidence], instructions: InstructionSet, shared: bool, in_skill: bool
) -> Cause:
    """A new rule goes in the project's file; in the user's own if it is `shared`; or in its skill's."""

    def file_for(reader: Audience) -> Document:
        if reader.skill and (in_skill or not reader.home.path):
            return reader.skill
        return reader.everywhere if shared else reader.home

    reader, *others = instructions.readers_of(evidence)
    document = file_for(reader)
    section = record.section if record.section in document.headings else _section_for(record, document)
    where = f'under "{section}"' if section in document.headings else f'under a new heading "{section}"'
    fix, quoted = f"Add this rule to {_named(document.path)}, {where}.", ""
    for old in [each for each in instructions.by_name.get(record.replaces, ()) if not each.document.former][
        :1
    ]:
        if old.document is document:
            fix = f"Put this rule in place of line {old.passage.line} of {document.path}, which differs."
            section, quoted = old.passage.section or section, one_line(old.passage.text, 400)
        else:
            fix += f" Line {old.passage.line} of {old.document.path} says the opposite: change it too."
    if document is reader.everywhere and shared:
        fix = f"This came up in several projects, so it belongs in your global instructions. {fix}"
    elif instructions.caveat:
        fix += f" {instructions.caveat}"
    elif record.personal:
        fix += f" If it holds only for you or this machine, {reader.everywhere.path} is the better place."
    fix = _noted(fix, document.path, reader)
    for other in others:
        own = file_for(other)
        if own.path != document.path and document.path not in other.loads:
            fix = _noted(f"{fix} For {other.name}, add it to {own.path} too.", own.path, other)
    return Cause("absent", document.path, section, None, quoted, fix, f"- {record.text}")


def _section_for(record: Record, document: Document) -> str:
    kinds = (_TOOLS, _RULES) if record.kind == "error" else (_RULES,)
    for _, pattern in kinds:
        for heading in document.headings:
            rest, suits = re.subn(rf"\b(?:{pattern})\b", " ", heading.lower())
            if suits and all(map(_GENERAL.fullmatch, re.findall(r"[^\W\d]+", rest))):
                return heading
    return kinds[0][0]


def _named(path: str) -> str:
    return path or "the project's instruction file"


def _noted(fix: str, path: str, reader: Audience) -> str:
    return f"{fix} {reader.notes[path]}" if path in reader.notes else fix


def _additions(path: str) -> list[tuple[float, frozenset[str]]]:
    """The terms of each line ever added to a file, with the time of its commit. Empty if git cannot tell."""
    try:
        changes = git.changes(path, _GIT_SECONDS)
    except git.GitError:
        return []
    additions: list[tuple[float, frozenset[str]]] = []
    for change in changes:
        lines = change.patch
        added = [terms(line) if line[:1] == "+" and line[:4] != "+++ " else frozenset() for line in lines]
        # A rule may be wrapped over several lines.
        additions += [
            (change.time, line.union(*added[at + 1 : at + _wrap(lines, at)]))
            for at, line in enumerate(added)
            if line
        ]
    return additions


def _wrap(lines: list[str], at: int) -> int:
    """How many lines, from `at`, hold one sentence."""
    count = 1
    while count < 6 and at + count < len(lines) and not lines[at + count - 1].rstrip().endswith("."):
        if lines[at + count][1:].lstrip()[:2] in ("", "- ", "* "):
            break
        count += 1
    return count
