"""An alert together with its session, and the messages that tell of it."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from debriefd.core.text import one_line
from debriefd.outputs.phrasing import wait_in_words
from debriefd.processors.base import Facts
from debriefd.processors.outcomes import Finding
from debriefd.processors.rules import RULES
from debriefd.processors.rules.base import Rule
from debriefd.processors.standing import Wait

Destination = Literal["desktop", "urls"]
_LISTED = 4
_WORDS = {
    "D-STUCK-01": "keeps failing the same way",
    "D-CLAIM-01": "claimed a success that nothing backs",
    "D-SECRET-01": "printed a secret",
}


def rule_in_words(id: str) -> str:
    return _WORDS.get(id) or (RULES[id].name if id in RULES else id)


@dataclass(frozen=True, slots=True)
class SessionAlert:
    finding: Finding
    moment: str
    time: str
    agent: str
    session: str
    project: str
    branch: str
    title: str
    wait: Wait | None = None
    """Set if it tells of the session's state, and not of a fault."""

    @property
    def rule(self) -> type[Rule]:
        return RULES[self.finding.id]

    @property
    def subject(self) -> str:
        return f"{self.agent}:{self.session}"

    @property
    def key(self) -> str:
        """A session has one alert with each key."""
        return f"{self.rule.id} {self.moment}" if self.rule.repeats else self.rule.id

    def as_json(self) -> dict[str, Any]:
        """A line of `run --json`."""
        names = ("agent", "session", "project", "branch", "title", "time")
        line = asdict(self.finding) | {name: getattr(self, name) for name in names}
        return line | self.wait.as_json() if self.wait else line


@dataclass(frozen=True, slots=True)
class Message:
    """Plain text. Each way of showing it does its own escaping."""

    title: str
    body: str
    urgent: bool = True
    summary: str = ""
    """What may go in the daemon's log, which holds nothing from a transcript."""
    tag: Path | None = None
    """If it will be withdrawn, a file that stands for it until then, so that a later daemon can do that too.
    Its first line has the message's waits, and the desktop adds what it knows the message by."""
    subject: str = ""
    """The session that a click goes to, as `AGENT:ID`."""


def compose(alerts: list[SessionAlert], now: float) -> Message:
    """One message for an alert, or for several that came together."""
    urgent = any(alert.rule.urgent for alert in alerts)
    summary = "; ".join(
        f"{each.finding.id} {each.rule.name} in {_place(each)}, session {each.session}" for each in alerts
    )
    first = alerts[0]
    if len(alerts) == 1:
        # Many desktops show two lines at most, so what it needs comes before the detail.
        words = _words(first, now)
        body = f"{words[:1].upper()}{words[1:]}\n{_detail(first, 300)}".strip()
        return Message(session_name(first, first.session), body, urgent, summary, subject=first.subject)
    lines = [f"{session_name(a, a.session)}: {_words(a, now)}: {_detail(a, 120)}" for a in alerts[:_LISTED]]
    if len(alerts) > _LISTED:
        lines.append(f"and {len(alerts) - _LISTED} more: see `debriefd watch`")
    waits = sum(bool(alert.wait) for alert in alerts)
    what = "sessions need you" if waits == len(alerts) else "alerts" if waits else "findings"
    return Message(f"{len(alerts)} more {what}", "\n".join(lines), urgent, summary, subject=first.subject)


def _words(alert: SessionAlert, now: float) -> str:
    return wait_in_words(alert.wait, now) if alert.wait else rule_in_words(alert.finding.id)


def _detail(alert: SessionAlert, limit: int) -> str:
    return one_line(alert.wait.detail if alert.wait else alert.finding.evidence, limit)


def session_name(of: SessionAlert | Facts, session: str) -> str:
    """What tells a session from another in the same repository."""
    return f"{one_line(of.title, 40) or f'Session {one_line(session[-8:], 8)}'} · {_place(of)}"


def _place(of: SessionAlert | Facts) -> str:
    branch = f" ({one_line(of.branch, 40)})" if of.branch else ""
    return (one_line(of.project, 40) or "a session") + branch
