"""The store: streams, their derived state, their journals, and the outbox.

Any process may read it through these queries. Those of the plain tables are in `tables.py`, and writing is
in `writer.py`.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from debriefd.sources.base import Identity, Tally
from debriefd.store import database
from debriefd.store.journal import unpack_bytes, unpack_value
from debriefd.store.records import StreamRow, Total
from debriefd.store.schema import SCHEMA, VERSION, store_path

_TOTALS = """
    SELECT stream, name, project, kind, what, amount, seconds FROM sessions JOIN (
        SELECT stream, kind, iif(kind = 'rule', name, '') AS what, count(*) AS amount, 0 AS seconds
        FROM findings WHERE NOT copy AND (kind IN ('correction', 'interruption')
            OR kind = 'rule' AND certainty = 'proven') GROUP BY 1, 2, 3
        UNION ALL SELECT stream, 'pause', '', count(*), sum(waited)
        FROM usage WHERE NOT copy AND waited BETWEEN ? AND ? GROUP BY stream
    ) USING (stream) ORDER BY ended DESC, stream
"""


class SavedRows(NamedTuple):
    store: "StoreReader"
    stream: int

    def get(self, table: str, key: str) -> Any | None:
        query = "SELECT value FROM rows WHERE stream = ? AND name = ? AND key = ?"
        data = self.store.value(query, self.stream, table, key)
        return None if data is None else unpack_value(data)

    def items(self, table: str) -> Iterable[tuple[str, Any]]:
        query = "SELECT key, value FROM rows WHERE stream = ? AND name = ?"
        return [(key, unpack_value(data)) for key, data in self.store.db.execute(query, (self.stream, table))]


class StoreReader(database.Database):
    @staticmethod
    def open(data_dir: Path) -> "StoreReader":
        """An empty one, if nothing has been stored yet."""
        if (path := store_path(data_dir)).exists():
            with ExitStack() as stack:
                store = stack.enter_context(StoreReader(database.open_for_reading(path)))
                if database.has_tables(store.db, path, VERSION):
                    stack.pop_all()
                    return store
        db = sqlite3.connect(":memory:", isolation_level=None)
        db.executescript(SCHEMA)
        return StoreReader(db)

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Let several queries see one state, while the daemon goes on writing."""
        self.db.execute("SAVEPOINT snapshot")
        try:
            yield
        finally:
            if self.db.in_transaction:
                self.db.execute("RELEASE snapshot")

    def streams(self, where: str = "1", *values: object) -> Iterator[StreamRow]:
        """Those that meet a condition in SQL, one at a time. Do not write until the last is taken."""
        query = f"SELECT {', '.join(StreamRow._fields)} FROM streams WHERE {where}"
        return map(StreamRow._make, self.db.execute(query, values))

    def kept_streams(self) -> Iterator[StreamRow]:
        """Less those that retention took, and with sessions before sub-agents."""
        return self.streams("NOT expired ORDER BY parent != ''")

    def sessions(self) -> list[StreamRow]:
        """Every session's own stream, also if it is expired or still unread."""
        return list(self.streams("parent = ''"))

    def active_since(self, time: float) -> list[StreamRow]:
        """Newest first."""
        return list(self.streams("active > ? AND NOT expired ORDER BY active DESC", time))

    def unwritten(self) -> list[StreamRow]:
        """The streams with something that no write-up covers, or that the plain tables lack."""
        return list(self.streams("written < revision OR stale"))

    def delivered(self, stream: int) -> dict[str, str]:
        """By an output's kind, the time up to which it wants nothing of this stream."""
        return dict(self.db.execute("SELECT kind, until FROM delivered WHERE stream = ?", (stream,)))

    def streams_named(self, names: Iterable[str]) -> list[int]:
        """Each name is `AGENT:ID`."""
        query = "SELECT id FROM streams WHERE agent || ':' || name IN (SELECT value FROM json_each(?))"
        return self.column(query, orjson.dumps([*names]).decode())

    def digests(self) -> Iterator[tuple[Identity, float, int | None]]:
        """The sessions that have one, each with its last activity and any stream."""
        query = """SELECT agent, name, digests.cwd, digests.started, digests.active, id
            FROM digests LEFT JOIN (SELECT id, agent, name FROM streams WHERE parent = '') USING (agent, name)
        """
        for agent, name, cwd, started, active, stream in self.db.execute(query).fetchall():
            yield Identity(agent, name, "", cwd, started), active, stream

    def digest(self, who: Identity) -> bytes:
        query = "SELECT data FROM digests WHERE agent = ? AND name = ?"
        return unpack_bytes(self.value(query, who.agent, who.id) or b"")

    def child(self, parent: StreamRow, name: str) -> StreamRow | None:
        """A sub-agent that is read to its end, by its id or its call's key."""
        where = "agent = ?1 AND parent = ?2 AND ?3 IN (name, call) AND ?3 != '' AND stamp != ''"
        return self._first(where, parent.agent, parent.name, name)

    def stream(self, id: int) -> StreamRow | None:
        return self._first("id = ?", id)

    def stream_of(self, identity: Identity) -> StreamRow | None:
        where = "agent = ? AND parent = ? AND name = ?"
        return self._first(where, identity.agent, identity.parent, identity.id)

    def _first(self, where: str, *values: object) -> StreamRow | None:
        return next(iter(list(self.streams(f"{where} LIMIT 1", *values))), None)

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
        found = list(self.streams("agent = ? AND parent = '' AND name = ?", agent, name))
        names = [name]
        for each in names:
            children = list(self.streams("agent = ? AND parent = ?", agent, each))
            found += children
            names += [child.name for child in children if child.name not in names]
        return found

    def is_alone(self, row: StreamRow) -> bool:
        """Whether it is a session with no sub-agents."""
        return not row.parent and len(self.family(row.agent, row.name)) == 1

    def checkpoint(self, stream: int) -> bytes | None:
        return self.value("SELECT data FROM checkpoints WHERE stream = ?", stream)

    def conclusions(self, stream: int) -> bytes | None:
        return self.value("SELECT data FROM conclusions WHERE stream = ?", stream)

    def journal(self, stream: int) -> list[bytes]:
        return self.column("SELECT data FROM journal WHERE stream = ? ORDER BY id", stream)

    def snapshots(self, stream: int) -> list[tuple[int, Tally, list[bytes]]]:
        """The revision, tally and journal from before each time that it was read anew. Newest first."""
        query = "SELECT revision, tally, data FROM snapshots WHERE stream = ? ORDER BY revision DESC, id"
        return [
            (revision, Tally(**orjson.loads(tally)), [row[2] for row in rows])
            for (revision, tally), rows in groupby(self.db.execute(query, (stream,)), lambda row: row[:2])
        ]

    def alerts(self, stream: int) -> list[bytes]:
        """Oldest first."""
        return self.column("SELECT data FROM alerts WHERE stream = ? ORDER BY time", stream)

    def totals(self, shortest: int, longest: int) -> list[Total]:
        """Newest session first. A pause counts if its seconds are within these bounds."""
        return list(map(Total._make, self.db.execute(_TOTALS, (shortest, longest))))

    def outbox(self, kind: str, since: str, most: int) -> list[tuple[int, bytes]]:
        """The id and data of what waits in the outbox, an original's before its forks'."""
        query = "SELECT id, data FROM outbox WHERE kind = ? AND time >= ? ORDER BY stream, id LIMIT ?"
        return self.db.execute(query, (kind, since, most)).fetchall()

    def waiting(self) -> dict[str, int]:
        return dict(self.db.execute("SELECT kind, count(*) FROM outbox GROUP BY kind"))
