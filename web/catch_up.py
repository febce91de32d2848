"""Brings the store up to date when no daemon does, while the pages go on answering."""

import sqlite3
import time
from datetime import timedelta
from threading import Lock, Thread

from debriefd.config import Config
from debriefd.core.errors import Problem, reason
from debriefd.ingest.sync import running_pid, sync
from debriefd.search.query import update_index


class _Closed(BaseException):
    """The view has been stopped."""


class CatchUp:
    """Runs `sync` on a thread."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._thread: Thread | None = None
        self._is_closed = False
        self.ended = 0.0
        """When the last one did."""
        self.failure = ""

    @property
    def is_running(self) -> bool:
        return self._thread is not None

    def start(self, config: Config, since: timedelta = timedelta()) -> None:
        """It reads as far back as `daemon.since`, or further if asked."""
        with self._lock:
            if not self._thread and running_pid(config.data_dir) is None:
                self._thread = Thread(target=self._run, args=(config, since), daemon=True)
                self._thread.start()

    def _run(self, config: Config, since: timedelta) -> None:
        try:
            sync(config, self._stop_if_closed, since)
            self.failure = ""
        except (Problem, OSError, sqlite3.Error) as error:
            self.failure = reason(error)
        except _Closed:
            return
        finally:
            self.ended, self._thread = time.time(), None
        update_index(config)

    def _stop_if_closed(self, *_: int) -> None:
        if self._is_closed:
            raise _Closed

    def close(self) -> None:
        self._is_closed = True
        while self._thread:
            time.sleep(0.02)
