"""What the daemon is doing, gathered from outside it, and as `status` and `watch` show it."""

import math
import shutil
import sqlite3
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any

import orjson

from debriefd.config import Config
from debriefd.core.errors import Problem
from debriefd.core.text import epoch, iso_time, one_line
from debriefd.daemon.nightly import last_night, next_run
from debriefd.guards.files import guard_files_of
from debriefd.hooks.signals import allowances
from debriefd.ingest.sessions import Sessions
from debriefd.ingest.sync import STORE, count_unread, published, running_pid
from debriefd.outputs.notifications.notifier import NIGHTLY, muted_until
from debriefd.outputs.notifications.wording import rule_in_words
from debriefd.outputs.phrasing import allowance_in_words, clock, duration, plural, wait_in_words
from debriefd.processors.base import Facts
from debriefd.processors.standing import Standing
from debriefd.sources.base import SourceError
from debriefd.sources.hooks import Allowance
from debriefd.sources.registry import source_for
from debriefd.store import database
from debriefd.store.ledger import Ledger
from debriefd.store.records import StreamRow, facts_of, tally_of

if TYPE_CHECKING:
    from rich.console import RenderableType

_STILL_SHOWN = {"waiting": 12 * 3600, "stopped": 12 * 3600, "finished": 3600, "working": 3600}
"""Seconds for which an idle session in each state is listed, if it waits or has a call under way.
The list is in this order."""
_FULL = 1 << 17
_OLD_LEDGER = "log entries that you deleted can come back"
_OLD_STORE = "it still holds sessions' text, which `forget` cannot reach"
_SHOWN = 10
_YEAR_2100 = 4.1e9
_NO_WAIT = dict.fromkeys(("need", "detail", "resets"))
_COLOURS = {"waiting": "bold yellow", "stopped": "bold red", "finished": "green", "working": "dim"}


@dataclass(frozen=True, slots=True)
class ActiveSession:
    agent: str
    id: str
    facts: Facts
    active: float
    alerts: list[dict[str, Any]]

    def as_json(self) -> dict[str, Any]:
        facts, standing = self.facts, self.facts.standing
        who = {"agent": self.agent, "session": self.id, "project": facts.project, "branch": facts.branch}
        wait = standing.wait.as_json() if standing.wait and standing.state != "working" else _NO_WAIT
        state = {"title": facts.title, "state": standing.state}
        return who | state | wait | {"since": standing.since or None}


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
        "allowances": [_as_json(*each) for each in allowances(config.data_dir, now)],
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
            _add_stored(status, sessions, now)
            folders = [row.cwd for row in sessions.store.active_since(now - 86400) if sessions.shows(row)]
    except (sqlite3.Error, Problem) as error:
        problems[STORE] = str(error)
    last = None
    try:
        with Ledger.if_any(config.data_dir) as ledger:
            if ledger and (last := last_night(ledger)) and (ran := ledger.get(NIGHTLY, "last")) and ran["at"]:
                status["last_nightly"] = iso_time(ran["at"])
    except (sqlite3.Error, Problem) as error:
        problems["ledger"] = str(error)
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


def _as_json(agent: str, allowance: Allowance) -> dict[str, Any]:
    times = {"resets": iso_time(allowance.resets), "time": iso_time(allowance.time)}
    return {"agent": agent, "window": allowance.window, "used_percent": allowance.used} | times


def allowances_in_words(config: Config, now: float) -> list[str]:
    return [allowance_in_words(agent, each, now) for agent, each in allowances(config.data_dir, now)]


def set_aside_files(config: Config) -> dict[str, str]:
    """The corrupt files that were replaced, each with what that means."""
    told = "this was corrupt, and was replaced; {}. Delete it to clear this".format
    paths = database.set_aside_in(config.data_dir)
    return {str(path): told(_OLD_LEDGER if path.name.startswith("ledger") else _OLD_STORE) for path in paths}


def _add_stored(status: dict[str, Any], stored: Sessions, now: float) -> None:
    store, idle_before = stored.store, now - stored.config.daemon.idle_after.total_seconds()
    active, waiting = active_sessions(stored, now), status["waiting"]
    status["active"] = sum(session.active > idle_before for session in active)
    status["states"] = [session.as_json() for session in active]
    status |= {name: Counter() for name in ("sessions", "skipped", "unknown")}
    broken: dict[str, list[str]] = {}
    for row in store.kept_streams():
        tally = tally_of(row)
        status["skipped"].update(tally.skipped)
        status["unknown"].update(tally.unknown)
        if not row.parent:
            status["sessions"][row.agent] += 1
            waiting["reports"] += row.written < row.revision and row.active <= idle_before
            for sentence in facts_of(row).broken:
                broken.setdefault(sentence, []).append(row.name)
    waiting |= {kind: number for kind, number in store.waiting().items() if kind in waiting}
    for sentence, ids in broken.items():
        problem = f"{sentence} It is off in {plural(len(ids), 'session')}, such as {ids[-1]}"
        status["problems"][f"processor {sentence.split()[0]}"] = problem
    status["older"] = count_unread(stored.config, store, -math.inf, now)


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
            alerts = list(latest.values())
            found[session.id] = ActiveSession(session.agent, session.name, facts, row.active, alerts)
    return sorted(found.values(), key=lambda each: list(_STILL_SHOWN).index(each.facts.standing.state))


def _is_there(row: StreamRow) -> bool:
    with suppress(OSError, SourceError):
        return source_for(row.agent).stat(row.path) is not None
    return True


def _local(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds).astimezone():%Y-%m-%d %H:%M}"


def mute_ends(until: float) -> str:
    return "until `debriefd mute off`" if until > _YEAR_2100 else f"until {_local(until)}"


def _totals(totals: dict[str, int]) -> str:
    parts = [f"{one_line(name, 60)} {count:,}" for name, count in totals.items() if count]
    return f"{sum(totals.values()):,} ({', '.join(parts[:_SHOWN])})" if parts else "none"


def render_status(status: dict[str, Any], allowances: list[str]) -> str:
    def when(key: str, otherwise: str) -> str:
        return _local(epoch(status[key])) if status[key] else otherwise

    daemon = "not running; start it with `debriefd run` or `debriefd service install`"
    if status["running"]:
        since = f", since {when('started', '')}" if status["started"] else ""
        daemon = f"running, pid {status['pid']}{since}"
    backlog = f"{status['backlog']:,} transcripts" if status["backlog"] else "none"
    if status["older"]:
        backlog += f"; {status['older']:,} older than daemon.since are unread (`debriefd run --since all`)"
    no_night = "never (off)" if status["running"] else "none while no daemon runs"
    needing = sum(each["state"] in ("waiting", "stopped") for each in status["states"])
    rows = {
        "Daemon": daemon,
        "Sessions": f"{_totals(status['sessions'])}, {status['active']} active"
        + (f", {needing} waiting for you (`debriefd watch`)" if needing else ""),
        "Backlog": backlog,
        "Skipped records": _totals(status["skipped"]),
        "Unknown records": _totals(status["unknown"]),
        "Waiting outputs": _totals(status["waiting"]),
        "Nightly run": f"last {when('last_nightly', 'never')}, next {when('next_nightly', no_night)}",
    }
    if status["muted_until"]:
        rows["Muted"] = mute_ends(epoch(status["muted_until"]))
    lines = [f"{name:<17}{value}" for name, value in rows.items()]
    lines += [f"{'Allowance':<17}{each}" for each in allowances]
    problems = [one_line(f"{subject}: {problem}", 600) for subject, problem in status["problems"].items()]
    lines += [f"{'Problem':<17}{problem}" for problem in problems[:_SHOWN]]
    if len(problems) > _SHOWN:
        lines.append(f"{'':<17}and {len(problems) - _SHOWN} more; see `debriefd status --json`")
    return "\n".join(lines)


def _state(standing: Standing, now: float) -> list[str | tuple[str, str]]:
    name = "interrupted " if standing.state == "finished" and standing.is_interrupted else standing.state
    state, wait = (f"{name:<9}", _COLOURS[standing.state]), standing.wait
    since = f"since {clock(standing.since)}" if standing.since else ""
    if not wait or standing.state == "working":
        return [state, since]
    words = "" if wait.need == "reply" else wait_in_words(wait, now)
    return [state, " · ".join(filter(None, (since, words, one_line(wait.detail, 160))))]


def render_watch(
    sessions: list[ActiveSession], running: bool, now: float, left: list[str], shown: range, chosen: int
) -> "RenderableType":
    """Sessions that are not `shown` are only counted. Enter goes to the `chosen` one; -1 is none."""
    from rich.console import Group
    from rich.padding import Padding
    from rich.text import Text

    count = f"{len(sessions) or 'no'} active session{'s' * (len(sessions) != 1)}"
    keys = " · ↑ ↓ choose, Enter goes to it" * (chosen >= 0)
    parts: list[RenderableType] = [Text.assemble(("debriefd", "bold"), f" · {count}", (keys, "dim"))]
    parts += map(Text, left)
    if not running:
        stale = "The daemon is not running, so this does not change. Start `debriefd run`."
        parts.append(Text(stale, "yellow"))
    for number in shown:
        session, style = sessions[number], "bold reverse" if number == chosen else "bold"
        facts = session.facts
        place = one_line(facts.project + (f" ({facts.branch})" if facts.branch else ""), 60)
        progress = f"turn {facts.turn} · {plural(facts.calls, 'call')} · {duration(now - session.active)} ago"
        parts += [
            Text(),
            Text.assemble((place, style), "  ", facts.title, no_wrap=True, overflow="ellipsis"),
            Text.assemble(*_state(facts.standing, now), no_wrap=True, overflow="ellipsis"),
            Text(f"{session.agent} {one_line(session.id[:13], 13)} · {progress}", "dim"),
        ]
        for alert in session.alerts:
            colour = "yellow" if alert["severity"] == "WARN" else "cyan"
            words = (rule_in_words(alert["id"]), colour)
            parts.append(Padding(Text.assemble(words, ": ", one_line(alert["evidence"], 300)), (0, 2)))
    if hidden := len(sessions) - len(shown):
        parts += [Text(), Text(f"and {hidden} more; `debriefd watch | less` shows them all", "dim")]
    return Group(*parts)
