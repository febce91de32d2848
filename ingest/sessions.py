"""The one way to get at sessions: `Sessions` for what is stored, and `find_session` for one that is named.

`Sessions` gives nothing that is excluded or forgotten. The readers are imported only when one is needed, as
most queries load no session.
"""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import cached_property

from debriefd.config import Config
from debriefd.core.errors import Problem
from debriefd.ingest.listing import list_sessions, no_sessions_here, project_sessions
from debriefd.ingest.upgrade import upgrade_if_free
from debriefd.processors.session import Session
from debriefd.reflect.verdicts import Verdict, judged, verdicts_of
from debriefd.sources.base import Identity
from debriefd.sources.registry import AGENTS, live_session, source_for
from debriefd.store.exclusions import Exclusions
from debriefd.store.journal import Damaged
from debriefd.store.reader import StoreReader
from debriefd.store.records import StreamRow
from debriefd.store.tables import StoredSession, read_sessions


class Sessions(AbstractContextManager["Sessions"]):
    """The stored sessions that may be shown. No store is no sessions."""

    def __init__(self, config: Config) -> None:
        upgrade_if_free(config)
        self.config, self.exclusions = config, Exclusions(config)
        self.store = StoreReader.open(config.data_dir)
        """A query that is put to this itself must leave out the `hidden` streams."""

    def __exit__(self, *_: object) -> None:
        self.store.close()

    @cached_property
    def hidden(self) -> set[int]:
        return self.exclusions.hidden_streams(self.store)

    @cached_property
    def verdicts(self) -> dict[str, Verdict]:
        return verdicts_of(self.config)

    def shows(self, row: StreamRow) -> bool:
        return bool(row.revision) and not row.expired and row.id not in self.hidden

    def rows(self) -> list[StreamRow]:
        """Each session's own stream, an original's before its forks'."""
        return sorted(filter(self.shows, self.store.sessions()), key=lambda row: row.id)

    def listed(self) -> list[StoredSession]:
        """As the plain tables have them."""
        return [each for each in read_sessions(self.store.db) if each.stream not in self.hidden]

    def row(self, agent: str, id: str) -> StreamRow | None:
        row = self.store.stream_of(Identity(agent, id))
        return row if row and self.shows(row) else None

    def load(self, agent: str, id: str) -> Session | None:
        """As far as it has been read, and concluded as if nothing more came. Raises `Damaged`."""
        from debriefd.ingest.stored import kept_session

        with self.store.snapshot():
            row = self.row(agent, id)
            session = kept_session(self.store, row, self.config.settings) if row else None
        return None if session is None or self.exclusions.covers(session) else judged(session, self.verdicts)

    def unwritten(self, most: int | None = None) -> Iterator[tuple[StreamRow, Session]]:
        """Those that have more than their last write-up covers, as live ones do. Newest first."""
        owners = map(self.store.session_of, sorted(self.store.unwritten(), key=lambda row: -row.active))
        for row in list({row.id: row for row in owners if row}.values())[:most]:
            with suppress(Damaged):  # The next write-up has it read again.
                if session := self.load(row.agent, row.name):
                    yield row, session

    def digests(self) -> Iterator[tuple[Identity, bytes]]:
        """What reflection needs of each session, an original's before its forks'."""
        from debriefd.reflect.digest import digest_of

        def stored(who: Identity) -> bytes | None:
            with suppress(Damaged):
                return self.store.digest(who)
            with suppress(Damaged):
                return digest_of(session) if (session := self.load(who.agent, who.id)) else None
            return None

        with self.store.snapshot():
            fresh = {row.id: (row.identity, digest_of(session)) for row, session in self.unwritten()}
            found = [(who.started, stream, who, data) for stream, (who, data) in fresh.items()]
            for who, _, stream in self.store.digests():
                is_shown = stream not in self.hidden and who not in self.exclusions
                if is_shown and stream not in fresh and (data := stored(who)):
                    found.append((who.started, stream or 0, who, data))
        return ((who, data) for _, _, who, data in sorted(found, key=lambda each: each[:2]))


def find_session(reference: str | None, config: Config, *, full: bool = False) -> Session:
    """The session with this id, id prefix or path; by default the live one, or the project's newest.

    Its transcript is read if it is there, whatever is excluded: the user has asked for this very one.
    """
    from debriefd.ingest.loading import load_session

    reference = reference or live_session()
    if not reference:
        here = os.getcwd()
        found = project_sessions(config, here, AGENTS[:1]) or project_sessions(config, here)
        if not found:
            raise no_sessions_here(config, here)
        return _load_whole(found[0].entry.path, config, full)
    is_there = os.path.lexists(reference.partition("#")[0])
    if os.sep in reference or is_there or reference.endswith((".jsonl", ".json")):
        path = os.path.abspath(os.path.expanduser(reference))
        kept = [] if os.path.exists(path) else _kept(config, "path = ?", path)
        if kept and not source_for(kept[0].agent).stat(path):
            return _load_kept(kept[0], config)
        return load_session(path, config, full=full)
    # Every agent puts the id in the path, so only those files need opening.
    faults: dict[str, str] = {}
    listed = list_sessions(config, warn=faults.__setitem__, naming=reference)
    matches: dict[str, str | StreamRow] = {each.identity.id: each.entry.path for each in listed}
    if reference not in matches:
        kept = _kept(config, "substr(name, 1, length(?1)) = ?1", reference, is_needed=not matches)
        matches = {row.name: row for row in kept} | matches
    unread = [path for path in faults if reference in os.path.basename(path)]
    if unread and not matches:
        raise Problem(f"cannot read {unread[0]}: {faults[unread[0]]}")
    match = matches[the_one(reference, matches)]
    if isinstance(match, str):
        return _load_whole(match, config, full)
    if source_for(match.agent).stat(match.path):
        with suppress(Problem):  # It may have been emptied.
            return _load_whole(match.path, config, full)
    return _load_kept(match, config)


def the_one(prefix: str, ids: Iterable[str]) -> str:
    """The id that `prefix` stands for. Raises `Problem` if there is none, or several."""
    found = sorted({id for id in ids if id.startswith(prefix)})
    if not found:
        raise Problem(f"session {prefix} not found. See `debriefd report --list`")
    if len(found) > 1 and prefix not in found:
        shown = ", ".join(found[:5]) + (", …" if len(found) > 5 else "")
        raise Problem(f"the prefix {prefix} is ambiguous: it matches {len(found)} sessions ({shown})")
    return found[0]


def _kept(config: Config, where: str, value: str, is_needed: bool = True) -> list[StreamRow]:
    """Stored sessions. A store that is out of order must not keep a transcript from being read."""
    with suppress(*() if is_needed else (sqlite3.Error, Problem, OSError)), Sessions(config) as sessions:
        return list(filter(sessions.shows, sessions.store.streams(f"parent = '' AND {where}", value)))
    return []


def _load_whole(path: str, config: Config, full: bool) -> Session:
    from debriefd.ingest.loading import load_session
    from debriefd.ingest.stored import completed

    session = load_session(path, config, full=full)
    with suppress(sqlite3.Error, Problem, OSError, Damaged), Sessions(config) as sessions:
        return judged(completed(sessions.store, session, config.settings), sessions.verdicts)
    return session


def _load_kept(row: StreamRow, config: Config) -> Session:
    with suppress(Damaged), Sessions(config) as sessions:
        if session := sessions.load(row.agent, row.name):
            return replace(session, gone=True)
        raise Problem(f"the transcript of {row.name} is deleted, and its project is excluded")
    raise Problem(f"the transcript of {row.name} is deleted, and the stored copy is damaged")
