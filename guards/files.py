"""Reads the guards files, checks each guard, and says which are in force where."""

import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime
from difflib import get_close_matches
from functools import lru_cache
from re import _parser  # type: ignore[attr-defined]
from typing import Any, NamedTuple

from debriefd.core.checkout import main_worktree, worktree_of
from debriefd.core.errors import Problem
from debriefd.guards.engine.commands import pattern_words
from debriefd.guards.engine.guard import LISTS, MODES, Guard
from debriefd.guards.locations import LARGEST
from debriefd.guards.locations import project_file as project_file
from debriefd.guards.locations import user_file as user_file

_HEADER = re.compile(r"""\s*\[\[\s*["']?guard["']?\s*\]\]""")
_TEXTS = ("id", "say", "mode", "source", "finding")
_KINDS = ("forbid", "protect", "forbid_text", "require")
_GOES_WITH = {
    "unless": ("forbid", "before"),
    "files": ("forbid_text",),
    "after": ("require",),
    "before": ("require",),
}
_ID = r"\w[\w.-]{0,63}"
_LONGEST = 1000
_MOST_GAPS = 3
_SPACES = "[\xa0\u2002-\u200a\u202f\u3000]"
"""Those that come with text from a web page or a chat, and look like the plain one."""


class BadGuard(Problem):
    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key
        """The one at fault, by which its line is found."""


class GuardFile(NamedTuple):
    path: str
    guards: tuple[Guard, ...] = ()
    problem: str = ""
    """Why it does not load, with its path and line. It then has no guards at all."""


class Filed(NamedTuple):
    guard: Guard
    file: str = ""
    """Empty for one that is only being tried."""
    root: str = ""
    """The project whose file it is in."""


def shared_file(folder: str) -> tuple[str, str]:
    """The project's guards file, and the project's root."""
    root = main_worktree(top := worktree_of(folder) or folder)
    return project_file(top, root), root


def _roots_by_file(folders: Iterable[str]) -> dict[str, str]:
    return {user_file(): "", **dict(map(shared_file, filter(os.path.isabs, dict.fromkeys(folders))))}


def guards_for(*folders: str, strict: bool = True) -> list[Filed]:
    """The user's, and then the projects'. If `strict`, a file that does not load raises `Problem`."""
    roots = _roots_by_file(folders)
    return [Filed(each, file, roots[file]) for file in roots for each in guards_in(file, strict=strict)]


def guards_in(path: str, *, strict: bool = True) -> tuple[Guard, ...]:
    if (file := read(path)).problem and strict:
        raise Problem(file.problem)
    return file.guards


def guard_files_of(folders: Iterable[str]) -> list[GuardFile]:
    """The user's, this folder's project's and those folders', as far as they exist."""
    with suppress(OSError):  # This folder may have been deleted.
        folders = (os.getcwd(), *folders)
    return [file for file in map(read, _roots_by_file(folders)) if file.guards or file.problem]


def read(path: str) -> GuardFile:
    """Never raises. A file is parsed again only when it has changed."""
    try:
        status = os.stat(path)
        if not os.path.isfile(path) or status.st_size > LARGEST:
            return GuardFile(path, problem=f"{path}: not a file of at most {LARGEST >> 10} KiB")
        return _read(path, (status.st_ino, status.st_ctime_ns, status.st_size))
    except UnicodeDecodeError:
        return GuardFile(path, problem=f"{path}: not UTF-8 text; save it as UTF-8")
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return GuardFile(path)
    except OSError as error:
        return GuardFile(path, problem=f"{path}: {error.strerror}")


@lru_cache(maxsize=32)
def _read(path: str, stamp: object) -> GuardFile:
    with open(path, "rb") as file:
        return parse(path, file.read().decode("utf-8-sig"))


def parse(path: str, text: str) -> GuardFile:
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
    having = (at for at in range(start, end) if key and lines[at].partition("=")[0].strip() == key)
    return next(having, start) + 1


def guard_from(table: Mapping[str, Any]) -> Guard:
    """Raises `BadGuard`."""
    values = {key: _value(key, value) for key, value in table.items()}
    if not re.fullmatch(_ID, values.get("id", "")):
        raise BadGuard("id", "a guard needs an id of at most 64 letters, digits, dots and dashes")
    if values.get("mode", "watch") not in MODES:
        raise BadGuard("mode", f'mode is {values["mode"]!r}, but must be "watch", "warn", "ask" or "block"')
    kinds = [key for key in values if key in _KINDS]
    if len(kinds) != 1:
        raise BadGuard(kinds[-1] if kinds else "", f"a guard needs exactly one of {', '.join(_KINDS)}")
    for key, partners in _GOES_WITH.items():
        if key in values and values.keys().isdisjoint(partners):
            raise BadGuard(key, f"{key} goes only with {' or '.join(partners)}")
    return Guard(**values)


def _value(key: str, value: object) -> Any:
    if key == "added":
        if not isinstance(value, date):
            raise BadGuard(key, "added must be a date or a time without quotes, as in 2026-07-10")
        moment = value if isinstance(value, datetime) else datetime.fromisoformat(value.isoformat())
        try:
            return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        except (OverflowError, ValueError):
            raise BadGuard(key, "added is out of range") from None
    if key not in (*LISTS, *_TEXTS):
        near = get_close_matches(key, Guard._fields, 1)
        raise BadGuard(key, f"unknown key {key!r}" + (f"; did you mean {near[0]}?" if near else ""))
    texts = value if key in LISTS and isinstance(value, list | tuple) and value else [value]
    texts = [_respaced(key, text) if isinstance(text, str) else text for text in texts]
    for text in texts:
        if not isinstance(text, str) or not (text.strip() or key in _TEXTS):
            raise BadGuard(key, f"{key} must be some text" + ", or a list of texts" * (key in LISTS))
        if len(text) > _LONGEST:
            raise BadGuard(key, f"{key} is over {_LONGEST} characters long")
        try:
            if key in ("forbid", "require", "before", "unless"):
                pattern_words(text)
            elif key == "forbid_text":
                _check_expression(text)
        except ValueError as error:
            raise BadGuard(key, f"{key} {text!r}: {error}") from None
    return tuple(texts) if key in LISTS else texts[0]


def _respaced(key: str, text: str) -> str:
    """An expression or a file's name may hold a no-break space on purpose, so there it matches both."""
    if text.isascii() or key in ("say", "source"):
        return text
    if key == "forbid_text":
        return re.sub(rf"(?<=\w){_SPACES}|{_SPACES}(?=\w)", r"\\s", text)
    is_glob = key in ("protect", "files", "after", "projects")
    return re.sub(_SPACES, "?" if is_glob else " ", re.sub("[\u200b\u2060\ufeff]", "", text).strip())


def _check_expression(expression: str) -> None:
    """Raises `ValueError` for one that is invalid, matches anything, or can run for ever."""
    try:
        if re.search(expression, "", re.MULTILINE):
            raise ValueError("it matches empty text")
        gaps = _gaps(_parser.parse(expression), repeated=False)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"not a regular expression ({error})") from None
    if gaps > _MOST_GAPS:
        raise ValueError(f"more than {_MOST_GAPS} of .* and [^x]* make it too slow")


def _gaps(node: Any, repeated: bool) -> int:
    """How many repeats of nearly any character follow each other."""
    if not isinstance(node, tuple | list | _parser.SubPattern) or not len(node):
        return 0
    name = getattr(node[0], "name", "")
    if name in ("MAX_REPEAT", "MIN_REPEAT"):
        least, most, body = node[1]
        if repeated and least != most:
            raise ValueError("a repeat within a repeat can run for ever")
        wide = most > 10 and len(body) == 1 and re.search("ANY|NEGATE|NOT_LITERAL", repr(body[0]))
        return bool(wide) + _gaps(body, repeated or most > 3)
    if name == "BRANCH":
        if repeated:
            raise ValueError("a choice within a repeat can run for ever")
        return max(_gaps(each, repeated) for each in node[1][1])
    return sum(_gaps(each, repeated) for each in node)
