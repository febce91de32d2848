"""Reminders: lessons that the user has accepted, which the hook tells an agent when their error next appears.

They last in the ledger. The hook reads a copy, `reminders.json`, which has only those in force.
"""

import re
from collections import Counter
from datetime import datetime
from statistics import fmean
from typing import Any

import msgspec
from msgspec import Struct

from debriefd.config import Config
from debriefd.core.errors import Problem
from debriefd.core.files import write_whole
from debriefd.core.text import digest, epoch, iso_time
from debriefd.ingest.sessions import Sessions
from debriefd.outputs.phrasing import plural
from debriefd.reflect.errors import normalised, without_shell
from debriefd.reflect.lesson import Lesson
from debriefd.reflect.records import load, save
from debriefd.reflect.words import bypasses
from debriefd.sources.base import Identity
from debriefd.store.ledger import Ledger

REMINDERS = "reminder"
"""The ledger's kind for a `Reminder`, by its lesson's id."""
_LONGEST = 1000

# Lines that tell how a call failed and not why, so that the next time can have another cause.
_OF_ANY_CAUSE = re.compile(
    r"(?i)syntax ?error|indentationerror|pars(?:e|ing) error|unexpected (?:token|eof|end)|not assignable"
    r"|assert|expect\(|not equal|traceback|segmentation fault|cannot read propert|complete log of"
    r"|(?:merge|build|compilation|command|job|tests?) failed|could not (?:apply|compile)"
    r"|failed to (?:push|compile)|exit(?:ed with)? (?:code|status)|^permission denied:?$"
)
_OF_ANY_NAME = re.compile(
    r"(?i)(?=.*\b_\b).*(?:conflict|no such|(?<!command )not found|cannot find|does not exist|did not match"
    r"|already exists|permission denied|unknown|undefined|no attribute|keyerror)"
)
_OF_ANY_COMMAND = re.compile(
    r"(?i)(?:timed out|timeout(?:error| of| after| exceeded)|deadline exceeded|^killed|^terminated).{0,40}$"
)


class Sighting(Struct, array_like=True, frozen=True):
    line: str
    """As it was, since a later release may normalise it otherwise."""
    program: str
    """With its first arguments, if the line could be any command's."""
    root: str
    agent: str
    session: str
    cwd: str

    @property
    def tie(self) -> tuple[str, ...] | None:
        """What else must be the same again, where the line says too little. None if nothing is enough."""
        key = normalised(self.line)
        if _OF_ANY_CAUSE.search(key):
            return None
        if _OF_ANY_COMMAND.search(key):
            return (self.program,) if self.program else None
        if _OF_ANY_NAME.match(key):
            return tuple(sorted(_words(self.line) - _words(key))) or None
        return ()


class Reminder(Struct):
    """Kept for years, so a new field needs a default."""

    text: str
    """As the user accepted it. No later reflection changes it."""
    at: str
    sightings: list[Sighting]
    """It is told for an error in a project only while a session that had it there may be drawn on."""


def _words(text: str) -> set[str]:
    return {*re.findall(r"[^\W\d_]{3,}", text)} - {"redacted"}


def sightings_of(lesson: Lesson) -> list[Sighting]:
    """The hook sees neither what the user pastes nor a call that another hook refuses.

    A general line counts only with a name or a command that two sessions had with it, or all.
    """
    found: dict[Sighting, tuple[object, ...]] = {}
    for error, root, who in ((each.error, each.project.root, each.session) for each in lesson.evidence):
        if error and error.failed and not error.hook and root:
            for key, line in zip(error.keys, error.lines, strict=True):
                program = " ".join(error.step[: 3 if _OF_ANY_COMMAND.search(key) else 1])
                seen = Sighting(without_shell(line), program, root, who.agent, who.id, who.cwd)
                if digest(key) in lesson.record.errors:
                    found[seen] = (key, seen.tie)
    sessions = Counter(tied for _, tied in {(each.session, tied) for each, tied in found.items()})
    least = min(2, len({each.session for each in found}))
    return [each for each, tied in found.items() if tied[1] == () or (tied[1] and sessions[tied] >= least)]


def wording(lesson: Lesson) -> str:
    """What the agent would be told. Empty if the lesson cannot be a reminder."""
    return lesson.text if sightings_of(lesson) and not bypasses(lesson.text) else ""


def accept(config: Config, lesson: Lesson, text: str, now: datetime) -> Reminder:
    """`text` is what the user was shown: a reflection may have reworded the lesson since."""
    if not wording(lesson):
        why = "which needs an error with a known remedy, whose line shows its cause"
        raise Problem(f"{lesson.id} cannot be a reminder, {why}")
    if not text.strip() or len(text) > _LONGEST:
        raise Problem(f"a reminder needs a text, of at most {_LONGEST} characters")
    earlier = accepted(config).get(lesson.id)
    at = earlier.at if earlier and earlier.text == text else iso_time(now.timestamp())
    publish(config, (lesson.id, reminder := Reminder(text, at, sightings_of(lesson))))
    return reminder


def withdraw(config: Config, id: str) -> None:
    publish(config, (id, None))


def accepted(config: Config) -> dict[str, Reminder]:
    """Those in force, by lesson. One that rests on excluded sessions alone waits until they no longer are."""
    with Sessions(config) as sessions, Ledger.if_any(config.data_dir) as ledger:
        return _in_force(sessions, load(ledger, REMINDERS, Reminder) if ledger else {})


def _in_force(sessions: Sessions, reminders: dict[str, Reminder]) -> dict[str, Reminder]:
    def is_shown(each: Sighting) -> bool:
        row = sessions.store.stream_of(who := Identity(each.agent, each.session, cwd=each.cwd))
        is_hidden = who in sessions.exclusions or (row and row.id in sessions.hidden)
        return not (is_hidden or sessions.exclusions.excludes(each.root))

    shown = {id: [*filter(is_shown, each.sightings)] for id, each in reminders.items()}
    return {id: Reminder(each.text, each.at, shown[id]) for id, each in reminders.items() if shown[id]}


def publish(config: Config, *changes: tuple[str, Reminder | None]) -> None:
    """Make any changes, drop what rested on forgotten sessions, and write the hook's copy."""
    with Sessions(config) as sessions, Ledger(config.data_dir) as ledger, ledger.writing():
        save(ledger, REMINDERS, dict(changes))
        forgotten, reminders = ledger.forgotten(), load(ledger, REMINDERS, Reminder)
        for id, each in reminders.items():
            rest = [one for one in each.sightings if f"{one.agent}:{one.session}" not in forgotten]
            if rest != each.sightings:
                each.sightings = rest
                save(ledger, REMINDERS, {id: each if rest else None})
        if projects := for_the_hook(_in_force(sessions, reminders), config.daemon.exclude):
            write_whole(config.data_dir / "reminders.json", msgspec.json.encode(projects))
        else:
            (config.data_dir / "reminders.json").unlink(missing_ok=True)


def for_the_hook(reminders: dict[str, Reminder], exclude: tuple[str, ...] = ()) -> dict[str, list[Any]]:
    """By project's root. The output must have an error's `words`, and the command one of any `programs`.

    A normalised line can say too little, as `_: No such file or directory` does. So a path or a name that
    never varied must be there again, and where something may vary, the program must be one that failed so.
    """
    projects: dict[str, list[Any]] = {}
    for id, each in reminders.items():
        errors = {one: (one.root, normalised(one.line), one.tie) for one in each.sightings}
        for root, key, tie in dict.fromkeys(errors.values()):
            seen = [one for one in errors if errors[one] == (root, key, tie)]
            constant = set.intersection(*({*one.line.split()} for one in seen))
            words = _words(" ".join([key, *constant])) | (_words(seen[0].line) & {*(tie or ())})
            programs = sorted({one.program for one in seen}) if tie or re.search(r"\b_\b", key) else []
            entry = {"id": id, "key": key, "text": each.text, "exclude": exclude}
            projects.setdefault(root, []).append(entry | {"words": sorted(words), "programs": programs})
    return projects


def recovery(lesson: Lesson, reminder: Reminder) -> str:
    """The calls from the error to the recovery, before and since. One not soon got round counts as one."""
    before, since = dict[str, int](), dict[str, int]()
    keys = {normalised(each.line) for each in reminder.sightings}
    for each in lesson.evidence:
        if each.error and each.error.failed and not keys.isdisjoint(each.error.keys):
            calls = since if epoch(each.time) > epoch(reminder.at) else before
            calls[each.occasion] = calls.get(each.occasion, 0) + each.error.calls
    old, new = (
        calls and f"{fmean(calls.values()):.1f} calls a session ({plural(len(calls), 'session')})"
        for calls in (before, since)
    )
    since_then = f"{new} since" if new else "it has not come since"
    return f"error cost {old or 'an unknown number of calls'} before the reminder, and {since_then}"
