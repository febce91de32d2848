"""Keeps the store following the transcripts, through its faults. The daemon steps it, and `sync` runs it."""

import os
import sqlite3
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from multiprocessing.connection import wait
from pathlib import Path

from debriefd.config import Config
from debriefd.core.errors import Problem, reason
from debriefd.core.files import lock_path
from debriefd.core.logs import Health, logger
from debriefd.ingest.catalog import Catalog
from debriefd.ingest.pool import Pool
from debriefd.ingest.scheduler import REPORTS, Scheduler
from debriefd.ingest.sync import STORE, WriterStatus, publish
from debriefd.ingest.upgrade import upgrade
from debriefd.outputs.notifications.notifier import Carrier, Echo, Notifier
from debriefd.outputs.outbox import RETRY, TITLES
from debriefd.store import database, retention
from debriefd.store.journal import fingerprint
from debriefd.store.ledger import Ledger
from debriefd.store.salvage import salvage
from debriefd.store.schema import store_path
from debriefd.store.write_ups import note_reports_folder
from debriefd.store.writer import Store


def _inode(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except FileNotFoundError:
        return None


class Syncer:
    """Holds the lock's rights: make one only inside `sole_writer`."""

    def __init__(
        self,
        config: Config,
        carrier: Carrier,
        *,
        echo: Echo | None = None,
        crashed: bool = False,
        check: bool = False,
        health: Health | None = None,
        clock: Callable[[], float] = time.time,
        pool: Callable[[Config, str], Pool] = Pool,
    ) -> None:
        """After a crash, or with `check`, the whole store is checked for damage first."""
        self.config, self.clock = config, clock
        self.health = health or Health()
        self.pool = pool(config, fingerprint(config.settings))
        self.scheduler: Scheduler | None = None
        self._carrier, self._echo = carrier, echo
        self._suspect, self._check = crashed, check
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
        store, self._check = self._open.enter_context(self._open_store()), False
        for path in (ledger.path, store_path(self.config.data_dir)):
            self._inodes[path] = _inode(path)
            self._open.callback(self._inodes.pop, path)
        note_reports_folder(self.config)
        notifier = Notifier(self.config, ledger, self.clock, self._carrier, self._echo)
        self._open.callback(notifier.flush)
        catalog = Catalog(self.config, store, ledger, self.health, self.clock)
        scheduler = Scheduler(catalog, ledger, self.pool, notifier)
        scheduler.wary = self._suspect
        return scheduler

    def _open_store(self) -> Store:
        try:
            upgrade(self.config)
            store = Store(self.config.data_dir)
            if not (self._suspect or self._check) or store.is_sound():
                return store
            store.close()
        except sqlite3.Error as error:
            if not database.is_corruption(error):
                raise
        if kept := salvage(self.config.data_dir):
            logger().error(f"the store was corrupt. It is set aside as {kept}, and rebuilt from what is left")
        else:
            logger().error("the store was corrupt, and is rebuilt. Nothing is lost")
        upgrade(self.config)
        return Store(self.config.data_dir)

    def displaced(self) -> Path | None:
        """A file that we hold open, and that others no longer find under its name."""
        with suppress(OSError):
            return next((path for path, inode in self._inodes.items() if _inode(path) != inode), None)
        return None

    def status(self) -> WriterStatus:
        work = (self.scheduler.history, self.scheduler.is_writing) if self.scheduler else (0, False)
        problems = dict(self.health.problems)  # A copy: the sender's threads write there too.
        return WriterStatus(os.getpid(), self._started, *work, problems)

    def catch_up(self, progress: Callable[[int], None] = lambda _: None) -> None:
        """Read all that is new and write up what is idle. Raises `Problem` if an output must wait."""

        def run(scheduler: Scheduler) -> None:
            scheduler.outbox.patient = True
            second = 0
            while True:
                scheduler.obey_ledger()
                scheduler.step()
                progress(scheduler.backlog)
                if scheduler.busy and int(self.clock()) != second:
                    second = int(self.clock())
                    publish(self.config.data_dir, self.status())
                if not scheduler.busy and not scheduler.outbox.more:
                    break
                if scheduler.wait() and (channels := self.pool.channels()):
                    wait(channels, 1)
            scheduler.obey_ledger()
            retention.enforce(self.config, scheduler.store, self.clock())

        self.attempt(run)
        outputs = (STORE, REPORTS, *TITLES.values())
        problems = self.status().problems
        if failed := [name for name in problems if name in outputs or name.startswith("report on")]:
            raise Problem(f"{failed[0]}: {problems[failed[0]]}")

    def close(self) -> None:
        self.scheduler = None
        self.pool.close()
        self._open.close()
