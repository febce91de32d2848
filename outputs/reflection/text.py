"""Reflection's findings in words, for the terminal and the report alike."""

import os
import textwrap
from collections.abc import Sequence

from debriefd.outputs.phrasing import day, plural, times
from debriefd.outputs.reflection.topics import Topic
from debriefd.sources.text import one_line

VERDICTS = {"ignored": "Rule ignored", "unloaded": "Rule not loaded", "absent": "Rule missing"}


def headline(topics: Sequence[Topic]) -> str:
    causes = [topic for topic in topics if topic.awaits_answer]
    if to_fix := [topic for topic in causes if not topic.mended]:
        corrections = plural(sum(len(topic.entries) for topic in to_fix), "correction")
        return f"{plural(len(to_fix), 'instruction')} to fix, behind {corrections}"
    if causes:
        return f"{plural(len(causes), 'rule')} added, and holding so far"
    if fresh := sum(len(topic.open) for topic in topics):
        return f"Nothing to fix: no cause found for {plural(fresh, 'new correction')}"
    return "No new corrections" if topics else "No corrections logged yet"


def spread(topic: Topic) -> str:
    """How often it came, and whether across sessions or within one."""
    count = plural(len(topic.entries), "correction")
    if topic.recurrence == "across-sessions":
        return f"{count} across {len(set(topic.sessions))} sessions"
    return f"{count} within one session" if topic.recurrence == "within-session" else count


def history(topic: Topic) -> list[str]:
    """What has been done about it, and whether that worked."""
    notes = []
    if topic.came_back:
        notes.append(
            f"You marked this fixed on {day(topic.fixed)}. It has come back {times(topic.came_back)}."
        )
    if added := topic.cause.added:
        since = topic.count_since(added)
        notes.append(
            f"The rule has since been added, on {day(added)}:"
            f" {plural(len(topic.entries) - since, 'correction')} before, {since or 'none'} since."
        )
    if stories := stories_of(topic):
        notes.append(f"Earlier corrections are tracked in {stories}.")
    elif not topic.fixed and (declined := max(entry.declined for entry in topic.entries)):
        notes.append(f"You declined this on {day(declined)}, and it has been logged again.")
    return notes


def stories_of(topic: Topic) -> str:
    return ", ".join(dict.fromkeys(entry.story for entry in topic.entries if entry.story))


def outcome(topic: Topic) -> str:
    """What became of a topic whose entries are all reported."""
    if topic.fixed:
        since = f"back {times(topic.came_back)} since" if topic.came_back else "not seen since"
        return f"marked fixed on {day(topic.fixed)}, {since}"
    declined = max(entry.declined for entry in topic.entries)
    return f"declined on {day(declined)}" if declined and not topic.wrong else ""


def from_home(file: str) -> str:
    home = os.path.expanduser("~").rstrip("/")
    return f"~{file[len(home) :]}" if home and file.startswith(f"{home}/") else file


def place(topic: Topic) -> str:
    return from_home(topic.cause.file) + (f":{topic.cause.line}" if topic.cause.line else "")


def advice(topic: Topic) -> str:
    home = os.path.expanduser("~").rstrip("/")
    return topic.cause.fix.replace(f" {home}/", " ~/") if home else topic.cause.fix


def describe(topic: Topic, width: int = 100) -> str:
    """A finding with a cause, as plain text that is safe on a terminal. The first line is its title."""

    def wrapped(text: str) -> str:
        return textwrap.fill(
            one_line(text, 2000), max(width, 30), initial_indent="  ", subsequent_indent="  "
        )

    def block(text: str) -> list[str]:
        return [f"    {one_line(line, 2000)}" for line in text.splitlines()]

    cause = topic.cause
    section = f", under “{cause.section}”" if cause.section and cause.section not in cause.fix else ""
    lines = [
        f"{topic.id}  {one_line(topic.subject, 200)}",
        wrapped(f"{spread(topic)} · {topic.context}"),
        *(f"    “{one_line(entry.quote, max(width, 30) - 6)}”" for entry in topic.newest_first[:3]),
        *map(wrapped, history(topic)),
        f"  {VERDICTS[cause.verdict]}: {one_line(place(topic) + section, 2000)}",
        *block(cause.quoted),
        wrapped(advice(topic)),
        *block(cause.rule),
    ]
    return "\n".join(lines)
