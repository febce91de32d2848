"""The store: streams, their derived state, their journals, and the outbox.

Only the holder of the daemon's lock writes to it. `StoreReader` is for everyone else.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, Self

from debriefd.daemon.storage import database
from debriefd.daemon.storage.journal import unpack_value
from debriefd.daemon.storage.records import Advance, Effects, Letter, StreamRow, facts_of
from debriefd.daemon.storage.schema import MIGRATIONS, PRAGMAS, store_path
from debriefd.sources.base import Entry, Identity

__all__ = ["Advance", "Effects", "Letter", "StreamRow", "facts_of", "store_path"]

_DERIVED = ("checkpoints", "rows", "journal", "alerts")
_KEPT_SESSION = "parent = '' AND revision AND NOT expired"
_STORED_BYTES = """
    SELECT stream, sum(size) FROM (
        SELECT stream, length(data) AS size FROM journal
        UNION ALL SELECT stream, length(data) FROM checkpoints
        UNION ALL SELECT stream, length(data) FROM conclusions
        UNION ALL SELECT stream, length(name) + length(key) + length(value) + 12 FROM rows
    ) GROUP BY stream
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
        self.db = db

    @staticmethod
    def open(data_dir: Path) -> "StoreReader | None":
        """None if nothing has been stored yet."""
        path = store_path(data_dir)
        if not path.exists():
            return None
        db = sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, isolation_level=None, timeout=10)
        try:
            if database.check_version(db, path, len(MIGRATIONS)):
                return StoreReader(db)
        except BaseException:
            db.close()
            raise
        db.close()
        return None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.db.close()

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Let several queries see one state, while the daemon goes on writing."""
        self.db.execute("SAVEPOINT snapshot")
        try:
            yield
        finally:
            if self.db.in_transaction:
                self.db.execute("RELEASE snapshot")

    def is_sound(self) -> bool:
        return database.is_sound(self.db)

    def _streams(self, where: str, *values: object) -> Iterator[StreamRow]:
        query = f"SELECT {', '.join(StreamRow._fields)} FROM streams WHERE {where}"
        return map(StreamRow._make, self.db.execute(query, values))

    def streams(self, where: str = "1") -> Iterator[StreamRow]:
        """Every stream, one at a time. Do not write until the last is taken."""
        return self._streams(where)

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
        """The streams with something that no write-up covers."""
        return list(self._streams("written < revision"))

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

    def checkpoint(self, stream: int) -> bytes | None:
        return self.blob("checkpoints", stream)

    def conclusions(self, stream: int) -> bytes | None:
        return self.blob("conclusions", stream)

    def saved_rows(self, stream: int) -> SavedRows:
        return SavedRows(self.db, stream)

    def blob(self, table: str, stream: int) -> bytes | None:
        row = self.db.execute(f"SELECT data FROM {table} WHERE stream = ?", (stream,)).fetchone()
        return row[0] if row else None

    def journal(self, stream: int) -> list[bytes]:
        return [
            data
            for (data,) in self.db.execute("SELECT data FROM journal WHERE stream = ? ORDER BY id", (stream,))
        ]

    def alerts(self, stream: int) -> list[bytes]:
        """Oldest first."""
        rows = self.db.execute("SELECT data FROM alerts WHERE stream = ? ORDER BY time", (stream,))
        return [data for (data,) in rows]

    def stored_bytes(self) -> dict[int, int]:
        """By stream."""
        return dict(self.db.execute(_STORED_BYTES))

    def letters(self, kind: str, since: str, most: int) -> list[tuple[int, bytes]]:
        """The id and data of what waits in the outbox, an original's before its forks'."""
        query = "SELECT id, data FROM outbox WHERE kind = ? AND time >= ? ORDER BY stream, id LIMIT ?"
        return self.db.execute(query, (kind, since, most)).fetchall()

    def waiting(self) -> dict[str, int]:
        return dict(self.db.execute("SELECT kind, count(*) FROM outbox GROUP BY kind"))


class Store(StoreReader):
    def __init__(self, data_dir: Path) -> None:
        super().__init__(database.open_for_writing(store_path(data_dir), MIGRATIONS, PRAGMAS))

    def transaction(self) -> AbstractContextManager[None]:
        return database.transaction(self.db)

    def add(self, identity: Identity, root: str, path: str) -> int:
        columns = "agent, name, parent, cwd, started, call, root, path"
        query = f"INSERT INTO streams ({columns}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
        named = (identity.agent, identity.id, identity.parent, identity.cwd, identity.started, identity.call)
        return self.db.execute(query, (*named, root, path)).lastrowid or 0

    def move(self, stream: int, root: str, path: str) -> None:
        self.db.execute(
            "UPDATE streams SET root = ?, path = ?, stamp = '' WHERE id = ?", (root, path, stream)
        )

    def advance(self, stream: int, entry: Entry, active: float, fingerprint: str, change: Advance) -> None:
        db = self.db
        if change.restarted:
            self._delete(stream, _DERIVED)
        db.execute(
            "UPDATE streams SET stamp = ?, size = ?, active = ?, fingerprint = ?, revision = revision + 1,"
            " held = ?, resumable = 1, expired = 0, facts = ?, tally = ? WHERE id = ?",
            (
                *("" if change.more else entry.stamp, entry.size, active, fingerprint),
                *(change.held, change.facts, change.tally, stream),
            ),
        )
        kept = [row for row in change.rows if row[2] is not None]
        db.executemany(f"REPLACE INTO rows VALUES ({stream:d}, ?, ?, ?)", kept)
        removed = [row[:2] for row in change.rows if row[2] is None]
        db.executemany(f"DELETE FROM rows WHERE stream = {stream:d} AND name = ? AND key = ?", removed)
        if change.events:
            db.execute("INSERT INTO journal (stream, data) VALUES (?, ?)", (stream, change.events))
        self.post(stream, change.effects)
        if change.checkpoint is None:
            self.shed(stream)
        else:
            db.execute("REPLACE INTO checkpoints VALUES (?, ?)", (stream, change.checkpoint))

    def post(self, stream: int, effects: Effects) -> None:
        self.db.executemany(f"INSERT OR IGNORE INTO alerts VALUES ({stream:d}, ?, ?, ?)", effects.alerts)
        query = f"INSERT INTO outbox (stream, kind, time, data) VALUES ({stream:d}, ?, ?, ?)"
        self.db.executemany(query, effects.letters)

    def delivered(self, letters: Iterable[int]) -> None:
        self.db.executemany("DELETE FROM outbox WHERE id = ?", [(id,) for id in letters])

    def wrote_up(self, session: int, conclusions: bytes, revisions: dict[int, int]) -> None:
        self.db.execute("REPLACE INTO conclusions VALUES (?, ?)", (session, conclusions))
        self.db.executemany("UPDATE streams SET written = ?2 WHERE id = ?1", revisions.items())

    def repack(self, stream: int, blocks: list[bytes]) -> None:
        self._delete(stream, ("journal",))
        self.db.executemany("INSERT INTO journal (stream, data) VALUES (?, ?)", [(stream, b) for b in blocks])

    def release(self, stream: int) -> None:
        """Stop waiting for what the source held back."""
        self.db.execute("UPDATE streams SET held = 0 WHERE id = ?", (stream,))

    def invalidate(self, stream: int) -> None:
        """Have the stream read again from its start."""
        self.db.execute("UPDATE streams SET resumable = 0, stamp = '' WHERE id = ?", (stream,))

    def shed(self, stream: int) -> None:
        """Drop what can be derived again. The journal and the conclusions stay."""
        self._delete(stream, ("checkpoints", "rows", "alerts"))
        self.db.execute("UPDATE streams SET resumable = 0, held = parent = '' WHERE id = ?", (stream,))

    def expire(self, stream: int) -> None:
        """Keep only enough to know that the transcript need not be read again."""
        self._delete(stream, (*_DERIVED, "conclusions"))
        cleared = "expired = 1, resumable = 0, held = 0, written = revision, facts = '{}', tally = '{}'"
        self.db.execute(f"UPDATE streams SET {cleared} WHERE id = ?", (stream,))

    def remove(self, stream: int) -> None:
        self._delete(stream, (*_DERIVED, "conclusions", "outbox"))
        self.db.execute("DELETE FROM streams WHERE id = ?", (stream,))

    def shrink(self) -> None:
        """Give freed pages back, and leave no deleted text in the write-ahead log."""
        self.db.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)")

    def _delete(self, stream: int, tables: Iterable[str]) -> None:
        for table in tables:
            self.db.execute(f"DELETE FROM {table} WHERE stream = ?", (stream,))
