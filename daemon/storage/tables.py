"""Keeps the plain tables: sessions, usage and findings. `schema.py` says what their columns mean."""

import sqlite3
from collections.abc import Iterable

from debriefd.processors.base import Facts
from debriefd.processors.tables import CONCLUDED, FindingRow, Tables, UsageRow
from debriefd.sources.base import Tally
from debriefd.sources.text import epoch

TABLES = ("sessions", "usage", "findings")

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


def add_rows(db: sqlite3.Connection, stream: int, facts: Facts, tally: Tally, rows: Tables) -> None:
    named = [text or None for text in (facts.project, facts.root, facts.branch, facts.title)]
    extent = [int(epoch(time)) or None for time in (tally.first, tally.last)]
    db.execute(_SESSION, (*named, *extent, facts.turn, facts.calls, rows.client_cost, stream))
    # In the table's own order, which fills its pages.
    db.executemany(_USAGE, [(stream, *row) for row in sorted(rows.usage, key=lambda row: row.key)])
    db.executemany(_FINDING, [(stream, *row) for row in rows.findings])


def replace_concluded(db: sqlite3.Connection, stream: int, rows: Iterable[FindingRow]) -> None:
    db.execute(f"DELETE FROM findings WHERE stream = ? AND kind IN {CONCLUDED}", (stream,))
    db.executemany(_FINDING, [(stream, *row) for row in rows])
