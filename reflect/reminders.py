"""Reminders: lessons that the user has accepted, which the hook tells an agent when their error next appears.

They last in the ledger. The hook reads a copy, `reminders.json`, which has only those in force.
"""

import re
from datetime import datetime
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from debriefd.config import Config
from debriefd.core.errors import Problem
from debriefd.core.files import write_whole
from debriefd.core.text import digest, epoch, iso_time
from debriefd.ingest.sessions import Sessions
from debriefd.outputs.phrasing import plural
from debriefd.reflect.lesson import Lesson, load, save
from debriefd.reflect.words import bypasses
from debriefd.sources.base import Identity
from debriefd.store.ledger import Ledger

REMINDERS = "reminder"
"""The ledger's kind for a `Reminder`, by its lesson's id."""
_LONGEST = 1000


class Sighting(Struct, array_like=True, frozen=True):
    key: str
    """The error's normalised line."""
    root: str
    agent: str
    session: str
    cwd: str


class Reminder(Struct):
    """Kept for years, so a new field needs a default."""

    text: str
    """As the user accepted it. No later reflection changes it."""
    at: str
    sightings: list[Sighting]
    """It is told for an error in a project only while a session that had it there may be drawn on."""


class Recovery(NamedTuple):
    """The sessions that had the error, and their calls from it to the recovery, around its acceptance."""

    sessions_before: int
    calls_before: int
    sessions_since: int
    calls_since: int

    def __str__(self) -> str:
        def mean(sessions: int, calls: int) -> str:
            return f"{calls / sessions:.1f} ({plural(sessions, 'session')})" if sessions else "not known"

        before, since = mean(*self[:2]), mean(*self[2:])
        since = f"and {since} since" if self.sessions_since else "and the error has not come since"
        return f"calls from the error to the recovery: {before} before the reminder, {since}"


def sightings_of(lesson: Lesson) -> list[Sighting]:
    """The hook sees neither what the user pastes nor a call that another hook refuses."""
    found = (
        Sighting(key, each.project.root, each.session.agent, each.session.id, each.session.cwd)
        for each in lesson.evidence
        if each.error and each.error.failed and not each.error.hook and each.project.root
        for key in each.error.keys
        if digest(key) in lesson.record.errors
    )
    return list(dict.fromkeys(found))


def wording(lesson: Lesson) -> str:
    """What the agent would be told. Empty if the lesson cannot be a reminder."""
    return lesson.text if sightings_of(lesson) and not bypasses(lesson.text) else ""


def accept(config: Config, lesson: Lesson, text: str, now: datetime) -> Reminder:
    """`text` is what the user was shown: a reflection may have reworded the lesson since."""
    if not wording(lesson):
        raise Problem(f"{lesson.id} cannot be a reminder, which needs an error with a known remedy")
    if not text.strip() or len(text) > _LONGEST:
        raise Problem(f"a reminder needs a text, of at most {_LONGEST} characters")
    reminder = Reminder(text, iso_time(now.timestamp()), sightings_of(lesson))
    with Ledger(config.data_dir) as ledger, ledger.writing():
        if (earlier := load(ledger, REMINDERS, Reminder).get(lesson.id)) and earlier.text == text:
            reminder.at = earlier.at
        save(ledger, REMINDERS, {lesson.id: reminder})
    publish(config)
    return reminder


def withdraw(config: Config, id: str) -> bool:
    """Whether there was one."""
    with Ledger(config.data_dir) as ledger, ledger.writing():
        was_there = ledger.get(REMINDERS, id) is not None
        ledger.put(REMINDERS, id, None)
    publish(config)
    return was_there


def accepted(config: Config) -> dict[str, Reminder]:
    """Those in force, by lesson. One that rests on excluded sessions alone waits until they no longer are."""
    with Sessions(config) as sessions, Ledger.if_any(config.data_dir) as ledger:
        return _in_force(sessions, load(ledger, REMINDERS, Reminder) if ledger else {})


def _in_force(sessions: Sessions, reminders: dict[str, Reminder]) -> dict[str, Reminder]:
    def is_shown(each: Sighting) -> bool:
        row = sessions.store.stream_of(who := Identity(each.agent, each.session, cwd=each.cwd))
        is_hidden = who in sessions.exclusions or (row and row.id in sessions.hidden)
        return not (is_hidden or sessions.exclusions.excludes(each.root))

    return {
        id: Reminder(each.text, each.at, shown)
        for id, each in reminders.items()
        if (shown := [*filter(is_shown, each.sightings)])
    }


def publish(config: Config) -> None:
    """Drop what rested on forgotten sessions, and write the hook's copy."""
    with Sessions(config) as sessions, Ledger(config.data_dir) as ledger, ledger.writing():
        forgotten, reminders = ledger.forgotten(), load(ledger, REMINDERS, Reminder)
        for id, each in reminders.items():
            rest = [one for one in each.sightings if f"{one.agent}:{one.session}" not in forgotten]
            if rest != each.sightings:
                each.sightings = rest
                save(ledger, REMINDERS, {id: each if rest else None})
        path = config.data_dir / "reminders.json"
        if in_force := _in_force(sessions, reminders):
            copy = {"exclude": config.daemon.exclude, "projects": for_the_hook(in_force)}
            write_whole(path, msgspec.json.encode(copy))
        else:
            path.unlink(missing_ok=True)


def for_the_hook(reminders: dict[str, Reminder]) -> dict[str, list[dict[str, Any]]]:
    """By project's root. An output that lacks one of an error's `words` need not be looked at further."""
    projects: dict[str, list[dict[str, Any]]] = {}
    for id, each in reminders.items():
        for root, key in dict.fromkeys((one.root, one.key) for one in each.sightings):
            words = sorted(dict.fromkeys(re.findall(r"[A-Za-z]{3,}", key)), key=len, reverse=True)
            projects.setdefault(root, []).append({"id": id, "key": key, "words": words, "text": each.text})
    return projects


def recovery(lesson: Lesson, reminder: Reminder) -> Recovery:
    """A failure that was not soon got round counts as one call."""
    before, since, keys = dict[str, int](), dict[str, int](), {each.key for each in reminder.sightings}
    for each in lesson.evidence:
        if each.error and each.error.failed and not keys.isdisjoint(each.error.keys):
            calls = since if epoch(each.time) > epoch(reminder.at) else before
            calls[each.occasion] = calls.get(each.occasion, 0) + each.error.calls
    return Recovery(len(before), sum(before.values()), len(since), sum(since.values()))
