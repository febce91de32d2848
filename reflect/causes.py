"""How a lesson stands to the instruction files: whether they state it, since when, and what to do."""

import os
import posixpath
import re
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import filterfalse

from msgspec.structs import replace

from debriefd.core import git
from debriefd.core.text import epoch, iso_time, one_line
from debriefd.reflect.history import Evidence
from debriefd.reflect.instructions import Audience, Citation, InstructionSet
from debriefd.reflect.markdown import Document
from debriefd.reflect.orders import IMPERATIVE, agrees
from debriefd.reflect.places import ADDED, Spot, proposed, spots_for
from debriefd.reflect.records import Cause, Place, Plan, Record
from debriefd.reflect.words import plain, terms

# The headings that suit: an error, and any rule.
_TOOLS = r"tools|tooling|package manage\w+|environment|commands|troubleshooting|gotchas"
_RULES = r"rules|guidelines|conventions|constraints|instructions|preferences|important|workflows?"
# A heading with any other word is about something narrower.
_GENERAL = re.compile(
    r"and|general|important|key|core|project|development|rules|guidelines|conventions|standards|style|notes"
    r"|workflow|practices|best|quality|commit|pr"
)
_FIRM = re.compile(r"\b(never|always|must|do not|dont|required)\b")
_CODE = re.compile(r"`[^`]+`")
_NUMBER = re.compile(r"\d+(?:\.\d+)*")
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
    def __init__(self, plans: Mapping[str, Plan], last: str) -> None:
        """`last` is the time of the reflection before this one."""
        self._additions, self._plans, self._last = cache(_additions), plans, last

    def of(self, record: Record, evidence: Sequence[Evidence], instructions: InstructionSet) -> Cause:
        """`instructions` are those of the project of `evidence[0]`."""
        own = [each for each in evidence if each in instructions.audiences]
        pasted = [each for each in _pasted(record.text, instructions) if each.passage.name != record.replaces]
        firmed = [each for each in pasted if record.text in each.passage.text and not each.document.former]
        if cited := firmed or instructions.by_name.get(record.stated) or pasted:
            ignoring = [each for each in own if any(instructions.saw(each, one) for one in cited)]
            if ignoring or (cited := [each for each in cited if not each.document.former]):
                cause = _stated(cited, instructions.readers_of(ignoring or own)[0], record.text)
                return self._dated(cause, record, evidence)
        if not record.text:
            return Cause("absent", fix=_NO_LINE[record.kind]) if record.kind in _NO_LINE else Cause()
        # The rule may be in the file that could not be read.
        if any(instructions.audiences[each].unread for each in own) and record.kind != "error":
            return record.cause
        readers = instructions.readers_of(own)
        contrary = (
            each for each in instructions.by_name.get(record.replaces, ()) if not each.document.former
        )
        old = next(contrary, None)
        spots = spots_for(record, evidence, readers[0], old)
        causes = {
            at: _absent(record, at, spot, readers, old, instructions.caveat) for at, spot in spots.items()
        }
        best = causes.pop(proposed(record, evidence, spots, old))
        if best.place == "user" and len({each.project.name for each in evidence}) > 1:
            why = "This came up in several projects, so it belongs in your global instructions."
            best = replace(best, fix=f"{why} {best.fix}")
        return replace(best, others=causes)

    def _dated(self, cause: Cause, record: Record, evidence: Sequence[Evidence]) -> Cause:
        """With the time at which its rule was added, if that was after some of the evidence."""
        if not cause.line:
            return cause
        before, path, about = record.cause, os.path.realpath(cause.file), terms(cause.quoted)
        meant = [each for each in (before, *before.others.values()) if each.file == cause.file]
        cause = replace(cause, place=meant[0].place if meant else cause.place)
        additions = self._additions(path) if about else []
        committed = [time for time, line in additions if len(line & about) >= _SAME * len(about)]
        # A rule that is in no commit, or that was lacking last time, was written by the file's last change.
        was_absent = before.verdict == "absent" and bool(before.file)
        if before.rule and before.line and before.rule[2:80] in cause.quoted != before.quoted:
            # The firmer wording has been taken, and older commits have only the soft one.
            was_absent, committed = True, [time for time in committed if time >= epoch(self._last) - 1]
        is_new = (bool(additions) and not committed) or was_absent
        changed = [os.path.getmtime(path)] if is_new and os.path.exists(path) else []
        # A later edit or commit moves both of those dates, but not that of a patch which was piped to git.
        piped = self._plans.get(record.id, Plan()).patched
        patched = epoch(piped) if was_absent and piped >= self._last else 0
        added = epoch(before.added) or min(filter(None, [*committed, *changed, patched]), default=0)
        times = [epoch(each.time) for each in evidence]
        # A transcript that has the rule knows better than git, which sees it only once it is committed.
        given = (file.content or "" for file in evidence[0].session.files if file.time <= evidence[0].time)
        if added <= min(times) or any(cause.quoted[:80] in " ".join(text.split()) for text in given):
            return cause
        if added > max(times) and (not cause.target or (meant and not before.target)):
            cause = replace(cause, fix=ADDED, rule="", target="")
        lacking = self._last if was_absent and not patched else before.lacking
        return replace(cause, added=iso_time(added), lacking=lacking)


def _pasted(line: str, instructions: InstructionSet) -> list[Citation]:
    """The places that have `line`, also if it was edited a little. Another number makes it another rule."""
    about, numbers = terms(line), set(_NUMBER.findall(line))
    return [
        each
        for each in (instructions.citations if about else ())
        if len(about & each.passage.terms) >= 0.75 * len(about | each.passage.terms) and each.passage.speaks
        if agrees(line, each.passage.statement) and numbers <= set(_NUMBER.findall(each.passage.statement))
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
    is_plain = passage.kind == "text" and not passage.text.rstrip("*_").endswith(":")
    paste = _firmly(passage.text, rule) if is_plain and not firm else ""
    if stays := bool(rule) and not (firm or paste or rule in passage.statement or rule.startswith("Avoid ")):
        fix, paste = f'State it as an order too, under "{passage.section or "Rules"}".', f"- {rule}"
    cause = Cause("ignored", path, passage.section, passage.line, quoted, _noted(fix, path, reader), paste)
    place: Place = "user" if path == reader.everywhere.path else "project"
    return replace(cause, stays=stays, place=place, existed=True)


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
    return replace(
        cause, fix=_noted(f"{fix}.", home, reader), rule=rule, target=home, existed=os.path.exists(home)
    )


def _firmly(stated: str, rule: str) -> str:
    """What to put in the place of a soft rule. It must be no softer, and lose none of its names."""
    if IMPERATIVE.match(stated) and len(stated) <= 400 and not stated.lower().startswith("only "):
        return f"- Always {stated[0].lower()}{one_line(stated[1:], 400)}"
    whole = all(name in rule for name in _CODE.findall(stated))
    return f"- {rule}" if rule and whole and not rule.startswith("Avoid ") else ""


def _absent(
    record: Record, place: Place, spot: Spot, readers: Sequence[Audience], old: Citation | None, caveat: str
) -> Cause:
    """How the rule would go in at one place. `old` is a line that says otherwise."""
    document, quoted = spot.document, ""
    section = record.section if record.section in document.headings else _section_for(record, document)
    where = f'under "{section}"' if section in document.headings else f'under a new heading "{section}"'
    fix = f"Add this rule to {_named(document.path)}, {where}."
    if spot.head:
        fix, section = f"Put this rule in a new file, {document.path}.", ""
    if old and old.document is document:
        fix = f"Put this rule in place of line {old.passage.line} of {document.path}, which differs."
        section, quoted = old.passage.section or section, one_line(old.passage.text, 400)
    elif old:
        fix += f" Line {old.passage.line} of {old.document.path} says the opposite: change it too."
    fix = _noted(" ".join(filter(None, (fix, spot.note, caveat))), document.path, readers[0])
    for other in readers[1:]:
        own = other.everywhere if place == "user" else other.home
        if place in ("project", "user") and own.path != document.path and document.path not in other.loads:
            fix = _noted(f"{fix} For {other.name}, add it to {own.path} too.", own.path, other)
    cause = Cause("absent", document.path, section, None, quoted, fix, f"- {record.text}")
    return replace(cause, place=place, head=spot.head, existed=spot.existed)


def _section_for(record: Record, document: Document) -> str:
    """A heading that names the rule's subject, or else a general one. All the rest share one new heading."""
    about = terms(record.text)
    rests = {each: re.findall(r"[^\W\d]+", each.lower()) for each in document.headings}
    for heading, words in list(rests.items())[1:]:
        if (subject := terms(" ".join(filterfalse(_GENERAL.fullmatch, words)))) and subject <= about:
            return heading
    for pattern in (_TOOLS, _RULES, "notes")[record.kind != "error" :]:
        for heading, words in rests.items():
            rest, suits = re.subn(rf"\b(?:{pattern})\b", " ", " ".join(words))
            if suits and all(map(_GENERAL.fullmatch, rest.split())):
                return heading
    return "Rules"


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
