"""The wording of notifications."""

from dataclasses import dataclass
from typing import Literal

from debriefd.core.text import one_line
from debriefd.outputs.notifications.alerts import SessionAlert
from debriefd.outputs.phrasing import wait_in_words

Destination = Literal["desktop", "urls"]
_LISTED = 4


@dataclass(frozen=True, slots=True)
class Message:
    """Plain text. Each way of showing it does its own escaping."""

    title: str
    body: str
    urgent: bool = True
    summary: str = ""
    """What may go in the daemon's log, which holds nothing from a transcript."""
    tag: int = 0
    """Set if it will be withdrawn when it no longer holds."""


def compose(alerts: list[SessionAlert], now: float) -> Message:
    """One message for an alert, or for several that came together."""
    urgent = any(alert.rule.urgent for alert in alerts)
    summary = "; ".join(f"{_rule_and_place(alert)}, session {alert.session}" for alert in alerts)
    if len(alerts) == 1:
        (alert,) = alerts
        # Many desktops show two lines at most, so a wait leads with what it needs.
        if alert.wait:
            lines = [one_line(alert.wait.detail, 180), alert.title and f"“{one_line(alert.title, 80)}”"]
        else:
            lines = [one_line(alert.title, 80), one_line(alert.finding.evidence, 300)]
        return Message(_headline(alert, now), "\n".join(filter(None, lines)), urgent, summary)
    lines = [
        f"{_headline(alert, now)}, “{one_line(alert.title, 40)}”: "
        + one_line(alert.wait.detail if alert.wait else alert.finding.evidence, 120)
        for alert in alerts[:_LISTED]
    ]
    if len(alerts) > _LISTED:
        lines.append(f"and {len(alerts) - _LISTED} more: see `debriefd watch`")
    waits = sum(bool(alert.wait) for alert in alerts)
    what = "sessions need you" if waits == len(alerts) else "alerts" if waits else "findings"
    return Message(f"{len(alerts)} more {what}", "\n".join(lines), urgent, summary)


def _headline(alert: SessionAlert, now: float) -> str:
    return f"{_place(alert)}: {wait_in_words(alert.wait, now)}" if alert.wait else _rule_and_place(alert)


def _rule_and_place(alert: SessionAlert) -> str:
    return f"{alert.finding.id} {alert.rule.name} in {_place(alert)}"


def _place(alert: SessionAlert) -> str:
    branch = f" ({one_line(alert.branch, 40)})" if alert.branch else ""
    return (one_line(alert.project, 40) or "a session") + branch


def reflection_message(report: str, causes: int, subjects: str) -> Message:
    title = f"{causes} new lesson{'s' * (causes != 1)} from your sessions"
    return Message(title, f"{subjects}\n{report}", False, f"{title}: {report}")
