"""Keeps and reads the plain tables. `schema.py` says what their columns mean."""

import json
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from debriefd.core.text import epoch
from debriefd.processors.base import Facts
from debriefd.processors.tables import CONCLUDED, FindingRow, Mark, Tables, UsageRow
from debriefd.sources.base import Tally
from debriefd.store.records import StreamRow
from debriefd.store.schema import spend_columns
from debriefd.store.spend import Used

TABLES = ("sessions", "usage", "spend", "findings", "folders")
"""In the order in which to delete from them."""

_SESSION = """
    REPLACE INTO sessions SELECT id, agent, name, ?, ?, ?, ?, ?, ?, ?, ?, ?
    FROM streams WHERE id = ? AND parent = ''
"""
_REPORTED = UsageRow._fields[UsageRow._fields.index("model") :]
_USAGE = f"""
    INSERT INTO usage (stream, {", ".join(UsageRow._fields)}) VALUES (?{", ?" * len(UsageRow._fields)})
    ON CONFLICT DO UPDATE SET worked = worked + excluded.worked, waited = waited + excluded.waited,
        {", ".join(f"{name} = excluded.{name}" for name in _REPORTED)}
"""
_FINDING = f"""
    INSERT OR IGNORE INTO findings (stream, {", ".join(FindingRow._fields)})
    VALUES (?{", ?" * len(FindingRow._fields)})
"""


def add_rows(
    db: sqlite3.Connection, stream: int, facts: Facts, tally: Tally, rows: Tables, folders: Iterable[str]
) -> None:
    db.executemany(f"INSERT OR IGNORE INTO folders VALUES ({stream:d}, ?)", zip(folders))
    named = [text or None for text in (facts.project, facts.root, facts.branch, facts.title)]
    extent = [int(epoch(time)) or None for time in (tally.first, tally.last)]
    db.execute(_SESSION, (*named, *extent, facts.turn, facts.calls, rows.client_cost, stream))
    # In the table's own order, which fills its pages.
    db.executemany(_USAGE, [(stream, *row) for row in sorted(rows.usage, key=lambda row: row.key)])
    db.executemany(_FINDING, [(stream, *row) for row in rows.findings])


def replace_concluded(db: sqlite3.Connection, stream: int, rows: Iterable[FindingRow]) -> None:
    db.execute(f"DELETE FROM findings WHERE stream = ? AND kind IN {CONCLUDED}", (stream,))
    db.executemany(_FINDING, [(stream, *row) for row in rows])


def replace_marks(db: sqlite3.Connection, streams: Iterable[int], marks: Mapping[int, Mark]) -> None:
    """Only what has changed is written: the resident process does this at every write-up."""
    for stream in streams:
        own = f"WHERE stream = {stream:d}"
        changed = []
        for key, cost, *rest in db.execute(f"SELECT key, cost, missed, failed FROM usage {own}"):
            priced, *marked = marks.get(key, (None, None, None))
            if priced not in (None, cost) or marked != rest:
                changed.append((priced, *marked, key))
        query = f"UPDATE usage SET cost = ifnull(?, cost), missed = ?, failed = ? {own} AND key = ?"
        db.executemany(query, changed)


class Window(NamedTuple):
    """Seconds since the epoch, at multiples of `SLOT`. What has no time is at 0."""

    since: int
    until: int


class StoredSession(NamedTuple):
    stream: int
    agent: str
    id: str
    project: str
    root: str
    branch: str
    title: str
    started: int | None
    ended: int | None
    turns: int
    is_session: bool
    """False for a sub-agent whose session was never seen. Its tokens were spent all the same."""


class Rows(NamedTuple):
    """Every session, and what happened in a window, each thing once. A row begins with its session."""

    sessions: Sequence[StoredSession]
    owners: Mapping[int, int]
    """Each stream's session."""
    used: Sequence[tuple[int, Used]]
    findings: Sequence[tuple[int, int, int, int, int, str | None, str | None, int | None]]
    """The parts of a `Trouble`, with a line for each error and each rule. A session can have several rows."""


class Wasted(NamedTuple):
    """The responses in a window that could have cost less. A row begins with its stream."""

    failed: Sequence[tuple[int, Used]]
    rewrites: Sequence[tuple[int, Used, int]]
    """With the tokens that missed the cache."""


_SESSIONS = """
    SELECT stream, agent, name, ifnull(project, ''), ifnull(root, ''), ifnull(branch, ''), ifnull(title, ''),
        started, ended, turns, 1 FROM sessions
"""
_ORPHAN = """
    SELECT id, agent, name, ifnull(json_extract(CAST(facts AS TEXT), '$.project'), ''),
        ifnull(json_extract(CAST(facts AS TEXT), '$.root'), ''), '', '', NULL, NULL, 0, 0
    FROM streams WHERE id = ?
"""
_SUMS = """
    SELECT stream, model, iif(slot, date(slot, 'unixepoch', 'localtime'), ''), context, sum(responses),
        iif(context = -2, NULL, sum(input)), sum(output),
        sum(cache_read), sum(cache_write), sum(cache_write_1h),
        iif(context = -1, sum(cost), NULL), sum(inexact), sum(worked), sum(waited) {}
    FROM {} WHERE responses AND slot >= ?1 AND slot < ?2 GROUP BY 1, 2, 3, 4
"""
_WASTED = f"""(
    SELECT missed, {", ".join(f"{value} AS {name}" for name, value in spend_columns("usage").items())}
    FROM usage WHERE (missed OR failed) AND time >= ?1 AND {{}} AND NOT copy
)"""
_OF_FINDING = ", ".join(FindingRow._fields)
_FROM_JSON = ", ".join(f"json_extract(value, '$[{n}]')" for n in range(1 + len(FindingRow._fields)))
# A finding belongs to the model (?5) of the last response by then, which is looked up only in a stream that
# has several. Of a turn's rows, the one with most context is the response, and the others are work beside it.
_IS_OF_MODEL = """
    stream IN (SELECT stream FROM usage WHERE model = ?5) AND (
        stream NOT IN (SELECT stream FROM usage WHERE model IS NOT ?5) OR ?5 = (
            SELECT model FROM usage WHERE stream = found.stream
                AND iif(found.turn ISNULL, turn ISNULL AND time <= found.time, turn <= max(found.turn, 1))
            ORDER BY ifnull(turn, time) DESC, input + cache_read + cache_write DESC LIMIT 1
        )
    )
"""
# What `is_shown` lets through.
_COUNTS = f"""
    SELECT stream, sum(kind = 'correction'), sum(kind = 'interruption'), sum(kind = 'guard'),
        sum(kind = 'failure' AND turn NOTNULL),
        group_concat(name, char(10)) FILTER (WHERE kind = 'error'),
        group_concat(name, char(10)) FILTER (WHERE kind = 'rule'),
        min(turn) FILTER (WHERE kind != 'failure' AND turn)
    FROM {{}} AS found WHERE certainty IS NOT 'hypothesis' AND severity IS NOT 'INFO' AND kind != 'rejection'
        AND ifnull(time, 0) >= ?1 AND ifnull(time, 0) < ?2 AND (?5 ISNULL OR {_IS_OF_MODEL}) AND {{}}
    GROUP BY stream
"""
_UNJUDGED = "(kind != 'correction' OR key NOT IN (SELECT key FROM judged))"
_STANDING = f"{{}} AND NOT copy AND NOT (stream IN replaced AND kind IN {CONCLUDED}) AND {_UNJUDGED}"
# What live sessions come to now (?3) stands in for what was concluded of their streams (?4), and a model's
# verdicts (?6) for the detector's. The table is counted apart, in its own order, which saves sorting it.
_FINDINGS = f"""
    WITH live (stream, {_OF_FINDING}) AS (SELECT {_FROM_JSON} FROM json_each(?3)),
    replaced AS (SELECT value FROM json_each(?4)),
    judged (session, {_OF_FINDING}) AS (SELECT {_FROM_JSON} FROM json_each(?6)),
    instead (stream, {_OF_FINDING}) AS (
        SELECT min(stream), {_OF_FINDING} FROM live
        WHERE NOT EXISTS (SELECT 1 FROM findings WHERE key = live.key AND NOT copy AND stream NOT IN replaced)
            AND {_UNJUDGED} GROUP BY key
        UNION ALL SELECT stream, key, kind, time, turn, judged.name, severity, certainty
        FROM judged JOIN sessions ON sessions.name = session WHERE judged.name != ''
    )
    {_COUNTS.format("findings", _STANDING)}
    UNION ALL {_COUNTS.format("instead", "1")}
"""


def read_rows(
    db: sqlite3.Connection,
    window: Window,
    live: Mapping[int, list[FindingRow]],
    judged: Sequence[tuple[str, FindingRow]],
    model: str | None,
    only: Collection[int] | None = None,
) -> Rows:
    """`model` bounds the findings, which with `only` are read of those sessions alone.

    `live` has, by stream, what a write-up would conclude now, in place of what the last one did. `judged`
    has a model's verdicts, each with its session's id. One with no name is no correction.
    """
    sessions = list(map(StoredSession._make, db.execute(_SESSIONS)))
    owners: dict[int, int] = dict(db.execute("SELECT stream, session FROM members"))

    def rows(query: str, *more: str | None) -> Iterable[tuple[int, Any]]:
        for row in db.execute(query, (*window, *more)).fetchall():
            if row[0] not in owners:
                owners[row[0]] = row[0]
                sessions.extend(map(StoredSession._make, db.execute(_ORPHAN, row[:1])))
            yield owners[row[0]], row[1:]

    now = json.dumps([(stream, *row) for stream, found in live.items() for row in found])
    verdicts = json.dumps([(session, *row) for session, row in judged])
    streams = ", ".join(str(stream) for stream, session in owners.items() if session in (only or ()))
    query = _FINDINGS.format("1" if only is None else f"stream IN ({streams})")
    return Rows(
        sessions,
        owners,
        [(session, Used._make(row)) for session, row in rows(_SUMS.format("", "spend"))],
        [(session, *row) for session, row in rows(query, now, json.dumps([*live]), model, verdicts)],  # type: ignore[misc]
    )


def read_wasted(db: sqlite3.Connection, window: Window) -> Wasted:
    failed = db.execute(_SUMS.format("", _WASTED.format("failed")), window).fetchall()
    rewrites = db.execute(_SUMS.format(", sum(missed)", _WASTED.format("missed")), window)
    return Wasted(
        [(row[0], Used._make(row[1:])) for row in failed],
        [(row[0], Used._make(row[1:-1]), row[-1]) for row in rewrites],
    )


def used_by(db: sqlite3.Connection, streams: Iterable[int], window: Window) -> list[Used]:
    own = f"(SELECT * FROM spend WHERE stream IN ({', '.join(map(str, streams))}))"
    return [Used._make(row[1:]) for row in db.execute(_SUMS.format("", own), window)]


# Reads the plain tables row by row, for the search index and the export.

_EXTRACTED = """
    SELECT sessions.stream, sessions.agent, sessions.name, ifnull(project, ''), ifnull(sessions.root, ''),
        ifnull(branch, ''), ifnull(title, ''), sessions.started, ended, turns, 1, version
    FROM (
        SELECT session, printf('%d %d', sum(revision), sum(size)) AS version
        FROM members JOIN streams ON id = stream GROUP BY session
    ) JOIN sessions ON sessions.stream = session
"""
_OWN = "SELECT session, {} FROM {} JOIN members USING (stream) WHERE NOT copy ORDER BY time, key"


def version_of(family: Sequence[StreamRow]) -> str:
    """What `Extracts.sessions` gives for a session with these streams."""
    return f"{sum(row.revision for row in family)} {sum(row.size for row in family)}"


class Extracts:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def sessions(self) -> list[tuple[StoredSession, str]]:
        """Each with a version that changes when any of its streams does."""
        return [(StoredSession._make(row), version) for *row, version in self._db.execute(_EXTRACTED)]

    def usage(self) -> Iterator[tuple[int, UsageRow]]:
        """Oldest first, with no copies, and each with its session's stream. So are `findings`."""
        rows = self._db.execute(_OWN.format(", ".join(UsageRow._fields), "usage"))
        return ((session, UsageRow._make(row)) for session, *row in rows)

    def findings(self) -> Iterator[tuple[int, FindingRow]]:
        rows = self._db.execute(_OWN.format(", ".join(FindingRow._fields), "findings"))
        return ((session, FindingRow._make(row)) for session, *row in rows)
