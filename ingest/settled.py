"""Keeps an upgrade silent. What the earlier release had dealt with is settled, whatever we find in it now."""

import sqlite3
from contextlib import suppress
from dataclasses import replace

from debriefd.config import Config
from debriefd.core.errors import Problem
from debriefd.processors.session import Session
from debriefd.store.reader import StoreReader
from debriefd.store.records import Effects, Upgraded


def new_effects(upgraded: Upgraded | None, effects: Effects) -> Effects:
    """Before its write-up, a session's last corrections were undecided. The ledger knows the others."""
    if upgraded is None:
        return effects
    letters = [
        letter
        for letter in effects.letters
        if letter.time > upgraded.last or (letter.kind == "log" and not upgraded.written)
    ]
    return replace(effects, letters=letters)


def logged_until(config: Config) -> dict[str, str]:
    """By `AGENT:ID`: the time up to which a session's corrections were logged before the upgrade."""
    with suppress(sqlite3.Error, Problem):
        if store := StoreReader.open(config.data_dir):
            with store:
                return store.settled()
    return {}


def new_errors(upgraded: Upgraded | None, session: Session, config: Config) -> Session | None:
    """The session with only those errors that the index may lack. None if the index needs nothing."""
    if upgraded is None or not upgraded.written or upgraded.size < config.index.min_bytes:
        return session
    errors = [
        error for error in session.conclusions.errors if error.moment.rpartition("@")[2] > upgraded.last
    ]
    return replace(session, conclusions=replace(session.conclusions, errors=errors)) if errors else None
