"""Keeps a small file of notes on each session, and a page for each that a report links to.

A session is read again only when it has changed, and its notes outlive its transcript.
"""

import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import orjson

from debriefd.config import Config
from debriefd.core.errors import Problem, internal_error, reason
from debriefd.core.files import file_name, write_whole
from debriefd.core.text import digest
from debriefd.ingest.listing import list_sessions
from debriefd.ingest.loading import load_session
from debriefd.ingest.stored import kept_session
from debriefd.outputs.report.page import render_session_page
from debriefd.processors.session import Session
from debriefd.reflect.errors.notes import Lead, SessionNotes, notes_of
from debriefd.reflect.errors.stumbles import Stumble
from debriefd.reflect.report.excerpts import keep_only
from debriefd.reflect.worktrees import with_project_roots
from debriefd.sources.base import Identity
from debriefd.sources.registry import source_for
from debriefd.store.exclusions import Exclusions
from debriefd.store.journal import Damaged, fingerprint
from debriefd.store.ledger import Ledger
from debriefd.store.reader import StoreReader
from debriefd.store.write_ups import note_reports_folder, remove_files
from debriefd.summary.session import figures_of


@dataclass(frozen=True)
class _Saved:
    stamp: str
    """Of the transcript, and of the code and settings that read it."""
    active: float
    notes: SessionNotes | None
    """None for a session that turned out to be excluded."""


class _Found(NamedTuple):
    who: Identity
    transcript: str
    stamp: str
    active: float


class Notebook:
    """The notes on all sessions, as of when this was made."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._folder = config.data_dir / "notes"
        self._saved = {path: saved for path in self._folder.glob("*/*.json") if (saved := _load(path))}
        self._code = fingerprint(config.settings)
        self.warnings: list[str] = []

    @property
    def everything(self) -> list[SessionNotes]:
        """In the order in which they were left, so an original comes before its fork."""
        return [each.notes for each in sorted(self._saved.values(), key=lambda s: s.active) if each.notes]

    def sessions(self, ledger: Ledger) -> list[SessionNotes]:
        """Those that are neither forgotten nor excluded."""
        exclusions = Exclusions(self._config, ledger)
        kept = with_project_roots(self.everything)
        return [
            each for each in kept if _identity(each) not in exclusions and not exclusions.excludes(each.root)
        ]

    def catch_up(
        self, ledger: Ledger, now: float, progress: Callable[[int, int], None] | None = None
    ) -> None:
        """Take notes on what is new or changed, and drop those that are forgotten or past retention."""
        exclusions = Exclusions(self._config, ledger)
        oldest = now - self._config.retention.keep.total_seconds()
        version = f"{self._code} {digest(repr(self._config.daemon.exclude))}"
        with self._store() as store:
            found, expired = self._survey(store, now - self._config.daemon.since.total_seconds())
            for path, saved in list(self._saved.items()):
                forgotten = saved.notes and exclusions.is_forgotten(_identity(saved.notes))
                if forgotten or saved.active < oldest or path in expired:
                    self._remove(path)
            due = {
                path: each
                for path, each in found.items()
                if path not in self._saved or self._saved[path].stamp != f"{each.stamp} {version}"
                if each.active >= oldest and path not in expired and each.who not in exclusions
            }
            for done, (path, each) in enumerate(due.items(), 1):
                with self._warning():
                    session = self._read(store, each.who, each.transcript)
                    saved = _Saved(f"{each.stamp} {version}", each.active, None)
                    self._keep(path, saved, None if exclusions.covers(session) else session)
                if progress:
                    progress(done, len(due))
        self.scrub_reports()

    def _survey(self, store: StoreReader | None, recent: float) -> tuple[dict[Path, _Found], set[Path]]:
        """By their notes' path: the sessions that are recent or stored unnoted, and those that expired."""
        rows = {}
        with suppress(sqlite3.Error):
            rows = {self._path(row.agent, row.name): row for row in (store.sessions() if store else ())}
        found = {
            path: _Found(row.identity, row.path, row.stamp, row.active)
            for path, row in rows.items()
            if row.revision and (row.active >= recent or path not in self._saved)
        }
        for entry, who, _ in list_sessions(self._config):
            if (path := self._path(who.agent, who.id)) in found or entry.mtime >= recent:
                found[path] = _Found(who, entry.path, entry.stamp, entry.mtime)
        resumed = {path for path in found.keys() & rows.keys() if found[path].stamp != rows[path].stamp}
        return found, {path for path, row in rows.items() if row.expired} - resumed

    def pages(self, sessions: Collection[SessionNotes]) -> dict[str, Path]:
        """By mark, the page of each session that has one or can still be given one."""
        paths = {each.mark: self._page(self._path(each.agent, each.id)) for each in sessions}
        for notes, session in self.reread(each for each in sessions if not paths[each.mark].exists()):
            with self._warning():
                self._write_page(paths[notes.mark], session)
        return {mark: path for mark, path in paths.items() if path.exists()}

    def reread(self, sessions: Iterable[SessionNotes]) -> Iterator[tuple[SessionNotes, Session]]:
        """Those whose transcript or journal is still there."""
        with self._store() as store:
            for notes in sessions:
                with suppress(Problem):
                    yield notes, self._read(store, _identity(notes), notes.path)

    def remove(self, agent: str, session: str) -> None:
        self._remove(self._path(agent, session))

    def _remove(self, path: Path) -> None:
        self._saved.pop(path, None)
        with self._warning():
            remove_files([path, self._page(path)])

    def scrub_reports(self) -> None:
        """Take out of earlier reports what they show of sessions that have no notes any more."""
        marks = {each.mark for each in self.everything}
        for report in self._config.reflection_reports.glob("*.html"):
            with self._warning():
                page = report.read_bytes()
                if (scrubbed := keep_only(page, marks)) != page:
                    write_whole(report, scrubbed)

    def _keep(self, path: Path, saved: _Saved, session: Session | None) -> None:
        notes = notes_of(session) if session else None
        if notes and (before := self._saved.get(path)) and before.notes and before.notes.root:
            # Its worktree may be gone by now.
            notes = replace(notes, project=before.notes.project, root=before.notes.root)
        self._saved[path] = replace(saved, notes=notes)
        write_whole(path, orjson.dumps(self._saved[path]), sync=False)
        page = self._page(path)
        if not session:
            page.unlink(missing_ok=True)
        elif page.exists() or (session.conclusions.corrections and not session.gone):
            self._write_page(page, session)

    def _write_page(self, path: Path, session: Session) -> None:
        note_reports_folder(self._config)
        page = render_session_page(session, figures_of(self._config, session))
        write_whole(path, page.encode(errors="replace"), sync=False)

    def _read(self, store: StoreReader | None, who: Identity, path: str) -> Session:
        """From the journal, which is quicker, if it is current or is all that is left."""
        entry = source_for(who.agent).stat(path)
        with suppress(sqlite3.Error, Damaged):
            row = store.stream_of(who) if store else None
            serves = row and (entry is None or (row.stamp, row.fingerprint) == (entry.stamp, self._code))
            if store and row and serves and row.revision and not row.expired:
                return replace(kept_session(store, row, self._config.settings), gone=entry is None)
        return load_session(path, self._config)

    @contextmanager
    def _store(self) -> Iterator[StoreReader | None]:
        """A store that is out of order must not keep transcripts from being read."""
        store = None
        with suppress(sqlite3.Error, Problem):
            store = StoreReader.open(self._config.data_dir)
        try:
            yield store
        finally:
            if store:
                store.close()

    @contextmanager
    def _warning(self) -> Iterator[None]:
        try:
            yield
        except (OSError, Problem) as error:
            self.warnings.append(reason(error))
        except Exception as error:  # One bad session must not stop the others.
            self.warnings.append(internal_error(error))

    def _path(self, agent: str, session: str) -> Path:
        return self._folder / agent / f"{file_name(session)}.json"

    def _page(self, notes: Path) -> Path:
        return self._config.reports_dir / notes.parent.name / f"{notes.stem}.html"


def _identity(notes: SessionNotes) -> Identity:
    return Identity(notes.agent, notes.id, cwd=notes.cwd)


def _load(path: Path) -> _Saved | None:
    """None if it is damaged, so that the session is read again."""
    try:
        saved = orjson.loads(path.read_bytes())
        if notes := saved["notes"]:
            notes["stumbles"] = [Stumble(**each) for each in notes["stumbles"]]
            notes["leads"] = [Lead(**each) for each in notes["leads"]]
        return _Saved(saved["stamp"], saved["active"], notes and SessionNotes(**notes))
    except (OSError, ValueError, KeyError, TypeError):
        return None
