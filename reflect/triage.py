"""The lessons as the latest reflection left them, and the user's answers to them."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Literal

from msgspec import Struct

from debriefd.config import Config
from debriefd.core.errors import Problem
from debriefd.core.secrets import mask
from debriefd.core.text import digest, iso_time, one_line
from debriefd.guards.offers import with_guards
from debriefd.ingest.sessions import Sessions
from debriefd.outputs.log.entries import Cover
from debriefd.outputs.log.writer import mark_reported
from debriefd.reflect.history import History
from debriefd.reflect.instruction_files import InstructionFiles
from debriefd.reflect.lesson import (
    ANSWERS,
    ENTRY_ANSWERS,
    LESSONS,
    Answer,
    Lesson,
    Record,
    lessons_of,
    load,
    references,
    save,
)
from debriefd.reflect.patch import patch_for
from debriefd.reflect.text import spread, to_fix
from debriefd.store.ledger import Ledger
from debriefd.summary.figures import Fix

Choice = Literal["story", "declined", "fixed", "wrong"]

LATEST = "reflection"


class Latest(Struct):
    report: str = ""
    """Empty if there has been no reflection."""
    at: str = ""
    shortfall: str = ""
    """What the model has yet to read, and why."""
    shown: list[str] = []
    """A digest of each thing in the report that was still to be done. One that is not here is a change."""
    told: list[str] = []
    """Each lesson that awaited an answer, with when it had been fixed. One that is not here is news."""


def latest_in(ledger: Ledger) -> Latest:
    return load(ledger, LATEST, Latest).get("", Latest())


def stored_lessons(config: Config) -> tuple[Latest, list[Lesson]]:
    """In order of rank, and as answered since. No transcript or instruction file is read."""
    with Sessions(config) as sessions, Ledger.if_any(config.data_dir) as ledger:
        if not ledger or not (latest := latest_in(ledger)).report:
            return Latest(), []
        records = load(ledger, LESSONS, Record).values()
        history = History(sessions, ledger, {each.session for record in records for each in record.evidence})
        return latest, with_guards(lessons_of(records, history, ledger))


def open_fixes(config: Config) -> tuple[list[Fix] | None, str]:
    """For `summary`: best first, or None if there has been no reflection; and what the model has left."""
    latest, lessons = stored_lessons(config)
    fixes = [
        Fix(each.id, each.project, each.title, spread(each), each.cause.file_to_edit)
        for each in to_fix(lessons)
    ]
    return fixes if latest.report else None, latest.shortfall


def find_lesson(latest: Latest, lessons: Sequence[Lesson], reference: str) -> Lesson:
    """The one with this id or start of one, or the one that has taken the entry that the id came from."""
    if not latest.report:
        raise Problem("there is no report to answer yet. Run `debriefd reflect`")
    wanted, shown = reference.strip().lower(), one_line(reference, 40)
    found = [each for each in lessons if wanted and each.id.startswith(wanted)]
    if not found and len(wanted) >= 8:
        found = [each for each in lessons if any(entry.key.startswith(wanted) for entry in each.entries)]
    if len(found) > 1:
        found = [each for each in found if each.awaits_answer] or found
    if not found:
        raise Problem(
            f"finding {shown} not found in the latest report. `debriefd triage` lists the open ones"
        )
    if len(found) > 1:
        raise Problem(f"{shown} is ambiguous: it matches {', '.join(each.id for each in found[:5])}")
    return found[0]


def is_unchanged(lesson: Lesson) -> bool:
    """Whether the file to change is known to be as it was when the lesson first named it."""
    file = lesson.cause.file_to_edit
    return (
        bool(file)
        and not lesson.cause.added
        and digest(InstructionFiles().text(Path(file))) == lesson.record.content
    )


def remove_entry(config: Config, report: str, lesson: Lesson, entry: str, now: datetime) -> None:
    """Keep the entry with this id or timestamp out of every lesson."""
    if not lesson.entries:
        raise Problem(f"{lesson.id} has no entries. Answer it with --wrong or --decline")
    keys = {each.key for each in lesson.entries if entry.strip() in (each.id, each.timestamp)}
    if len(keys) != 1:
        ids = ", ".join(each.id for each in lesson.entries[::-1][:10])
        raise Problem(
            f"{one_line(entry, 40)} does not name one entry of finding {lesson.id}, which has {ids}"
        )
    key, at, record = keys.pop(), iso_time(now.timestamp()), lesson.record
    if not (rest := [each for each in lesson.evidence if not each.entry or each.entry.key != key]):
        raise Problem(f"that is the only entry of finding {lesson.id}. Answer it with --wrong or --decline")
    record.evidence, record.entries = references(rest), [each for each in record.entries if each != key]
    with Ledger(config.data_dir) as ledger, ledger.writing():
        save(ledger, ENTRY_ANSWERS, {key: Answer("removed", at, finding=lesson.id)})
        mark_reported(config, ledger, {key: Cover(report, at, declined=True)})
        save(ledger, LESSONS, {lesson.id: record})


def answer_lesson(
    config: Config, report: str, lesson: Lesson, choice: Choice, now: datetime, story: str = ""
) -> None:
    """Cover the open entries that the report showed. One that was logged since stays open.

    The ledger is written first, and its answer counts only once the entries are reported, so a
    crash in between leaves the lesson to be asked again.
    """
    if choice == "story" and not story.strip():
        raise Problem("the story id is empty")
    if lesson.entries and not (lesson.open or lesson.awaits_answer) and choice in ("story", "declined"):
        raise Problem(f"finding {lesson.id} is already reported; only --fixed or --wrong can be added")
    meant = lesson.entries if choice in ("fixed", "wrong") else lesson.open
    if choice == "wrong" and lesson.open:
        meant = [entry for entry in meant if entry.open or not (entry.story or entry.declined)]
    at, before = iso_time(now.timestamp()), lesson.answer or Answer(choice, "")
    answer = Answer(choice, at, one_line(mask(story), 200) or before.story, lesson.id, before.patch)
    with suppress(Problem):
        answer.patch = patch_for(lesson.cause).diff.decode(errors="replace")
    cover = Cover(report, at, story.strip(), declined=choice != "story")
    with Ledger(config.data_dir) as ledger, ledger.writing():
        save(ledger, ENTRY_ANSWERS, {entry.key: Answer(choice, at, finding=lesson.id) for entry in meant})
        save(ledger, ANSWERS, {lesson.id: answer})
        mark_reported(config, ledger, {entry.key: cover for entry in lesson.open})
