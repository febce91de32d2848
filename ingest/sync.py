"""The one way to bring the store up to date, and the lock that lets one process at a time write to it.

While a daemon keeps up, this is quick and imports nothing of the readers.
"""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

import msgspec

from debriefd.config import Config
from debriefd.config.sections import NotifySettings
from debriefd.core.errors import Problem
from debriefd.core.files import Busy, is_locked, lock_path, locked, write_whole
from debriefd.outputs.phrasing import plural
from debriefd.sources.base import SourceError
from debriefd.sources.registry import AGENTS, source_for
from debriefd.store.reader import StoreReader

STORE = "store"
"""What a fault of the store is filed under, among a writer's problems."""

Progress = Callable[[int, int], None]
"""Takes how many transcripts are read, and how many there are to read."""

_POLL = 0.1
_STALLED = 30
"""Seconds without progress after which another process is no longer waited for."""


class Holder(NamedTuple):
    """The process that has the lock."""

    pid: int
    """0 if it has not said yet."""
    is_command: bool
    """It lets go once it has caught up, as a daemon does not."""


class WriterStatus(msgspec.Struct):
    """What only the holder knows. It changes rarely."""

    pid: int
    started: float
    backlog: int = 0
    writing: bool = False
    """A session is being written up."""
    problems: dict[str, str] = {}

    @property
    def left(self) -> int:
        return self.backlog or self.writing


@contextmanager
def sole_writer(
    data_dir: Path, *, is_command: bool = False, waiting: Callable[[], object] | None = None
) -> Iterator[bool]:
    """Hold the lock, or raise `Busy`. Gives whether the last holder ended without letting go.

    With `waiting`, a command that has the lock is waited for, and that is called meanwhile.
    """
    with ExitStack() as stack:
        # `status` takes the lock for an instant to see whether it is free, and a holder has yet to sign it.
        tries = 5
        while True:
            try:
                descriptor = stack.enter_context(locked(lock_path(data_dir), wait=False))
                break
            except Busy:
                if waiting and (other := holder(data_dir)) and other.is_command:
                    waiting()
                    tries = 5
                elif (tries := tries - 1) < 0:
                    raise
                time.sleep(0.02)
        crashed = bool(os.pread(descriptor, 1, 0))
        with suppress(OSError):  # A full disk is dealt with where it matters.
            os.pwrite(descriptor, f"{os.getpid():<10}{'command' * is_command:<7}".encode(), 0)
        try:
            yield crashed
        finally:
            with suppress(OSError):
                os.ftruncate(descriptor, 0)


def holder(data_dir: Path) -> Holder | None:
    if not is_locked(path := lock_path(data_dir)):
        return None
    pid, _, kind = path.read_text().partition(" ")
    return Holder(int(pid or 0), "command" in kind)


def running_pid(data_dir: Path) -> int | None:
    """The daemon's process id, 0 if it has not said yet, or None if none is running."""
    found = holder(data_dir)
    return found.pid if found and not found.is_command else None


def publish(data_dir: Path, status: WriterStatus) -> bool:
    """Leave the holder's status where others read it, and say whether that worked."""
    with suppress(OSError):
        write_whole(data_dir / "status.json", msgspec.json.encode(status), sync=False)
        return True
    return False


def published(data_dir: Path) -> WriterStatus | None:
    """The status of the process that has the lock, if it has left one."""
    with suppress(OSError, msgspec.MsgspecError, RecursionError):
        status = msgspec.json.decode((data_dir / "status.json").read_bytes(), type=WriterStatus)
        if (found := holder(data_dir)) and found.pid == status.pid:
            return status
    return None


def is_current(config: Config) -> bool:
    """Whether a daemon runs and has caught up, so that `sync` would return at once."""
    status = running_pid(config.data_dir) and published(config.data_dir)
    return bool(status and not status.left and STORE not in status.problems)


def counting_down(progress: Progress) -> Callable[[int], None]:
    """Takes how many transcripts are left. The total is the most that there have been."""
    total = 0

    def report(left: int) -> None:
        nonlocal total
        total = max(total, left)
        progress(total - left, total)

    return report


def sync(config: Config, progress: Progress | None = None, since: timedelta = timedelta()) -> bool:
    """Read what is new, log its corrections and write up what is idle. Raises `Problem` if it falls short.

    It reads back to `daemon.since`, or further to `since`. While another process has the lock, its progress
    is followed instead, and this one takes over if it ends. Gives False if a daemon did the work.
    """
    config = replace(config, daemon=replace(config.daemon, since=max(since, config.daemon.since)))
    report = counting_down(progress or (lambda *_: None))
    fewest, moved = None, time.monotonic()
    while not is_current(config):
        other, status = holder(config.data_dir), published(config.data_dir)
        if other is None:
            with suppress(Busy):
                _sync_here(config, report)
                return True
            continue
        if status and STORE in status.problems:
            raise Problem(f"the running debriefd (pid {other.pid}) is held up: {status.problems[STORE]}")
        report(left := status.left if status else 0)
        if left and (fewest is None or left < fewest):
            fewest, moved = left, time.monotonic()
        elif time.monotonic() - moved > _STALLED:
            behind = f" with {plural(left, 'transcript')} to go" if left else ""
            raise Problem(f"the running debriefd (pid {other.pid}) is not getting on{behind}")
        time.sleep(_POLL)
    report(0)
    return False


def _sync_here(config: Config, report: Callable[[int], None]) -> None:
    from debriefd.core.logs import Health
    from debriefd.ingest.syncer import Syncer
    from debriefd.outputs.notifications.sender import NotificationSender

    with ExitStack() as stack:
        crashed = stack.enter_context(sole_writer(config.data_dir, is_command=True))
        # Someone who asks a question is at the desk. A daemon that starts later still tells of a wait.
        config, health = replace(config, notify=NotifySettings(rules=())), Health()
        sender = NotificationSender(config.notify, health)
        stack.callback(sender.close)
        syncer = Syncer(config, sender, crashed=crashed, health=health)
        stack.callback(syncer.close)
        syncer.catch_up(report)


def count_unread(config: Config, store: StoreReader, earliest: float, now: float) -> int:
    """The transcripts that changed since `earliest`, and that `daemon.since` has kept out of the store."""
    count, latest = 0, now - config.daemon.since.total_seconds()
    stored = {row.path for row in store.streams()} if earliest < latest else set()
    for agent in AGENTS if earliest < latest else ():
        for root in config.roots_of(agent):
            with suppress(OSError, SourceError):
                entries = source_for(agent).scan(root, lambda *_: None)
                count += sum(earliest <= each.mtime < latest and each.path not in stored for each in entries)
    return count
