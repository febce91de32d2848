"""The store's tables. The hook imports this, so it must stay light."""

from pathlib import Path

SLOT = 900
"""Seconds in a row of `spend`. In every time zone, a day begins where one does."""
TIERS = (512_000, 272_000, 256_000, 200_000, 128_000, 100_000)
"""Tokens of context above which price lists charge more."""
LONGEST_STEP = 900
"""The most seconds of work counted for one response. The rest of a longer gap is a prompt left open."""

VERSION = 3

_LASTING = """
    CREATE TABLE IF NOT EXISTS streams (  -- A transcript: a session's own, or a sub-agent's.
        id INTEGER PRIMARY KEY AUTOINCREMENT,  -- In order of first sight, which decides who owns a copy.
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
        stale INTEGER NOT NULL DEFAULT 0,      -- The plain tables and the digest are to be derived again.
        UNIQUE (agent, parent, name)
    );
    CREATE INDEX IF NOT EXISTS streams_by_name ON streams (name);
    CREATE INDEX IF NOT EXISTS streams_by_activity ON streams (active);
    CREATE INDEX IF NOT EXISTS streams_unwritten ON streams (id) WHERE written < revision OR stale;
    CREATE TABLE IF NOT EXISTS journal (id INTEGER PRIMARY KEY, stream INTEGER NOT NULL, data BLOB NOT NULL);
    CREATE INDEX IF NOT EXISTS journal_by_stream ON journal (stream);
    CREATE TABLE IF NOT EXISTS snapshots (  -- The journal from before a stream was read again from its start.
        id INTEGER PRIMARY KEY, stream INTEGER NOT NULL, revision INTEGER NOT NULL,
        replayed INTEGER NOT NULL,  -- Only our code has changed, so it can go once the read has ended.
        tally BLOB NOT NULL, data BLOB NOT NULL
    );
    CREATE INDEX IF NOT EXISTS snapshots_by_stream ON snapshots (stream);
    CREATE TABLE IF NOT EXISTS conclusions (stream INTEGER PRIMARY KEY, data BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS digests (  -- What reflection needs of a session, which may have no stream.
        agent TEXT, name TEXT, cwd TEXT NOT NULL, started TEXT NOT NULL, active REAL NOT NULL,
        data BLOB NOT NULL, PRIMARY KEY (agent, name)
    );
    CREATE TABLE IF NOT EXISTS outbox (
        id INTEGER PRIMARY KEY, kind TEXT NOT NULL, stream INTEGER NOT NULL, time TEXT NOT NULL,
        data BLOB NOT NULL
    );
    CREATE TABLE IF NOT EXISTS delivered (  -- An output of this kind takes nothing from up to this time.
        stream INTEGER, kind TEXT, until TEXT NOT NULL, PRIMARY KEY (stream, kind)
    ) WITHOUT ROWID
"""
"""What cannot be had again once a transcript is gone."""

_STATE = """
    CREATE TABLE IF NOT EXISTS checkpoints (stream INTEGER PRIMARY KEY, data BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS rows (
        stream INTEGER, name TEXT, key TEXT, value NOT NULL, PRIMARY KEY (stream, name, key)
    ) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS alerts (
        stream INTEGER, key TEXT, time TEXT NOT NULL, data BLOB NOT NULL, PRIMARY KEY (stream, key)
    )
"""

# Times are seconds since the epoch, and NULL is unknown. A fork or a sub-agent has rows for what it
# copied too, since the original may go. Of the rows with one key, all but one are marked `copy`.
_PLAIN = """
    CREATE TABLE IF NOT EXISTS sessions (
        stream INTEGER PRIMARY KEY, agent TEXT NOT NULL, name TEXT NOT NULL,
        project TEXT, root TEXT, branch TEXT, title TEXT, started INTEGER, ended INTEGER,
        turns INTEGER NOT NULL, calls INTEGER NOT NULL  -- Of the main thread, copies included.
    );
    CREATE TABLE IF NOT EXISTS folders (  -- Each one that a stream worked in, and its project's.
        stream INTEGER, path TEXT, PRIMARY KEY (stream, path)
    ) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS usage (  -- A row for each response.
        stream INTEGER, key INTEGER, copy INTEGER NOT NULL DEFAULT 0, time INTEGER,
        turn INTEGER,    -- This and the next two are NULL for a sub-agent, whose time is within its parent's.
        worked INTEGER,  -- Seconds since the response or prompt before it, less any wait. Uncapped.
        waited INTEGER,  -- Seconds of the waits for the user since then, less any of over an hour.
        model TEXT, input INTEGER, output INTEGER,
        cache_read INTEGER, cache_write INTEGER, cache_write_1h INTEGER, cost REAL, exact INTEGER,
        missed INTEGER,  -- Tokens that had dropped out of the cache. A write-up sets this and the next.
        failed INTEGER,  -- Every call that it made failed.
        PRIMARY KEY (stream, key)
    ) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS spend (  -- Triggers sum the `usage` rows that are priced alike, less copies.
        stream INTEGER, slot INTEGER, model TEXT,
        context INTEGER,  -- The least in its price tier; -1 if the client wrote a cost, -2 if no tokens.
        waste INTEGER,    -- 1 if every call failed, plus 2 if the cache was missed.
        responses INTEGER, input INTEGER, output INTEGER,
        cache_read INTEGER, cache_write INTEGER, cache_write_1h INTEGER, cost REAL, inexact INTEGER,
        worked INTEGER, waited INTEGER,  -- At most `LONGEST_STEP` seconds of work for each response.
        missed INTEGER,
        PRIMARY KEY (stream, slot, model, context, waste)
    ) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS findings (
        stream INTEGER, key INTEGER, copy INTEGER NOT NULL DEFAULT 0,
        kind TEXT NOT NULL,  -- rule, error, correction, interruption, rejection, failure or guard.
        time INTEGER, turn INTEGER,
        name TEXT,           -- The rule's id, the error's type, the correction's trigger or the guard's id.
        severity TEXT,       -- An error has none, or INFO if it only restates a proven rule.
        certainty TEXT,
        label TEXT,          -- What a session's trouble counts it as, if at all. See `FindingRow.label`.
        PRIMARY KEY (stream, key)
    ) WITHOUT ROWID;
    CREATE VIEW IF NOT EXISTS members (session, stream) AS  -- Its own stream, and its sub-agents'.
        WITH RECURSIVE tree (session, stream, agent, name) AS (
            SELECT stream, own.id, own.agent, own.name
            FROM streams AS own CROSS JOIN streams AS above CROSS JOIN sessions ON stream = above.id
            WHERE own.parent != '' AND (above.agent, above.parent, above.name) = (own.agent, '', own.parent)
            UNION SELECT session, id, tree.agent, streams.name
            FROM tree JOIN streams ON streams.agent = tree.agent AND parent = tree.name
        ) SELECT stream, stream FROM sessions UNION ALL SELECT session, stream FROM tree
"""


def _marking_copies(table: str, order: str, *changes: str) -> str:
    script = f"CREATE INDEX IF NOT EXISTS {table}_by_key ON {table} (key)"
    for change in changes:
        row = "old" if change == "DELETE" else "new"
        script += f""";
        CREATE TRIGGER IF NOT EXISTS {table}_{change.split()[0].lower()} AFTER {change} ON {table}
        WHEN EXISTS (SELECT 1 FROM {table} WHERE key = {row}.key AND stream != {row}.stream) BEGIN
            UPDATE {table} SET copy = stream != (
                SELECT stream FROM {table} WHERE key = {row}.key ORDER BY {order} LIMIT 1
            ) WHERE key = {row}.key;
        END"""
    return script


def _summing(change: str, *rows: str) -> str:
    """Triggers fire in any order, so a row that comes to nothing, as a copy's does, stays with its stream."""
    context = "@input + @cache_read + @cache_write + @cache_write_1h"
    tiers = " ".join(f"WHEN {context} > {start} THEN {start + 1}" for start in TIERS)
    key = f"""@stream, ifnull(@time, 0) / {SLOT} * {SLOT}, ifnull(@model, ''),
        CASE WHEN @cost NOTNULL THEN -1 WHEN @input ISNULL THEN -2 {tiers} ELSE 0 END,
        (@failed NOTNULL) + 2 * (@missed NOTNULL)"""
    names = "responses input output cache_read cache_write cache_write_1h cost inexact worked waited missed"
    own = {"responses": "1", "inexact": "(@exact IS 0)", "worked": f"min(@worked, {LONGEST_STEP})"}
    sums = ", ".join(f"{name} = {name} + excluded.{name}" for name in names.split())
    script = f"CREATE TRIGGER IF NOT EXISTS spend_{change.lower()} AFTER {change} ON usage BEGIN"
    for row in rows:
        values = (f"{'-' * (row == 'old')}ifnull({own.get(name, f'@{name}')}, 0)" for name in names.split())
        insert = f" INSERT INTO spend SELECT {key}, {', '.join(values)} WHERE NOT @copy"
        script += f"{insert} ON CONFLICT DO UPDATE SET {sums};".replace("@", f"{row}.")
    return f"{script} END"


SCHEMA = ";".join(
    (
        *(_LASTING, _STATE, _PLAIN),
        # A copy made in the middle of a response has only part of its output.
        _marking_copies("usage", "output DESC, stream", "INSERT", "DELETE", "UPDATE OF output"),
        _marking_copies("findings", "stream", "INSERT", "DELETE"),
        *(_summing("INSERT", "new"), _summing("DELETE", "old"), _summing("UPDATE", "old", "new")),
    )
)
"""It adds only what a store lacks, so the upgrade runs it too."""
PRAGMAS = (
    "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
    " PRAGMA journal_size_limit = 4194304; PRAGMA secure_delete = ON"
)


def store_path(data_dir: Path) -> Path:
    return data_dir / "store.db"
