"""Logs each correction exactly once.

A line is on disk before the ledger says so. The ledger is asked first, which is why a deleted
entry stays deleted. For a moment that the ledger does not know, the log itself is the witness:
that covers a crash between the two writes, a lost ledger, and another program's entry.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Any

from debriefd.config import Config
from debriefd.core.text import digest, epoch, iso_time
from debriefd.outputs.log.entries import (
    UNKNOWN,
    Cover,
    LogEntry,
    cover_entries,
    format_entry,
    parse_line,
    parse_log,
)
from debriefd.outputs.shared_file import SharedFile
from debriefd.processors.outcomes import Correction
from debriefd.store.ledger import Ledger

LOGGED = "logged"
"""By moment: the key of the entry that stands for it."""
CLAIMED = "log-entry"
"""By entry's key: it stands for a moment, and so is no witness of another."""
ORIGIN = "log-origin"
"""By session id: its `agent`, its project's `root`, and perhaps the `cwd` that it began in."""
PLACE = "log-place"
"""By a digest of a session and a turn of it: the key of the entry that was last logged for it."""

_MISSED = "log-missed"
"""By moment: the number of the warning that told of its entry's being gone."""

_DAY = 86400
_EDITED = 0.75
_CLOCK = re.compile(r"[T ]\d\d:\d\d(:\d\d([.,]\d+)?)?")


@dataclass(frozen=True)
class LogItem:
    agent: str
    session: str
    root: str
    """The project's root folder."""
    correction: Correction
    cwd: str = ""


def append_corrections(config: Config, ledger: Ledger, items: Sequence[LogItem]) -> int:
    """Log the moments that were never logged, and give their number. Of copies, the first item wins.

    Raises `OSError` or `sqlite3.Error` if it cannot write. It is safe to call again with the same items.
    """
    with ledger.writing():
        copies: dict[str, list[LogItem]] = {}
        for item in items:
            if ledger.get(LOGGED, item.correction.moment) is None:
                copies.setdefault(item.correction.moment, []).append(item)
        if not copies:
            return 0
        log = _log_file(config)
        witnesses = _Witnesses(ledger, log.read(), min(epoch(c[0].correction.time) for c in copies.values()))
        notes: dict[tuple[str, str], Any] = {}
        lines: dict[str, str] = {}
        for moment, same in sorted(copies.items(), key=lambda pair: pair[1][0].correction.time):
            line = _line(same[0])
            entry = parse_line(line)
            assert entry is not None
            place = digest(f"{same[0].session} {same[0].correction.turn}")
            sessions = [item.session for item in same]
            witness = witnesses.take(entry, sessions) or witnesses.replaced(entry, place)
            if witness is None:
                lines[entry.key] = line
            key = (witness or entry).key
            notes |= {(LOGGED, moment): key, (CLAIMED, key): True, (PLACE, place): key}
            for item in same:
                notes[ORIGIN, item.session] = {"agent": item.agent, "root": item.root, "cwd": item.cwd}
        if lines:
            log.append(list(lines.values()))
        ledger.update(notes)
        return len(lines)


def read_entries(config: Config, ledger: Ledger) -> list[LogEntry]:
    with ledger.writing():
        data = _log_file(config).read()
    return [*_parsed(data)]


@lru_cache(maxsize=1)
def _parsed(data: bytes) -> tuple[LogEntry, ...]:
    """Loading the lessons reads the same log twice: for what was deleted from it, and for its entries."""
    return tuple(parse_log(data))


def deleted_moments(config: Config, ledger: Ledger) -> set[str]:
    """Those that were logged, and whose entries are no longer in the log."""
    with ledger.writing():
        present = {entry.key for entry in read_entries(config, ledger)}
        return {moment for moment, key in ledger.all(LOGGED).items() if key not in present}


def warning_of_missing(ledger: Ledger, deleted: set[str]) -> str:
    """Tells of each entry once. An editor that saves an old copy looks just like a user who deletes."""
    told = ledger.all(_MISSED)
    if not (new := deleted - told.keys()):
        return ""
    ledger.update(dict.fromkeys(((_MISSED, moment) for moment in new), max(told.values(), default=0) + 1))
    return (
        f"the log is missing {len(new)} of the entries that debriefd wrote. If you deleted them, all is well."
        " If an editor saved an older copy over them, `debriefd reflect --restore` puts them back"
    )


def last_missing(ledger: Ledger, deleted: set[str]) -> set[str]:
    """The moments that the next warning would tell of, or else that the last one did."""
    told = ledger.all(_MISSED)
    last = max(told.values(), default=0)
    return deleted - told.keys() or {moment for moment in deleted if told[moment] == last}


def log_again(config: Config, ledger: Ledger, items: Sequence[LogItem]) -> int:
    with ledger.writing():
        ledger.update({(kind, item.correction.moment): None for item in items for kind in (LOGGED, _MISSED)})
        return append_corrections(config, ledger, items)


def mark_reported(config: Config, ledger: Ledger, covers: Mapping[str, Cover]) -> None:
    """Write the status and outcome of the entries with these keys, in one edit."""
    if covers:
        with ledger.writing():
            _log_file(config).edit(lambda data: cover_entries(data, covers))


def _log_file(config: Config) -> SharedFile:
    return SharedFile(config.reflection_log, config.data_dir / "reflection-log.redo")


def _line(item: LogItem) -> str:
    said = item.correction
    return format_entry(said.time or iso_time(0), said.context, said.trigger, said.quote, item.session)


class _Witnesses:
    """The entries that may already stand for a moment. Each stands for one at most."""

    def __init__(self, ledger: Ledger, log: bytes, earliest: float) -> None:
        self._ledger = ledger
        self._taken: set[str] = set()
        self._by_day: dict[float, list[tuple[float, LogEntry]]] = {}
        for entry in parse_log(log, since=iso_time(max(0, earliest - _DAY))[:10]):
            time = epoch(entry.timestamp)
            self._by_day.setdefault(time // _DAY, []).append((time, entry))

    def take(self, ours: LogEntry, sessions: list[str]) -> LogEntry | None:
        time = epoch(ours.timestamp)
        candidates = []
        for day in {time // _DAY, (time + 1) // _DAY}:
            for logged, entry in self._by_day.get(day, ()):
                if not -1 < time - logged < _DAY:
                    continue
                # The same words at the same instant are one message, though no file links the two sessions.
                if logged == time and (entry.key == ours.key or entry.quote == ours.quote):
                    self._taken.add(entry.key)
                    return entry
                if fit := _fit(entry, time - logged, ours.quote, sessions):
                    candidates.append((fit, entry))
        for _, entry in sorted(candidates, key=lambda pair: -pair[0]):
            if entry.key not in self._taken and self._ledger.get(CLAIMED, entry.key) is None:
                self._taken.add(entry.key)
                return entry
        return None

    def replaced(self, ours: LogEntry, place: str) -> LogEntry | None:
        """The entry of a like message that stood at this place, until the client deleted it in a revert."""
        key = self._ledger.get(PLACE, place)
        days = self._by_day.values() if key else ()
        earlier = (entry for day in days for _, entry in day if entry.key == key)
        like = (each for each in earlier if SequenceMatcher(None, each.quote, ours.quote).ratio() >= _EDITED)
        return next(like, None)


def _fit(entry: LogEntry, late: float, quote: str, sessions: list[str]) -> int:
    """How well an entry stands for a message sent `late` seconds after its time; 0 if it cannot.

    Others write times less exactly and ids shortened, and a fork's copy has another session.
    """
    clock = _CLOCK.search(entry.timestamp)
    grain = _DAY if not clock else 60 if not clock[1] else 1 if not clock[2] else 0.001
    if not (-0.5 if grain == 1 else -0.0005) <= late < grain - 0.0005:
        return 0
    theirs, ours = (" ".join(re.findall(r"\w+", text.casefold())) for text in (entry.quote, quote))
    alike = bool(theirs and ours) and (f" {theirs}" in f" {ours}" or f" {ours}" in f" {theirs}")
    own = any(
        id == entry.session or (len(entry.session) >= 8 and id.startswith(entry.session)) for id in sessions
    )
    possible = own or entry.session == UNKNOWN
    if (possible and alike) if grain > 1 else (possible or alike):
        return 1 + 2 * own + alike
    return 0
