"""The store's tables. The hook imports this, so it must stay light."""

from pathlib import Path

MIGRATIONS = (
    """
    CREATE TABLE streams (
        id INTEGER PRIMARY KEY AUTOINCREMENT,  -- In order of first sight, which settles who owns a copy.
        agent TEXT NOT NULL, name TEXT NOT NULL, parent TEXT NOT NULL,
        cwd TEXT NOT NULL, started TEXT NOT NULL, call TEXT NOT NULL,
        root TEXT NOT NULL, path TEXT NOT NULL,
        stamp TEXT NOT NULL DEFAULT '',        -- The transcript's, when last read to its end.
        size INTEGER NOT NULL DEFAULT 0,
        active REAL NOT NULL DEFAULT 0,
        fingerprint TEXT NOT NULL DEFAULT '',
        revision INTEGER NOT NULL DEFAULT 0,
        written INTEGER NOT NULL DEFAULT 0,    -- The revision that the last write-up covered.
        held INTEGER NOT NULL DEFAULT 0,       -- A read is needed before the next write-up.
        resumable INTEGER NOT NULL DEFAULT 0,  -- Its checkpoint and rows are there.
        expired INTEGER NOT NULL DEFAULT 0,    -- Retention took all but this row.
        facts BLOB NOT NULL DEFAULT '{}', tally BLOB NOT NULL DEFAULT '{}',
        UNIQUE (agent, parent, name)
    );
    CREATE INDEX streams_by_name ON streams (name);
    CREATE TABLE checkpoints (stream INTEGER PRIMARY KEY, data BLOB NOT NULL);
    CREATE TABLE rows (
        stream INTEGER, name TEXT, key TEXT, value NOT NULL, PRIMARY KEY (stream, name, key)
    ) WITHOUT ROWID;
    CREATE TABLE journal (id INTEGER PRIMARY KEY, stream INTEGER NOT NULL, data BLOB NOT NULL);
    CREATE INDEX journal_by_stream ON journal (stream);
    CREATE TABLE conclusions (stream INTEGER PRIMARY KEY, data BLOB NOT NULL);
    CREATE TABLE alerts (
        stream INTEGER, key TEXT, time TEXT NOT NULL, data BLOB NOT NULL, PRIMARY KEY (stream, key)
    );
    CREATE TABLE outbox (
        id INTEGER PRIMARY KEY, kind TEXT NOT NULL, stream INTEGER NOT NULL, time TEXT NOT NULL,
        data BLOB NOT NULL
    )
    """,
)
PRAGMAS = (
    "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
    " PRAGMA journal_size_limit = 4194304; PRAGMA secure_delete = ON"
)


def store_path(data_dir: Path) -> Path:
    return data_dir / "store.db"
