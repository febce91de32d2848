"""The wording of notifications."""

from dataclasses import dataclass

from debriefd.outputs.notifications.alerts import SessionAlert
from debriefd.sources.text import one_line

_LISTED = 4


@dataclass(frozen=True, slots=True)
class Message:
    """Plain text. Each way of showing it does its own escaping."""

    title: str
    body: str
    urgent: bool = True
    summary: str = ""
    """What may go in the daemon's log, which holds nothing from a transcript."""


def compose(alerts: list[SessionAlert]) -> Message:
    """One message for a finding, or for several that came together."""
    urgent = any(alert.rule.urgent for alert in alerts)
    summary = "; ".join(f"{_headline(alert)}, session {alert.session}" for alert in alerts)
    if len(alerts) == 1:
        (alert,) = alerts
        body = "\n".join(filter(None, (one_line(alert.title, 80), one_line(alert.finding.evidence, 300))))
        return Message(_headline(alert), body, urgent, summary)
    lines = [
        f"{_headline(alert)}, “{one_line(alert.title, 40)}”: {one_line(alert.finding.evidence, 120)}"
        for alert in alerts[:_LISTED]
    ]
    if len(alerts) > _LISTED:
        lines.append(f"and {len(alerts) - _LISTED} more: see `debriefd watch`")
    return Message(f"{len(alerts)} more findings", "\n".join(lines), urgent, summary)


def _headline(alert: SessionAlert) -> str:
    branch = f" ({one_line(alert.branch, 40)})" if alert.branch else ""
    project = one_line(alert.project, 40) or "a session"
    return f"{alert.finding.id} {alert.rule.name} in {project}{branch}"


def reflection_message(report: str, causes: int, subjects: str) -> Message:
    title = f"{causes} new cause{'s' * (causes != 1)} of your corrections"
    return Message(title, f"{subjects}\n{report}", False, f"{title}: {report}")
