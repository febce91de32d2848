"""Writes to the store. Only the holder of the daemon's lock may."""

from collections.abc import Iterable
from pathlib import Path

import orjson

from debriefd.sources.base import Entry, Identity
from debriefd.store import database, tables
from debriefd.store.reader import StoreReader
from debriefd.store.records import Advance, Effects, WrittenUp
from debriefd.store.schema import PRAGMAS, SCHEMA, VERSION, store_path

_DERIVED = ("checkpoints", "rows", "journal", "alerts", *tables.TABLES)
_ALL = (*_DERIVED, "conclusions", "snapshots")
_SET_ASIDE = """
    INSERT INTO snapshots (stream, revision, replayed, tally, data)
    SELECT stream, revision, ?, tally, data FROM journal JOIN streams ON streams.id = stream
    WHERE stream = ? ORDER BY journal.id
"""


class Store(StoreReader):
    def __init__(self, data_dir: Path) -> None:
        super().__init__(database.open_for_writing(store_path(data_dir), SCHEMA, VERSION, PRAGMAS))

    def add(self, identity: Identity, root: str, path: str) -> int:
        columns = "agent, name, parent, cwd, started, call, root, path"
        query = f"INSERT INTO streams ({columns}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
        named = (identity.agent, identity.id, identity.parent, identity.cwd, identity.started, identity.call)
        return self.db.execute(query, (*named, root, path)).lastrowid or 0

    def move(self, stream: int, root: str, path: str) -> None:
        query = "UPDATE streams SET root = ?, path = ?, stamp = '' WHERE id = ?"
        self.db.execute(query, (root, path, stream))

    def advance(self, stream: int, entry: Entry, active: float, fingerprint: str, change: Advance) -> None:
        db = self.db
        if change.restarted:
            self._restart(stream, change)
        if not change.more:
            db.execute("DELETE FROM snapshots WHERE stream = ? AND replayed", (stream,))
        db.execute(
            "UPDATE streams SET stamp = ?, size = ?, active = ?, fingerprint = ?, revision = revision + ?,"
            " held = ?, resumable = 1, expired = 0, facts = ?, tally = ? WHERE id = ?",
            (
                *("" if change.more else entry.stamp, entry.size, active, fingerprint, change.is_news),
                *(change.held, orjson.dumps(change.facts), orjson.dumps(change.tally), stream),
            ),
        )
        kept = [row for row in change.rows if row[2] is not None]
        db.executemany(f"REPLACE INTO rows VALUES ({stream:d}, ?, ?, ?)", kept)
        removed = [row[:2] for row in change.rows if row[2] is None]
        db.executemany(f"DELETE FROM rows WHERE stream = {stream:d} AND name = ? AND key = ?", removed)
        if change.events:
            db.execute("INSERT INTO journal (stream, data) VALUES (?, ?)", (stream, change.events))
        tables.add_rows(db, stream, change.facts, change.tally, change.tables, change.folders)
        self.post(stream, change.effects)
        if change.checkpoint is None:
            self.drop_checkpoint(stream)
        else:
            db.execute("REPLACE INTO checkpoints VALUES (?, ?)", (stream, change.checkpoint))

    def _restart(self, stream: int, change: Advance) -> None:
        """The journal is an archive, so it is set aside until it is known that nothing in it is missed."""
        if not change.replayed:
            self.db.execute("UPDATE snapshots SET replayed = 0 WHERE stream = ?", (stream,))
        if change.more or not change.replayed:
            self.db.execute(_SET_ASIDE, (change.replayed, stream))
        self._delete(stream, _DERIVED)
        self.db.execute("UPDATE streams SET stale = 0 WHERE id = ?", (stream,))

    def post(self, stream: int, effects: Effects) -> None:
        self.db.executemany(f"INSERT OR IGNORE INTO alerts VALUES ({stream:d}, ?, ?, ?)", effects.alerts)
        query = f"INSERT INTO outbox (stream, kind, time, data) VALUES ({stream:d}, ?, ?, ?)"
        self.db.executemany(query, effects.items)

    def remove_items(self, ids: Iterable[int]) -> None:
        self.db.executemany("DELETE FROM outbox WHERE id = ?", zip(ids))

    def wrote_up(self, session: int, done: WrittenUp) -> None:
        db = self.db
        for stream, revision in done.revisions.items():
            db.execute("UPDATE streams SET written = ? WHERE id = ?", (revision, stream))
            row = self.stream(stream)
            if row is None or row.revision != revision or row.expired:
                continue
            if blocks := done.repacked.get(stream):
                self._delete(stream, ("journal",))
                db.executemany(f"INSERT INTO journal (stream, data) VALUES ({stream:d}, ?)", zip(blocks))
            if rebuilt := done.rebuilt.get(stream):
                self._delete(stream, tables.TABLES)
                tables.add_rows(db, stream, *rebuilt)
                db.execute("UPDATE streams SET stale = 0 WHERE id = ?", (stream,))
            spare = done.spare_snapshots.get(stream, ())
            db.executemany(f"DELETE FROM snapshots WHERE stream = {stream:d} AND revision = ?", zip(spare))
        if (row := self.stream(session)) and not row.expired:
            db.execute("REPLACE INTO conclusions VALUES (?, ?)", (session, done.conclusions))
            self.put_digest(row.identity, row.active, done.digest)
            tables.replace_concluded(db, session, done.findings)
            tables.replace_marks(db, {session, *done.revisions}, done.marks)

    def put_digest(self, who: Identity, active: float, packed: bytes) -> None:
        values = (who.agent, who.id, who.cwd, who.started, active, packed)
        self.db.execute("REPLACE INTO digests VALUES (?, ?, ?, ?, ?, ?)", values)

    def remove_digest(self, agent: str, name: str) -> bool:
        query = "DELETE FROM digests WHERE agent = ? AND name = ?"
        return bool(self.db.execute(query, (agent, name)).rowcount)

    def release(self, stream: int) -> None:
        """Stop waiting for what the source held back."""
        self.db.execute("UPDATE streams SET held = 0 WHERE id = ?", (stream,))

    def invalidate(self, stream: int) -> None:
        """Have the stream read again from its start."""
        self.db.execute("UPDATE streams SET resumable = 0, stamp = '' WHERE id = ?", (stream,))

    def drop_checkpoint(self, stream: int) -> None:
        """Drop what can be derived again. The journal and the conclusions stay."""
        self._delete(stream, ("checkpoints", "rows", "alerts"))
        self.db.execute("UPDATE streams SET resumable = 0, held = parent = '' WHERE id = ?", (stream,))

    def expire(self, stream: int) -> None:
        """Keep only enough to know that the transcript need not be read again."""
        self._delete(stream, _ALL)
        cleared = "resumable = 0, held = 0, stale = 0, written = revision, facts = '{}', tally = '{}'"
        self.db.execute(f"UPDATE streams SET expired = 1, {cleared} WHERE id = ?", (stream,))

    def remove(self, stream: int) -> None:
        self._delete(stream, (*_ALL, "delivered", "outbox"))
        self.db.execute("DELETE FROM streams WHERE id = ?", (stream,))

    def shrink(self) -> None:
        """Give freed pages back, and leave no deleted text in the write-ahead log."""
        self.db.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)")

    def _delete(self, stream: int, names: Iterable[str]) -> None:
        for table in names:
            self.db.execute(f"DELETE FROM {table} WHERE stream = ?", (stream,))
