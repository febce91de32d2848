"""A guard and its record, in words and as JSON."""

import shlex
from typing import Any

import tomlkit

from debriefd.core.text import one_line
from debriefd.guards.engine.guard import LISTS, Guard
from debriefd.guards.record import Record
from debriefd.outputs.phrasing import day, from_home, plural


def as_toml(guard: Guard) -> str:
    table = guard.table()
    for key, value in table.items():
        # A regular expression reads best without its backslashes doubled.
        if isinstance(value, str) and "\\" in value and "'" not in value and value.isprintable():
            table[key] = tomlkit.string(value, literal=True)
    return f"[[guard]]\n{tomlkit.dumps(table)}"


def add_command(guard: Guard) -> str:
    words = ["debriefd", "guard", "add", guard.id]
    for key, value in guard.table().items():
        if key not in ("id", "added") and value != "watch":
            flag = f"--{key.replace('_', '-')}"
            words += (
                word for each in (value if isinstance(value, list) else [value]) for word in (flag, each)
            )
    return shlex.join(words)


def describe(guard: Guard, file: str, record: Record, span: str, most: int | None) -> str:
    """`span` says what the record covers, if that is not the time since the guard was added."""
    span = span or (f"Since {day(guard.added)}" if guard.added else "In your history")
    about = (guard.mode, from_home(file), *guard.projects, guard.source and f"from {guard.source}")
    title = f"{guard.id}  ({', '.join(filter(None, about))})" if file else guard.id
    lines = [guard.rule, f"{span}: {record_in_words(record)}", *(f"  {x}" for x in break_lines(record, most))]
    return "\n  ".join([title, *lines])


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
        f"{each.time[:10] or 'no date':10}  {each.session[:13]}  turn {each.turn or '?'}  "
        f"{'refused: ' * each.refused}{one_line(each.what, 160)}"
        for each in shown
    ]
    hidden = len(record.breaks) - len(shown)
    return [f"({plural(hidden, 'earlier break')} not shown)"] * bool(hidden) + lines


def guard_json(guard: Guard, file: str, record: Record) -> dict[str, Any]:
    return {
        "guard": {
            key: [*value] if key in LISTS else value for key, value in guard._asdict().items() if value
        },
        "file": file or None,
        "chances": record.chances,
        "sessions": record.sessions,
        "breaks": [each.as_json() for each in record.breaks],
    }
