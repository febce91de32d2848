"""The search index: SQLite FTS5, derived from the journals, and never opened by the resident process.

It is split into shards by session id. FTS5 keeps deleted words until it rewrites all of itself, so a
session is removed by deleting its shard's file. The others in that shard are indexed again when needed.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self
from zlib import crc32

import orjson
import zstandard

from debriefd.search.words import Text, as_indexed
from debriefd.store import database

SHARDS = 64
_FORMAT = 1
"""Part of each file's name. Raise it when `as_indexed`, `Text` or what is indexed changes."""
_SCHEMA = (
    """CREATE TABLE IF NOT EXISTS sessions (
        id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, version TEXT NOT NULL, texts BLOB NOT NULL
    );
    CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5(
        text, content='', columnsize=0, tokenize='unicode61 remove_diacritics 2'
    )""",
)
_PRAGMAS = "PRAGMA page_size = 1024; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON"
_PLACE = 32
"""A row's id is its session's, shifted by this many bits, plus its place among the session's texts."""


def shard_of(session: str) -> int:
    return crc32(session.encode()) % SHARDS


def folder(data_dir: Path) -> Path:
    return data_dir / "search"


def drop_shard(data_dir: Path, number: int) -> None:
    """In any format."""
    for path in folder(data_dir).glob(f"{number:02}-*"):
        with suppress(FileNotFoundError):
            path.unlink()


class Shard:
    """Sessions are named `AGENT:ID`."""

    def __init__(self, data_dir: Path, number: int) -> None:
        path = folder(data_dir) / f"{number:02}-{_FORMAT}.db"
        if not path.exists():
            drop_shard(data_dir, number)
        self._db = database.open_for_writing(path, *_SCHEMA, 1, _PRAGMAS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

    def versions(self) -> dict[str, str]:
        return dict(self._db.execute("SELECT name, version FROM sessions"))

    def put(self, sessions: Iterable[tuple[str, str, Sequence[Text]]]) -> None:
        """Index each name's texts at a version, in place of what it had."""
        with database.transaction(self._db):
            for name, version, texts in sessions:
                old = self._db.execute("SELECT id FROM sessions WHERE name = ?", (name,)).fetchone()
                if old:
                    self._write(
                        "INSERT INTO words (words, rowid, text) VALUES ('delete', ?, ?)",
                        old[0],
                        self.texts(name),
                    )
                packed = zstandard.compress(orjson.dumps(list(map(tuple, texts))), 12)
                added = self._db.execute(
                    "REPLACE INTO sessions VALUES (NULL, ?, ?, ?)", (name, version, packed)
                )
                self._write("INSERT INTO words (rowid, text) VALUES (?, ?)", added.lastrowid or 0, texts)

    def _write(self, query: str, session: int, texts: Sequence[Text]) -> None:
        self._db.executemany(
            query, ((n, as_indexed(each.text)) for n, each in enumerate(texts, session << _PLACE))
        )

    def texts(self, name: str) -> list[Text]:
        rows = self._db.execute("SELECT texts FROM sessions WHERE name = ?", (name,)).fetchall()
        try:
            return [Text(*each) for (packed,) in rows for each in orjson.loads(zstandard.decompress(packed))]
        except (zstandard.ZstdError, ValueError) as error:
            raise database.Corrupt from error

    def matches(self, phrases: Sequence[str]) -> dict[str, list[int]]:
        """By name, the places of the texts that have every phrase. A phrase's last word may go on."""
        query = " ".join('"{}"{}'.format(each.replace('"', " "), "*" * (len(each) > 2)) for each in phrases)
        rows = self._db.execute(
            f"""SELECT name, places FROM sessions JOIN (
                SELECT rowid >> {_PLACE} AS id, json_group_array(rowid & {(1 << _PLACE) - 1}) AS places
                FROM words WHERE words MATCH ? GROUP BY 1
            ) USING (id)""",
            (query,),
        )
        return {name: sorted(orjson.loads(places)) for name, places in rows}
