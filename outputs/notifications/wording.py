"""The wording of notifications."""

from dataclasses import dataclass
from typing import Any

from debriefd.processors.rules import RULES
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


def compose(notices: list[dict[str, Any]]) -> Message:
    """One message for a finding, or for several that came together."""
    urgent = any(RULES[notice["id"]].urgent for notice in notices)
    summary = "; ".join(f"{_headline(notice)}, session {notice['session']}" for notice in notices)
    if len(notices) == 1:
        (notice,) = notices
        body = "\n".join(filter(None, (one_line(notice["title"], 80), one_line(notice["evidence"], 300))))
        return Message(_headline(notice), body, urgent, summary)
    lines = [
        f"{_headline(notice)}, “{one_line(notice['title'], 40)}”: {one_line(notice['evidence'], 120)}"
        for notice in notices[:_LISTED]
    ]
    if len(notices) > _LISTED:
        lines.append(f"and {len(notices) - _LISTED} more: see `debriefd watch`")
    return Message(f"{len(notices)} more findings", "\n".join(lines), urgent, summary)


def _headline(notice: dict[str, Any]) -> str:
    branch = f" ({one_line(notice['branch'], 40)})" if notice["branch"] else ""
    project = one_line(notice["project"], 40) or "a session"
    return f"{notice['id']} {RULES[notice['id']].name} in {project}{branch}"


def reflection_message(report: str, causes: int, subjects: str) -> Message:
    title = f"{causes} new cause{'s' * (causes != 1)} of your corrections"
    return Message(title, f"{subjects}\n{report}", False, f"{title}: {report}")
