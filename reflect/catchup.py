"""Logs the corrections that no daemon has logged, and finds which project an entry belongs to."""

import sqlite3
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from debriefd.config import Config
from debriefd.core.errors import Problem
from debriefd.core.text import digest
from debriefd.ingest.listing import Listed, list_sessions, originals_first, project_sessions
from debriefd.ingest.loading import load_session
from debriefd.ingest.sessions import Sessions
from debriefd.ingest.stored import saved_conclusions
from debriefd.outputs.log.entries import LogEntry
from debriefd.outputs.log.writer import ORIGIN, LogItem, append_corrections
from debriefd.processors.base import Facts
from debriefd.processors.outcomes import Correction
from debriefd.reflect.causes.types import Group, Remark
from debriefd.sources.projects import project_of
from debriefd.store.exclusions import Exclusions
from debriefd.store.journal import fingerprint
from debriefd.store.ledger import FORGOTTEN, Ledger
from debriefd.store.reader import StoreReader
from debriefd.store.records import facts_of

CAUGHT_UP = "log-caught-up"
"""By "AGENT:ID": the state of the transcript, and of the settings, when it was last read here."""
_ROOT = "log-context"
"""By context: the project's folder, for entries whose session is not known."""

_Found = tuple[Facts, list[Correction]]
Progress = Callable[[int, int], None]
"""Takes how many sessions are read, and how many there are to read."""


@dataclass(frozen=True)
class Caller:
    """Where `reflect` was run. The nightly run has neither."""

    folder: str = ""
    session: str = ""


def catch_up(
    config: Config, ledger: Ledger, now: datetime, caller: Caller, progress: Progress | None = None
) -> list[str]:
    """Log from recent sessions, the caller's and the project's last one. Gives what went wrong."""
    if not config.triggers.enabled:
        return []
    warnings: list[str] = []
    settings = digest(repr(config.triggers))
    read = ledger.all(CAUGHT_UP)
    unread = [
        each
        for each in _wanted(config, ledger, now, caller)
        if read.get(_name(each)) != f"{each.entry.stamp} {settings}"
    ]
    items: list[LogItem] = []
    notes: dict[tuple[str, str], str] = {}
    written_up = _written_up(config, unread)
    exclusions, settled = Exclusions(config), _logged_until(config)
    for done, each in enumerate(originals_first(unread, lambda e: (e.identity, e.entry.path)), 1):
        try:
            facts, corrections = written_up.get(_name(each)) or _read(config, each)
        except Problem as problem:
            warnings.append(str(problem))
        else:
            if not (exclusions.excludes(facts.cwd) or exclusions.excludes(facts.root)):
                who, until = each.identity, settled.get(_name(each))
                corrections = [one for one in corrections if until is None or one.time > until]
                items += [LogItem(who.agent, who.id, facts.root, one, who.cwd) for one in corrections]
                notes[CAUGHT_UP, _name(each)] = f"{each.entry.stamp} {settings}"
        if progress:
            progress(done, len(unread))
    with ledger.writing():
        forgotten = ledger.all(FORGOTTEN)
        append_corrections(config, ledger, [i for i in items if f"{i.agent}:{i.session}" not in forgotten])
        ledger.update(notes)
    return warnings


def _logged_until(config: Config) -> dict[str, str | None]:
    with suppress(sqlite3.Error, Problem), Sessions(config) as sessions:
        return {f"{r.agent}:{r.name}": sessions.store.delivered(r.id).get("log") for r in sessions.rows()}
    return {}


def _read(config: Config, listed: Listed) -> _Found:
    session = load_session(listed.entry.path, config)
    return session.main.facts, [] if Exclusions(config).covers(session) else session.conclusions.corrections


def _written_up(config: Config, sessions: list[Listed]) -> dict[str, _Found]:
    """What the daemon has concluded of those that it read to their end. Without a store, nothing."""
    found: dict[str, _Found] = {}
    with suppress(sqlite3.Error, Problem, ValueError):
        if sessions and (store := StoreReader.open(config.data_dir)):
            current = fingerprint(config.settings)
            with store, store.snapshot():
                for each in sessions:
                    row = store.stream_of(each.identity)
                    is_current = row and (row.stamp, row.fingerprint) == (each.entry.stamp, current)
                    if row and is_current and (saved := saved_conclusions(store, row)):
                        found[_name(each)] = facts_of(row), saved.corrections
    return found


def _name(listed: Listed) -> str:
    return f"{listed.identity.agent}:{listed.identity.id}"


def _wanted(config: Config, ledger: Ledger, now: datetime, caller: Caller) -> list[Listed]:
    exclusions = Exclusions(config, ledger)
    named = {caller.session}
    if caller.folder:
        others = [each.identity.id for each in project_sessions(config, caller.folder)]
        named.update([id for id in others if id != caller.session][:1])
    earliest = now.timestamp() - config.daemon.since.total_seconds()
    return [
        each
        for each in list_sessions(config)
        if (each.entry.mtime >= earliest or each.identity.id in named) and each.identity not in exclusions
    ]


def remarks_of(entries: Sequence[LogEntry], ledger: Ledger) -> list[Remark]:
    """The entries as tracing takes them, numbered as given."""
    origins, roots = ledger.all(ORIGIN), ledger.all(_ROOT)
    remarks = []
    for number, entry in enumerate(entries):
        origin = origins.get(entry.session) or {"agent": "", "root": roots.get(entry.context, "")}
        said = (entry.timestamp, entry.context, entry.trigger, entry.quote, entry.session)
        remarks.append(Remark(number, *said, origin["agent"], origin["root"], origin.get("cwd", "")))
    return remarks


def note_folders(ledger: Ledger, groups: Sequence[Group], caller: Caller) -> None:
    """Keep what the working directory told about entries of unknown sessions: the nightly run has none."""
    if not caller.folder:
        return
    here = project_of(caller.folder)
    contexts = {
        remark.context
        for group in groups
        for remark in group.remarks
        if not remark.agent and (remark.context == here.name or _is_projects_own(group.cause.file, here.root))
    }
    with ledger.writing():
        ledger.update({(_ROOT, context): here.root for context in contexts})


def _is_projects_own(file: str, root: str) -> bool:
    return Path(file).is_file() and Path(file).is_relative_to(root) and not Path.home().is_relative_to(root)
