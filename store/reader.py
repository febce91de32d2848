"""The store: streams, their derived state, their journals, and the outbox.

Any process may read it through these queries. Writing is in `writer.py`.
"""

import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import orjson

from debriefd.processors.tables import FindingRow
from debriefd.sources.base import Identity, Tally
from debriefd.store import database, tables
from debriefd.store.journal import unpack_bytes, unpack_value
from debriefd.store.records import JournalSnapshot, StreamRow, Total
from debriefd.store.schema import SCHEMA, VERSION, store_path
from debriefd.store.spend import Used
from debriefd.store.tables import Extracts

_KEPT_SESSION = "parent = '' AND revision AND NOT expired"
_UNWRITTEN = "written < revision OR stale"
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
_TOTALS = """
    SELECT stream, agent, name, project, root, kind, what, amount, seconds FROM sessions JOIN (
        SELECT stream, kind, iif(kind = 'rule', name, '') AS what, count(*) AS amount, 0 AS seconds
        FROM findings WHERE NOT copy AND (kind IN ('correction', 'interruption')
            OR kind = 'rule' AND certainty = 'proven') GROUP BY 1, 2, 3
        UNION ALL SELECT stream, 'pause', '', count(*), sum(waited)
        FROM usage WHERE NOT copy AND waited BETWEEN ? AND ? GROUP BY stream
    ) USING (stream) ORDER BY ended DESC, stream
"""


class SavedRows:
    def __init__(self, db: sqlite3.Connection, stream: int) -> None:
        self._db, self._stream = db, stream

    def get(self, table: str, key: str) -> Any | None:
        query = "SELECT value FROM rows WHERE stream = ? AND name = ? AND key = ?"
        row = self._db.execute(query, (self._stream, table, key)).fetchone()
        return unpack_value(row[0]) if row else None

    def items(self, table: str) -> Iterable[tuple[str, Any]]:
        rows = self._db.execute(
            "SELECT key, value FROM rows WHERE stream = ? AND name = ?", (self._stream, table)
        )
        return [(key, unpack_value(value)) for key, value in rows]


class StoreReader:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    @staticmethod
    def open(data_dir: Path) -> "StoreReader | None":
        """None if nothing has been stored yet."""
        path = store_path(data_dir)
        if not path.exists():
            return None
        db = database.open_for_reading(path)
        try:
            if database.has_tables(db, path, VERSION):
                return StoreReader(db)
        except BaseException:
            db.close()
            raise
        db.close()
        return None

    @staticmethod
    def empty() -> "StoreReader":
        db = sqlite3.connect(":memory:", isolation_level=None)
        db.executescript(SCHEMA)
        return StoreReader(db)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Let several queries see one state, while the daemon goes on writing."""
        self._db.execute("SAVEPOINT snapshot")
        try:
            yield
        finally:
            if self._db.in_transaction:
                self._db.execute("RELEASE snapshot")

    def is_sound(self) -> bool:
        return database.is_sound(self._db)

    def _streams(self, where: str, *values: object) -> Iterator[StreamRow]:
        query = f"SELECT {', '.join(StreamRow._fields)} FROM streams WHERE {where}"
        return map(StreamRow._make, self._db.execute(query, values))

    def streams(self) -> Iterator[StreamRow]:
        """Every stream, one at a time. Do not write until the last is taken."""
        return self._streams("1")

    def kept_streams(self) -> Iterator[StreamRow]:
        """Like `streams`, less those that retention took, and with sessions before sub-agents."""
        return self._streams("NOT expired ORDER BY parent != ''")

    def sessions(self) -> list[StreamRow]:
        """Every session's own stream, also if it is expired or still unread."""
        return list(self._streams("parent = ''"))

    def sessions_by_prefix(self, prefix: str) -> list[StreamRow]:
        return list(self._streams(f"{_KEPT_SESSION} AND substr(name, 1, length(?1)) = ?1", prefix))

    def sessions_at(self, path: str) -> list[StreamRow]:
        return list(self._streams(f"{_KEPT_SESSION} AND path = ?", path))

    def active_since(self, time: float) -> list[StreamRow]:
        """Newest first."""
        return list(self._streams("active > ? AND NOT expired ORDER BY active DESC", time))

    def unwritten(self) -> list[StreamRow]:
        """The streams with something that no write-up covers, or that the plain tables lack."""
        return list(self._streams(_UNWRITTEN))

    def is_unwritten(self, row: StreamRow) -> bool:
        return bool(self._first(f"id = ? AND ({_UNWRITTEN})", row.id))

    def delivered(self, stream: int) -> dict[str, str]:
        """By an output's kind, the time up to which it wants nothing of this stream."""
        return dict(self._db.execute("SELECT kind, until FROM delivered WHERE stream = ?", (stream,)))

    def folders(self) -> list[tuple[int, str]]:
        """Each stream with each folder that it is known to have worked in."""
        query = "SELECT * FROM folders UNION SELECT id, cwd FROM streams"
        return self._db.execute(
            f"{query} UNION SELECT stream, root FROM sessions WHERE root NOTNULL"
        ).fetchall()

    def members(self) -> dict[int, int]:
        """By stream, its session's."""
        return dict(self._db.execute("SELECT stream, session FROM members"))

    def sharing_responses(self, stream: int) -> set[int]:
        query = "SELECT stream FROM usage WHERE key IN (SELECT key FROM usage WHERE stream = ?)"
        return {id for (id,) in self._db.execute(query, (stream,))}

    def streams_named(self, names: Iterable[str]) -> list[int]:
        """Each name is `AGENT:ID`."""
        query = "SELECT id FROM streams WHERE agent || ':' || name IN (SELECT value FROM json_each(?))"
        return [id for (id,) in self._db.execute(query, (orjson.dumps([*names]).decode(),))]

    def digests(self) -> Iterator[tuple[Identity, float, int | None]]:
        """The sessions that have one, each with its last activity and any stream."""
        query = """SELECT agent, name, digests.cwd, digests.started, digests.active, id
            FROM digests LEFT JOIN (SELECT id, agent, name FROM streams WHERE parent = '') USING (agent, name)
        """
        for agent, name, cwd, started, active, stream in self._db.execute(query).fetchall():
            yield Identity(agent, name, "", cwd, started), active, stream

    def digest(self, who: Identity) -> bytes:
        query = "SELECT data FROM digests WHERE agent = ? AND name = ?"
        return unpack_bytes(self._db.execute(query, (who.agent, who.id)).fetchone()[0])

    def written_and_resumable(self, smaller_than: int) -> list[StreamRow]:
        return list(
            self._streams("resumable AND written = revision AND stamp != '' AND size < ?", smaller_than)
        )

    def expired_and_delivered(self) -> list[StreamRow]:
        return list(self._streams("expired AND id NOT IN (SELECT stream FROM outbox)"))

    def child(self, parent: StreamRow, name: str) -> StreamRow | None:
        """A sub-agent that is read to its end, by its id or its call's key."""
        where = "agent = ?1 AND parent = ?2 AND ?3 IN (name, call) AND ?3 != '' AND stamp != ''"
        return self._first(where, parent.agent, parent.name, name)

    def stream(self, id: int) -> StreamRow | None:
        return self._first("id = ?", id)

    def stream_of(self, identity: Identity) -> StreamRow | None:
        return self._first(
            "agent = ? AND parent = ? AND name = ?", identity.agent, identity.parent, identity.id
        )

    def _first(self, where: str, *values: object) -> StreamRow | None:
        return next(iter(list(self._streams(f"{where} LIMIT 1", *values))), None)

    def session_of(self, stream: StreamRow) -> StreamRow | None:
        """The session that a stream belongs to, if it has been seen."""
        found: StreamRow | None = stream
        for _ in range(20):
            if found is None or not found.parent:
                return found
            found = self._first("name = ? AND agent = ?", found.parent, found.agent)
        return None

    def family(self, agent: str, name: str) -> list[StreamRow]:
        """A session's own stream, then its sub-agents' and theirs."""
        found = list(self._streams("agent = ? AND parent = '' AND name = ?", agent, name))
        names = [name]
        for each in names:
            children = list(self._streams("agent = ? AND parent = ?", agent, each))
            found += children
            names += [child.name for child in children if child.name not in names]
        return found

    def is_alone(self, row: StreamRow) -> bool:
        """Whether it is a session with no sub-agents."""
        return not row.parent and len(self.family(row.agent, row.name)) == 1

    def checkpoint(self, stream: int) -> bytes | None:
        return self._blob("checkpoints", stream)

    def conclusions(self, stream: int) -> bytes | None:
        return self._blob("conclusions", stream)

    def saved_rows(self, stream: int) -> SavedRows:
        return SavedRows(self._db, stream)

    def _blob(self, table: str, stream: int) -> bytes | None:
        row = self._db.execute(f"SELECT data FROM {table} WHERE stream = ?", (stream,)).fetchone()
        return row[0] if row else None

    def journal(self, stream: int) -> list[bytes]:
        return [
            data
            for (data,) in self._db.execute(
                "SELECT data FROM journal WHERE stream = ? ORDER BY id", (stream,)
            )
        ]

    def snapshots(self, stream: int) -> list[JournalSnapshot]:
        """Newest first."""
        found: dict[int, JournalSnapshot] = {}
        query = "SELECT revision, tally, data FROM snapshots WHERE stream = ? ORDER BY revision DESC, id"
        for revision, tally, data in self._db.execute(query, (stream,)):
            found.setdefault(
                revision, JournalSnapshot(revision, Tally(**orjson.loads(tally)), [])
            ).blocks.append(data)
        return list(found.values())

    def alerts(self, stream: int) -> list[bytes]:
        """Oldest first."""
        rows = self._db.execute("SELECT data FROM alerts WHERE stream = ? ORDER BY time", (stream,))
        return [data for (data,) in rows]

    def stored_bytes(self) -> dict[int, int]:
        """By stream."""
        return dict(self._db.execute(_STORED_BYTES))

    def totals(self, shortest: int, longest: int) -> list[Total]:
        """Newest session first. A pause counts if its seconds are within these bounds."""
        return list(map(Total._make, self._db.execute(_TOTALS, (shortest, longest))))

    def used_by(self, streams: list[StreamRow], since: int) -> list[Used]:
        return tables.used_by(self._db, (each.id for each in streams), tables.Window(since, 1 << 40))

    def plain_rows(
        self,
        window: tables.Window,
        live: Mapping[int, list[FindingRow]],
        judged: Sequence[tuple[str, FindingRow]],
        model: str | None = None,
        only: Collection[int] | None = None,
    ) -> tables.Rows:
        """`live` has, by stream, what a write-up would conclude now, in place of what the last one did.

        `judged` has a model's verdicts, each with its session's id. One with no name is no correction.
        """
        return tables.read_rows(self._db, window, live, judged, model, only)

    def wasted(self, window: tables.Window) -> tables.Wasted:
        return tables.read_wasted(self._db, window)

    @property
    def extracts(self) -> Extracts:
        return Extracts(self._db)

    def outbox(self, kind: str, since: str, most: int) -> list[tuple[int, bytes]]:
        """The id and data of what waits in the outbox, an original's before its forks'."""
        query = "SELECT id, data FROM outbox WHERE kind = ? AND time >= ? ORDER BY stream, id LIMIT ?"
        return self._db.execute(query, (kind, since, most)).fetchall()

    def waiting(self) -> dict[str, int]:
        return dict(self._db.execute("SELECT kind, count(*) FROM outbox GROUP BY kind"))
