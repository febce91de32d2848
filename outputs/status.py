"""`debriefd status` and `debriefd watch`, for a person to read."""

from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any

from debriefd.core.text import epoch, one_line
from debriefd.outputs.notifications.wording import rule_in_words
from debriefd.outputs.phrasing import clock, duration, plural, wait_in_words
from debriefd.processors.base import Facts
from debriefd.processors.standing import Standing

if TYPE_CHECKING:
    from rich.console import RenderableType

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
        return (
            who | {"title": facts.title, "state": standing.state} | wait | {"since": standing.since or None}
        )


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
        daemon = f"running, pid {status['pid']}" + (
            f", since {when('started', '')}" if status["started"] else ""
        )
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
        parts.append(
            Text("The daemon is not running, so this does not change. Start `debriefd run`.", "yellow")
        )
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
