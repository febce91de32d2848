"""The slow reads that several pages make, each kept until what it came from changes."""

import os
from collections.abc import Callable, Collection
from datetime import date
from pathlib import Path
from threading import Lock
from typing import Generic, TypeVar

from debriefd.config import Config
from debriefd.guards import files
from debriefd.ingest.sessions import Sessions
from debriefd.reflect.lesson import ANSWERS, ENTRY_ANSWERS, LESSONS, PLANS, Lesson, Record, load
from debriefd.reflect.triage import Latest, latest_in, stored_lessons
from debriefd.store.ledger import Ledger

T = TypeVar("T")


class Memo(Generic[T]):
    def __init__(self) -> None:
        self._lock = Lock()
        self._kept: tuple[object, T] | None = None

    def get(self, stamp: object, make: Callable[[], T]) -> T:
        with self._lock:
            if self._kept is None or self._kept[0] != stamp:
                self._kept = stamp, make()
            return self._kept[1]


def stamp_of(*paths: Path | str) -> list[tuple[int, int, int] | None]:
    """Changes when one of the files does, or a file is put in or taken out of one of the folders."""
    found = (os.stat(path) if os.path.exists(path) else None for path in paths)
    return [each and (each.st_ino, each.st_size, each.st_mtime_ns) for each in found]


_lessons: Memo[tuple[Latest, list[Lesson]]] = Memo()
_named: Memo[list[str]] = Memo()


def lessons_shown(config: Config) -> tuple[Latest, list[Lesson]]:
    """`stored_lessons`, until there is a reflection, an answer, or a change in a file or in what is shown."""
    with Sessions(config) as sessions, Ledger.if_any(config.data_dir) as ledger:
        if not ledger:
            return Latest(), []
        latest, answers = latest_in(ledger), [*map(ledger.all, (ANSWERS, ENTRY_ANSWERS, PLANS))]
        gate = (sessions.hidden, sessions.exclusions.forgotten, date.today())  # noqa: DTZ011
        named = _named.get((config, latest), lambda: _files_of(load(ledger, LESSONS, Record).values()))
    stamps = stamp_of(latest.report, config.reflection_log, files.user_file(), *named)
    return _lessons.get((config, latest, answers, gate, stamps), lambda: stored_lessons(config))


def _files_of(records: Collection[Record]) -> list[str]:
    """Their projects' guards, and those in which their lines may appear."""
    causes = (cause for each in records for cause in (each.cause, *each.cause.others.values()))
    return sorted(
        {*map(files.project_file, {each.root for each in records}), *(each.file for each in causes)}
    )
