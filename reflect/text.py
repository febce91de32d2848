"""Lessons in words and as JSON, for the terminal and the pages alike."""

import os
import textwrap
from collections import Counter
from collections.abc import Sequence
from typing import Any

from debriefd.core.secrets import mask
from debriefd.core.text import one_line
from debriefd.outputs.phrasing import day, from_home, plural, times
from debriefd.reflect.history import Evidence
from debriefd.reflect.lesson import LABELS, Cause, Lesson

SECONDHAND = (
    "This rests on tool output, reviews or the agent's word, and not on yours. Read it before you apply it."
)
WITH_A_MODEL = (
    "With no model, debriefd offers only your own words and commands that were seen to work. A model would"
    " also find preferences, gotchas and routines, and word a line for each: see `debriefd setup`."
)
SOURCES = {"message": "You said", "error": "Error", "agent": "The agent found", "review": "A review said"}


def to_fix(lessons: Sequence[Lesson]) -> list[Lesson]:
    return [each for each in lessons if each.awaits_answer and not each.mended]


def best_few(lessons: Sequence[Lesson], most: int) -> list[Lesson]:
    """The first of each project, in their order."""
    counts: Counter[str] = Counter()
    return [each for each in lessons if counts.update([each.project]) or counts[each.project] <= most]


def is_followed(lesson: Lesson) -> bool:
    """It was answered as fixed or with a story, and not set aside."""
    return bool(lesson.fixed or lesson.stories)


def is_wrong(lesson: Lesson) -> bool:
    return bool(lesson.answer and lesson.answer.answer == "wrong")


def headline(lessons: Sequence[Lesson], shortfall: str) -> str:
    if waiting := to_fix(lessons):
        projects = {name for each in waiting for name in each.projects}
        where = f" in {len(projects)} projects" if len(projects) > 1 else ""
        return f"{plural(len(waiting), 'lesson')} to act on{where}" + ", so far" * bool(shortfall)
    if shortfall:
        return "Not finished: there is more to read"
    if added := sum(each.awaits_answer for each in lessons):
        return f"Nothing to fix: {plural(added, 'rule')} added since"
    if fresh := sum(len(each.open) for each in lessons):
        return f"Nothing to fix: no cause found for {plural(fresh, 'new correction')}"
    return "No new corrections" if lessons else "No corrections logged yet"


def label(lesson: Lesson) -> str:
    if lesson.mended:
        return "Rule added"
    return {"ignored": "Rule ignored", "unloaded": "Rule not loaded"}.get(
        lesson.cause.verdict, LABELS[lesson.kind]
    )


def spread(lesson: Lesson) -> str:
    """How often it came, and whether across sessions or within one."""
    if not lesson.entries or len(lesson.entries) < len(lesson.evidence):
        return plural(len({each.occasion for each in lesson.evidence}), "session")
    count = plural(len(lesson.entries), "correction")
    if lesson.recurrence == "across-sessions":
        return f"{count} across {len(lesson.sessions)} sessions"
    return f"{count} within one session" if lesson.recurrence == "within-session" else count


def history(lesson: Lesson) -> list[str]:
    """What has been done about it, and whether that worked."""
    notes = []
    if lesson.came_back:
        back = f"It has come back {times(lesson.came_back)}: {lesson.rate}."
        notes.append(f"You marked this fixed on {day(lesson.fixed)}. {back}")
    if (added := lesson.cause.added) and not lesson.fixed:
        notes.append(f"The rule has since been added, on {day(added)}: {lesson.rate}.")
    if lesson.guard:
        notes.append(guard_outcome(lesson))
    if lesson.stories:
        notes.append(f"Earlier corrections are tracked in {lesson.stories}.")
    elif lesson.answer and lesson.answer.answer == "declined":
        notes.append(f"You declined this on {day(lesson.answer.at)}, and it has been logged again.")
    return notes


def guard_outcome(lesson: Lesson) -> str:
    """Whether the corrections stopped once its guard was added. Empty if it has none."""
    if not (guard := lesson.guard):
        return ""
    does = {"watch": "only watches", "warn": "warns of it", "block": "blocks it"}.get(
        guard.mode, "asks first"
    )
    if not guard.added:
        return f"The guard {guard.id} {does}."
    rate = lesson.rate_around(guard.added)
    trend = "" if rate.too_early else f"corrections {'go on' if rate.hit_since else 'have stopped'}, "
    return f"The guard {guard.id}, added on {day(guard.added)}, {does}: {trend}{rate}."


def guard_command(lesson: Lesson) -> str:
    """What to run for a guard that would hold the agent to the rule. Empty if none is called for."""
    is_called_for = lesson.offer or (lesson.cause.verdict == "ignored" and not lesson.mended)
    return f"debriefd guard suggest {lesson.id}" if is_called_for and not lesson.guard else ""


def outcome(lesson: Lesson) -> str:
    """What the user said of it, a story aside, and how a fix has fared."""
    if lesson.fixed:
        return f"marked fixed on {day(lesson.fixed)}: {lesson.rate}"
    said = lesson.answer and {"declined": "declined", "wrong": "marked as wrong"}.get(lesson.answer.answer)
    return f"{said} on {day(lesson.answer.at)}" if said and lesson.answer else ""


def place(lesson: Lesson) -> str:
    return from_home(lesson.cause.file) + (f":{lesson.cause.line}" if lesson.cause.line else "")


def advice(lesson: Lesson) -> str:
    home = os.path.expanduser("~").rstrip("/")
    fix = _fix(lesson)
    return fix.replace(f" {home}/", " ~/") if home else fix


def _fix(lesson: Lesson) -> str:
    return (
        f"{lesson.cause.fix} {SECONDHAND}" if lesson.is_secondhand and lesson.cause.rule else lesson.cause.fix
    )


def firmer(lesson: Lesson) -> str:
    """The model's line for a rule that is ignored, where it cannot simply take that rule's place."""
    cause, line = lesson.cause, lesson.record.text
    return (
        f"- {line}"
        if lesson.record.by_model and line != cause.quoted and not (cause.rule or lesson.mended) and line
        else ""
    )


def before(evidence: Evidence) -> str:
    """What the agent had just done, to follow "after the agent"."""
    if not (message := evidence.message):
        return ""
    said = message.said and f"said “{one_line(message.said.replace('`', ''), 140)}”"
    return mask(", then ".join(filter(None, (message.did, said))))


def steps_of(lesson: Lesson) -> list[tuple[str, str]]:
    """For a lesson with an error: what failed, what it said, and what worked."""
    error = lesson.example and lesson.example.error
    shown = (("Failed", error.failed), ("Error", error.text), ("Worked", error.worked)) if error else ()
    return [(name, mask(text)) for name, text in shown if text]


def told(lesson: Lesson) -> list[Evidence]:
    """Its evidence other than errors: the user's words before any other's, and the newest first."""
    return sorted(
        (each for each in reversed(lesson.evidence) if not each.error), key=lambda each: not each.message
    )


def highlight(lesson: Lesson) -> str:
    """In a few sentences that are safe on a terminal."""
    cause, sessions = lesson.cause, len({each.occasion for each in lesson.evidence})
    if lesson.kind == "error" and lesson.example:
        error = one_line(lesson.example.text, 120)
        seen = f"In {lesson.project}, {plural(sessions, 'session')} ran into “{error}”."
    elif said := [each for each in told(lesson) if each.message]:
        others = f", and the like in {plural(sessions - 1, 'more session')}" if sessions > 1 else ""
        seen = f"In {lesson.project} you said “{one_line(said[0].text, 120)}”{others}."
    else:
        seen = f"In {lesson.project}: {lesson.title}."
    if cause.verdict == "absent":
        rule = f" Suggested rule: “{lesson.text}”" if lesson.text else ""
        return one_line(f"{seen}{rule} {advice(lesson)}", 1200)
    why = "the agent does not follow it" if cause.verdict == "ignored" else "this agent did not read it"
    return one_line(f"{seen} {place(lesson)} has the rule, but {why}.", 1200)


def highlights(lessons: Sequence[Lesson], most: int = 3) -> list[str]:
    return [highlight(each) for each in to_fix(lessons)[:most]]


def describe(lesson: Lesson, width: int = 100) -> str:
    """A lesson with a cause, as text that is safe on a terminal. Its title comes first."""
    cause, room = lesson.cause, max(width, 30)

    def wrapped(text: str) -> str:
        return textwrap.fill(one_line(text, 2000), room, initial_indent="  ", subsequent_indent="  ")

    def block(text: str) -> list[str]:
        return [f"    {one_line(line, 2000)}" for line in text.splitlines()]

    lines = [
        f"{lesson.id}  {one_line(lesson.title, 200)}",
        wrapped(f"{label(lesson)} · {spread(lesson)} · {lesson.project}"),
        *map(wrapped, history(lesson)),
    ]
    if cause.quoted:
        section = f", under “{cause.section}”" if cause.section and cause.section not in cause.fix else ""
        lines += [f"  In {one_line(place(lesson) + section, 2000)}:", *block(cause.quoted)]
    lines += [wrapped(advice(lesson)), *block(cause.rule or firmer(lesson))]
    if lesson.offer:
        lines.append(wrapped(f"As a guard: {lesson.offer.rule} To try it: {guard_command(lesson)}"))
    lines += [f"  {name + ':':<8}{one_line(text, room - 10)}" for name, text in steps_of(lesson)]
    for each in told(lesson)[:3]:
        entry = f" (entry {each.entry.id})" if each.entry else ""
        lines.append(f"  {SOURCES[each.kind]}: “{one_line(each.text, room - 30)}”{entry}")
        if each.entry and before(each):
            lines.append(f"    after the agent {one_line(before(each), room - 20)}")
    return "\n".join(lines)


def as_json(lesson: Lesson) -> dict[str, Any]:
    cause = lesson.cause if lesson.awaits_answer or lesson.kind == "error" else Cause()
    fix = f"{_fix(lesson)}\n\n{cause.rule}".rstrip() if cause.fix else None
    own: dict[str, Any]
    if lesson.kind == "error":
        steps = dict(steps_of(lesson))
        own = {
            "error": steps.get("Error", lesson.title),
            "sessions": lesson.sessions,
            "worked": steps.get("Worked"),
        }
        own["verdict"] = "absent" if lesson.awaits_answer else "tracked"
    else:
        own = {
            "context": ", ".join(sorted({entry.context for entry in lesson.entries})) or lesson.project,
            "entries": [
                {"timestamp": e.timestamp, "session": e.session, "quote": e.quote} for e in lesson.entries
            ],
            "recurrence": lesson.recurrence,
            "verdict": lesson.verdict,
            "line": cause.line,
            "guard": lesson.guard.id if lesson.guard else None,
        }
    evidence = [
        {"kind": each.kind, "agent": each.session.agent or None, "session": each.session.id}
        | {"timestamp": each.time, "turn": each.item.turn or None, "text": one_line(each.text, 300)}
        for each in lesson.evidence
    ]
    named = {
        "id": lesson.id,
        "kind": lesson.kind,
        "rank": lesson.rank,
        "project": lesson.project,
        "title": lesson.title,
    }
    return {
        **named,
        "text": lesson.text or None,
        **own,
        "file": cause.file or None,
        "fix": fix,
        "evidence": evidence,
    }
