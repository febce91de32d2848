"""Opens an SQLite file of ours."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, Self

from debriefd.core.errors import Problem
from debriefd.core.files import make_folder


class Corrupt(Exception):
    """A worker found the store corrupt."""


class Outdated(Problem):
    """An earlier release wrote the file, and it has not been upgraded."""


def open_for_writing(path: Path, schema: str, version: int, pragmas: str) -> sqlite3.Connection:
    """Connect, and give a new file its tables."""
    make_folder(path.parent)
    if not path.exists():
        # Never on an existing file: closing any descriptor of it drops this process's SQLite locks.
        os.close(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600))
    db = sqlite3.connect(path, isolation_level=None, timeout=10)
    try:
        is_new = not has_tables(db, path, version)
        db.executescript(pragmas)
        if is_new:
            db.executescript(f"BEGIN IMMEDIATE; {schema}; PRAGMA user_version = {version}; COMMIT")
    except BaseException:
        db.close()
        raise
    return db


def open_for_reading(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, isolation_level=None, timeout=10)


def version_of(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def has_tables(db: sqlite3.Connection, path: Path, version: int) -> bool:
    """Raises `Problem` if they are of another version."""
    found = version_of(db)
    if found > version:
        raise Problem(
            f"{path} was written by a newer debriefd (format {found}; this one reads up to {version})."
            " It is untouched: upgrade debriefd"
        )
    if 0 < found < version:
        raise Outdated("the running daemon is an older release, whose store this one cannot read. Restart it")
    return bool(found)


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    db.execute("BEGIN IMMEDIATE")
    try:
        yield
        db.execute("COMMIT")
    finally:
        if db.in_transaction:
            db.execute("ROLLBACK")


def is_corruption(error: BaseException) -> bool:
    if isinstance(error, Corrupt):
        return True
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return isinstance(error, sqlite3.Error) and code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def set_aside(path: Path) -> Path:
    """Rename a corrupt database, with its side files, so that a new one can take its place."""
    kept = path.with_name(f"{path.name}.corrupt-{time.time_ns() // 1_000_000}")
    for suffix in ("-wal", "-shm", "-journal", ""):
        if os.path.exists(f"{path}{suffix}"):
            os.replace(f"{path}{suffix}", f"{kept}{suffix}")
    return kept


def set_aside_in(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.db.corrupt-*[0-9]"))


class Database:
    """An open file, which `with` closes."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.db.close()

    def transaction(self) -> AbstractContextManager[None]:
        return transaction(self.db)

    def value(self, query: str, *values: object) -> Any | None:
        """The first column of the first row, if there is one."""
        return next(self.db.execute(query, values), [None])[0]

    def column(self, query: str, *values: object) -> list[Any]:
        return [row[0] for row in self.db.execute(query, values)]

    def is_sound(self) -> bool:
        try:
            return self.value("PRAGMA quick_check(1)") == "ok"
        except sqlite3.DatabaseError as error:
            if is_corruption(error):
                return False
            raise
