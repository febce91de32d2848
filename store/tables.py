"""Keeps and reads the plain tables. `schema.py` says what their columns mean."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

from debriefd.core.text import epoch
from debriefd.processors.base import Facts
from debriefd.processors.tables import CONCLUDED, FindingRow, Mark, Tables, UsageRow
from debriefd.sources.base import Tally
from debriefd.store.records import StreamRow

Window = tuple[int, int]
"""From and up to, in seconds since the epoch, at multiples of `SLOT`. What has no time is at 0."""
Row = TypeVar("Row", UsageRow, FindingRow)
TABLES = ("sessions", "usage", "spend", "findings", "folders")
"""In the order in which to delete from them."""

_SESSION = """
    REPLACE INTO sessions SELECT id, agent, name, ?, ?, ?, ?, ?, ?, ?, ?
    FROM streams WHERE id = ? AND parent = ''
"""
_REPORTED = UsageRow._fields[UsageRow._fields.index("model") :]
_USAGE = f"""
    INSERT INTO usage (stream, {", ".join(UsageRow._fields)}) VALUES (?{", ?" * len(UsageRow._fields)})
    ON CONFLICT DO UPDATE SET worked = worked + excluded.worked, waited = waited + excluded.waited,
        {", ".join(f"{name} = excluded.{name}" for name in _REPORTED)}
"""
_OF_FINDING = ", ".join((*FindingRow._fields, "label"))
_FINDING = f"INSERT OR IGNORE INTO findings (stream, {_OF_FINDING}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"


def add_rows(
    db: sqlite3.Connection, stream: int, facts: Facts, tally: Tally, rows: Tables, folders: Iterable[str]
) -> None:
    db.executemany(f"INSERT OR IGNORE INTO folders VALUES ({stream:d}, ?)", zip(folders))
    named = [text or None for text in (facts.project, facts.root, facts.branch, facts.title)]
    extent = [int(epoch(time)) or None for time in (tally.first, tally.last)]
    db.execute(_SESSION, (*named, *extent, facts.turn, facts.calls, stream))
    # In the table's own order, which fills its pages.
    db.executemany(_USAGE, [(stream, *row) for _, row in sorted(rows.usage.items())])
    db.executemany(_FINDING, [(stream, *row, row.label) for row in rows.findings])


def replace_concluded(db: sqlite3.Connection, stream: int, rows: Iterable[FindingRow]) -> None:
    db.execute(f"DELETE FROM findings WHERE stream = ? AND kind IN {CONCLUDED}", (stream,))
    db.executemany(_FINDING, [(stream, *row, row.label) for row in rows])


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


class Used(NamedTuple):
    """Responses that are priced alike."""

    model: str
    day: str
    context: int
    responses: int
    input: int | None
    """None if their tokens are not on record."""
    output: int
    cache_read: int
    cache_write: int
    cache_write_1h: int
    cost: float | None
    """As the client wrote it."""
    inexact: int
    worked: int
    waited: int
    missed: int = 0
    """The tokens that had dropped out of the cache."""


_SESSIONS = """
    SELECT stream, agent, name, ifnull(project, ''), ifnull(root, ''), ifnull(branch, ''), ifnull(title, ''),
        started, ended, turns, 1 FROM sessions
    UNION ALL SELECT id, agent, name, ifnull(json_extract(CAST(facts AS TEXT), '$.project'), ''),
        ifnull(json_extract(CAST(facts AS TEXT), '$.root'), ''), '', '', NULL, NULL, 0, 0
    FROM streams WHERE EXISTS (SELECT 1 FROM spend WHERE stream = id AND responses) AND id IN (
        SELECT id FROM streams WHERE parent != '' EXCEPT SELECT stream FROM members WHERE stream != session
    )
"""
_VERSIONS = """
    SELECT session, printf('%d %d', sum(revision), sum(size))
    FROM members JOIN streams ON id = stream GROUP BY 1
"""
_USED = """
    SELECT stream, model, iif(slot, date(slot, 'unixepoch', 'localtime'), ''), context, sum(responses),
        iif(context = -2, NULL, sum(input)), sum(output),
        sum(cache_read), sum(cache_write), sum(cache_write_1h),
        iif(context = -1, sum(cost), NULL), sum(inexact), sum(worked), sum(waited), sum(missed)
    FROM spend WHERE responses AND slot >= ?1 AND slot < ?2 AND {} GROUP BY 1, 2, 3, 4
"""
_FROM_JSON = ", ".join(f"json_extract(value, '$[{n}]')" for n in range(2 + len(FindingRow._fields)))
# A finding belongs to the model (?3) of the last response by then, which is looked up only in a stream that
# has several. Of a turn's rows, the one with most context is the response, and the others are work beside it.
_LABELS = """
    SELECT stream, group_concat(label, ' '), min(turn) FILTER (WHERE label != 'failure' AND turn)
    FROM {} AS found WHERE label != ?7 AND ifnull(time, 0) BETWEEN ?1 AND ?2 - 1 AND {} AND (?3 ISNULL OR
        +stream IN (SELECT stream FROM spend GROUP BY 1 HAVING min(model = ?3))
        OR stream IN (SELECT stream FROM spend WHERE model = ?3) AND ?3 = (
            SELECT model FROM usage WHERE stream = found.stream
                AND iif(found.turn ISNULL, turn ISNULL AND time <= found.time, turn <= max(found.turn, 1))
            ORDER BY ifnull(turn, time) DESC, input + cache_read + cache_write DESC LIMIT 1
        )
    ) GROUP BY stream
"""
_UNJUDGED = "(kind != 'correction' OR key NOT IN (SELECT key FROM judged))"
_STANDING = f"NOT copy AND NOT (stream IN replaced AND kind IN {CONCLUDED}) AND {_UNJUDGED}"
# The table is counted apart from what stands in for some of it, in its own order, which saves sorting it.
_TROUBLE = f"""
    WITH live (stream, {_OF_FINDING}) AS (SELECT {_FROM_JSON} FROM json_each(?4)),
    replaced AS (SELECT value FROM json_each(?5)),
    judged (session, {_OF_FINDING}) AS (SELECT {_FROM_JSON} FROM json_each(?6)),
    instead (stream, time, turn, label) AS (
        SELECT min(stream), time, turn, label FROM live
        WHERE NOT EXISTS (SELECT 1 FROM findings WHERE key = live.key AND NOT copy AND stream NOT IN replaced)
            AND {_UNJUDGED} GROUP BY key
        UNION ALL SELECT stream, time, turn, label
        FROM judged JOIN sessions ON sessions.name = session WHERE judged.name != ''
    )
    {_LABELS.format("findings", _STANDING)} UNION ALL {_LABELS.format("instead", "1")}
"""


def read_sessions(db: sqlite3.Connection) -> list[StoredSession]:
    return list(map(StoredSession._make, db.execute(_SESSIONS)))


def read_versions(db: sqlite3.Connection) -> dict[int, str]:
    """Each session's, which changes when any of its streams does."""
    return dict(db.execute(_VERSIONS))


def version_of(family: Sequence[StreamRow]) -> str:
    """What `read_versions` gives for a session with these streams."""
    return f"{sum(row.revision for row in family)} {sum(row.size for row in family)}"


def read_used(db: sqlite3.Connection, window: Window, where: str = "1") -> list[tuple[int, Used]]:
    """By stream and less copies, the rows of `spend` that meet a condition in SQL."""
    return [(row[0], Used._make(row[1:])) for row in db.execute(_USED.format(where), window)]


def read_trouble(
    db: sqlite3.Connection,
    window: Window,
    model: str | None,
    live: Mapping[int, list[FindingRow]],
    judged: Sequence[tuple[str, FindingRow]],
    left_out: str,
) -> list[tuple[int, str, int | None]]:
    """A stream, the labels of its findings, and the first turn at fault. A stream can have two rows.

    `live` has, by stream, what a write-up would conclude now, in place of what the last one did. `judged`
    has a model's verdicts, each with its session's id. One with no name is no correction. `left_out` is
    a label that is not wanted.
    """
    now = [(stream, *row, row.label) for stream, found in live.items() for row in found]
    verdicts = [(session, *row, row.label) for session, row in judged]
    given = map(json.dumps, (now, [*live], verdicts))
    return db.execute(_TROUBLE, (*window, model, *given, left_out)).fetchall()


def read_each(db: sqlite3.Connection, kind: type[Row]) -> Iterator[tuple[int, Row]]:
    """Every row of `usage` or `findings` but the copies, oldest first, with its session's stream."""
    table = "usage" if kind is UsageRow else "findings"
    query = f"SELECT session, {', '.join(kind._fields)} FROM {table} JOIN members USING (stream)"
    for session, *row in db.execute(f"{query} WHERE NOT copy ORDER BY time, key"):
        yield session, kind._make(row)
