"""Knows which of a database's sessions have changed, without going through it at each commit.

No index covers a row's time of update. But new rows have the highest rowids, and the rows that
change in place are among a session's last few. So a commit costs a look at the sessions that have
new rows or were active last, and at only the end of each.
"""

import sqlite3
from collections.abc import Callable, Iterable
from contextlib import suppress
from heapq import nlargest
from itertools import chain

from msgspec import Struct

from debriefd.core.rows import remember
from debriefd.core.text import digest
from debriefd.sources.base import Entry, SourceError, Warn, unreadable
from debriefd.sources.opencode.database import Database, Schema, Signature, explain, signature, snapshot
from debriefd.sources.opencode.messages import START, Info, millis

_TAIL = 4
_LIVE = 8
"""How many of the sessions last active are looked at on each commit."""
_RECENT = 64
"""And how many on each scan of a database that has changed."""
_SLICE, _LOOK = 16 << 20, 200_000
"""The bytes that one `prepare` goes through, and those that a look at a session costs besides its own."""
SETTLING = 2.0
"""Seconds for which a file's time proves nothing: its clock is coarse, and a commit shows after its write."""


class _Session(Struct):
    info: Info
    entry: Entry
    schema: Schema
    edge: tuple[object, object]
    """The order and id of the first message of its tail."""
    before: int
    """The bytes of all that precedes the tail."""
    seen: Signature | None


class SessionList:
    def __init__(self, path: str, clock: Callable[[], float]) -> None:
        self._path, self._clock = path, clock
        self._sessions: dict[str, _Session] = {}
        self._rows: dict[str, int] = {}
        """A hash of each session's own rows, as of the last scan."""
        self._marks: dict[str, tuple[int, object]] = {}
        """The rowid and id of each table's newest row."""
        self._live: dict[str, None] = {}
        self._unseen: set[str] = set()
        """Sessions that were there when the marks were set, and have not been looked at."""
        self._untold: set[str] = set()
        self._damaged: dict[str, str] = {}
        self._polled: Signature | None = None
        self._scanned: Signature | None = None

    def prepare(self) -> bool:
        """Size a few more sessions, which takes a read of all their rows. True once none is left."""
        if self._marks and not self._unseen:
            return True
        now, spent = self._signature(), 0
        with suppress(OSError, SourceError), snapshot(self._path) as database:
            if not self._marks:
                self._marks, self._rows = self._new_rows(database)[0], self._session_rows(database)
                self._unseen = set(self._rows)
            while self._unseen and spent < _SLICE:
                self._look(database, id := next(iter(self._unseen)), now)
                self._unseen.remove(id)
                spent += _LOOK + (self._sessions[id].entry.size if id in self._sessions else 0)
            return not self._unseen
        return True  # The scan will say what is wrong.

    def scan(self, warn: Warn) -> list[Entry]:
        """Every session that has a message. While the database cannot be read, those last seen."""
        now = self._signature()
        if now is None or now != self._scanned:
            self._refresh(now, warn, whole=True)
        for id, problem in self._damaged.items():
            warn(f"{self._path}#{id}", problem)
        self._untold.clear()
        return [session.entry for session in self._sessions.values()]

    def changed(self, warn: Warn) -> list[Entry]:
        """The sessions that have changed since this or `scan` was last asked."""
        now = self._signature()
        if now is None or now != self._polled:
            self._refresh(now, warn, whole=not self._marks)
        untold, self._untold = self._untold, set()
        return [self._sessions[id].entry for id in sorted(untold) if id in self._sessions]

    def entry(self, id: str) -> Entry | None:
        now, known = self._signature(), self._sessions.get(id)
        if now is None or known is None or now != known.seen:
            # A scan will warn of it. Until then the session is unchanged, not gone.
            with suppress(OSError, SourceError), snapshot(self._path) as database:
                self._look(database, id, now)
        return self._sessions[id].entry if id in self._sessions else None

    def info(self, id: str) -> Info | None:
        return self._sessions[id].info if id in self._sessions else None

    def _signature(self) -> Signature | None:
        """None while the files are too fresh to vouch for what a read sees."""
        files, now = signature(self._path), self._clock()
        return None if any(file and abs(now - file[0] / 1e9) < SETTLING for file in files) else files

    def _refresh(self, now: Signature | None, warn: Warn, *, whole: bool) -> None:
        try:
            with snapshot(self._path) as database:
                marks, grown = self._new_rows(database)
                rows = self._session_rows(database) if whole or grown is None else None
                for id in chain(self._unseen, self._suspects(grown, rows)):
                    self._look(database, id, now)
        except (OSError, SourceError) as error:
            warn(self._path, unreadable(error))
            return
        self._marks, self._polled, self._unseen = marks, now, set()
        if rows is not None:
            self._rows, self._scanned = rows, now
            self._live = dict.fromkeys(reversed(self._latest(_LIVE)))

    def _suspects(self, grown: set[str] | None, rows: dict[str, int] | None) -> Iterable[str]:
        if rows is None:
            return {*(grown or ()), *self._live}
        known = rows.keys() | self._rows.keys() | self._sessions.keys()
        if grown is None:
            return sorted(known)
        edited = (id for id in known if id not in rows or rows[id] != self._rows.get(id))
        return {*grown, *edited, *self._damaged, *self._latest(_RECENT)}

    def _latest(self, most: int) -> list[str]:
        return nlargest(most, self._sessions, key=lambda id: self._sessions[id].entry.mtime)

    def _new_rows(self, database: Database) -> tuple[dict[str, tuple[int, object]], set[str] | None]:
        """The new marks, and the sessions with rows above the old; None if the old cannot be trusted."""
        marks, grown, trusted = {}, set[str](), bool(self._marks)
        for table in (name for schema in database.schemas for name in schema.tables[1:]):
            newest = database.all(f"SELECT rowid, id FROM {table} ORDER BY rowid DESC LIMIT 1")
            marks[table] = newest[0] if newest else (0, None)
            rowid, id = self._marks.get(table, (-1, None))
            # Deleting the newest rows frees their rowids, and a vacuum gives out new ones.
            if rowid and database.all(f"SELECT id FROM {table} WHERE rowid = ?", rowid) != [(id,)]:
                trusted = False
            if trusted and marks[table][0] > rowid:
                query = f"SELECT DISTINCT session_id FROM {table} NOT INDEXED WHERE rowid > ?"
                grown.update(str(session) for (session,) in database.all(query, rowid))
        return marks, grown if trusted else None

    def _session_rows(self, database: Database) -> dict[str, int]:
        rows: dict[str, int] = {}
        for schema in database.schemas:
            for info, updated in database.sessions(schema):
                rows[info.id] = hash((rows.get(info.id, 0), info, updated))
        return rows

    def _look(self, database: Database, id: str, now: Signature | None) -> None:
        known = self._sessions.get(id)
        self._damaged.pop(id, None)
        try:
            session = self._measure(database, id, now)
        except sqlite3.OperationalError:
            raise
        except sqlite3.DatabaseError as error:  # A bad page need not hide the other sessions.
            self._damaged[id] = explain(error)
            return
        if session is None:
            self._sessions.pop(id, None)
            return
        self._sessions[id] = session
        if known is None or known.entry.stamp != session.entry.stamp:
            self._untold.add(id)
            self._live.pop(id, None)
            remember(self._live, id, None, _LIVE)

    def _measure(self, database: Database, id: str, now: Signature | None) -> _Session | None:
        if not (found := database.find(id)):
            return None
        (schema, info), known = found, self._sessions.get(id)
        if not (last := database.last(schema, id, _TAIL)):
            return None
        edge, before = last[-1], 0
        start: object = START
        if known and known.schema is schema and database.stands(schema, known.edge, edge[0]):
            start, before = known.edge[0], known.before
        if start != edge[0]:
            before += sum(size for _, size, _ in database.totals(schema, id, start, edge[0]))
        tail = database.totals(schema, id, edge[0], float("inf"))
        size = before + sum(size for _, size, _ in tail)
        active = max(info.created, *(millis(updated) for _, _, updated in tail)) / 1000
        stamp = digest(repr((schema.messages, info.title, last, tail)))
        return _Session(info, Entry(f"{self._path}#{id}", size, active, stamp), schema, edge, before, now)
