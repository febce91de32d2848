"""What the daemon is doing, gathered from outside it."""

import math
import shutil
import sqlite3
from collections import Counter
from contextlib import suppress
from datetime import datetime
from typing import Any

import orjson

from debriefd.config import Config
from debriefd.core.errors import Problem
from debriefd.core.text import iso_time
from debriefd.daemon.nightly import last_night
from debriefd.guards.files import guard_files_of
from debriefd.hooks.signals import allowances
from debriefd.ingest.sessions import Sessions
from debriefd.ingest.sync import STORE, count_unread, published, running_pid
from debriefd.outputs.notifications.notifier import NIGHTLY, muted_until
from debriefd.outputs.phrasing import allowance_in_words, plural
from debriefd.outputs.status import ActiveSession
from debriefd.reflect.nightly import next_run
from debriefd.sources.base import SourceError
from debriefd.sources.registry import source_for
from debriefd.store import database
from debriefd.store.ledger import Ledger
from debriefd.store.reader import StoreReader
from debriefd.store.records import StreamRow, facts_of, tally_of

_STILL_SHOWN = {"waiting": 12 * 3600, "stopped": 12 * 3600, "finished": 3600, "working": 3600}
"""Seconds for which an idle session in each state is listed, if it waits or has a call under way.
The list is in this order."""
_FULL = 1 << 17
_OLD_LEDGER = "log entries that you deleted can come back"
_OLD_STORE = "it still holds sessions' text, which `forget` cannot reach"


def status_of(config: Config, now: float) -> dict[str, Any]:
    """The JSON of `debriefd status`."""
    pid = running_pid(config.data_dir)
    live = published(config.data_dir)
    muted = muted_until(config.data_dir)
    problems = live.problems if live else {}
    status: dict[str, Any] = {
        "running": pid is not None,
        "pid": pid,
        "started": iso_time(live.started) if live and pid else None,
        "sessions": {},
        "active": 0,
        "states": [],
        "allowances": [
            {
                "agent": agent,
                "window": window,
                "used_percent": used,
                "resets": iso_time(resets),
                "time": iso_time(time),
            }
            for agent, (window, used, resets, time) in allowances(config.data_dir, now)
        ],
        "older": 0,
        "backlog": live.backlog if live else 0,
        "skipped": {},
        "unknown": {},
        "waiting": {"reports": 0, "log": 0, "index": 0},
        "last_nightly": None,
        "next_nightly": None,
        "muted_until": iso_time(muted) if muted > now else None,
        "problems": problems,
    }
    folders: list[str] = []
    try:
        with Sessions(config) as sessions:
            status |= _from_store(sessions, now)
            problems |= _switched_off(sessions.store)
            status["older"] = count_unread(config, sessions.store, -math.inf, now)
            folders = [row.cwd for row in sessions.store.active_since(now - 86400) if sessions.shows(row)]
    except (sqlite3.Error, Problem) as error:
        problems[STORE] = str(error)
    last = ran = None
    try:
        if (config.data_dir / "ledger.db").exists():
            with Ledger(config.data_dir) as ledger:
                last, ran = last_night(ledger), ledger.get(NIGHTLY, "last")
    except (sqlite3.Error, Problem) as error:
        problems["ledger"] = str(error)
    if ran and ran["at"]:
        status["last_nightly"] = iso_time(ran["at"])
    if config.reflection.nightly and pid is not None:
        upcoming = next_run(datetime.fromtimestamp(now).astimezone(), last, config.reflection.at)
        status["next_nightly"] = iso_time(upcoming.timestamp())
    # The daemon cannot leave word of a full disk on that disk.
    if config.data_dir.is_dir() and shutil.disk_usage(config.data_dir).free < _FULL:
        problems.setdefault(STORE, f"the disk of {config.data_dir} is full. Work waits, and nothing is lost")
    problems |= set_aside_files(config)
    for file in guard_files_of(folders):
        if file.problem:
            place, _, why = file.problem.removeprefix(file.path).partition(": ")
            problems[file.path + place] = f"{why}. None of this file's guards holds"
    return status


def allowances_in_words(config: Config, now: float) -> list[str]:
    return [allowance_in_words(agent, each, now) for agent, each in allowances(config.data_dir, now)]


def set_aside_files(config: Config) -> dict[str, str]:
    """The corrupt files that were replaced, each with what that means."""
    found = {}
    for path in database.set_aside_in(config.data_dir):
        meaning = _OLD_LEDGER if path.name.startswith("ledger") else _OLD_STORE
        found[str(path)] = f"this was corrupt, and was replaced; {meaning}. Delete it to clear this"
    return found


def _switched_off(store: StoreReader) -> dict[str, str]:
    """The processors that raised, each with the sessions in which it has been left out since."""
    sessions: dict[str, list[str]] = {}
    for row in store.sessions():
        for sentence in facts_of(row).broken:
            sessions.setdefault(sentence, []).append(row.name)
    return {
        f"processor {sentence.split()[0]}": (
            f"{sentence} It is off in {plural(len(ids), 'session')}, such as {ids[-1]}"
        )
        for sentence, ids in sessions.items()
    }


def _from_store(stored: Sessions, now: float) -> dict[str, Any]:
    store, idle_before = stored.store, now - stored.config.daemon.idle_after.total_seconds()
    active = active_sessions(stored, now)
    sessions: Counter[str] = Counter()
    skipped: Counter[str] = Counter()
    unknown: Counter[str] = Counter()
    unwritten = 0
    for row in store.kept_streams():
        tally = tally_of(row)
        skipped.update(tally.skipped)
        unknown.update(tally.unknown)
        if not row.parent:
            sessions[row.agent] += 1
            unwritten += row.written < row.revision and row.active <= idle_before
    items = store.waiting()
    return {
        "sessions": dict(sessions),
        "active": sum(session.active > idle_before for session in active),
        "states": [session.as_json() for session in active],
        "skipped": dict(skipped),
        "unknown": dict(unknown),
        "waiting": {"reports": unwritten, "log": items.get("log", 0), "index": items.get("index", 0)},
    }


def active_sessions(sessions: Sessions, now: float) -> list[ActiveSession]:
    """The sessions that are not idle, still wait or are in a long call. Those that need their user lead."""
    store, idle_after = sessions.store, sessions.config.daemon.idle_after.total_seconds()
    found: dict[int, ActiveSession] = {}
    for row in store.active_since(now - max(idle_after, *_STILL_SHOWN.values())):
        session = store.session_of(row)
        if session is None or session.id in found or session.id in sessions.hidden:
            continue
        facts = facts_of(session)
        standing = facts.standing
        still_shown = _STILL_SHOWN[standing.state] if standing.wait or standing.doing else 0
        idle = now - row.active
        if idle < idle_after or (idle < still_shown and _is_there(session)):
            latest = {alert["id"]: alert for alert in map(orjson.loads, store.alerts(session.id))}
            found[session.id] = ActiveSession(
                session.agent, session.name, facts, row.active, list(latest.values())
            )
    return sorted(found.values(), key=lambda each: list(_STILL_SHOWN).index(each.facts.standing.state))


def _is_there(row: StreamRow) -> bool:
    with suppress(OSError, SourceError):
        return source_for(row.agent).stat(row.path) is not None
    return True
