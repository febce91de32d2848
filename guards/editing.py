"""Adds, changes and removes guards, and leaves all else in their file as it was written."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import tomlkit

from debriefd.config.editing import rewrite
from debriefd.core.errors import Problem
from debriefd.guards import files
from debriefd.guards.engine.guard import Guard
from debriefd.guards.text import as_toml


def guards_in(path: str) -> tuple[Guard, ...]:
    """Raises `Problem`."""
    file = files.read(path)
    if file.problem:
        raise Problem(file.problem)
    return file.guards


def add(path: str, guard: Guard) -> None:
    known = guards_in(path)
    if any(each.id == guard.id for each in known):
        raise Problem(f"{path} already has a guard {guard.id!r}; remove it first, or choose another id")

    def append(text: str) -> str:
        ends = len(text) - len(text.rstrip("\n"))
        return text + "\n" * (2 - ends if text else 0) + as_toml(guard)

    _change(path, append, [*known, guard])


def update(path: str, id: str, values: dict[str, Any]) -> None:
    """Set keys that take one text."""
    known = guards_in(path)
    number = [each.id for each in known].index(id)

    def assign(text: str) -> str:
        lines = text.split("\n")
        start, end = _extent(lines, number)
        keys = tomlkit.parse("\n".join(lines[start + 1 : end]) + "\n")
        keys.update(values)
        return "\n".join([*lines[: start + 1], tomlkit.dumps(keys).removesuffix("\n"), *lines[end:]])

    _change(path, assign, [each._replace(**values) if each.id == id else each for each in known])


def remove(path: str, id: str) -> None:
    """Comments before and after it stay: nothing shows whose they are."""
    known = guards_in(path)
    number = [each.id for each in known].index(id)

    def cut(text: str) -> str:
        lines = text.split("\n")
        start, end = _extent(lines, number)
        is_gap_doubled = (
            end < len(lines) and not lines[end].strip() and not (start and lines[start - 1].strip())
        )
        return "\n".join(lines[:start] + lines[end + is_gap_doubled :])

    _change(path, cut, [each for each in known if each.id != id])


def _extent(lines: list[str], number: int) -> tuple[int, int]:
    """From a guard's header to just past its last key. tomlkit would take the next guard's comment along."""
    start, limit, *_ = *files.header_lines(lines)[number:], len(lines)
    return start, 1 + max(at for at in range(start, limit) if lines[at].strip()[:1] not in ("", "#"))


def _change(path: str, change: Callable[[str], str], expected: Sequence[Guard]) -> None:
    def checked(text: str) -> str:
        try:
            after = change(text)
        except ValueError:
            after = text
        if files.parse(path, after) != (path, tuple(expected), ""):
            raise Problem(f"{path} is not laid out as one [[guard]] table after another; change it by hand")
        return after

    is_shared = path.endswith(files.IN_PROJECT)
    rewrite(Path(path), checked, 0o644 if is_shared else 0o600)
