"""Reads the session tables of an OpenCode database, and nothing else in it: it also holds logins."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import quote

from debriefd.core.files import stat_of
from debriefd.core.text import dig, items, string
from debriefd.sources.base import SourceError
from debriefd.sources.jsonl import MAX_LINE, object_in
from debriefd.sources.opencode import messages
from debriefd.sources.opencode.messages import Info, Message, Row, Transcript, millis, parse

# `octet_length` need not load the value.
_BYTES = "octet_length(data)" if sqlite3.sqlite_version_info >= (3, 43) else "length(CAST(data AS BLOB))"
_DATA = f"CASE WHEN {_BYTES} <= {MAX_LINE} THEN CAST(data AS BLOB) END"
_PATIENCE = 0.25
_INSTRUCTED = """
    SELECT initial_values, (
        SELECT rowid FROM session_message
        WHERE session_id = state.session_id AND seq >= epoch_start AND type = 'assistant' ORDER BY seq LIMIT 1
    ) FROM instruction_state AS state WHERE session_id = ?
"""


class Schema(NamedTuple):
    sessions: str
    messages: str
    order: str
    """The column that orders a session's messages. Ids hold a clock that wraps, so they only break ties."""
    parts: str = ""

    @property
    def tables(self) -> list[str]:
        return [name for name in (self.sessions, self.messages, self.parts) if name]


V1 = Schema("session", "message", "time_created", "part")
V2 = Schema("session_v2", "session_message", "seq")
_INSTRUCTIONS = ("instruction_state", "instruction_blob")
_READABLE = frozenset({*V1.tables, *V2.tables, *_INSTRUCTIONS, "sqlite_master"})

Signature = tuple[tuple[int, int, int] | None, ...]


def file_signature(path: str) -> tuple[int, int, int] | None:
    """A file's modification time, size and inode; None if it is missing or empty."""
    status = stat_of(path)
    return (status.st_mtime_ns, status.st_size, status.st_ino) if status and status.st_size else None


def signature(path: str) -> Signature:
    """Changes with each commit. A reader touches only `-shm`, and at most creates an empty `-wal`."""
    return file_signature(path), file_signature(f"{os.path.realpath(path)}-wal")


def explain(error: sqlite3.Error) -> str:
    name = getattr(error, "sqlite_errorname", "")
    if name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_PROTOCOL")):
        return "the database is locked by another program"
    if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
        return f"the database is corrupt ({error})"
    if name in ("SQLITE_ERROR", "SQLITE_AUTH"):
        return _unknown_schema(str(error))
    return f"the database cannot be read ({error})"


def _unknown_schema(detail: str) -> str:
    return f"the database has an unknown schema ({detail}); a newer debriefd may read it"


def _list_in(column: object) -> list[Any]:
    return items(object_in(f'{{"list": {string(column)}}}').get("list"))


def _authorise(action: int, table: str | None, *_: object) -> int:
    is_denied = action == sqlite3.SQLITE_READ and table not in _READABLE
    return sqlite3.SQLITE_DENY if is_denied else sqlite3.SQLITE_OK


@contextmanager
def snapshot(path: str) -> Iterator["Database"]:
    """The database as of one commit. Raises `SourceError` or `OSError`, never SQLite's own errors.

    No connection outlives its read, so the client's checkpoints never wait on us for long.
    """
    real = os.path.realpath(path)
    os.stat(real)
    if not os.path.isfile(real):
        raise SourceError("not a regular file")
    before = file_signature(real)
    # With no journal, nobody has it open. Reading it as immutable then leaves no side files behind.
    unused = not any(os.path.exists(real + side) for side in ("-wal", "-journal"))
    uri = f"file:{quote(os.fsencode(real))}?mode=ro{'&immutable=1' if unused else ''}"
    try:
        with closing(sqlite3.connect(uri, uri=True, timeout=_PATIENCE, isolation_level=None)) as connection:
            connection.text_factory = lambda data: data.decode("utf-8", "replace")
            connection.set_authorizer(_authorise)
            connection.execute("BEGIN")
            database = Database(connection)
            try:
                yield database
            finally:
                # A query that was not run to its end would keep its lock even after the connection is closed.
                for stream in database.streams:
                    stream.close()
    except sqlite3.Error as error:
        raise SourceError(explain(error)) from None
    finally:
        if unused and file_signature(real) != before:
            raise SourceError("the database changed while it was being read")


class Database:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self.streams: list[sqlite3.Cursor] = []
        tables = {name for (name,) in self.all("SELECT name FROM sqlite_master WHERE type = 'table'")}
        self._has_instructions = tables.issuperset(_INSTRUCTIONS)
        self.schemas = [schema for schema in (V2, V1) if tables.issuperset(schema.tables)]
        # A new database has no tables at first, then only its list of migrations.
        if not self.schemas and any("migration" not in name and "sqlite_" not in name for name in tables):
            raise SourceError(_unknown_schema("no session tables"))

    def all(self, query: str, *values: object) -> list[Any]:
        return self._connection.execute(query, values).fetchall()

    def sessions(self, schema: Schema, where: str = "", *values: object) -> list[tuple[Info, object]]:
        """Each session, and when its own row was last written."""
        columns = "id, parent_id, directory, title, time_created, time_updated"
        rows = self.all(f"SELECT {columns} FROM {schema.sessions} {where}", *values)
        return [
            (Info(string(id), string(parent), string(directory), string(title), millis(created)), updated)
            for id, parent, directory, title, created, updated in rows
        ]

    def find(self, id: str) -> tuple[Schema, Info] | None:
        """An upgrade leaves a session in both sets of tables: 2.x's count, unless 1.x has gone on since."""
        found = [(each, info) for each in self.schemas for info, _ in self.sessions(each, "WHERE id = ?", id)]
        if len(found) > 1 and self._latest(V1, id) > self._latest(V2, id):
            return found[-1]
        return found[0] if found else None

    def _latest(self, schema: Schema, id: str) -> int:
        query = f"SELECT max(time_created) FROM {schema.messages} WHERE session_id = ?"
        return millis(self.all(query, id)[0][0])

    def last(self, schema: Schema, id: str, most: int) -> list[tuple[object, object]]:
        """The order and id of a session's last messages, the newest first."""
        query = f"SELECT {schema.order}, id FROM {schema.messages} WHERE session_id = ?"
        return self.all(f"{query} ORDER BY {schema.order} DESC LIMIT {most}", id)

    def stands(self, schema: Schema, edge: tuple[object, object], limit: object) -> bool:
        """Whether the message that began a tail is still there, and no later than the one that does now."""
        query = f"SELECT 1 FROM {schema.messages} WHERE {schema.order} = ? AND id = ?"
        return bool(self.all(f"{query} AND {schema.order} <= ?", *edge, limit))

    def totals(self, schema: Schema, id: str, start: object, end: object) -> list[tuple[int, int, object]]:
        """For the messages in a range, and for their parts: how many, their bytes, and their last update."""
        totals = f"SELECT count(*), coalesce(sum({_BYTES}), 0), max(time_updated) FROM"
        chosen = f"{schema.messages} WHERE session_id = ? AND {schema.order} >= ? AND {schema.order} < ?"
        queries = [f"{totals} {chosen}"]
        if schema.parts:
            queries.append(f"{totals} {schema.parts} WHERE message_id IN (SELECT id FROM {chosen})")
        return [self.all(query, id, start, end)[0] for query in queries]

    def children(self, id: str) -> list[str]:
        rows = (row for schema in self.schemas for row in self.sessions(schema, "WHERE parent_id = ?", id))
        return sorted({info.id for info, _ in rows})

    def transcript(self, id: str) -> Transcript:
        found = self.find(id)
        if found is None:
            raise SourceError("the database has no such session")
        schema, info = found
        if schema is V1:
            with suppress(sqlite3.OperationalError):  # Not every version has the column.
                ((rules,),) = self.all("SELECT permission FROM session WHERE id = ?", id)
                info = info._replace(scripted=messages.forbids_questions(_list_in(rules)))
        return Transcript(schema.messages, info, partial(self._rows, schema, id))

    def _instructed(self, session: str) -> tuple[int, str]:
        """The rowid of the first response that had 2.x's present instructions, and their hash."""
        if self._has_instructions:
            with suppress(sqlite3.OperationalError):  # The messages can be read without them.
                for values, rowid in self.all(_INSTRUCTED, session):
                    return rowid, string(object_in(values).get("core/instructions"))
        return 0, ""

    def _instructions(self, hash: str) -> list[tuple[str, str]]:
        with suppress(sqlite3.OperationalError):
            for (value,) in self.all("SELECT value FROM instruction_blob WHERE hash = ?", hash):
                files = (file for file in _list_in(value) if string(dig(file, "path")))
                return [(file["path"], string(file.get("content"))) for file in files]
        return []

    def _rows(self, schema: Schema, session: str, since: int) -> Iterator[Row]:
        stream = self._connection.execute(
            f"SELECT {schema.order}, id, rowid FROM {schema.messages}"
            f" WHERE session_id = ? AND {schema.order} >= ? ORDER BY {schema.order}, id",
            (session, since),
        )
        self.streams.append(stream)
        instructed, hash = self._instructed(session) if schema is V2 else (0, "")
        for order, id, rowid in stream:
            if type(order) is not int:
                raise SourceError(_unknown_schema(f"{schema.order} is not a whole number"))
            instructions = hash if rowid == instructed else ""
            yield Row(order, str(id), partial(self._load, schema, id, rowid, instructions))

    def _load(self, schema: Schema, id: object, rowid: int, instructions: str) -> Message:
        if schema is V2:
            ((kind, data),) = self.all(f"SELECT type, {_DATA} FROM session_message WHERE rowid = ?", rowid)
            message, parts = messages.from_flat(kind, parse(data)), []
            message.instructions = self._instructions(instructions) if instructions else []
        else:
            ((data,),) = self.all(f"SELECT {_DATA} FROM message WHERE rowid = ?", rowid)
            parts = self.all(f"SELECT time_created, {_DATA} FROM part WHERE message_id = ? ORDER BY id", id)
            parts.sort(key=lambda part: millis(part[0]))
            message = messages.from_parts(parse(data), (parse(part) for _, part in parts))
        message.size = len(data or b"") + sum(len(part or b"") for _, part in parts)
        return message
