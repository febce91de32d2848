"""Keeps what the pages show current: the store if no daemon does, and the slow reads that they share."""

import math
import sqlite3
import time
from collections.abc import Callable, Collection
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import date, timedelta
from pathlib import Path
from threading import Lock
from typing import Generic, TypeVar

from debriefd.config import Config
from debriefd.core.errors import Problem, reason
from debriefd.core.files import stat_of
from debriefd.guards import files
from debriefd.ingest.sessions import Sessions
from debriefd.ingest.sync import running_pid, sync
from debriefd.reflect.lesson import Lesson
from debriefd.reflect.records import ANSWERS, ENTRY_ANSWERS, LESSONS, PLANS, Record, load
from debriefd.reflect.triage import Latest, latest_in, stored_lessons
from debriefd.store.ledger import Ledger

T = TypeVar("T")
_REST, _SHORTEST_REST, _LONGEST_REST = 10, 3, 30
"""It rests for so many times as long as its last read took, within these seconds."""


class _Closed(BaseException):
    """The view has been stopped."""


class CatchUp:
    """Runs `sync` on a thread."""

    def __init__(self) -> None:
        self._thread, self._is_closed = ThreadPoolExecutor(1), False
        self._last = self._asked_for = Future[None]()
        self._last.set_result(None)
        self._due = math.inf
        """When `keep_up` may next read. Never, until the view has begun to."""
        self.reach = timedelta()
        """The furthest back that it has read."""
        self.failure = ""

    @property
    def is_running(self) -> bool:
        """A read that someone waits for."""
        return not self._asked_for.done()

    def start(self, config: Config, since: timedelta = timedelta(), *, is_asked_for: bool = True) -> None:
        """It reads as far back as `daemon.since`, or further if asked."""
        self._due = min(self._due, time.monotonic() + _SHORTEST_REST)
        if not self._is_closed and running_pid(config.data_dir) is None:
            self._last = self._thread.submit(self._run, config, since)
            self._last.add_done_callback(Future.result)  # So that an internal error is logged.
            self._asked_for = self._last if is_asked_for else self._asked_for

    def keep_up(self, config: Config) -> None:
        """Read again if it is time to. Pages call this, so nothing is read while none is open."""
        if time.monotonic() >= self._due and self._last.done():
            self.start(config, is_asked_for=False)

    def _run(self, config: Config, since: timedelta) -> None:
        began = time.monotonic()
        try:
            self._stop_if_closed()
            if sync(config, self._stop_if_closed, since):
                self.reach = max(self.reach, since)
            self.failure = ""
        except (Problem, OSError, sqlite3.Error) as error:
            self.failure = reason(error)
        except _Closed:
            return
        finally:
            rest = (time.monotonic() - began) * _REST
            self._due = time.monotonic() + min(max(rest, _SHORTEST_REST), _LONGEST_REST)

    def _stop_if_closed(self, *_: int) -> None:
        if self._is_closed:
            raise _Closed

    def close(self) -> None:
        self._is_closed = True
        self._thread.shutdown()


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
    return [each and (each.st_ino, each.st_size, each.st_mtime_ns) for each in map(stat_of, paths)]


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
