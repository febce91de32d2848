"""Writes the plain tables as Parquet, for questions across machines. It only ever adds files.

The folder itself says what has been exported: a row is added unless this machine's latest row with
its key has the same content.
"""

import io
import uuid
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import quote

import orjson
import pyarrow
from pyarrow import parquet

from debriefd.config import Config
from debriefd.core.errors import Problem
from debriefd.core.files import locked, write_whole
from debriefd.core.text import iso_time, masked_again
from debriefd.ingest.sessions import Sessions
from debriefd.ingest.stored import last_conclusions
from debriefd.processors.tables import correction_row
from debriefd.store.tables import Extracts, StoredSession
from debriefd.summary.prices import prices
from debriefd.summary.projects import project_names
from debriefd.summary.session import spend_of

Row = dict[str, Any]
_TEXT, _NUMBER, _TIME = pyarrow.string(), pyarrow.int64(), pyarrow.timestamp("ms", "UTC")
_SHARED = {"key": _TEXT, "agent": _TEXT, "session": _TEXT, "time": _TIME}
_TOKENS = ("input", "output", "cache_read", "cache_write", "cache_write_1h")
COLUMNS: dict[str, dict[str, Any]] = {
    "sessions": {"ended": _TIME, "project": _TEXT, "branch": _TEXT, "turns": _NUMBER, "title": _TEXT},
    "usage": {
        "turn": _NUMBER,
        "model": _TEXT,
        **dict.fromkeys((*_TOKENS, "worked", "waited"), _NUMBER),
        "cost": pyarrow.float64(),
        "lower_bound": pyarrow.bool_(),
    },
    "findings": {"turn": _NUMBER, "kind": _TEXT, "name": _TEXT, "severity": _TEXT, "certainty": _TEXT},
    "corrections": {"turn": _NUMBER, "trigger": _TEXT, "quote": _TEXT},
}
"""Each table's own, besides those that all share."""
_STAMPS = {"digest": _NUMBER, "exported": _TIME}


def export(config: Config, folder: Path, machine: str, now: float, *, text: bool) -> dict[str, int]:
    """Gives how many rows each table has gained. Raises `Problem`."""
    with (
        Sessions(config) as stored,
        locked(config.data_dir / "export.lock", wait=True),
        stored.store.snapshot(),
    ):
        rows = _Rows(stored, text)
        part = f"machine={quote(machine, safe='')}"
        return {table: _add(folder / table / part, table, getattr(rows, table)(), now) for table in COLUMNS}


class _Rows:
    """Each table's rows, oldest first."""

    def __init__(self, stored: Sessions, text: bool) -> None:
        self._config, self._store, self._exclusions, self._text = (
            stored.config,
            stored.store,
            stored.exclusions,
            text,
        )
        self._kept = {each.stream: each for each, _ in stored.listed()}

    def _shared(self, session: StoredSession, key: object, time: int | None) -> Row:
        name = f"{key & (1 << 64) - 1:016x}" if isinstance(key, int) else key
        return {
            "key": name,
            "agent": session.agent,
            "session": session.id,
            "time": time and time * 1000,
        }

    def sessions(self) -> Iterator[Row]:
        names = project_names(self._config, ((each.project, each.root) for each in self._kept.values()))
        for session in sorted(self._kept.values(), key=lambda each: each.started or 0):
            if session.turns:
                yield self._shared(session, f"{session.agent}:{session.id}", session.started) | {
                    "ended": session.ended and session.ended * 1000,
                    "project": names[session.project, session.root],
                    "branch": session.branch or None,
                    "turns": session.turns,
                    "title": masked_again(session.title) if self._text else None,
                }

    def usage(self) -> Iterator[Row]:
        rates = prices(self._config)
        for stream, row in Extracts(self._store.db).usage():
            if session := self._kept.get(stream):
                spend = spend_of(row, rates)
                yield self._shared(session, row.key, row.time) | {
                    **{name: getattr(row, name) for name in ("turn", "model", *_TOKENS)},
                    "worked": spend.worked,
                    "waited": spend.waited,
                    "cost": spend.cost,
                    "lower_bound": spend.is_lower_bound,
                }

    def findings(self) -> Iterator[Row]:
        for stream, row in Extracts(self._store.db).findings():
            if row.kind != "correction" and (session := self._kept.get(stream)):
                own = {name: getattr(row, name) for name in COLUMNS["findings"]}
                yield self._shared(session, row.key, row.time) | own

    def corrections(self) -> Iterator[Row]:
        quotes: dict[int, dict[int, str]] = {}
        for stream, row in Extracts(self._store.db).findings():
            if row.kind == "correction" and (session := self._kept.get(stream)):
                if stream not in quotes:
                    quotes[stream] = self._quotes(stream) if self._text else {}
                own = {"turn": row.turn, "trigger": row.name, "quote": quotes[stream].get(row.key)}
                yield self._shared(session, row.key, row.time) | own

    def _quotes(self, stream: int) -> dict[int, str]:
        row = self._store.stream(stream)
        concluded = row and last_conclusions(self._store, row)
        return {
            correction_row(each).key: masked_again(each.quote)
            for each in (concluded.corrections if concluded else ())
            if each.moment not in self._exclusions.deleted
        }


def _add(folder: Path, table: str, rows: Iterable[Row], now: float) -> int:
    schema = pyarrow.schema(_SHARED | COLUMNS[table] | _STAMPS)
    known, newest = _exported(folder)
    # Later than every earlier export, whatever the clock has done.
    exported, added = max(int(now * 1000), newest + 1), 0
    name = f"{exported}-{uuid.uuid4().hex[:8]}.parquet"
    for day, own in groupby(rows, lambda row: iso_time((row["time"] or 0) / 1000)[:10]):
        stamped: list[Row] = [row | {"digest": _digest(row), "exported": exported} for row in own]
        if new := [row for row in stamped if known.get(row["key"]) != row["digest"]]:
            _write(folder / f"day={day}" / name, new, schema)
            added += len(new)
    if not added and not known and not folder.exists():
        _write(
            folder / f"day={iso_time(now)[:10]}" / name, [], schema
        )  # A query fails on a table with no file.
    return added


def _write(path: Path, rows: list[Row], schema: Any) -> None:
    data = io.BytesIO()
    parquet.write_table(pyarrow.Table.from_pylist(rows, schema), data, compression="zstd")
    write_whole(path, data.getvalue())


def _digest(row: Row) -> int:
    return int.from_bytes(blake2b(orjson.dumps(row), digest_size=8).digest(), signed=True)


def _exported(folder: Path) -> tuple[dict[str, int], int]:
    """The digest of each key's latest row, and the time of the latest export."""
    files = []
    for path in folder.glob("day=*/*.parquet"):
        try:
            with parquet.ParquetFile(path) as file:
                table = file.read(["key", *_STAMPS])
            if len(table):
                files.append((table["exported"][0].value, table))
        except (pyarrow.ArrowException, KeyError):
            raise Problem(f"{path} is damaged, or is not from `debriefd export`: move it away") from None
    known: dict[str, int] = {}
    for _, table in sorted(files, key=lambda each: each[0]):
        known.update(zip(table["key"].to_pylist(), table["digest"].to_pylist(), strict=True))
    return known, max((time for time, _ in files), default=0)
