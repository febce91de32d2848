"""The lessons as the latest reflection left them, and the user's answers to them."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from debriefd.config import Config
from debriefd.core.errors import Problem
from debriefd.core.secrets import mask
from debriefd.core.text import digest, iso_time, one_line
from debriefd.guards.offers import with_guards
from debriefd.ingest.sessions import Sessions
from debriefd.outputs.log.entries import Cover
from debriefd.outputs.log.writer import mark_reported
from debriefd.reflect import reminders
from debriefd.reflect.history import History
from debriefd.reflect.instruction_files import InstructionFiles
from debriefd.reflect.lesson import Lesson, lessons_of
from debriefd.reflect.patch import patch_for
from debriefd.reflect.places import as_they_stand, plans_in, with_places
from debriefd.reflect.records import (
    ANSWERS,
    ENTRY_ANSWERS,
    LESSONS,
    PLANS,
    Answer,
    Place,
    Plan,
    Record,
    load,
    save,
)
from debriefd.reflect.text import spread, to_fix
from debriefd.store.ledger import Ledger
from debriefd.summary.wording import Fix

Choice = Literal["story", "declined", "fixed", "wrong", "reminded"]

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
    """In order of rank, and as answered since. No transcript is read."""
    with Sessions(config) as sessions, Ledger.if_any(config.data_dir) as ledger:
        if not ledger or not (latest := latest_in(ledger)).report:
            return Latest(), []
        plans = plans_in(ledger)
        records = [*as_they_stand(load(ledger, LESSONS, Record).values(), plans, latest.at)]
        history = History(sessions, ledger, {each.session for record in records for each in record.evidence})
        return latest, with_places(with_guards(lessons_of(records, history, ledger)), plans)


def open_fixes(config: Config) -> tuple[list[Fix] | None, str]:
    """For `summary`: best first, or None if there has been no reflection; and what the model has left."""
    latest, lessons = stored_lessons(config)
    fixes = [Fix(e.id, e.project, e.title, spread(e), e.cause.file_to_edit) for e in to_fix(lessons)]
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
        raise Problem(f"lesson {shown} not found in the latest report. `debriefd triage` lists the open ones")
    if len(found) > 1:
        raise Problem(f"{shown} is ambiguous: it matches {', '.join(each.id for each in found[:5])}")
    return found[0]


def is_unchanged(lesson: Lesson) -> bool:
    """Whether the file to change is known to be as it was when the lesson first named it."""
    file, is_first = lesson.cause.file_to_edit, lesson.cause is lesson.record.cause and not lesson.cause.added
    return bool(file) and is_first and digest(InstructionFiles().text(Path(file))) == lesson.record.content


def remove_entry(config: Config, report: str, lesson: Lesson, entry: str, now: datetime) -> None:
    """Keep the entry with this id or timestamp out of every lesson."""
    gone = (each for each in lesson.history.entries.values() if each.declined and each not in lesson.entries)
    if any(each.id == entry for each in gone):
        return
    if not lesson.entries:
        raise Problem(f"{lesson.id} has no entries. Answer it with --wrong or --decline")
    keys = {each.key for each in lesson.entries if entry.strip() in (each.id, each.timestamp)}
    if len(keys) != 1:
        ids = ", ".join(each.id for each in lesson.entries[::-1][:10])
        raise Problem(f"{one_line(entry, 40)} does not name one entry of lesson {lesson.id}, which has {ids}")
    key, at, record = keys.pop(), iso_time(now.timestamp()), lesson.record
    if not (rest := [each for each in lesson.evidence if not each.entry or each.entry.key != key]):
        raise Problem(f"that is the only entry of lesson {lesson.id}. Answer it with --wrong or --decline")
    record.evidence = [each for each in record.evidence if lesson.history.find(each.moment) in rest]
    record.entries = [each for each in record.entries if each != key]
    with Ledger(config.data_dir) as ledger, ledger.writing():
        save(ledger, ENTRY_ANSWERS, {key: Answer("removed", at, finding=lesson.id)})
        mark_reported(config, ledger, {key: Cover(report, at, declined=True)})
        save(ledger, LESSONS, {lesson.id: record})


def choose_place(config: Config, lesson: Lesson, place: Place, now: datetime) -> None:
    if place not in lesson.places:
        can = f"Its places are: {', '.join(lesson.places)}" if lesson.places else "It has no line to place"
        raise Problem(f"{lesson.id} cannot have the place `{place}`. {can}")
    if lesson.said == "reminded" and place != "reminder":
        take_back(config, lesson)
    amend_plans(config, [lesson], place=place, at=iso_time(now.timestamp()))
    lesson.place = place


def amend_plans(config: Config, lessons: Sequence[Lesson], **values: str) -> None:
    with Ledger(config.data_dir) as ledger, ledger.writing():
        plans = plans_in(ledger)
        save(ledger, PLANS, {each.id: replace(plans.get(each.id, Plan()), **values) for each in lessons})


def answer_lesson(
    config: Config, report: str, lesson: Lesson, choice: Choice, now: datetime, words: str = ""
) -> None:
    """Cover the open entries that the report showed. One that was logged since stays open.

    `words` are the story's id, or the reminder as the user was shown it. The ledger is written first, and
    its answer counts only once the entries are reported, so a crash in between leaves it to be asked again.
    """
    story, is_settled = words.strip() if choice == "story" else "", not (lesson.open or lesson.awaits_answer)
    if choice == "story" and not story:
        raise Problem("the story id is empty")
    if choice == "reminded":
        reminders.accept(config, lesson, words or lesson.reminder, now)
    elif lesson.said == "reminded":
        reminders.withdraw(config, lesson.id)
    at, before = iso_time(now.timestamp()), lesson.answer or Answer(choice, "")
    answer = Answer(choice, at, one_line(mask(story), 200), lesson.id, before.patch)
    if is_settled and lesson.said == choice and answer.story in ("", before.story):
        return
    is_change = is_settled and choice in ("story", "declined")
    answer.story = answer.story or ("" if is_change else before.story)
    meant = lesson.entries if is_change or choice in ("fixed", "wrong") else lesson.open
    if choice == "wrong" and lesson.open:
        meant = [entry for entry in meant if entry.open or not (entry.story or entry.declined)]
    with suppress(Problem):
        answer.patch = patch_for(lesson.cause).diff.decode(errors="replace")
    cover = Cover(report, at, story, declined=choice != "story", anew=is_change)
    with Ledger(config.data_dir) as ledger, ledger.writing():
        save(ledger, ENTRY_ANSWERS, {entry.key: Answer(choice, at, finding=lesson.id) for entry in meant})
        save(ledger, ANSWERS, {lesson.id: answer})
        mark_reported(config, ledger, {entry.key: cover for entry in (meant if is_change else lesson.open)})


def take_back(config: Config, lesson: Lesson) -> None:
    """Leave it as if it had never been answered."""
    keys = [entry.key for entry in lesson.entries if lesson.answer]
    reminders.withdraw(config, lesson.id)
    with Ledger(config.data_dir) as ledger, ledger.writing():
        mark_reported(config, ledger, dict.fromkeys(keys, Cover("", "", anew=True)))
        save(ledger, ENTRY_ANSWERS, dict.fromkeys(keys))
        save(ledger, ANSWERS, {lesson.id: None})
