"""Lists the sessions whose transcripts are under the roots."""

import os
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypeVar

from debriefd.config import Config
from debriefd.core.checkout import worktree_of
from debriefd.core.errors import Problem
from debriefd.core.events import Notice, Turn, UserMessage
from debriefd.core.rows import Rows
from debriefd.core.text import one_line
from debriefd.sources.base import Entry, Identity, Reading, SourceError, Tally, Warn, unreadable
from debriefd.sources.registry import AGENTS, client_for, source_for
from debriefd.store.exclusions import ExcludedFolders, Exclusions
from debriefd.store.reader import StoreReader


class Listed(NamedTuple):
    entry: Entry
    identity: Identity
    root: Path


def list_sessions(
    config: Config, agents: Iterable[str] = AGENTS, warn: Warn = lambda *_: None, naming: str = ""
) -> list[Listed]:
    """Those under the roots whose paths hold `naming`, newest first. One in two places is listed once."""
    return _list_under([(agent, root) for agent in agents for root in config.roots_of(agent)], warn, naming)


def _list_under(places: list[tuple[str, Path]], warn: Warn, naming: str = "") -> list[Listed]:
    found = []
    for agent, root in places:
        source = source_for(agent)
        for entry in source.scan(root, warn):
            try:
                identity = source.identify(entry.path) if naming in entry.path else None
            except (OSError, SourceError) as error:
                warn(entry.path, unreadable(error))
                continue
            if identity and not identity.parent:
                found.append(Listed(entry, identity, root))
    newest: dict[tuple[str, str], Listed] = {}
    for each in sorted(found, key=lambda each: (-each.entry.mtime, each.entry.path)):
        name = (each.identity.agent, each.identity.id)
        if name not in newest or source_for(name[0]).supersedes(each.entry, newest[name].entry):
            newest[name] = each
    return list(newest.values())


def project_sessions(config: Config, folder: str, agents: Iterable[str] = AGENTS) -> list[Listed]:
    """The sessions begun in `folder`, or if there are none, at the top of its worktree. Newest first."""
    agents = list(agents)
    unfiled = [agent for agent in agents if client_for(agent).project_folder_name(folder) is None]
    others = list_sessions(config, unfiled)
    for place in _project_places(folder):
        found = [each for each in others if each.identity.cwd == place]
        found += _list_under(_transcript_folders(config, place, agents), lambda *_: None)
        if found:
            return sorted(found, key=lambda each: -each.entry.mtime)
    return []


def _project_places(folder: str) -> list[str]:
    folder = os.path.realpath(folder)
    return list(dict.fromkeys((folder, worktree_of(folder) or folder)))


def _transcript_folders(config: Config, folder: str, agents: Iterable[str]) -> list[tuple[str, Path]]:
    return [
        (agent, each)
        for agent in agents
        for root in config.roots_of(agent)
        for each in client_for(agent).project_folders(root, folder)
    ]


def no_sessions_here(config: Config, folder: str) -> Problem:
    """Why `project_sessions` found nothing."""
    for place in _project_places(folder):
        for _, empty in _transcript_folders(config, place, AGENTS):
            return Problem(f"this project's transcript folder is empty: {empty} holds no session")
    tried = "; ".join(
        f"{name} in {', '.join(map(str, config.roots_of(agent)))}"
        for agent in AGENTS
        if (name := client_for(agent).project_folder_name(folder))
    )
    return Problem(
        f"this project has no transcript folder: tried {tried}. See `debriefd report --list --all-projects`"
    )


def first_request(listed: Listed, limit: int) -> str:
    """The start of the first thing that the user typed. It reads no further than that."""
    source, rows, tally = source_for(listed.identity.agent), Rows(), Tally()
    cursor, more, command = None, True, ""
    with suppress(OSError, SourceError):
        while more:
            reading = Reading(rows, tally, limit=1 << 16, final=True)
            cursor, more = source.read(listed.entry.path, cursor, reading), reading.more
            for event in reading.events:
                if type(event) is Notice and event.kind == "command":
                    command = event.text
                elif type(event) is UserMessage:
                    return one_line(
                        f"{command} {event.text}" if event.via == "command" else event.text, limit
                    )
                elif type(event) is Turn and command:
                    return one_line(command, limit)
    return "(nothing typed)"


@dataclass
class History:
    """As a new user meets it: how much there is to read."""

    sessions: list[Listed] = field(default_factory=list)
    """All that may be read."""
    older: list[Listed] = field(default_factory=list)
    """Those of them that `daemon.since` leaves unread."""
    excluded: int = 0
    """Or forgotten."""
    unreadable: dict[str, str] = field(default_factory=dict)
    """By path, what is wrong."""


def survey(config: Config, now: float) -> History:
    history, stored = History(), set()
    # Reading repairs the store, or says what is wrong with it.
    with suppress(sqlite3.Error, Problem), StoreReader.open(config.data_dir) as store:
        stored = {(row.agent, row.name) for row in store.sessions()}
    exclusions = Exclusions(config)
    earliest = now - config.daemon.since.total_seconds()
    for each in list_sessions(config, warn=history.unreadable.__setitem__):
        if each.identity in exclusions:
            history.excluded += 1
            continue
        history.sessions.append(each)
        if each.entry.mtime < earliest and (each.identity.agent, each.identity.id) not in stored:
            history.older.append(each)
    return history


def pattern_matches(config: Config) -> dict[str, list[str]]:
    """For each pattern of `daemon.exclude`, the folder of each session that began where it matches."""
    exclusions = ExcludedFolders(config)
    found: dict[str, list[str]] = {pattern: [] for pattern in config.daemon.exclude}
    for each in list_sessions(config) if found else ():
        for pattern in exclusions.patterns_for(each.identity.cwd):
            found[pattern].append(each.identity.cwd)
    return found


# Whose is copied history? Forks and resumes repeat it, and it belongs to the session begun first.
#
# The store numbers its streams in this order, so there the lower id is the original.

T = TypeVar("T")


def originals_first(items: Iterable[T], transcript: Callable[[T], tuple[Identity, str]]) -> list[T]:
    """The items, with each session before its forks. `transcript` gives an item's identity and path."""
    named = [(item, *transcript(item)) for item in items]
    begun = Counter(identity.started for _, identity, _ in named)

    def seniority(identity: Identity, path: str) -> tuple[str, float, str]:
        """A fork can copy even the time of the first record. Then the file left first is the original."""
        entry = source_for(identity.agent).stat(path) if begun[identity.started] > 1 else None
        return identity.started, entry.mtime if entry else 0, path

    return [item for item, _, _ in sorted(named, key=lambda each: seniority(*each[1:]))]
