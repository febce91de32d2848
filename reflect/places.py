"""Where a lesson can go, and where it is proposed: the cheapest place that reaches whoever needs it."""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from debriefd.core.text import epoch, iso_time
from debriefd.reflect import reminders
from debriefd.reflect.clusters import sessions_in
from debriefd.reflect.history import Evidence
from debriefd.reflect.instruction_files import InstructionFiles
from debriefd.reflect.instructions import Audience, Citation
from debriefd.reflect.lesson import Lesson
from debriefd.reflect.markdown import Document
from debriefd.reflect.orders import agrees
from debriefd.reflect.records import PLANS, Place, Plan, Record, load
from debriefd.reflect.words import terms
from debriefd.store.ledger import Ledger

SHARED: tuple[Place, ...] = ("project", "paths", "skill")
"""The places that are committed."""
ADDED = "The rule was added afterwards, and the trouble has not come since. Leave it as it is."
EVERYWHERE = 3
"""A fault in this many projects is none of theirs."""
MACHINE = re.compile(r"command not found|no matches found|: not found$|externally-managed-environment")
"""An error that comes from one machine's shell or PATH."""

_ADDRESS = re.compile(
    r"\w://(?!localhost\b|127\.)|\b(?!127\.)\d{1,3}(?:\.\d{1,3}){3}\b|\w@[a-z][\w-]*[.:]\w|/(?:Users|home)/\w"
    r"|(?<!\w)~/|(?<![\w.])[a-z][\w.-]*\.(?:com|net|org|io|internal|corp|lan)\b(?![.(]\w)|\bssh +[\w-]+"
)
_ON_EDITING = re.compile(
    r"(?:(?:When|After|Before) (?:you )?(?:chang|edit|add|modif|touch|work|writ)|In )[^,]*"
)
_STEPS = 4


class Spot(NamedTuple):
    """A file that could take a rule."""

    document: Document
    head: str = ""
    note: str = ""
    existed: bool = False

    @property
    def is_deleted(self) -> bool:
        return self.existed and not os.path.exists(self.document.path)


def spots_for(
    record: Record, evidence: Sequence[Evidence], reader: Audience, old: Citation | None
) -> dict[Place, Spot]:
    root = evidence[0].project.root
    spots: dict[Place, Spot] = {"project": Spot(reader.home), "user": Spot(reader.everywhere)}
    if reader.local and reader.home.path:
        spots["local"] = Spot(reader.local, note="Keep that file out of git.")
    if old and root and all(each.document is not old.document for each in spots.values()):
        is_shared = Path(old.document.path).is_relative_to(root)
        spots["project" if is_shared else "user"] = Spot(old.document)
    name = "-".join(re.findall(r"[a-z0-9]+", record.title.lower())[:6]) or record.id

    def add_new(place: Place, file: str, fields: Mapping[str, str], note: str) -> None:
        matter = "".join(f"{key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in fields.items())
        if os.path.isdir(root) and not os.path.lexists(path := os.path.join(root, file.format(name))):
            spots[place] = Spot(Document(path), f"---\n{matter}---\n\n", note)

    if reader.scoped_rule and (globs := _globs(record.text, evidence)):
        file, field = reader.scoped_rule
        add_new("paths", file, {field: ",".join(globs)}, f"It is loaded only for {', '.join(globs)}.")
    if reader.skill:
        spots["skill"] = Spot(reader.skill)
    elif reader.new_skill and record.kind == "routine":
        fields = {"name": name, "description": f"{record.title}. {record.text.split(', ')[0].rstrip('.')}."}
        add_new("skill", reader.new_skill, fields, "It costs a line of context until it is used.")
    known = {each.file for each in (record.cause, *record.cause.others.values()) if each.existed}
    known |= {file.path for each in evidence for file in each.session.files if file.loaded}
    for place, spot in spots.items():
        path = spot.document.path
        spots[place] = spot = spot._replace(existed=path in known or os.path.exists(path))
        if spot.document.is_generated:
            spots[place] = spot._replace(note="That file is generated, so add the rule to its source.")
        elif spot.is_deleted and os.path.isdir(root):
            spots[place] = spot._replace(note="That file has been deleted, and no patch brings it back.")
    return spots


def _globs(text: str, evidence: Sequence[Evidence]) -> list[str]:
    """For the project's files and folders that `text` names."""
    root, globs = evidence[0].project.root, []
    touched = {file.path for session in {each.session for each in evidence} for file in session.files}
    for name in (each.rstrip("/") for each in re.findall(r"`(\.?\w[\w-]*[./][\w./-]*)`", text)):
        if ".." not in name and os.path.exists(path := os.path.join(root, name)):
            globs.append(f"{name}/**" if os.path.isdir(path) else name)
        elif any(each.endswith(f"/{name}") for each in touched):
            globs.append(f"**/{name}")
    return list(dict.fromkeys(globs))


def proposed(
    record: Record, evidence: Sequence[Evidence], spots: Mapping[Place, Spot], old: Citation | None
) -> Place:
    """The best of the files."""
    text, errors = record.text, [each.text for each in evidence if each.error]
    is_own = record.personal or _ADDRESS.search(text) or (errors and all(map(MACHINE.search, errors)))
    # What comes up only during one skill, and more than once, is that skill's.
    in_skill = len({each.skill for each in evidence}) == 1 and sessions_in(evidence) > 1
    has_steps = " then " in text and len(re.sub(r"`[^`]*`", "", text).split(", ")) >= _STEPS
    occasion = _ON_EDITING.match(text)
    reasons: list[tuple[Place, object]] = [
        ("skill", in_skill and evidence[-1].skill and "skill" in spots and not spots["skill"].head),
        ("user", len({each.project.name for each in evidence}) > 1),
        ("local", is_own),
        ("user", is_own),
        *((place, old and spot.document is old.document) for place, spot in spots.items() if place != "user"),
        ("skill", not spots["project"].document.path and evidence[-1].skill),
        ("skill", record.kind == "routine" and has_steps),
        ("paths", occasion and _globs(occasion[0], evidence)),
    ]
    return next((place for place, holds in reasons if holds and place in spots), "project")


def plans_in(ledger: Ledger) -> dict[str, Plan]:
    return load(ledger, PLANS, Plan)


def with_places(lessons: list[Lesson], plans: Mapping[str, Plan]) -> list[Lesson]:
    """The same lessons, once they have their guards: each where the user chose, or else as proposed."""
    for lesson in (each for each in lessons if each.cause.verdict != "none"):
        cause, plan = lesson.record.cause, plans.get(lesson.id, Plan())
        lesson.reminder, is_ignored = reminders.wording(lesson), cause.verdict == "ignored"
        places = [cause.place, *cause.others] if cause.file else []
        if lesson.reminder:
            is_best = lesson.kind in ("error", "gotcha") and len(lesson.projects) < EVERYWHERE
            leads = (is_best or lesson.came_back) and not lesson.mended
            places.insert(0 if leads else len(places), "reminder")
        if lesson.guard or lesson.offer or is_ignored or lesson.came_back:
            is_called_for = lesson.guard or (lesson.offer and is_ignored and not lesson.mended)
            places.insert(0 if is_called_for else len(places), "guard")
        lesson.places = places
        is_chosen = plan.place in places and not (lesson.came_back and plan.at < lesson.changed)
        chosen = "reminder" if lesson.said == "reminded" else plan.place if is_chosen else None
        lesson.place = chosen or next(iter(places), cause.place)
    return lessons


def as_they_stand(records: Iterable[Record], plans: Mapping[str, Plan], last: str) -> Iterable[Record]:
    """With each line that has appeared in a file since the `last` reflection taken as added."""
    files = InstructionFiles()
    for record in records:
        for cause in (record.cause, *record.cause.others.values()):
            line, file = cause.rule.removeprefix("- "), cause.file_to_edit
            is_due = line and file and not cause.added and (cause.target or line not in cause.quoted)
            if is_due and line in files.text(Path(file)):
                piped = plans.get(record.id, Plan()).patched
                added = iso_time(epoch(piped) if piped >= last else os.path.getmtime(file))
                record = replace(record, cause=replace(cause, fix=ADDED, added=added, quoted="", others={}))
        yield record


def join_across_projects(records: Iterable[Record], leading: Iterable[str], apart: Iterable[str]) -> None:
    """Make one lesson of what several projects each have. Those that were `leading` stay so."""
    led, left = {*leading}, {*apart} - {*leading}
    free = [each for each in records if (each.text or each.errors) and not (each.stated or each.id in left)]
    free.sort(key=lambda each: (each.id not in led, -len(each.evidence), each.id))
    about = {each.id: terms(each.text) for each in free}
    named = {each.id: {*re.findall(r"`[^`]+`", each.text)} for each in free}

    def is_same(one: Record, other: Record) -> bool:
        if one.text == other.text and {*one.errors} & {*other.errors}:
            return True
        # One error can have a different remedy in each project, in a line that is otherwise the same.
        here, there = about[one.id], about[other.id]
        is_alike = len(here & there) >= 0.6 * len(here | there) and named[one.id] == named[other.id]
        return one.by_model and other.by_model and is_alike and agrees(one.text, other.text)

    while free:
        first, *free = free
        same = [each for each in free if each.project != first.project and is_same(first, each)]
        if len({each.project for each in same}) + 1 >= EVERYWHERE:
            first.same = [each.id for each in same]
            free = [each for each in free if each.id not in first.same]
