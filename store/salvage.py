"""Replaces a corrupt store, and saves from it all that can be read and cannot be had again."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

import orjson

from debriefd.core.text import iso_time
from debriefd.sources.base import Tally
from debriefd.sources.registry import source_for
from debriefd.store import database
from debriefd.store.schema import PRAGMAS, SCHEMA, VERSION, store_path

# By its name in the corrupt store, which an earlier release may have written.
_TABLES = {name: name for name in ("streams", "journal", "snapshots", "conclusions", "digests", "outbox")}
_TABLES |= {"editions": "snapshots"}


def salvage(data_dir: Path) -> Path | None:
    """Gives where the corrupt file now is. None if all that matters was saved, and it is deleted."""
    path, draft = store_path(data_dir), data_dir / "store.db.salvaged"
    for file in data_dir.glob(f"{draft.name}*"):  # From an attempt that was killed.
        file.unlink()
    with (
        closing(database.open_for_writing(draft, SCHEMA, VERSION, PRAGMAS)) as new,
        closing(sqlite3.connect(path)) as old,
        database.transaction(new),
    ):
        copier = _Copier(old, new)
        copier.copy()
    kept = database.set_aside(path)
    os.replace(draft, path)
    if copier.is_whole:  # `forget` could not reach into it.
        for file in data_dir.glob(f"{kept.name}*"):
            file.unlink()
    return None if copier.is_whole else kept


class _Copier:
    def __init__(self, old: sqlite3.Connection, new: sqlite3.Connection) -> None:
        self._old, self._new, self.is_whole = old, new, True
        old.row_factory = sqlite3.Row

    def copy(self) -> None:
        present = {row["name"] for row in self._select("SELECT name FROM sqlite_master")}
        for table in (name for name in _TABLES if name in present):
            for row in self._rows(table):
                self._insert(_TABLES[table], dict(row))
        for row in self._select("SELECT * FROM delivered") if "delivered" in present else ():
            self._insert("delivered", dict(row))
        for row in self._rows("sessions") if "sessions" in present and not self.is_whole else ():
            self._insert("streams", _stream_of(row))
        self._new.execute("UPDATE streams SET resumable = 0, held = 0, stale = revision AND NOT expired")
        for table in ("journal", "snapshots", "conclusions", "outbox"):
            self._new.execute(f"DELETE FROM {table} WHERE stream NOT IN (SELECT id FROM streams)")
        # A block may be missing from any journal, so every transcript that is still there is read again.
        query = "SELECT id, agent, path FROM streams WHERE NOT expired AND (? OR written < revision)"
        for id, agent, path in self._new.execute(query, (not self.is_whole,)).fetchall():
            if source_for(agent).stat(path):
                self._new.execute("UPDATE streams SET stamp = '' WHERE id = ?", (id,))

    def _insert(self, table: str, row: dict[str, object]) -> None:
        query = f"INSERT OR IGNORE INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
        with suppress(sqlite3.IntegrityError):
            self._new.execute(query, list(row.values()))

    def _select(self, query: str) -> Iterator[sqlite3.Row]:
        """The rows up to the first that cannot be read."""
        try:
            yield from self._old.execute(query)
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorcode", None) and not database.is_corruption(error):
                raise
            self.is_whole = False

    def _rows(self, table: str) -> Iterator[sqlite3.Row]:
        """Each is asked for by itself, so that a damaged page costs only its own."""
        numbers = [row[0] for row in self._select(f"SELECT rowid FROM {table} NOT INDEXED")]
        if not self.is_whole:
            last = [row[0] or 0 for row in self._select(f"SELECT max(rowid) FROM {table}")]
            first = max(numbers, default=0) + 1
            numbers += range(first, min(max(last, default=first + 20_000), first + 10_000_000) + 1)
        for number in numbers:
            yield from self._select(f"SELECT * FROM {table} WHERE rowid = {number:d}")


def _stream_of(session: sqlite3.Row) -> dict[str, object]:
    """What the plain tables know of a stream, for one whose own row is lost."""
    first, last = (iso_time(session[name]) if session[name] else "" for name in ("started", "ended"))
    facts = {name: session[name] or "" for name in ("project", "root", "branch", "title")}
    return {
        **dict.fromkeys(("parent", "call", "root", "path"), ""),
        "id": session["stream"],
        "agent": session["agent"],
        "name": session["name"],
        "cwd": facts["root"],
        "started": first,
        "active": session["ended"] or 0,
        "revision": 1,
        "written": 1,
        "tally": orjson.dumps(Tally(first=first, last=last)),
        "facts": orjson.dumps(facts | {"turn": session["turns"], "calls": session["calls"]}),
    }
