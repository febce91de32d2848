"""Removes what we hold of a session, when the user asks or when the retention settings say so."""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from debriefd.config import Config
from debriefd.core.files import stat_of
from debriefd.core.logs import logger
from debriefd.core.options import FOREVER, show_duration
from debriefd.core.text import iso_time
from debriefd.hooks import signals
from debriefd.sources.base import Tally
from debriefd.sources.registry import source_for
from debriefd.store.records import StreamRow, tally_of
from debriefd.store.write_ups import SessionFiles, remove_files
from debriefd.store.writer import Store

_DAY = 86400
_SMALL = 16 << 20
_STORED_BYTES = """
    SELECT stream, sum(size) FROM (
        SELECT stream, length(data) AS size FROM journal
        UNION ALL SELECT stream, length(data) FROM checkpoints
        UNION ALL SELECT stream, length(data) FROM snapshots
        UNION ALL SELECT stream, 80 * count(*) FROM usage GROUP BY stream
        UNION ALL SELECT stream, 50 * count(*) FROM findings GROUP BY stream
        UNION ALL SELECT stream, length(data) FROM conclusions
        UNION ALL SELECT id, length(data) FROM digests JOIN streams USING (agent, name) WHERE parent = ''
        UNION ALL SELECT stream, length(name) + length(key) + length(value) + 12 FROM rows
    ) GROUP BY stream
"""


class _Held(NamedTuple):
    """All that we hold of one session. It has no streams if the store was lost since it was written up."""

    agent: str
    name: str
    active: float
    streams: list[StreamRow]
    files: list[Path]


def purge(config: Config, store: Store, names: Collection[str]) -> list[StreamRow]:
    """Remove sessions altogether, each given as `AGENT:ID`, and give the streams that they had."""
    files, streams, sessions = SessionFiles(config), [], [name.split(":", 1) for name in names]
    _unindex(config, names)
    for agent, session in sessions:
        remove_files(files.take(agent, session))
        signals.clear(config.data_dir, agent, session)
        streams += store.family(agent, session)
    with store.transaction():
        digests = [store.remove_digest(*each) for each in sessions]
        for row in streams:
            store.remove(row.id)
    if streams or any(digests):
        store.shrink()
        _unindex(config, names)  # A search may have put one back meanwhile.
    return streams


def enforce(config: Config, store: Store, now: float) -> int:
    """Expire the sessions that are too old or too many, oldest first, and give their number."""
    _drop_cold_checkpoints(store, now)
    settings = config.retention
    if settings.keep >= FOREVER and not settings.max_mb:
        return 0
    stored = dict(store.db.execute(_STORED_BYTES)) if settings.max_mb else {}
    room, expired = (settings.max_mb << 20) or float("inf"), []
    for held in sorted(_holdings(config, store), key=lambda held: -held.active):
        room -= sum(stored.get(row.id, 0) for row in held.streams)
        room -= sum(status.st_size for status in filter(None, map(stat_of, held.files)))
        age = now - held.active
        too_old = age > settings.keep.total_seconds()
        if (too_old or room < 0) and not (age < _DAY and _awaits_write_up(held.streams)):
            why = f'keep = "{show_duration(settings.keep)}"' if too_old else f"max_mb = {settings.max_mb}"
            _expire(config, store, held, why)
            expired.append(f"{held.agent}:{held.name}")
    with store.transaction():
        for row in list(store.streams("expired AND id NOT IN (SELECT stream FROM outbox)")):
            if source_for(row.agent).stat(row.path) is None:
                store.remove(row.id)
    if expired:
        store.shrink()
        _unindex(config, expired)
    return len(expired)


def _unindex(config: Config, names: Iterable[str]) -> None:
    from debriefd.search import index  # The resident process seldom needs it.

    index.remove(config.data_dir, names)


def _expire(config: Config, store: Store, held: _Held, why: str) -> None:
    remove_files(held.files)
    with store.transaction():
        store.remove_digest(held.agent, held.name)
        for row in held.streams:
            store.expire(row.id)
    remains = held.streams and source_for(held.agent).stat(held.streams[0].path)
    logger().info(
        f"retention.{why} removed {held.agent} session {held.name}, last active {iso_time(held.active)[:10]}"
        + ("; its transcript remains" if remains else "; its transcript is gone too" if held.streams else "")
    )


def _awaits_write_up(streams: list[StreamRow]) -> bool:
    has_session = any(not row.parent for row in streams)
    return has_session and any(row.written < row.revision or not row.stamp for row in streams)


def _drop_cold_checkpoints(store: Store, now: float) -> None:
    written = store.streams("resumable AND written = revision AND stamp != '' AND size < ?", _SMALL)
    if cold := [row.id for row in written if is_cold(tally_of(row), now)]:
        with store.transaction():
            for stream in cold:
                store.drop_checkpoint(stream)
        store.shrink()


def _holdings(config: Config, store: Store) -> Iterator[_Held]:
    """Each session with its sub-agents. A sub-agent whose session is unknown stands alone."""
    files = SessionFiles(config)
    families: dict[int, list[StreamRow]] = {}
    for row in list(store.kept_streams()):
        families.setdefault((store.session_of(row) or row).id, []).append(row)
    for family in families.values():
        agent, name = family[0].agent, family[0].name
        yield _Held(agent, name, max(row.active for row in family), family, files.take(agent, name))
    for who, active, stream in store.digests():
        if stream is None:
            yield _Held(who.agent, who.id, active, [], files.take(who.agent, who.id))
    for (agent, name), paths in files.rest().items():
        written = max((status.st_mtime for status in filter(None, map(stat_of, paths))), default=0)
        yield _Held(agent, name, written, [], paths)


def is_cold(tally: Tally, now: float) -> bool:
    """Few sessions resume after a day, and a small one is read again in a moment if it does."""
    return tally.last < iso_time(now - _DAY)
