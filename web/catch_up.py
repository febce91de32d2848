"""Brings the store up to date when no daemon does, while the pages go on answering."""

import math
import sqlite3
import time
from datetime import timedelta
from threading import Lock, Thread, current_thread

from debriefd.config import Config
from debriefd.core.errors import Problem, reason
from debriefd.ingest.sync import running_pid, sync

_REST, _SHORTEST_REST, _LONGEST_REST = 10, 3, 30
"""It rests for so many times as long as its last read took, within these seconds."""


class _Closed(BaseException):
    """The view has been stopped."""


class CatchUp:
    """Runs `sync` on a thread."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._thread: Thread | None = None
        self._is_closed = self._is_asked_for = False
        self._due = math.inf
        """When `keep_up` may next read. Never, until the view has begun to."""
        self.reach = timedelta()
        """The furthest back that it has read."""
        self.failure = ""

    @property
    def is_running(self) -> bool:
        """A read that someone waits for."""
        return self._thread is not None and self._is_asked_for

    def start(self, config: Config, since: timedelta = timedelta(), *, is_asked_for: bool = True) -> None:
        """It reads as far back as `daemon.since`, or further if asked."""
        with self._lock:
            self._due = min(self._due, time.monotonic() + _SHORTEST_REST)
            if (is_asked_for or not self._thread) and running_pid(config.data_dir) is None:
                self._thread = Thread(target=self._run, args=(config, since, self._thread), daemon=True)
                self._is_asked_for = is_asked_for
                self._thread.start()

    def keep_up(self, config: Config) -> None:
        """Read again if it is time to. Pages call this, so nothing is read while none is open."""
        if time.monotonic() >= self._due:
            self.start(config, is_asked_for=False)

    def _run(self, config: Config, since: timedelta, earlier: Thread | None) -> None:
        if earlier:
            earlier.join()
        began = time.monotonic()
        try:
            if sync(config, self._stop_if_closed, since):
                self.reach = max(self.reach, since)
            self.failure = ""
        except (Problem, OSError, sqlite3.Error) as error:
            self.failure = reason(error)
        except _Closed:
            return
        finally:
            with self._lock:
                rest = (time.monotonic() - began) * _REST
                self._due = time.monotonic() + min(max(rest, _SHORTEST_REST), _LONGEST_REST)
                self._thread = None if self._thread is current_thread() else self._thread

    def _stop_if_closed(self, *_: int) -> None:
        if self._is_closed:
            raise _Closed

    def close(self) -> None:
        self._is_closed = True
        while self._thread:
            time.sleep(0.02)
