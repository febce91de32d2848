"""Brings the store up to date when no daemon does, while the pages go on answering."""

import sqlite3
import subprocess
import time
from contextlib import suppress
from datetime import timedelta
from threading import Lock, Thread

from debriefd.config import Config
from debriefd.core import locations
from debriefd.core.errors import Problem
from debriefd.core.options import show_duration
from debriefd.ingest.sync import running_pid
from debriefd.search.query import update_index


def index_ahead(config: Config) -> None:
    """So that the first search need not wait. It is the search that reports a failure."""
    with suppress(Problem, OSError, sqlite3.Error):
        update_index(config)


class CatchUp:
    """Runs `debriefd run --once`. Never by a timer: a daemon could not start while that holds the lock."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._process: subprocess.Popen[str] | None = None
        self.ended = 0.0
        """When the last one did."""
        self.failure = ""

    @property
    def is_running(self) -> bool:
        return self._process is not None

    def start(self, config: Config, since: timedelta = timedelta()) -> None:
        """It reads as far back as `daemon.since`, or further if asked."""
        with self._lock:
            if self._process or running_pid(config.data_dir) is not None:
                return
            reach = show_duration(max(since, config.daemon.since))
            command = [*locations.command(), "run", "--once", "--since", reach]
            self._process = subprocess.Popen(
                command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, errors="replace"
            )
            Thread(target=self._await, args=(self._process, config), daemon=True).start()

    def _await(self, process: "subprocess.Popen[str]", config: Config) -> None:
        said = process.communicate()[1].strip().rpartition("\n")[2].removeprefix("Error: ")
        self.failure = (said or f"it ended with status {process.returncode}") if process.returncode else ""
        self.ended, self._process = time.time(), None
        index_ahead(config)

    def close(self) -> None:
        if process := self._process:
            process.terminate()
            process.wait()
