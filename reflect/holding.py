"""Whether a change held: what is known of it, what could not be checked, and what would be firmer."""

from collections.abc import Sequence
from functools import cache

from debriefd.config import Config
from debriefd.core.text import epoch, one_line
from debriefd.guards.engine.guard import Guard
from debriefd.guards.history import records_of
from debriefd.guards.offers import guards_of
from debriefd.hooks.install import lacking
from debriefd.outputs.phrasing import day, plural, times
from debriefd.reflect import reminders
from debriefd.reflect.history import Evidence
from debriefd.reflect.lesson import Lesson, Outcome
from debriefd.reflect.verdicts import verdicts_of
from debriefd.reflect.words import terms
from debriefd.sources.registry import AGENTS

_DOES = {"watch": "only watches", "warn": "warns of it", "ask": "asks first", "block": "blocks it"}


def with_outcomes(config: Config, lessons: list[Lesson]) -> list[Lesson]:
    """The same lessons, each with its `outcome`. It reads the sessions since each guard was added."""
    guards = [each for each in guards_of(lessons) if any(each.guard == one.guard for one in lessons)]
    records = dict(zip((each.guard for each in guards), records_of(config, guards), strict=True))
    accepted, judged = reminders.accepted(config), verdicts_of(config)
    without_hooks = cache(lacking)
    for lesson in lessons:
        reminder = accepted.get(lesson.id)
        lesson.reminder = reminder.text if reminder else lesson.reminder
        agents = {each.session.agent for each in lesson.evidence} & {*AGENTS} or {*AGENTS}
        needs_hooks = bool(lesson.guard) or lesson.place == "reminder"
        lesson.outcome = Outcome(
            records.get(lesson.guard) if lesson.guard else None,
            reminders.recovery(lesson, reminder) if reminder else "",
            needs_hooks and not agents.isdisjoint(without_hooks(for_guards=bool(lesson.guard))),
            [each for each in _later_corrections(lesson) if each.moment not in judged],
        )
    return lessons


def _later_corrections(lesson: Lesson) -> Sequence[Evidence]:
    """An error is known by its line, but a correction can come back in any words."""
    since = epoch(lesson.changed or (lesson.guard.added if lesson.guard else ""))
    if not since or lesson.kind == "error":
        return ()
    own, projects, about = {*lesson.evidence}, lesson.projects, terms(f"{lesson.title} {lesson.text}")
    others = (each for each in lesson.history.by_entry.values() if each not in own)
    later = [each for each in others if each.project.name in projects and epoch(each.time) > since]
    return sorted(later, key=lambda each: (len(about & terms(each.text)), each.time), reverse=True)


def _breaks(lesson: Lesson) -> int:
    """Those that its guard let through since the change."""
    breaks = lesson.outcome.guard.breaks if lesson.outcome.guard else ()
    return sum(not each.refused and each.time > lesson.changed for each in breaks)


def standing(lesson: Lesson) -> tuple[str, str]:
    """In a few words, and their tone. Empty if nothing has been changed."""
    if lesson.said == "reminded":
        return ("Needs hooks", "warn") if lesson.outcome.unhooked else ("Reminder on", "good")
    if not lesson.changed or lesson.said in ("declined", "wrong"):
        return "", ""
    if lesson.came_back or _breaks(lesson):
        return "Came back", "warn"
    if lesson.outcome.unchecked:
        return "Not sure", ""
    return ("Too early to say", "") if lesson.rate.too_early else ("Held", "good")


def firmer(lesson: Lesson) -> str:
    """What to try next, for one that came back."""
    if lesson.guard:
        is_firmest = lesson.guard.mode == "block"
        return "" if is_firmest else f"The next firmer place is to have the guard {lesson.guard.id} block it."
    if lesson.reminder and lesson.said != "reminded":
        return "The next firmer place is a reminder, which comes with the error."
    if lesson.record.cause.place in ("paths", "skill"):
        return "The next firmer place is the project's shared file, which every session is given."
    return "The next firmer place is a guard, if a script can check it."


def notes(lesson: Lesson) -> list[str]:
    """What has been done about it, and whether that worked."""
    cause, outcome, found = lesson.cause, lesson.outcome, []
    if lesson.changed and lesson.said != "reminded":
        done = "You marked this fixed on" if lesson.fixed else "The rule has since been added, on"
        back = f". It has come back {times(lesson.came_back)}" if lesson.came_back else ""
        found.append(f"{done} {day(lesson.changed)}{back}: {lesson.rate}.")
        found[-1] += f" {firmer(lesson)}".rstrip() if lesson.came_back or _breaks(lesson) else ""
    if doubtful := sum(cause.lacking < each.time <= cause.added for each in lesson.evidence if cause.lacking):
        found.append(
            f"Not checked: it came {times(doubtful)} after the file was last seen without the rule, on"
            f" {day(cause.lacking)}. The rule may have been there by then."
        )
    if outcome.unchecked and not lesson.came_back:
        found.append(
            f"Not checked: no model has read {plural(len(outcome.unchecked), 'later correction')}, such as"
            f" “{one_line(outcome.unchecked[0].text, 100)}”. Without one, a repeat in other words is missed."
        )
    if lesson.answer and outcome.recovery:
        found.append(f"A reminder since {day(lesson.answer.at)}. The {outcome.recovery}.")
    if lesson.guard:
        found.append(_of_guard(lesson.guard, lesson))
    if outcome.unhooked and (lesson.said == "reminded" or (lesson.guard and lesson.guard.mode != "watch")):
        found.append("It does nothing in an agent without debriefd's hooks: see `debriefd hooks status`.")
    return found


def _of_guard(guard: Guard, lesson: Lesson) -> str:
    outcome = lesson.outcome
    is_idle = outcome.unhooked and guard.mode != "watch"
    does = f"is set to {guard.mode}, but is not enforced" if is_idle else _DOES[guard.mode]
    record = f" Its record: {outcome.guard}." if outcome.guard else ""
    if not guard.added:
        return f"The guard {guard.id} {does}.{record}"
    rate = lesson.rate_around(guard.added)
    is_sure = not (rate.too_early or is_idle or _breaks(lesson) or outcome.unchecked)
    trend = "corrections go on, " if rate.hit_since else "corrections have stopped, " if is_sure else ""
    return f"The guard {guard.id}, added on {day(guard.added)}, {does}: {trend}{rate}.{record}"
