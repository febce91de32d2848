"""The agents' history as a new user meets it: how much there is, and reading it with or without a daemon."""

import sqlite3
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace

from debriefd.config import Config
from debriefd.config.sections import NotifySettings
from debriefd.core.errors import Problem
from debriefd.core.files import Busy
from debriefd.core.logs import Health
from debriefd.daemon.status import status_of
from debriefd.ingest.listing import Listed, list_sessions
from debriefd.ingest.scheduler import Scheduler
from debriefd.ingest.sync import STORE, Daemon, sole_writer
from debriefd.outputs.notifications.sender import NotificationSender
from debriefd.outputs.phrasing import plural
from debriefd.store.exclusions import Exclusions
from debriefd.store.ledger import Ledger
from debriefd.store.reader import StoreReader

_POLL = 0.5
_STALLED = 30
"""Seconds without progress after which another process is no longer waited for."""


@dataclass
class History:
    sessions: list[Listed] = field(default_factory=list)
    """All that may be read."""
    older: list[Listed] = field(default_factory=list)
    """Those of them that `daemon.since` leaves unread."""
    excluded: int = 0
    """Or forgotten."""
    unreadable: dict[str, str] = field(default_factory=dict)
    """By path, what is wrong."""


def survey(config: Config, now: float) -> History:
    history, stored = History(), set()
    with suppress(sqlite3.Error, Problem):  # Reading repairs the store, or says what is wrong with it.
        if store := StoreReader.open(config.data_dir):
            with store:
                stored = {(row.agent, row.name) for row in store.sessions()}
    with Ledger(config.data_dir) as ledger:
        exclusions = Exclusions(config, ledger)
    earliest = now - config.daemon.since.total_seconds()
    for each in list_sessions(config, warn=history.unreadable.__setitem__):
        if each.identity in exclusions:
            history.excluded += 1
            continue
        history.sessions.append(each)
        if each.entry.mtime < earliest and (each.identity.agent, each.identity.id) not in stored:
            history.older.append(each)
    return history


def read_history(config: Config, progress: Callable[[int, int], None]) -> bool:
    """Bring the store up to date, and say whether this process did it. Raises `Problem` if it falls short.

    While a daemon has the lock, its progress is followed instead. If it ends, this process takes over.
    """
    total = 0

    def report(left: int) -> None:
        nonlocal total
        total = max(total, left)
        progress(total - left, total)

    fewest, moved = None, time.monotonic()
    while not _read_here(config, report):
        status = status_of(config, time.time())
        left = status["backlog"] + status["waiting"]["reports"]
        if status["started"]:
            if problem := status["problems"].get(STORE):  # It then has no backlog either.
                raise Problem(f"the running debriefd (pid {status['pid']}) is held up: {problem}")
            report(left)
            if not left:
                return False
        if left and (fewest is None or left < fewest):
            fewest, moved = left, time.monotonic()
        elif time.monotonic() - moved > _STALLED:
            behind = f" with {plural(left, 'transcript')} to go" if left else ""
            raise Problem(f"the running debriefd (pid {status['pid']}) is not getting on{behind}")
        time.sleep(_POLL)
    return True


def _read_here(config: Config, report: Callable[[int], None]) -> bool:
    def step(scheduler: Scheduler) -> None:
        report(scheduler.backlog)

    with ExitStack() as stack:
        try:
            crashed = stack.enter_context(sole_writer(config.data_dir))
        except Busy:
            return False
        # Someone who asks a question is at the desk. A daemon that starts later still tells of a wait.
        config = replace(config, notify=NotifySettings(rules=()))
        health = Health()
        sender = NotificationSender(config.notify, health)
        stack.callback(sender.close)
        daemon = Daemon(config, sender, crashed=crashed, health=health)
        stack.callback(daemon.close)
        daemon.catch_up(step)
    return True
