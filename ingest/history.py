"""The agents' history as a new user meets it: how much there is to read."""

import sqlite3
from contextlib import suppress
from dataclasses import dataclass, field

from debriefd.config import Config
from debriefd.core.errors import Problem
from debriefd.ingest.listing import Listed, list_sessions
from debriefd.store.exclusions import Exclusions
from debriefd.store.reader import StoreReader


@dataclass
class History:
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
