"""Finds the session that a command was asked about, in its transcript or else in the store."""

import os
import sqlite3
from collections.abc import Callable, Iterable
from contextlib import suppress

from debriefd.config import Config
from debriefd.core.errors import Problem
from debriefd.ingest.archive import completed, kept_session
from debriefd.ingest.listing import list_under, no_sessions_here, project_sessions
from debriefd.ingest.loading import load_session
from debriefd.processors.session import Session
from debriefd.sources.registry import AGENTS, live_session, source_for
from debriefd.store.journal import Damaged
from debriefd.store.reader import StoreReader
from debriefd.store.records import StreamRow


def find_session(reference: str | None, config: Config, *, full: bool = False) -> Session:
    """The session with this id, id prefix or path; by default the live one, or the project's newest."""
    reference = reference or live_session()
    if not reference:
        here = os.getcwd()
        found = project_sessions(config, here, AGENTS[:1]) or project_sessions(config, here)
        if not found:
            raise no_sessions_here(config, here)
        return _load_whole(found[0].entry.path, config, full)
    if (
        os.sep in reference
        or os.path.lexists(reference.partition("#")[0])
        or reference.endswith((".jsonl", ".json"))
    ):
        path = os.path.abspath(os.path.expanduser(reference))
        kept = [] if os.path.exists(path) else _kept(config, StoreReader.sessions_at, path)
        if kept and not source_for(kept[0].agent).stat(path):
            return _load_kept(kept[0], config)
        return load_session(path, config, full=full)
    # Every agent puts the id in the path, so only those files need opening.
    places = [(agent, root) for agent in AGENTS for root in config.roots_of(agent)]
    faults: dict[str, str] = {}
    listed = list_under(places, faults.__setitem__, wanted=lambda path: reference in path)
    matches: dict[str, str | StreamRow] = {each.identity.id: each.entry.path for each in listed}
    if reference not in matches:
        matches = {
            row.name: row for row in _kept(config, StoreReader.sessions_by_prefix, reference)
        } | matches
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


def _kept(
    config: Config, query: Callable[[StoreReader, str], list[StreamRow]], value: str
) -> list[StreamRow]:
    """Stored sessions. A store that is out of order must not keep a transcript from being read."""
    with suppress(sqlite3.Error, Problem):
        if store := StoreReader.open(config.data_dir):
            with store:
                return query(store, value)
    return []


def _load_whole(path: str, config: Config, full: bool) -> Session:
    session = load_session(path, config, full=full)
    with suppress(sqlite3.Error, Problem, Damaged):
        if store := StoreReader.open(config.data_dir):
            with store:
                return completed(store, session, config.settings)
    return session


def _load_kept(row: StreamRow, config: Config) -> Session:
    with suppress(Damaged):
        if store := StoreReader.open(config.data_dir):
            with store:
                return kept_session(store, row, config.settings)
    raise Problem(f"the transcript of {row.name} is deleted, and the stored copy is damaged")
