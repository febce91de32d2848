"""Reads the sessions that have changed, and keeps their episodes until the model has seen them."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime

from debriefd.config import Config
from debriefd.core.errors import Problem
from debriefd.core.options import FOREVER
from debriefd.core.text import digest, epoch, iso_time
from debriefd.ingest.listing import Listed, list_sessions, originals_first
from debriefd.ingest.loading import load_session
from debriefd.ingest.stored import _part
from debriefd.outputs.index.writer import entry_for
from debriefd.outputs.log.entries import LogEntry
from debriefd.outputs.log.writer import read_entries
from debriefd.processors.session import Session
from debriefd.reflect.catchup import remarks_of
from debriefd.reflect.causes.given import files_met, with_files
from debriefd.reflect.causes.types import Remark
from debriefd.reflect.judge.cases import Withheld
from debriefd.reflect.judge.episodes import episodes_of
from debriefd.sources.base import Identity
from debriefd.sources.projects import project_of
from debriefd.store.exclusions import Exclusions
from debriefd.store.journal import Damaged, fingerprint
from debriefd.store.ledger import FORGOTTEN, Ledger
from debriefd.store.reader import StoreReader
from debriefd.store.records import StreamRow
from debriefd.store.verdicts import Origin, SessionRead, Verdicts

Steps = Callable[[str, int, int], None]
"""Takes what is being done, how many of its parts are done, and how many it has."""

_READING = "Reading messages"
_SESSIONS_A_WRITE = 50


@dataclass(frozen=True)
class _Source:
    """Where a session can be read: its journal, its transcript, or both."""

    identity: Identity
    path: str
    folder: str
    stamp: str
    journal: StreamRow | None
    has_transcript: bool


def gather(
    config: Config, ledger: Ledger, kept: Verdicts, judge: str, now: datetime, steps: Steps
) -> tuple[Withheld, list[str]]:
    """Bring `kept` up to date for this `judge`. Gives what may not be sent, and what went wrong.

    With no judge it keeps no episode, and reads only the sessions that the log names.
    """
    oldest = _apply_retention(config, kept, now)
    exclusions, listed, marks = Exclusions(config, ledger), list_sessions(config), kept.marks()
    named = {entry.session for entry in read_entries(config, ledger)} | set(marks if judge else ())
    recent = now.timestamp() - config.daemon.since.total_seconds()
    settings = digest(repr((judge, config.daemon.exclude, config.triggers.enabled)))
    dropped, warnings = kept.dropped(), []
    with _stored(config) as (store, rows):
        everyone = [each.identity for each in listed] + [row.identity for row in rows]
        barred = {who.id: who for who in everyone if who in exclusions}
        sources = _sources(config, listed, rows, lambda e: e.entry.mtime >= recent or e.identity.id in named)
        unread = [
            each
            for each in sources
            if judge or each.identity.id in named
            if each.identity.id not in barred and marks.get(each.identity.id) != f"{each.stamp} {settings}"
        ]
        read: list[SessionRead] = []
        for done, each in enumerate(originals_first(unread, lambda one: (one.identity, one.path))):
            steps(_READING, done, len(unread))
            try:
                session = _load(config, store, each)
            except Problem as problem:
                warnings.append(str(problem))
                continue
            who, events, mark = each.identity, session.main.events, f"{each.stamp} {settings}"
            excluded = exclusions.covers(session)
            if excluded or max((epoch(event.time) for event in events[-5:]), default=0) < oldest:
                read.append(SessionRead(Origin(who.id, who.agent, withheld=excluded), mark))
            else:
                until = dropped.get(who.id)
                episodes = [e for e in episodes_of(events if judge else ()) if not until or e.time > until]
                files = files_met(events) if episodes or not judge else []
                read.append(SessionRead(_origin(session, each), mark, episodes, files))
            if len(read) == _SESSIONS_A_WRITE:
                _keep(ledger, kept, read)
    if unread:
        _keep(ledger, kept, read)
        steps(_READING, len(unread), len(unread))
    folders = {who.cwd for who in barred.values() if exclusions.excludes(who.cwd)}
    projects = frozenset(project_of(folder).name for folder in folders)
    return Withheld(frozenset(barred), projects, oldest), warnings


def _apply_retention(config: Config, kept: Verdicts, now: datetime) -> float:
    """The daemon does so for what it stores, but may not run. Gives the oldest time that may be kept."""
    if config.retention.keep >= FOREVER:
        return float("-inf")
    oldest = now.timestamp() - config.retention.keep.total_seconds()
    for session in kept.quiet_since(iso_time(max(0, oldest))):
        kept.drop(session)
    return oldest


@contextmanager
def _stored(config: Config) -> Iterator[tuple[StoreReader | None, list[StreamRow]]]:
    """The store and its sessions. One that is out of order leaves the transcripts."""
    with ExitStack() as stack:
        store, rows = None, []
        with suppress(sqlite3.Error, Problem):
            if store := StoreReader.open(config.data_dir):
                rows = stack.enter_context(store).sessions()
        yield store, rows


def remarks_in_context(entries: Sequence[LogEntry], ledger: Ledger, kept: Verdicts) -> list[Remark]:
    """The entries as tracing takes them, each with the files that its session had met."""
    files = kept.files({entry.session for entry in entries})
    return [with_files(remark, files[remark.session]) for remark in remarks_of(entries, ledger)]


def _sources(
    config: Config, listed: list[Listed], rows: list[StreamRow], is_wanted: Callable[[Listed], bool]
) -> Iterator[_Source]:
    stored = {(row.agent, row.name): row for row in rows}
    current = fingerprint(config.settings) if stored else ""
    for each in listed:
        row = stored.pop((each.identity.agent, each.identity.id), None)
        if row and row.expired and row.stamp == each.entry.stamp:
            continue
        if row or is_wanted(each):
            is_current = row and (row.stamp, row.fingerprint) == (each.entry.stamp, current)
            where = (each.entry.path, str(each.root), each.entry.stamp)
            yield _Source(each.identity, *where, row if is_current else None, True)
    for row in (row for row in stored.values() if row.revision and not row.expired):
        yield _Source(row.identity, row.path, row.root, row.stamp or str(row.revision), row, False)


def _load(config: Config, store: StoreReader | None, source: _Source) -> Session:
    if store and source.journal:
        with suppress(Damaged, sqlite3.Error), store.snapshot():
            family = store.family(source.identity.agent, source.identity.id)
            streams = [_part(store, row).current for row in family]
            if streams:
                return Session(streams[0], streams[1:])
    if not source.has_transcript:
        raise Problem(f"the transcript of {source.identity.id} is deleted, and the stored copy is damaged")
    return load_session(source.path, config)


def _origin(session: Session, source: _Source) -> Origin:
    who, facts, indexed = source.identity, session.main.facts, entry_for(session, source.folder)
    return Origin(
        *(who.id, who.agent, facts.project, facts.root, who.cwd),
        folder=source.folder,
        path=source.path,
        size=indexed.size,
        reach=indexed.reach,
        request=indexed.context,
    )


def _keep(ledger: Ledger, kept: Verdicts, read: list[SessionRead]) -> None:
    """Under the ledger's lock, so that a session which is forgotten meanwhile does not come back."""
    with ledger.writing():
        forgotten = ledger.all(FORGOTTEN)
        kept.add(each for each in read if f"{each.origin.agent}:{each.origin.id}" not in forgotten)
    read.clear()
