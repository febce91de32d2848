"""Writes the plain tables as Parquet, for questions across machines. It only ever adds files.

The folder itself says what has been exported: a row is added unless this machine's latest row with
its key has the same content.
"""

import io
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cache, partial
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
from debriefd.processors.tables import FindingRow, UsageRow, correction_row
from debriefd.store.tables import StoredSession, read_each
from debriefd.summary.prices import Prices
from debriefd.summary.projects import project_names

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
    lock = locked(config.data_dir / "export.lock", wait=True)
    with Sessions(config) as stored, lock, stored.store.snapshot():
        part = f"machine={quote(machine, safe='')}"
        kept = {each.stream: each for each in stored.listed() if each.is_session}
        tables = {
            "sessions": _sessions(config, kept.values(), text),
            "usage": _usage(stored, kept),
            "findings": _findings(stored, kept, None),
            "corrections": _findings(stored, kept, cache(partial(_quotes, stored)) if text else lambda _: {}),
        }
        return {table: _add(folder / table / part, table, rows, now) for table, rows in tables.items()}


def _shared(session: StoredSession, key: int | str, time: int | None) -> Row:
    name = f"{key & (1 << 64) - 1:016x}" if isinstance(key, int) else key
    return {"key": name, "agent": session.agent, "session": session.id, "time": time and time * 1000}


def _sessions(config: Config, sessions: Collection[StoredSession], text: bool) -> Iterator[Row]:
    """Oldest first, as are the other tables' rows."""
    names = project_names(config, ((each.project, each.root) for each in sessions))
    for session in sorted((each for each in sessions if each.turns), key=lambda each: each.started or 0):
        yield _shared(session, f"{session.agent}:{session.id}", session.started) | {
            "ended": session.ended and session.ended * 1000,
            "project": names[session.project, session.root],
            "branch": session.branch or None,
            "turns": session.turns,
            "title": masked_again(session.title) if text else None,
        }


def _usage(stored: Sessions, kept: Mapping[int, StoredSession]) -> Iterator[Row]:
    prices = Prices(stored.config)
    for stream, row in read_each(stored.store.db, UsageRow):
        if session := kept.get(stream):
            spend = prices.of_row(row)
            own = {name: getattr(row, name) for name in ("turn", "model", *_TOKENS)}
            own |= {name: getattr(spend, name) for name in ("worked", "waited", "cost")}
            yield _shared(session, row.key, row.time) | own | {"lower_bound": spend.is_lower_bound}


def _findings(
    stored: Sessions, kept: Mapping[int, StoredSession], quotes: Callable[[int], dict[int, str]] | None
) -> Iterator[Row]:
    """The corrections if there are `quotes`, which are a stream's by their keys, and else all the others."""
    for stream, row in read_each(stored.store.db, FindingRow):
        if stream in kept and (row.kind == "correction") == bool(quotes):
            yield _shared(kept[stream], row.key, row.time) | (
                {"turn": row.turn, "trigger": row.name, "quote": quotes(stream).get(row.key)}
                if quotes
                else {name: getattr(row, name) for name in COLUMNS["findings"]}
            )


def _quotes(stored: Sessions, stream: int) -> dict[int, str]:
    concluded = (row := stored.store.stream(stream)) and last_conclusions(stored.store, row)
    return {
        correction_row(each).key: masked_again(each.quote)
        for each in (concluded.corrections if concluded else ())
        if each.moment not in stored.exclusions.deleted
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
    if not added and not known and not folder.exists():  # A query fails on a table with no file.
        _write(folder / f"day={iso_time(now)[:10]}" / name, [], schema)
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
