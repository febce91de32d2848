"""Whether the store can be taken as it is. This is quick, and imports nothing of the daemon's."""

from contextlib import suppress
from typing import Any

import orjson

from debriefd.config import Config
from debriefd.core.files import is_locked, lock_path
from debriefd.outputs.phrasing import plural
from debriefd.sources.base import SourceError
from debriefd.sources.registry import AGENTS, source_for
from debriefd.store.database import awaits_migration
from debriefd.store.reader import StoreReader
from debriefd.store.schema import MIGRATIONS, store_path

OLDER_DAEMON = "the running daemon is an older release, which keeps no figures. Restart it"
_BEHIND = 10
"""A backlog that is more than the last lines of live sessions."""


def is_followed(config: Config) -> bool:
    return is_locked(lock_path(config.data_dir))


def published(config: Config, pid: int | None) -> dict[str, Any]:
    """The status that this daemon left, or nothing."""
    status: dict[str, Any] = {}
    with suppress(OSError, ValueError):
        status = orjson.loads((config.data_dir / "status.json").read_bytes())
    return status if status.get("pid") == pid else {}


def is_older_release(config: Config) -> bool:
    """Whether the store waits for a writer of this release to migrate it."""
    return awaits_migration(store_path(config.data_dir), MIGRATIONS)


def left_out_by_daemon(config: Config, earliest: float, now: float) -> str:
    """What the running daemon has not stored of the time since `earliest`, in a sentence, or ""."""
    with suppress(OSError, ValueError):
        status = orjson.loads((config.data_dir / "status.json").read_bytes())
        is_current = status.get("pid") == int(lock_path(config.data_dir).read_text())
        if is_current and (backlog := status.get("backlog", 0)) >= _BEHIND:
            return f"the daemon has {plural(backlog, 'transcript')} still to read"
    if is_older_release(config):
        return OLDER_DAEMON
    older, cutoff = 0, now - config.daemon.since.total_seconds()
    if earliest < cutoff and (store := StoreReader.open(config.data_dir)):
        with store:
            older = count_unread(config, {row.path for row in store.streams()}, earliest, cutoff)
    if older:
        return f"the daemon has left out {plural(older, 'transcript')} from before `daemon.since`"
    return ""


def count_unread(config: Config, stored: set[str], earliest: float, latest: float) -> int:
    """The transcripts that were last changed between these times, and are not in the store."""
    count = 0
    for agent in AGENTS:
        for root in config.roots_of(agent):
            with suppress(OSError, SourceError):
                entries = source_for(agent).scan(root, lambda *_: None)
                count += sum(earliest <= each.mtime < latest and each.path not in stored for each in entries)
    return count
