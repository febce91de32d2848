"""What must never be forgotten: effects delivered, and the user's decisions.

It is a file of its own, so it survives the store's rebuild, corruption and retention. Its lock
also guards the reflection log and the index, so that they too have one writer of ours at a time.
"""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import orjson

from debriefd.core.files import locked, write_whole
from debriefd.core.logs import logger
from debriefd.store import database

_SCHEMA = """
    CREATE TABLE IF NOT EXISTS entries (
        kind TEXT, key TEXT, value BLOB NOT NULL, PRIMARY KEY (kind, key)
    ) WITHOUT ROWID
"""
FORGOTTEN = "forgotten"
"""The kind for sessions that are never to be stored again, by `AGENT:ID`."""


class Ledger(database.Database):
    """JSON values by kind and key. Every write is on disk when it returns."""

    def __init__(self, data_dir: Path) -> None:
        self.path, self._spare = data_dir / "ledger.db", data_dir / "forgotten.txt"
        self._held = False
        try:
            self.db = self._open()
        except sqlite3.DatabaseError as error:
            if not database.is_corruption(error):
                raise
            self.start_afresh()

    @classmethod
    @contextmanager
    def if_any(cls, data_dir: Path) -> Iterator["Ledger | None"]:
        """For a command that only looks, and so must not create one."""
        if (data_dir / "ledger.db").exists() or (data_dir / "forgotten.txt").exists():
            with cls(data_dir) as ledger:
                yield ledger
        else:
            yield None

    def _open(self) -> sqlite3.Connection:
        # Not WAL: several processes write here in turn, and rarely.
        pragmas = "PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON"
        return database.open_for_writing(self.path, _SCHEMA, 1, pragmas)

    def start_afresh(self) -> None:
        kept = database.set_aside(self.path)
        logger().error(f"the ledger was corrupt, and is set aside as {kept}")
        self.db = self._open()

    def stamp(self) -> object:
        """Changes when another process has written."""
        return self.value("PRAGMA data_version")

    @contextmanager
    def writing(self, *, wait: bool = True) -> Iterator[None]:
        """Hold the lock across a look at a shared file, a write to it and the note of that here.

        It can be nested. Keep it short: never across a prompt or a model's answer. Without
        `wait`, raises `Busy`.
        """
        if self._held:
            yield
            return
        with locked(self.path.with_suffix(".lock"), wait=wait):
            self._held = True
            try:
                yield
            finally:
                self._held = False

    def get(self, kind: str, key: str) -> Any | None:
        data = self.value("SELECT value FROM entries WHERE kind = ? AND key = ?", kind, key)
        return data and orjson.loads(data)

    def all(self, kind: str) -> dict[str, Any]:
        rows = self.db.execute("SELECT key, value FROM entries WHERE kind = ?", (kind,))
        return {key: orjson.loads(value) for key, value in rows}

    def forgotten(self) -> set[str]:
        """The names are kept in a plain file as well, so that damage to either brings no session back."""
        spare = self._spare.read_text("utf-8", "replace").split() if self._spare.exists() else []
        return {*self.all(FORGOTTEN), *(unquote(name) for name in spare if ":" in name)}

    def forget(self, *names: str) -> None:
        with self.writing():
            if every := {*self.forgotten(), *names}:
                write_whole(self._spare, "".join(f"{quote(name, ':')}\n" for name in sorted(every)).encode())
            self.update({(FORGOTTEN, name): True for name in names})

    def put(self, kind: str, key: str, value: Any) -> None:
        self.update({(kind, key): value})

    def update(self, entries: Mapping[tuple[str, str], Any]) -> None:
        """Write several entries, all or none. A value of None removes its entry."""
        with self.transaction():
            for (kind, key), value in entries.items():
                if value is None:
                    self.db.execute("DELETE FROM entries WHERE kind = ? AND key = ?", (kind, key))
                else:
                    self.db.execute("REPLACE INTO entries VALUES (?, ?, ?)", (kind, key, orjson.dumps(value)))
