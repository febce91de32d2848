"""Reads the guards files."""

import os
import re
from functools import lru_cache
from typing import Any, NamedTuple

from debriefd.guards.engine.guard import BadGuard, Guard, guard_from
from debriefd.guards.locations import IN_PROJECT as IN_PROJECT
from debriefd.guards.locations import LARGEST
from debriefd.guards.locations import project_file as project_file
from debriefd.guards.locations import user_file as user_file

_HEADER = re.compile(r"""\s*\[\[\s*["']?guard["']?\s*\]\]""")


class GuardFile(NamedTuple):
    path: str
    guards: tuple[Guard, ...] = ()
    problem: str = ""
    """Why it does not load, with its path and line. It then has no guards at all."""


def read(path: str) -> GuardFile:
    """Never raises. A file is parsed again only when it has changed."""
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return GuardFile(path)
    except OSError as error:
        return GuardFile(path, problem=f"{path}: {error.strerror}")
    if not os.path.isfile(path) or status.st_size > LARGEST:
        return GuardFile(path, problem=f"{path}: not a file of at most {LARGEST >> 10} KiB")
    return _read(path, (status.st_ino, status.st_ctime_ns, status.st_size))


@lru_cache(maxsize=32)
def _read(path: str, stamp: object) -> GuardFile:
    try:
        with open(path, "rb") as file:
            return parse(path, file.read().decode("utf-8-sig"))
    except OSError as error:
        return GuardFile(path, problem=f"{path}: {error.strerror}")
    except UnicodeDecodeError:
        return GuardFile(path, problem=f"{path}: not UTF-8 text; save it as UTF-8")


def parse(path: str, text: str) -> GuardFile:
    import tomllib

    def fault(line: int, why: object) -> GuardFile:
        return GuardFile(path, problem=f"{path}:{line}: {why}")

    lines = text.split("\n")
    try:
        document = tomllib.loads(text)
    except RecursionError:
        return GuardFile(path, problem=f"{path}: its values are nested too deeply")
    except ValueError as error:
        at = re.search(r" \(at line (\d+), column \d+\)$", why := str(error))
        line, why = (int(at[1]), why[: at.start()]) if at else (len(text.rstrip().split("\n")), why)
        return fault(line, why + "; the line has a no-break space" * ("\xa0" in lines[line - 1]))
    tables: Any = document.pop("guard", [])
    if document or not isinstance(tables, list) or not all(isinstance(each, dict) for each in tables):
        key = next(iter(document), "guard")
        line = next((n for n, each in enumerate(lines, 1) if each.lstrip(" \t[").startswith(key)), 1)
        return fault(line, "each guard starts with [[guard]], and nothing else belongs in this file")
    guards: dict[str, Guard] = {}
    for number, table in enumerate(tables):
        try:
            guard = guard_from(table)
            if guards.setdefault(guard.id, guard) is not guard:
                raise BadGuard("id", f"there is already a guard {guard.id!r}")
        except BadGuard as error:
            return fault(_line_of(lines, number, error.key), error)
    return GuardFile(path, tuple(guards.values()))


def header_lines(lines: list[str]) -> list[int]:
    """The index of each `[[guard]]`."""
    return [at for at, line in enumerate(lines) if _HEADER.match(line)]


def _line_of(lines: list[str], number: int, key: str) -> int:
    start, end, *_ = *(header_lines(lines)[number:] or [0]), len(lines)
    return (
        next((at for at in range(start, end) if key and lines[at].partition("=")[0].strip() == key), start)
        + 1
    )
