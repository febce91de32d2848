"""Ties each sub-agent's report to the call that started it. A report can arrive by three ways at once."""

from debriefd.sources.base import Reading
from debriefd.sources.events import AgentReport, Result
from debriefd.sources.jsonl import Record
from debriefd.sources.records import At, prose
from debriefd.sources.text import digest, label, mapping, string

_AGENTS = "source.agents"
"""By a sub-agent's id or task path: its call's key, its id, and the digest of its last report."""


def spawned(launch: Result, child: str, reply: Record, reading: Reading) -> None:
    """`child` is the id that a record beside the reply gave, if any did."""
    launch.child = label(reply.get("agent_id")) or child
    if name := string(reply.get("task_name")) or string(reply.get("agent_id")):
        launch.background, launch.certain = True, False
        reading.rows[_AGENTS].put(digest(name), (launch.key, launch.child, ""))


def waited(reply: Record, at: At, reading: Reading) -> None:
    for name, status in mapping(reply.get("status")).items():
        _status(name, status, at, reading)


def notified(notice: Record, at: At, reading: Reading) -> None:
    _status(string(notice.get("agent_path") or notice.get("agent_id")), notice.get("status"), at, reading)


def _status(name: str, status: object, at: At, reading: Reading) -> None:
    for state, text in mapping(status).items():
        if state in ("completed", "errored"):
            reported(name, string(text), state == "completed", at, reading)


def reported(name: str, text: str, completed: bool, at: At, reading: Reading) -> None:
    table = reading.rows[_AGENTS]
    key, child, last = table.get(digest(name)) or ("", "", "")
    if key and last != digest(text):
        table.put(digest(name), (key, child, digest(text)))
        reading.events.append(AgentReport(key, *at, prose(text.strip(), reading), child, completed))
