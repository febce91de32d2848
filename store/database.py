"""Opens and migrates an SQLite file of ours."""

import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from debriefd.core.errors import Problem
from debriefd.core.files import make_folder


class Corrupt(Exception):
    """A worker found the store corrupt."""


def open_for_writing(path: Path, migrations: Sequence[str], pragmas: str) -> sqlite3.Connection:
    """Connect, and bring the schema up to date. The version is the number of migrations applied."""
    make_folder(path.parent)
    if not path.exists():
        # Never on an existing file: closing any descriptor of it drops this process's SQLite locks.
        os.close(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600))
    db = sqlite3.connect(path, isolation_level=None, timeout=10)
    try:
        version = check_version(db, path, len(migrations))
        db.executescript(pragmas)
        for number, script in enumerate(migrations[version:], version + 1):
            db.executescript(f"BEGIN IMMEDIATE; {script}; PRAGMA user_version = {number}; COMMIT")
    except BaseException:
        db.close()
        raise
    return db


def check_version(db: sqlite3.Connection, path: Path, newest: int) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > newest:
        raise Problem(
            f"{path} was written by a newer debriefd (format {version}; this one reads up to {newest})."
            " It is untouched: upgrade debriefd"
        )
    return version


def awaits_migration(path: Path, migrations: Sequence[str]) -> bool:
    if not path.exists():
        return False
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=10)) as db:
        return 0 < check_version(db, path, len(migrations)) < len(migrations)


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


def is_sound(db: sqlite3.Connection) -> bool:
    try:
        return bool(db.execute("PRAGMA quick_check(1)").fetchone()[0] == "ok")
    except sqlite3.DatabaseError as error:
        if is_corruption(error):
            return False
        raise
