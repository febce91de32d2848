"""Replays guards over the user's sessions: their transcripts, or else what the store has kept."""

import os
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache

from debriefd.config import Config
from debriefd.core.errors import Problem
from debriefd.core.events import Break
from debriefd.core.text import epoch
from debriefd.guards.engine.guard import Guard
from debriefd.guards.engine.guarding import Guarding
from debriefd.guards.engine.judge import in_project
from debriefd.guards.engine.places import Place
from debriefd.guards.files import Filed
from debriefd.guards.record import Record, breaks_of
from debriefd.ingest.listing import list_sessions, originals_first
from debriefd.ingest.loading import load_session
from debriefd.ingest.sessions import Sessions
from debriefd.processors.base import Facts
from debriefd.processors.session import Session
from debriefd.sources.projects import project_of
from debriefd.store.exclusions import Exclusions
from debriefd.store.journal import Damaged
from debriefd.store.records import tally_of

Steps = Callable[[int, int], None]
Warn = Callable[[str], None]
Judged = tuple[Session, list[tuple[str, str]]]


def records_of(
    config: Config, filed: Iterable[Filed], steps: Steps = lambda *_: None, warn: Warn = lambda _: None
) -> list[Record]:
    """Each guard's record since its `added`. It reads those sessions, so ask for all at once.

    A project's guard holds in that project alone. History that forks have copied counts once.
    """
    guards, names = [], dict[str, str]()
    for number, (guard, _, root) in enumerate(filed):
        # The user's file and a project's may use one id.
        names[id := f"{guard.id}.{number}" if guard.id in names else guard.id] = guard.id
        guards.append(guard._replace(id=id, projects=(root,) if root else guard.projects))
    records = {id: Record() for id in names}
    counted: set[tuple[str, str]] = set()
    for session, chances in _judged(config, guards, steps, warn) if guards else ():
        for sentence in session.main.facts.broken:
            warn(f"{session.main.identity.id}: {sentence}")
        new = set(chances) - counted
        counted |= new
        for id, count in Counter(id for id, _ in new).items():
            records[id].chances += count
            records[id].sessions += 1
        for each in breaks_of(session):
            if (each.guard, each.moment) in new:
                records[each.guard].breaks.append(each._replace(guard=names[each.guard]))
    for record in records.values():
        record.breaks.sort(key=lambda each: each.time)
    return list(records.values())


def _judged(config: Config, guards: Sequence[Guard], steps: Steps, warn: Warn) -> Iterator[Judged]:
    @cache
    def applies(folder: str) -> bool:
        name, root, *_ = project_of(folder)
        place = Place(folder, folder, "", name, root, os.path.expanduser("~"))
        return any(in_project(each, place) for each in guards)

    since = min(epoch(each.added) for each in guards)
    exclusions = Exclusions(config)
    listed = list_sessions(config, warn=lambda path, why: warn(f"{path}: {why}"))
    recent = (each for each in listed if each.entry.mtime >= since)
    wanted = [each for each in recent if each.identity not in exclusions and applies(each.identity.cwd)]
    on_disk = {(each.identity.agent, each.identity.id) for each in listed}
    # Clients delete the oldest, so these come before their forks.
    with suppress(sqlite3.Error, Problem), Sessions(config) as stored:
        for row in stored.rows():
            if (row.agent, row.name) not in on_disk and epoch(tally_of(row).last) >= since:
                with suppress(Damaged):
                    if session := stored.load(row.agent, row.name):
                        yield _judged_again(session, guards)
    # A guard judges whole commands and edits, of which the store keeps only the start.
    for done, each in enumerate(originals_first(wanted, lambda each: (each.identity, each.entry.path))):
        steps(done, len(wanted))
        guarding = Guarding(only=guards)
        try:
            if not exclusions.covers(session := load_session(each.entry.path, config, guarding=guarding)):
                yield session, guarding.chances
        except Problem as problem:
            warn(str(problem))


def _judged_again(session: Session, guards: Sequence[Guard]) -> Judged:
    guarding = Guarding(only=guards)
    children: dict[str, Facts] = {}
    for stream in (*session.children, session.main):
        facts = stream.facts = Facts()
        events = [event for event in stream.events if type(event) is not Break]
        state = guarding.begin(events, stream is session.main) or guarding.begin(session.main.events, False)
        stream.events = guarding.judge(state, events, facts, children.get, final=True) if state else events
        children |= dict.fromkeys((stream.identity.id, stream.identity.call), facts)
    return session, guarding.chances
