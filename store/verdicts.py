"""What the model has said, what it is yet to be shown, and which instructions each session had.

It is a file of its own, as `reflect` writes it while the daemon holds the store. Every answer hangs
on an episode and every episode on a session, so that removing a session removes all that came of it.
"""

import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Self

import orjson

from debriefd.core.logs import logger
from debriefd.core.text import digest
from debriefd.reflect.causes.given import FileMet
from debriefd.reflect.judge.episodes import Episode
from debriefd.store import database

_MIGRATIONS = (
    """
    CREATE TABLE IF NOT EXISTS sessions (id TEXT PRIMARY KEY, mark TEXT NOT NULL, data BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS episodes (
        moment TEXT PRIMARY KEY, session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        time TEXT NOT NULL, data BLOB NOT NULL
    );
    CREATE INDEX IF NOT EXISTS episodes_by_session ON episodes (session);
    CREATE TABLE IF NOT EXISTS answers (
        moment TEXT NOT NULL REFERENCES episodes ON DELETE CASCADE,
        question TEXT NOT NULL, judge TEXT NOT NULL, data BLOB NOT NULL, UNIQUE (moment, question, judge)
    );
    CREATE TABLE IF NOT EXISTS dropped (session TEXT PRIMARY KEY, until TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS files (
        session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        time TEXT NOT NULL, path TEXT NOT NULL, loaded INTEGER NOT NULL, text TEXT
    );
    CREATE INDEX IF NOT EXISTS files_by_session ON files (session);
    CREATE TABLE IF NOT EXISTS texts (digest TEXT PRIMARY KEY, content TEXT NOT NULL)
    """,
)
_PRAGMAS = "PRAGMA journal_mode = TRUNCATE; PRAGMA secure_delete = ON; PRAGMA foreign_keys = ON"

Answer = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Origin:
    """The session that episodes come from. Of one that was not found, only the id is known."""

    id: str
    agent: str = ""
    project: str = ""
    root: str = ""
    """The project's folder."""
    cwd: str = ""
    withheld: bool = False
    """It went into an excluded folder."""
    folder: str = ""
    """The agent's folder of transcripts. From here on, what the error index needs."""
    path: str = ""
    size: int = 0
    reach: int = 0
    request: str = ""


class SessionRead(NamedTuple):
    origin: Origin
    mark: str
    """Changes when it should be read again. If empty, what is known of the session is left as it is."""
    episodes: Sequence[Episode] = ()
    files: Sequence[FileMet] = ()


def verdicts_path(data_dir: Path) -> Path:
    return data_dir / "verdicts.db"


def drop_verdicts(data_dir: Path, session: str) -> None:
    """Remove all that is kept of a session. What it held until now is not shown to a model again."""
    if verdicts_path(data_dir).exists():
        with Verdicts(data_dir) as kept:
            kept.drop(session)


def _open(path: Path) -> sqlite3.Connection:
    """A corrupt file is deleted: `forget` could not reach into it, and its answers can be had again."""
    try:
        db = database.open_for_writing(path, *_MIGRATIONS, 1, _PRAGMAS)
        if database.is_sound(db):
            return db
        db.close()
    except sqlite3.DatabaseError as error:
        if not database.is_corruption(error):
            raise
    logger().error(f"{path} was corrupt, and is begun afresh: the model will be asked again")
    for file in (Path(f"{path}-journal"), path):
        file.unlink(missing_ok=True)
    return database.open_for_writing(path, *_MIGRATIONS, 1, _PRAGMAS)


class Verdicts:
    """Every write is on disk when it returns."""

    def __init__(self, data_dir: Path, *, trial: bool = False) -> None:
        """A `trial` works on a copy in memory."""
        path = verdicts_path(data_dir)
        if not trial:
            self._db = _open(path)
            return
        self._db = sqlite3.connect(":memory:", isolation_level=None)
        if path.exists():
            with closing(_open(path)) as real:
                real.backup(self._db)
        else:
            self._db.executescript(";".join(_MIGRATIONS))
        self._db.executescript(_PRAGMAS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

    def marks(self) -> dict[str, str]:
        """By session: its mark."""
        return dict(self._db.execute("SELECT id, mark FROM sessions"))

    def withheld(self) -> set[str]:
        sessions = self._db.execute("SELECT id, data FROM sessions")
        return {id for id, data in sessions if orjson.loads(data)["withheld"]}

    def dropped(self) -> dict[str, str]:
        """By session: the time of the last episode that was removed."""
        return dict(self._db.execute("SELECT session, until FROM dropped"))

    def quiet_since(self, time: str) -> list[str]:
        """The sessions of which something is kept, and nothing as recent as `time`."""
        times = "SELECT session, time FROM episodes UNION ALL SELECT session, time FROM files"
        query = f"SELECT session FROM ({times}) GROUP BY session HAVING max(time) < ?"
        return [session for (session,) in self._db.execute(query, (time,))]

    def episodes(self) -> list[tuple[Origin, Episode]]:
        """Oldest first."""
        with database.transaction(self._db):
            sessions = self._db.execute("SELECT id, data FROM sessions").fetchall()
            rows = self._db.execute("SELECT session, data FROM episodes ORDER BY time, moment").fetchall()
        origins = {id: Origin(**orjson.loads(data)) for id, data in sessions}
        return [(origins[session], Episode(**orjson.loads(data))) for session, data in rows]

    def files(self, sessions: Iterable[str]) -> dict[str, list[FileMet]]:
        query = "SELECT time, path, loaded, text FROM files WHERE session = ? ORDER BY rowid"

        @cache  # Most sessions of a project were given the same text.
        def content(name: str | None) -> str | None:
            row = self._db.execute("SELECT content FROM texts WHERE digest = ?", (name,)).fetchone()
            return row[0] if row else None

        return {
            session: [
                FileMet(time, path, bool(loaded), content(text))
                for time, path, loaded, text in self._db.execute(query, (session,)).fetchall()
            ]
            for session in sessions
        }

    def add(self, read: Iterable[SessionRead]) -> None:
        """An episode that a fork copied stays with the first session to bring it."""
        with database.transaction(self._db):
            for origin, mark, episodes, files in read:
                self._db.execute(
                    "INSERT INTO sessions VALUES (?1, ?2, ?3)"
                    " ON CONFLICT (id) DO UPDATE SET mark = ?2, data = ?3 WHERE ?2 != ''",
                    (origin.id, mark, orjson.dumps(origin)),
                )
                self._db.executemany(
                    "INSERT INTO episodes VALUES (?1, ?2, ?3, ?4)"
                    " ON CONFLICT (moment) DO UPDATE SET data = ?4 WHERE session = ?2",
                    [(each.moment, origin.id, each.time, orjson.dumps(each)) for each in episodes],
                )
                if mark:
                    self._set_files(origin.id, files)

    def _set_files(self, session: str, files: Sequence[FileMet]) -> None:
        self._db.execute("DELETE FROM files WHERE session = ?", (session,))
        for time, path, loaded, content in files:
            name = None if content is None else digest(content)
            self._db.execute("INSERT INTO files VALUES (?, ?, ?, ?, ?)", (session, time, path, loaded, name))
            if name:
                self._db.execute("INSERT OR IGNORE INTO texts VALUES (?, ?)", (name, content))

    def holds(self, moment: str) -> bool:
        return bool(self._db.execute("SELECT 1 FROM episodes WHERE moment = ?", (moment,)).fetchall())

    def shorten(self, episodes: Iterable[Episode]) -> None:
        """Keep of these only what names them."""
        rows = [(orjson.dumps(each.without_words()), each.moment) for each in episodes]
        with database.transaction(self._db):
            self._db.executemany("UPDATE episodes SET data = ? WHERE moment = ?", rows)

    def remove(self, moments: Iterable[str]) -> None:
        with database.transaction(self._db):
            self._db.executemany("DELETE FROM episodes WHERE moment = ?", [(each,) for each in moments])

    def answers(self, question: str, judge: str | None = None) -> dict[str, Answer]:
        """By moment: this judge's answer, or else the last that another gave. Each names its `judge`."""
        query = "SELECT moment, judge, data FROM answers WHERE question = ? ORDER BY judge IS ?, rowid"
        rows = self._db.execute(query, (question, judge))
        return {moment: orjson.loads(data) | {"judge": by} for moment, by, data in rows}

    def put(self, question: str, judge: str, answers: Mapping[str, Answer]) -> None:
        """An answer about an episode that has been removed meanwhile is not kept."""
        with database.transaction(self._db):
            self._db.executemany(
                "REPLACE INTO answers SELECT moment, ?, ?, ? FROM episodes WHERE moment = ?",
                [(question, judge, orjson.dumps(answer), moment) for moment, answer in answers.items()],
            )

    def drop(self, session: str) -> None:
        with database.transaction(self._db):
            self._db.execute(
                "REPLACE INTO dropped SELECT session, max(time) FROM episodes"
                " WHERE session = ? GROUP BY session",
                (session,),
            )
            # Another program's entry may name the session by the start of its id.
            names = [(session[:length],) for length in range(min(8, len(session)), len(session) + 1)]
            self._db.executemany("DELETE FROM sessions WHERE id = ?", names)
            self._db.execute(
                "DELETE FROM texts WHERE digest NOT IN (SELECT text FROM files WHERE text NOTNULL)"
            )
