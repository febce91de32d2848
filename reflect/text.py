"""Lessons in words and as JSON, for the terminal and the pages alike."""

import os
import textwrap
from collections import Counter
from collections.abc import Sequence
from typing import Any

from debriefd.core.secrets import mask
from debriefd.core.text import one_line
from debriefd.outputs.phrasing import day, from_home, plural
from debriefd.reflect import holding
from debriefd.reflect.clusters import sessions_in
from debriefd.reflect.history import Evidence
from debriefd.reflect.lesson import Lesson
from debriefd.reflect.records import LABELS, Cause
from debriefd.reflect.words import terms

_IN_DOUBT = "On a second look, the model was not sure that this line is worth its place as it stands."
SECONDHAND = (
    "This rests on tool output, reviews or the agent's word, and not on yours. Read it before you apply it."
)
WITH_A_MODEL = (
    "With no model, debriefd offers only your own words and commands that were seen to work. A model would"
    " also find preferences, gotchas and routines, and word a line for each: see `debriefd setup`."
)
_REMINDER = (
    "Accept this as a reminder: the agent is told it when the error next appears, once a session."
    " It costs no context until then."
)
_COUNTED = {"correction": "correction", "message": "request", "error": "failed call"}
_COUNTED |= {"agent": "detour", "review": "review comment"}
SOURCES = {"message": "You said", "error": "Error", "agent": "The agent found", "review": "A review said"}


def to_fix(lessons: Sequence[Lesson]) -> list[Lesson]:
    return [each for each in lessons if each.awaits_answer and not each.mended]


def best_few(lessons: Sequence[Lesson], most: int) -> list[Lesson]:
    """The first of each project, in their order."""
    counts: Counter[str] = Counter()
    return [each for each in lessons if counts.update([each.project]) or counts[each.project] <= most]


def is_followed(lesson: Lesson) -> bool:
    """It was answered as fixed, with a reminder or with a story, and not set aside."""
    return lesson.said in ("fixed", "reminded", "story")


def headline(lessons: Sequence[Lesson], shortfall: str) -> str:
    if waiting := to_fix(lessons):
        projects = {name for each in waiting for name in each.projects}
        where = f" in {len(projects)} projects" if len(projects) > 1 else ""
        return f"{plural(len(waiting), 'lesson')} to act on{where}" + ", so far" * bool(shortfall)
    if shortfall:
        return "Not finished: lessons may be missing"
    if added := sum(each.awaits_answer for each in lessons):
        return f"Nothing to fix: {plural(added, 'rule')} added since"
    if fresh := sum(len(each.open) for each in lessons):
        return f"Nothing to fix: no cause found for {plural(fresh, 'new correction')}"
    return "No new corrections" if lessons else "No corrections so far"


def label(lesson: Lesson) -> str:
    if lesson.mended or lesson.came_back:
        return "Came back" if lesson.came_back else "Rule added"
    of_rule = {"ignored": "Rule ignored", "unloaded": "Rule not loaded"}
    return of_rule.get(lesson.cause.verdict, LABELS[lesson.kind])


def spread(lesson: Lesson) -> str:
    """How often it came, and whether across sessions or within one."""
    if not lesson.entries or len(lesson.entries) < len(lesson.evidence):
        return plural(sessions_in(lesson.evidence), "session")
    count = plural(len(lesson.entries), "correction")
    if lesson.recurrence == "across-sessions":
        return f"{count} across {len(lesson.sessions)} sessions"
    return f"{count} within one session" if lesson.recurrence == "within-session" else count


def history(lesson: Lesson) -> list[str]:
    """What the user has said of it, what has been done, and whether that worked."""
    said = {"declined": "Declined", "wrong": "Marked as wrong"}.get(lesson.said)
    if said and lesson.answer and not lesson.awaits_answer:
        return [f"{said} on {day(lesson.answer.at)}."]
    tracked = "Earlier corrections are tracked" if lesson.awaits_answer else "Tracked"
    return [*holding.notes(lesson), *[f"{tracked} in {lesson.stories}."] * bool(lesson.stories)]


def standing(lesson: Lesson) -> tuple[str, str]:
    """For its badge: a few words, and their tone."""
    if (held := holding.standing(lesson))[0]:
        return held
    if lesson.awaits_answer:
        return label(lesson), "info" if lesson.cause.verdict == "absent" else "warn"
    return {"story": "Tracked", "declined": "Declined", "wrong": "Wrong"}.get(lesson.said, ""), ""


def guard_command(lesson: Lesson) -> str:
    """What to run for a guard that would hold the agent to the rule. Empty if none is called for."""
    is_called_for = lesson.offer or ("guard" in lesson.places and not lesson.mended)
    return f"debriefd guard suggest {lesson.id}" if is_called_for and not lesson.guard else ""


def place(lesson: Lesson) -> str:
    return from_home(lesson.cause.file) + (f":{lesson.cause.line}" if lesson.cause.line else "")


def advice(lesson: Lesson) -> str:
    home = os.path.expanduser("~").rstrip("/")
    fix = _fix(lesson)
    return fix.replace(f" {home}/", " ~/") if home else fix


def _fix(lesson: Lesson) -> str:
    fix = _REMINDER if lesson.place == "reminder" else lesson.cause.fix
    if lesson.place == "guard" and (lesson.guard or lesson.offer) and not lesson.cause.rule:
        fix = "A script can tell when this is broken, so a guard holds it better than more words would."
    cautions = [_IN_DOUBT] * bool(lesson.record.doubt) + [SECONDHAND] * lesson.is_secondhand
    return " ".join([fix, *cautions]) if line_of(lesson) and not lesson.mended else fix


def line_of(lesson: Lesson) -> str:
    """What goes in its place."""
    return lesson.reminder if lesson.place == "reminder" else lesson.cause.rule


def firmer(lesson: Lesson) -> str:
    """The model's line for a rule that is ignored, where it cannot simply take that rule's place."""
    cause, line = lesson.cause, lesson.record.text
    is_other = lesson.record.by_model and line not in ("", cause.quoted)
    return f"- {line}" if is_other and not (cause.rule or lesson.mended) else ""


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
    """Its evidence other than errors: the user's words first, the most telling, and then the newest."""
    about = terms(lesson.text) if lesson.record.by_model else frozenset()
    return sorted(
        (each for each in reversed(lesson.evidence) if not each.error),
        key=lambda each: (not each.message, -len(about & terms(each.text[:300])) if about else 0),
    )


def highlight(lesson: Lesson) -> str:
    """In a few sentences that are safe on a terminal."""
    cause, sessions = lesson.cause, sessions_in(lesson.evidence)
    if lesson.kind == "error" and lesson.example:
        error = one_line(lesson.example.text, 120)
        seen = f"In {lesson.project}, {plural(sessions, 'session')} ran into “{error}”."
    elif said := [each for each in told(lesson) if each.message]:
        others = f", and the like in {plural(sessions - 1, 'more session')}" if sessions > 1 else ""
        seen = f"In {lesson.project} you said “{one_line(said[0].text, 120)}”{others}."
    else:
        seen = f"In {lesson.project}: {lesson.title}."
    if lesson.came_back:
        return one_line(f"{seen} {holding.notes(lesson)[0]}", 1200)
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
    lines += [wrapped(advice(lesson)), *block(line_of(lesson) or firmer(lesson))]
    if others := [each for each in lesson.places if each != lesson.place]:
        lines.append(wrapped(f"Place: {lesson.place}. It could also be: {', '.join(others)}."))
    if lesson.offer:
        lines.append(wrapped(f"As a guard: {lesson.offer.rule} To try it: {guard_command(lesson)}"))
    lines += [f"  {name + ':':<8}{one_line(text, room - 10)}" for name, text in steps_of(lesson)]
    for each in told(lesson)[:3]:
        entry = f" (entry {each.entry.id})" if each.entry else ""
        lines.append(f"  {SOURCES[each.kind]}: “{one_line(each.text, room - 30)}”{entry}")
        if each.entry and before(each):
            lines.append(f"    after the agent {one_line(before(each), room - 20)}")
    return "\n".join(lines)


def pull_request(lessons: Sequence[Lesson]) -> str:
    """A title and a body, for a commit too. It has the diff's lines and counts, and quotes no session."""
    names = {os.path.basename(each.cause.file_to_edit) for each in lessons}
    where = names.pop() if len(names) == 1 else "the agents' instructions"
    parts = [
        f"Add {plural(len(lessons), 'lesson')} to {where}",
        "Each comes from our sessions with coding agents, which are counted here and not quoted.",
    ]
    for lesson in lessons:
        counts = Counter("correction" if each.entry else each.kind for each in lesson.evidence)
        seen = ", ".join(plural(count, _COUNTED[kind]) for kind, count in counts.most_common())
        ends, cause = lesson.evidence[:1] + lesson.evidence[-1:], lesson.cause
        days = " to ".join(dict.fromkeys(day(each.time) for each in ends))
        sessions = plural(sessions_in(lesson.evidence), "session")
        is_replaced = bool(cause.quoted) and not (cause.target or cause.stays)
        replaces = " It takes the place of an earlier line." * is_replaced
        line = one_line(cause.rule.removeprefix("- ") or lesson.text or cause.quoted, 2000)
        parts.append(f"- {line}\n  Evidence: {sessions} ({seen}), {days}.{replaces}")
    wrap = textwrap.TextWrapper(72, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
    body = ("\n".join(map(wrap.fill, each.split("\n"))) for each in parts[2:])
    return "\n\n".join([parts[0], textwrap.fill(parts[1], 72), *body])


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
    return {
        **{name: getattr(lesson, name) for name in ("id", "kind", "rank", "project", "title")},
        "text": lesson.text or None,
        **own,
        "file": cause.file or None,
        "fix": fix,
        "place": lesson.place if lesson.places else None,
        "places": [*lesson.places],
        "history": history(lesson),
        "evidence": evidence,
    }
