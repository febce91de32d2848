"""Reflection's findings in words, for the terminal and the report alike."""

import os
import textwrap
from collections.abc import Sequence
from pathlib import Path

from debriefd.core.text import one_line
from debriefd.outputs.phrasing import day, plural, times
from debriefd.reflect.causes.types import Cause
from debriefd.reflect.report.faults import Fault
from debriefd.reflect.report.patch import file_to_edit
from debriefd.reflect.report.topics import Topic

VERDICTS = {"ignored": "Rule ignored", "unloaded": "Rule not loaded", "absent": "Rule missing"}


def headline(topics: Sequence[Topic], faults: Sequence[Fault] = ()) -> str:
    causes = [topic for topic in topics if topic.awaits_answer]
    to_fix = [topic for topic in causes if not topic.mended]
    instructions = plural(len(to_fix), "instruction")
    if recurring := sum(fault.awaits_answer for fault in faults):
        return f"{instructions} and " * bool(to_fix) + f"{plural(recurring, 'recurring fault')} to fix"
    if to_fix:
        corrections = plural(sum(len(topic.entries) for topic in to_fix), "correction")
        return f"{instructions} to fix, behind {corrections}"
    if causes:
        return f"Nothing to fix: {plural(len(causes), 'rule')} added since your corrections"
    if fresh := sum(len(topic.open) for topic in topics):
        return f"Nothing to fix: no cause found for {plural(fresh, 'new correction')}"
    return "No new corrections" if topics else "No corrections logged yet"


def spread(topic: Topic | Fault) -> str:
    """How often it came, and whether across sessions or within one."""
    if isinstance(topic, Fault):
        return plural(len(topic.sessions), "session")
    count = plural(len(topic.entries), "correction")
    if topic.recurrence == "across-sessions":
        return f"{count} across {len(set(topic.sessions))} sessions"
    return f"{count} within one session" if topic.recurrence == "within-session" else count


def history(topic: Topic | Fault) -> list[str]:
    """What has been done about it, and whether that worked."""
    notes = []
    if topic.came_back:
        back = f"It has come back {times(topic.came_back)}: {topic.rate}."
        notes.append(f"You marked this fixed on {day(topic.fixed)}. {back}")
    if isinstance(topic, Fault):
        return notes
    if (added := topic.cause.added) and not topic.fixed:
        notes.append(f"The rule has since been added, on {day(added)}: {topic.rate}.")
    if topic.guard:
        notes.append(guard_outcome(topic))
    if stories := stories_of(topic):
        notes.append(f"Earlier corrections are tracked in {stories}.")
    elif not topic.fixed and (declined := max(entry.declined for entry in topic.entries)):
        notes.append(f"You declined this on {day(declined)}, and it has been logged again.")
    return notes


def guard_outcome(topic: Topic | Fault) -> str:
    """Whether the corrections stopped once its guard was added. Empty if it has none."""
    if isinstance(topic, Fault) or not topic.guard:
        return ""
    guard, rate = topic.guard, topic.guarded
    does = {"watch": "only watches", "warn": "warns of it", "ask": "asks you"}.get(guard.mode, "blocks it")
    if not guard.added:
        return f"The guard {guard.id} {does}."
    trend = "" if rate.too_early else f"corrections {'go on' if rate.hit_since else 'have stopped'}, "
    return f"The guard {guard.id}, added on {day(guard.added)}, {does}: {trend}{rate}."


def guard_command(topic: Topic | Fault) -> str:
    """What to run for a guard that would hold the agent to the rule. Empty if none is called for."""
    if isinstance(topic, Fault) or topic.guard or not (topic.offer or topic.cause.verdict == "ignored"):
        return ""
    return f"debriefd guard suggest {topic.id}"


def stories_of(topic: Topic | Fault) -> str:
    stories = [topic.story] if isinstance(topic, Fault) else [entry.story for entry in topic.entries]
    return ", ".join(dict.fromkeys(filter(None, stories)))


def outcome(topic: Topic | Fault) -> str:
    """What the user said of it, a story aside, and how a fix has fared."""
    if topic.fixed:
        return f"marked fixed on {day(topic.fixed)}: {topic.rate}"
    if isinstance(topic, Fault):
        said = {"declined": "declined", "wrong": "marked as no fault"}.get(topic.answer)
        return f"{said} on {day(topic.answered)}" if said else ""
    declined = max(entry.declined for entry in topic.entries)
    return f"declined on {day(declined)}" if declined and not topic.wrong else ""


def from_home(file: str) -> str:
    home = os.path.expanduser("~").rstrip("/")
    return f"~{file[len(home) :]}" if home and file.startswith(f"{home}/") else file


def place(topic: Topic) -> str:
    return from_home(topic.cause.file) + (f":{topic.cause.line}" if topic.cause.line else "")


def advice(topic: Topic | Fault) -> str:
    home = os.path.expanduser("~").rstrip("/")
    return topic.cause.fix.replace(f" {home}/", " ~/") if home else topic.cause.fix


def has_patch(cause: Cause) -> bool:
    """A folder of settings may be made for the file, but not a project's that is gone."""
    file = file_to_edit(cause)
    missing = [folder for folder in Path(file).parents if not os.path.isdir(folder)]
    is_placed = not missing or any(name.startswith(".") for name in missing[-1].parts[-2:])
    return bool(cause.rule and file) and is_placed


def describe(topic: Topic | Fault, width: int = 100) -> str:
    """A fault, or a finding with a cause, as text that is safe on a terminal. Its title comes first."""

    def wrapped(text: str) -> str:
        return textwrap.fill(
            one_line(text, 2000), max(width, 30), initial_indent="  ", subsequent_indent="  "
        )

    def block(text: str) -> list[str]:
        return [f"    {one_line(line, 2000)}" for line in text.splitlines()]

    cause, room = topic.cause, max(width, 30)
    lines = [
        f"{topic.id}  {one_line(topic.subject, 200)}",
        wrapped(f"{spread(topic)} · {topic.context}"),
        *map(wrapped, history(topic)),
    ]
    if isinstance(topic, Topic) and cause.file:
        section = f", under “{cause.section}”" if cause.section and cause.section not in cause.fix else ""
        lines += [
            f"  {VERDICTS[cause.verdict]}: {one_line(place(topic) + section, 2000)}",
            *block(cause.quoted),
        ]
    lines += [wrapped(advice(topic)), *block(cause.rule)]
    if isinstance(topic, Fault):
        seen = topic.recurring.example.stumble
        shown = (("Failed:", seen.failed), ("Error:", seen.error), ("Worked:", seen.worked))
        return "\n".join(
            [*lines, *(f"  {name:<8}{one_line(text, room - 10)}" for name, text in shown if text)]
        )
    if topic.offer:
        lines.append(wrapped(f"As a guard: {topic.offer.rule} To try it: {guard_command(topic)}"))
    lines.append("  You said:")
    for entry in topic.newest_first[:3]:
        lines.append(f"    “{one_line(entry.quote, room - 22)}” (entry {entry.id})")
        if scene := topic.scenes.get(entry.key):
            lines.append(f"      after the agent {one_line(scene.did, room - 22)}")
    return "\n".join(lines)
