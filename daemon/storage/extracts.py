"""Reads the plain tables row by row, for the search index and the export."""

import sqlite3
from collections.abc import Iterator

from debriefd.daemon.storage.tables import StoredSession
from debriefd.processors.tables import FindingRow, UsageRow

_SESSIONS = """
    SELECT sessions.stream, sessions.agent, sessions.name, ifnull(project, ''), ifnull(sessions.root, ''),
        ifnull(branch, ''), ifnull(title, ''), sessions.started, ended, turns, 1, own.cwd, version
    FROM (
        SELECT session, printf('%d %d %d', sum(revision), sum(size), max(active)) AS version
        FROM members JOIN streams ON id = stream GROUP BY session
    ) JOIN sessions ON sessions.stream = session JOIN streams AS own ON own.id = session
"""
_OWN = "SELECT session, {} FROM {} JOIN members USING (stream) WHERE NOT copy ORDER BY time, key"


class Extracts:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def sessions(self) -> list[tuple[StoredSession, str, str]]:
        """Each with the folder that it began in, and a version that changes when any of its streams does."""
        return [
            (StoredSession._make(row), cwd, version) for *row, cwd, version in self._db.execute(_SESSIONS)
        ]

    def usage(self) -> Iterator[tuple[int, UsageRow]]:
        """Oldest first, with no copies, and each with its session's stream. So are `findings`."""
        rows = self._db.execute(_OWN.format(", ".join(UsageRow._fields), "usage"))
        return ((session, UsageRow._make(row)) for session, *row in rows)

    def findings(self) -> Iterator[tuple[int, FindingRow]]:
        rows = self._db.execute(_OWN.format(", ".join(FindingRow._fields), "findings"))
        return ((session, FindingRow._make(row)) for session, *row in rows)
