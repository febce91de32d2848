"""How long the daemon's loop is held by its first look at a large OpenCode database."""

import gc
import os
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

from benchmarks.homes import Stepped, environment, opencode
from debriefd.core.options import FOREVER


def fill(home: Path, sessions: int, size: int) -> Path:
    """Write a 1.x database of about `size` bytes, in calls with 12 kB of output."""
    with closing(opencode.V1(home / ".local/share/opencode")) as database:
        for number in range(sessions):
            database.db.execute("BEGIN")
            session = database.session(f"ses_{number}")
            session.user("Fix the cart total")
            for step in range(size // sessions // 13_000):
                session.respond("Next.", opencode.bash(f"make part-{step}", "built it\n" * 1200))
            database.db.execute("COMMIT")
    return Path(database.file)


def _timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def turns(home: Path) -> list[float]:
    """The seconds of each turn of the loop, until every session awaits a worker."""
    with patch.dict(os.environ, environment(home), clear=True), closing(Stepped(home)) as daemon:
        took: list[float] = []

        def scan(scheduler) -> None:
            scheduler.pool.stalled = True
            took.append(_timed(scheduler.catalog.sweep))
            while scheduler.catalog.preparing or scheduler.catalog.changed:
                took.append(_timed(scheduler.step))

        daemon.restart(since=FOREVER)
        gc.freeze()  # As `run` does.
        daemon.parts.attempt(scan)
    return took
