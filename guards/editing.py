"""Adds, changes and removes guards, and leaves all else in their file as it was written."""

import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit

from debriefd.core.errors import Problem
from debriefd.core.files import rewrite
from debriefd.guards.engine.guard import Guard
from debriefd.guards.files import Filed, guard_from, guards_for, guards_in, header_lines, parse
from debriefd.guards.locations import IN_PROJECT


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
            for each in value if isinstance(value, tuple) else [value]:
                words += (f"--{key.replace('_', '-')}", each)
    return shlex.join(words)


def the_guard(id: str, folder: str, *, shared: bool = False) -> Filed:
    found = [each for each in guards_for(folder) if each.guard.id == id and (each.root or not shared)]
    if not found:
        raise Problem(f"there is no guard {id!r}{' in this project' * shared}. See `debriefd guard list`")
    return found[0]


def add(path: str, guard: Guard) -> None:
    known = guards_in(path)
    if any(each.id == guard.id for each in known):
        raise Problem(f"{path} already has a guard {guard.id!r}; remove it first, or choose another id")

    def append(text: str) -> str:
        ends = len(text) - len(text.rstrip("\n"))
        return text + "\n" * (2 - ends if text else 0) + as_toml(guard)

    _rewrite(path, append, [*known, guard])


def change(id: str, folder: str, values: dict[str, Any] | None, *, shared: bool = False) -> Filed:
    """Set a guard's mode or other keys that take one text, or with None remove it. Raises `Problem`.

    Comments before and after it stay: nothing shows whose they are.
    """
    guard, file, root = the_guard(id, folder, shared=shared)
    known, changed = guards_in(file), guard_from(guard.table() | (values or {}))
    number = known.index(guard)

    def edit(text: str) -> str:
        # From its header to just past its last key. tomlkit would take the next guard's comment along.
        lines = text.split("\n")
        start, limit, *_ = *header_lines(lines)[number:], len(lines)
        end = 1 + max(at for at in range(start, limit) if lines[at].strip()[:1] not in ("", "#"))
        if values is None:
            has_gaps = lines[end:] and not lines[end].strip() and not (start and lines[start - 1].strip())
            return "\n".join(lines[:start] + lines[end + bool(has_gaps) :])
        keys = tomlkit.parse("\n".join(lines[start + 1 : end]) + "\n")
        keys.update({key: getattr(changed, key) for key in values})
        return "\n".join([*lines[: start + 1], tomlkit.dumps(keys).removesuffix("\n"), *lines[end:]])

    _rewrite(file, edit, [*known[:number], *[changed] * (values is not None), *known[number + 1 :]])
    return Filed(changed, file, root)


def _rewrite(path: str, edit: Callable[[str], str], expected: Sequence[Guard]) -> None:
    def checked(text: str) -> str:
        with suppress(ValueError):
            if parse(path, after := edit(text)) == (path, tuple(expected), ""):
                return after
        raise Problem(f"{path} is not laid out as one [[guard]] table after another; change it by hand")

    rewrite(Path(path), checked, 0o644 if path.endswith(IN_PROJECT) else 0o600)
