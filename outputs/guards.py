"""A guard and its record, in words and as JSON."""

from typing import Any

import tomlkit

from debriefd.outputs.phrasing import plural
from debriefd.processors.guards.guard import LISTS, Guard
from debriefd.processors.guards.record import Broken, Record
from debriefd.sources.text import one_line


def as_toml(guard: Guard) -> str:
    table = guard.table()
    for key, value in table.items():
        # A regular expression reads best without its backslashes doubled.
        if isinstance(value, str) and "\\" in value and "'" not in value and value.isprintable():
            table[key] = tomlkit.string(value, literal=True)
    return f"[[guard]]\n{tomlkit.dumps(table)}"


def record_in_words(record: Record) -> str:
    if not record.chances:
        return "no chance to break it"
    chances = f"{plural(record.chances, 'chance')} in {plural(record.sessions, 'session')}"
    refused = sum(each.refused for each in record.breaks)
    breaks = plural(len(record.breaks), "break") if record.breaks else "no break"
    return f"{chances}, {breaks}" + f" ({refused} refused)" * bool(refused)


def break_lines(record: Record, most: int | None) -> list[str]:
    """The newest, with the oldest of them first."""
    shown = record.breaks[-most:] if most else record.breaks
    lines = [
        f"{each.time[:10] or 'no date':10}  {each.session}  turn {each.turn or '?'}  "
        f"{'refused: ' * each.refused}{one_line(each.what, 160)}"
        for each in shown
    ]
    hidden = len(record.breaks) - len(shown)
    return [f"({plural(hidden, 'earlier break')} not shown)"] * bool(hidden) + lines


def break_json(each: Broken) -> dict[str, Any]:
    return {name: value for name, value in each._asdict().items() if name != "moment"}


def guard_json(guard: Guard, file: str, record: Record) -> dict[str, Any]:
    return {
        "guard": {
            key: [*value] if key in LISTS else value for key, value in guard._asdict().items() if value
        },
        "file": file or None,
        "chances": record.chances,
        "sessions": record.sessions,
        "breaks": [break_json(each) for each in record.breaks],
    }
