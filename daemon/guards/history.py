"""Replays guards over the user's sessions: their transcripts, or else what the store has kept."""

import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache

from debriefd.daemon.analysis.listing import existing_ledger
from debriefd.daemon.config import Config
from debriefd.daemon.errors import Problem
from debriefd.daemon.repo.projects import project_of
from debriefd.daemon.sessions.archive import kept_session
from debriefd.daemon.sessions.copies import originals_first
from debriefd.daemon.sessions.exclusion import Unwanted
from debriefd.daemon.sessions.guarding import Guarding
from debriefd.daemon.sessions.listing import list_sessions
from debriefd.daemon.sessions.loading import load_session
from debriefd.daemon.storage.journal import Damaged
from debriefd.daemon.storage.records import tally_of
from debriefd.daemon.storage.store import StoreReader
from debriefd.processors.base import Facts
from debriefd.processors.guards.engine import in_project
from debriefd.processors.guards.guard import Guard
from debriefd.processors.guards.places import Place
from debriefd.processors.guards.record import Record, breaks_of
from debriefd.processors.session import Session
from debriefd.sources.events import Break
from debriefd.sources.text import epoch

Steps = Callable[[int, int], None]


def replay(
    config: Config, guards: Sequence[Guard], steps: Steps, warn: Callable[[str], None]
) -> list[Record]:
    """Each guard's record since its `added`. History that forks have copied counts once."""
    # The user's file and a project's may use one id.
    ids = [each.id for each in guards]
    guards = [
        each._replace(id=f"{each.id}.{n}") if each.id in ids[:n] else each for n, each in enumerate(guards)
    ]
    records = {guard.id: Record() for guard in guards}
    names = dict(zip(records, ids, strict=True))
    counted: set[tuple[str, str]] = set()
    for session, chances in _judged(config, guards, steps, warn) if guards else ():
        for sentence in session.main.facts.broken:
            warn(f"{session.main.identity.id}: {sentence}")
        new = set(chances) - counted
        counted |= new
        for id, _ in new:
            records[id].chances += 1
        for id in {id for id, _ in new}:
            records[id].sessions += 1
        for each in breaks_of(session):
            if (each.guard, each.moment) in new:
                records[each.guard].breaks.append(each._replace(guard=names[each.guard]))
    for record in records.values():
        record.breaks.sort(key=lambda each: each.time)
    return list(records.values())


def _judged(
    config: Config, guards: Sequence[Guard], steps: Steps, warn: Callable[[str], None]
) -> Iterator[tuple[Session, list[tuple[str, str]]]]:
    @cache
    def applies(folder: str) -> bool:
        name, root, _ = project_of(folder)
        return any(
            in_project(each, Place(folder, folder, "", name, root, os.path.expanduser("~")))
            for each in guards
        )

    since = min(epoch(each.added) for each in guards)
    with existing_ledger(config) as ledger:
        unwanted = Unwanted(config, ledger)
    listed = list_sessions(config, warn=lambda path, why: warn(f"{path}: {why}"))
    wanted = [
        each
        for each in listed
        if each.entry.mtime >= since and each.identity not in unwanted and applies(each.identity.cwd)
    ]
    on_disk = {(each.identity.agent, each.identity.id) for each in listed}
    # Clients delete the oldest, so these come before their forks.
    with suppress(sqlite3.Error, Problem):
        if store := StoreReader.open(config.data_dir):
            with store:
                for row in store.sessions():
                    is_wanted = (row.agent, row.name) not in on_disk and row.identity not in unwanted
                    if is_wanted and epoch(tally_of(row).last) >= since:
                        with suppress(Damaged):
                            yield _judged_again(kept_session(store, row, config.settings), guards)
    for done, each in enumerate(originals_first(wanted, lambda each: (each.identity, each.entry.path))):
        steps(done, len(wanted))
        guarding = Guarding(only=guards)
        try:
            yield load_session(each.entry.path, config, guarding=guarding), guarding.chances
        except Problem as problem:
            warn(str(problem))


def _judged_again(session: Session, guards: Sequence[Guard]) -> tuple[Session, list[tuple[str, str]]]:
    guarding = Guarding(only=guards)
    children: dict[str, Facts] = {}
    for stream in (*session.children, session.main):
        facts = stream.facts = Facts()
        events = [event for event in stream.events if type(event) is not Break]
        state = guarding.begin(events, stream is session.main) or guarding.begin(session.main.events, False)
        stream.events = guarding.judge(state, events, facts, children.get, final=True) if state else events
        children |= dict.fromkeys((stream.identity.id, stream.identity.call), facts)
    return session, guarding.chances
