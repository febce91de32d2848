"""Ties Copilot CLI's sub-agents to the calls that started them, and finds their reports."""

from dataclasses import dataclass

from debriefd.sources.background import Jobs
from debriefd.sources.base import Reading
from debriefd.sources.events import AgentReport, Result
from debriefd.sources.jsonl import Record
from debriefd.sources.records import At, prose
from debriefd.sources.text import count, digest, label, mapping

_DELEGATIONS = "source.agents"
"""By the digest of the call's id."""
_REPLIES = "source.replies"
"""Each sub-agent's last reply, by its thread."""
_LAUNCHED = "Agent started in background"


@dataclass(slots=True)
class Delegation:
    call: str
    caller: str
    """The thread that made the call."""
    name: str
    """What the caller and the client's notices call it. Masked."""
    background: bool
    thread: str = ""
    completed: bool | None = None
    calls: int | None = None


@dataclass(slots=True)
class SubAgents:
    jobs: Jobs

    def called(self, call: str, key: str, caller: str, arguments: object, reading: Reading) -> None:
        fields = mapping(arguments)
        delegation = Delegation(key, caller, label(fields.get("name")), fields.get("mode") == "background")
        reading.rows[_DELEGATIONS].put(digest(call), delegation)

    def started(self, data: Record, thread: str, reading: Reading) -> None:
        """Old versions give a sub-agent no id but its call's."""
        table, name = reading.rows[_DELEGATIONS], digest(data["toolCallId"])
        if delegation := table.get(name):
            delegation.thread = thread or label(data["toolCallId"])
            table.put(name, delegation)

    def replied(self, thread: str, text: str, reading: Reading) -> None:
        reading.rows[_REPLIES].put(thread, text)

    def woken(self, name: str, at: At) -> None:
        self.jobs.launched(label(name), at[0], agent=True)

    def rested(self, name: object) -> None:
        self.jobs.ended(label(name))

    def returned(self, call: str, ended: Result, output: str, at: At, reading: Reading) -> None:
        """The call's result is the report, or else says that the sub-agent goes on in the background."""
        table = reading.rows[_DELEGATIONS]
        delegation: Delegation | None = table.get(digest(call))
        if delegation is None:
            return
        ended.child = delegation.thread
        goes_on = bool(delegation.thread) and delegation.completed is None
        if not (
            delegation.background or output.startswith(_LAUNCHED) or (goes_on and "agent_id: " in output)
        ):
            _report(delegation, prose(output, reading), at, reading)
            return
        ended.background, ended.certain, delegation.background = True, False, True
        named = output.partition("agent_id: ")[2].partition(" ")[0].rstrip(".,")
        delegation.name = label(named) or delegation.name
        table.put(digest(call), delegation)
        if delegation.completed is None and not delegation.caller:
            self.woken(delegation.name, at)

    def finished(self, data: Record, succeeded: bool, at: At, reading: Reading) -> str:
        """Give its thread. In the background its last reply is its report, whether or not that is read."""
        table, name = reading.rows[_DELEGATIONS], digest(data["toolCallId"])
        delegation: Delegation | None = table.get(name)
        if delegation is None:
            return ""
        is_first = delegation.completed is None
        delegation.completed = succeeded and not data.get("cancelled")
        delegation.calls = count(data["totalToolCalls"]) if "totalToolCalls" in data else None
        table.put(name, delegation)
        self.jobs.ended(delegation.name)
        if delegation.background and is_first:
            _report(delegation, reading.rows[_REPLIES].get(delegation.thread) or "", at, reading)
        reading.rows[_REPLIES].remove(delegation.thread)
        return delegation.thread


def _report(of: Delegation, text: str, at: At, reading: Reading) -> None:
    completed = of.completed is not False
    reading.events.append(AgentReport(of.call, *at, text, of.thread, completed, of.calls, thread=of.caller))
