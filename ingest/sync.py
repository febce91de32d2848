"""A daemon's parts, put together and kept going through faults of the store."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

import orjson

from debriefd.config import Config
from debriefd.core.errors import Problem, reason
from debriefd.core.files import Busy, is_locked, lock_path, locked, write_whole
from debriefd.core.logs import Health, logger
from debriefd.ingest.committer import REPORTS
from debriefd.ingest.pool import Pool, ProcessPool
from debriefd.ingest.scheduler import Scheduler
from debriefd.outputs.notifications.notifier import Carrier, Notifier, Shown
from debriefd.outputs.outbox import RETRY
from debriefd.outputs.plugins import OUTPUTS
from debriefd.store import database, retention
from debriefd.store.journal import fingerprint
from debriefd.store.ledger import Ledger
from debriefd.store.schema import store_path
from debriefd.store.write_ups import note_reports_folder
from debriefd.store.writer import Store

STORE = "store"


@contextmanager
def sole_writer(data_dir: Path) -> Iterator[bool]:
    """Hold the daemon's lock, or raise `Busy`. Gives whether the last holder ended without letting go."""
    with ExitStack() as stack:
        # `status` takes the lock for an instant, to see whether it is free.
        for tries_left in range(5, -1, -1):
            try:
                descriptor = stack.enter_context(locked(lock_path(data_dir), wait=False))
                break
            except Busy:
                if not tries_left:
                    raise
                time.sleep(0.02)
        crashed = bool(os.pread(descriptor, 1, 0))
        with suppress(OSError):  # A full disk is dealt with where it matters.
            os.pwrite(descriptor, f"{os.getpid():<10}".encode(), 0)
        try:
            yield crashed
        finally:
            with suppress(OSError):
                os.ftruncate(descriptor, 0)


def running_pid(data_dir: Path) -> int | None:
    """The daemon's process id, 0 if it has not said yet, or None if none is running."""
    path = lock_path(data_dir)
    return int(path.read_text().strip() or 0) if is_locked(path) else None


def publish(data_dir: Path, status: dict[str, Any]) -> bool:
    """Leave a daemon's status where the `status` command reads it, and say whether that worked."""
    with suppress(OSError):
        write_whole(data_dir / "status.json", orjson.dumps(status), sync=False)
        return True
    return False


def _inode(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except FileNotFoundError:
        return None


class Daemon:
    """Holds the lock's rights: make one only inside `sole_writer`."""

    def __init__(
        self,
        config: Config,
        carrier: Carrier,
        *,
        echo: Callable[[dict[str, Any]], None] | None = None,
        crashed: bool = False,
        health: Health | None = None,
        clock: Callable[[], float] = time.time,
        pool: Callable[[Config, str], Pool] = ProcessPool,
    ) -> None:
        self.config, self.clock = config, clock
        self.health = health or Health()
        self.fingerprint = fingerprint(config.settings)
        self.pool = pool(config, self.fingerprint)
        self.scheduler: Scheduler | None = None
        self._shown, self._echo = Shown(carrier), echo
        self._suspect = crashed
        self._retry_at = 0.0
        self._open = ExitStack()
        self._inodes = {lock_path(config.data_dir): _inode(lock_path(config.data_dir))}
        self._started = clock()

    def attempt(self, action: Callable[[Scheduler], object]) -> bool:
        """Run `action`, and say whether it worked.

        If the store fails, all that was not committed is dropped. A later attempt starts again
        from what was, as after a crash.
        """
        if self.scheduler is None and self.clock() < self._retry_at <= self.clock() + RETRY:
            return False
        try:
            if self.scheduler is None:
                self.scheduler = self._start()
                self.scheduler.catalog.sweep()
            action(self.scheduler)
        except (sqlite3.Error, database.Corrupt, OSError) as error:
            self.close()
            if database.is_corruption(error) and not self._suspect:
                self._suspect = True
                return self.attempt(action)
            self._retry_at = self.clock() + RETRY
            self.health.warn(STORE, f"cannot use {self.config.data_dir}: {reason(error)}. Nothing is lost")
            return False
        if not self.scheduler.busy:
            self._suspect = False
            self.health.clear(STORE)
        return True

    def _start(self) -> Scheduler:
        ledger = self._open.enter_context(Ledger(self.config.data_dir))
        if self._suspect and not ledger.is_sound():
            ledger.close()
            ledger.start_afresh()
        store = self._open.enter_context(self._open_store())
        for path in (ledger.path, store_path(self.config.data_dir)):
            self._inodes[path] = _inode(path)
            self._open.callback(self._inodes.pop, path)
        note_reports_folder(self.config)
        notifier = Notifier(self.config, ledger, self.clock, self._shown, self._echo)
        self._open.callback(notifier.flush)
        scheduler = Scheduler(
            self.config, store, ledger, self.pool, notifier, self.health, self.fingerprint, self.clock
        )
        scheduler.wary = self._suspect
        return scheduler

    def _open_store(self) -> Store:
        try:
            store = Store(self.config.data_dir)
            if not self._suspect or store.is_sound():
                return store
            store.close()
        except sqlite3.Error as error:
            if not database.is_corruption(error):
                raise
        kept = database.set_aside(store_path(self.config.data_dir))
        logger().error(
            f"the store was corrupt. It is set aside as {kept}, and is rebuilt from the transcripts"
        )
        return Store(self.config.data_dir)

    def displaced(self) -> Path | None:
        """A file that we hold open, and that others no longer find under its name."""
        with suppress(OSError):
            return next((path for path, inode in self._inodes.items() if _inode(path) != inode), None)
        return None

    def status(self) -> dict[str, Any]:
        """What only this process knows. It changes rarely."""
        backlog = self.scheduler.history if self.scheduler else 0
        problems = dict(self.health.problems)  # A copy: the sender's threads write there too.
        return {"pid": os.getpid(), "started": self._started, "backlog": backlog, "problems": problems}

    def catch_up(self, progress: Callable[[Scheduler], None] = lambda _: None) -> None:
        """Read all that is new and write up what is idle. Raises `Problem` if an output must wait."""

        def run(scheduler: Scheduler) -> None:
            scheduler.outbox.delivery.patient = True
            second = 0
            while True:
                scheduler.step()
                progress(scheduler)
                if scheduler.history and int(self.clock()) != second:
                    second = int(self.clock())
                    publish(self.config.data_dir, self.status())
                if not scheduler.busy and not scheduler.outbox.more:
                    break
                if scheduler.wait() and (channels := self.pool.channels()):
                    wait(channels, 1)
            retention.enforce(self.config, scheduler.store, self.clock())

        self.attempt(run)
        outputs = (STORE, REPORTS, *(output.title for output in OUTPUTS))
        problems = self.status()["problems"]
        if failed := [name for name in problems if name in outputs or name.startswith("report on")]:
            raise Problem(f"{failed[0]}: {problems[failed[0]]}")

    def close(self) -> None:
        self.scheduler = None
        self.pool.close()
        self._open.close()
