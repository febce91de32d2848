"""Brings the store up to date when no daemon does, while the pages go on answering."""

import math
import sqlite3
import time
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import timedelta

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
