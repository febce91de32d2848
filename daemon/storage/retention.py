"""Removes what we hold of a session, when the user asks or when the retention settings say so."""

from collections.abc import Iterable
from contextlib import suppress

from debriefd.daemon.config import Config
from debriefd.daemon.config.sections import FOREVER
from debriefd.daemon.storage.records import StreamRow, tally_of
from debriefd.daemon.storage.store import Store
from debriefd.daemon.storage.write_ups import remove_files, report_paths
from debriefd.sources.base import Tally
from debriefd.sources.registry import source_for
from debriefd.sources.text import iso_time

FORGOTTEN = "forgotten"
"""The ledger's kind for sessions that are never to be stored again, by `AGENT:ID`."""

_DAY = 86400
_SMALL = 16 << 20


def purge(config: Config, store: Store, agent: str, session: str) -> list[StreamRow]:
    """Remove a session altogether, and give the streams that it had."""
    remove_files(config, agent, session)
    family = store.family(agent, session)
    if family:
        with store.transaction():
            for row in family:
                store.remove(row.id)
        store.shrink()
    return family


def enforce(config: Config, store: Store, now: float) -> int:
    """Expire the sessions that are too old or too many, oldest first, and give their number."""
    _shed(store, now)
    settings = config.retention
    if settings.keep >= FOREVER and not settings.max_mb:
        return 0
    stored = store.stored_bytes() if settings.max_mb else {}
    families = sorted(_families(store), key=lambda family: -max(row.active for row in family))
    room, expired = (settings.max_mb << 20) or float("inf"), 0
    for family in families:
        first = family[0]
        room -= sum(stored.get(row.id, 0) for row in family) + _file_bytes(config, first)
        age = now - max(row.active for row in family)
        due = not first.parent and any(row.written < row.revision or not row.stamp for row in family)
        if (room < 0 or age > settings.keep.total_seconds()) and not (due and age < _DAY):
            remove_files(config, first.agent, first.name)
            with store.transaction():
                for row in family:
                    store.expire(row.id)
            expired += 1
    with store.transaction():
        for row in store.expired_and_delivered():
            if source_for(row.agent).stat(row.path) is None:
                store.remove(row.id)
    if expired:
        store.shrink()
    return expired


def _shed(store: Store, now: float) -> None:
    done = store.written_and_resumable(_SMALL)
    if cold := [row.id for row in done if is_cold(tally_of(row), now)]:
        with store.transaction():
            for stream in cold:
                store.shed(stream)
        store.shrink()


def _families(store: Store) -> Iterable[list[StreamRow]]:
    """Each session with its sub-agents. A sub-agent whose session is unknown stands alone."""
    families: dict[int, list[StreamRow]] = {}
    for row in list(store.kept_streams()):
        families.setdefault((store.session_of(row) or row).id, []).append(row)
    return families.values()


def _file_bytes(config: Config, row: StreamRow) -> int:
    total = 0
    for path in report_paths(config, row.agent, row.name):
        with suppress(OSError):
            total += path.stat().st_size
    return total


def is_cold(tally: Tally, now: float) -> bool:
    """Few sessions resume after a day, and a small one is read again in a moment if it does."""
    return tally.last < iso_time(now - 86400)
