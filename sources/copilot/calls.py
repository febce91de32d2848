"""Pairs Copilot CLI's calls with their results, which may come through a later poll."""

from dataclasses import dataclass, field

from debriefd.core import shell
from debriefd.core.events import Activity, AgentReport, Call, Kind, Outcome, Reply, Result, UserMessage, Via
from debriefd.core.rows import remember
from debriefd.core.text import count, digest, label, mapping, string
from debriefd.sources.base import Reading
from debriefd.sources.copilot import tools
from debriefd.sources.jsonl import Record
from debriefd.sources.records import At, Jobs, message_text, plan, prose
from debriefd.sources.tools import result

# Ties Copilot CLI's sub-agents to the calls that started them, and finds their reports.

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


_REJECTED = "The user rejected this tool call."
_FEEDBACK = "User feedback: "
_TOO_LARGE = "File too large to read at once"


@dataclass(slots=True)
class Unanswered:
    key: str
    thread: str
    tool: str
    kind: Kind
    command: str
    shell: str
    """For a poll or a stop, the digest of the shell's id."""
    rejected: bool = False
    code: int | None = None
    """For a command that outlived its call: the exit code, if a notice has given it."""


@dataclass(slots=True)
class Calls:
    jobs: Jobs
    sub_agents: SubAgents
    unanswered: dict[str, Unanswered] = field(default_factory=dict)
    """By the digest of the thread and the call's id, which some providers use again."""
    outliving: dict[str, Unanswered] = field(default_factory=dict)
    """Commands that were still running when their call returned, by the digest of their shell's id."""

    def made(self, request: Record, thread: str, turn: int, cwd: str, at: At, reading: Reading) -> None:
        """`request` is an item of a response's `toolRequests`, or the record of a call's start."""
        name = _name(thread, request["toolCallId"])
        tool, arguments = string(request.get("name") or request.get("toolName")), request.get("arguments")
        call = Call(digest(f"{name} {at[0]}"), *at, turn, label(tool) or "unknown", "other", "", {}, "")
        tools.describe(call, tool, arguments, cwd, reading.full)
        polled = digest(str(mapping(arguments).get("shellId")))
        waiting = Unanswered(
            call.key, thread, call.tool, call.kind, call.command if call.shell else "", polled
        )
        remember(self.unanswered, name, waiting, 200)
        reading.events.append(call)
        if call.kind == "agent":
            self.sub_agents.called(request["toolCallId"], call.key, thread, arguments, reading)
        elif call.role == "plan":
            plan(call, string(mapping(arguments).get("summary")), reading)
        elif tool == "write_agent":
            self.sub_agents.woken(string(mapping(arguments).get("agent_id")), at)
        elif tool == "task_complete" and (summary := string(mapping(arguments).get("summary"))):
            reading.events.append(Reply(call.key, *at, turn, prose(summary, reading)))

    def find(self, data: Record, thread: str) -> Unanswered | None:
        return self.unanswered.get(_name(thread, data.get("toolCallId")))

    def started(self, call: Unanswered, at: At, reading: Reading) -> None:
        """It may yet ask for permission, but then the transcript says so."""
        if call.kind == "shell" and not call.thread:
            reading.events.append(Activity(call.key, *at, "running"))

    def ended(self, data: Record, thread: str, at: At, reading: Reading) -> Outcome | None:
        call = self.unanswered.pop(_name(thread, data["toolCallId"]), None)
        if call is None:
            return None
        if data.get("success") is False:
            return self._unsuccessful(call, mapping(data.get("error")), at, reading)
        output = string(mapping(data.get("result")).get("content"))
        if call.kind == "shell":
            self._ran(call, tools.shell_output(output, data.get("shellExecution")), at, reading)
        elif call.tool in tools.POLLS:
            self._polled(call, tools.shell_output(output, data.get("shellExecution")), at, reading)
        else:
            unread = call.kind == "read" and output.startswith(_TOO_LARGE)
            ended = _end(call, "failed" if unread else "ok", output, at, reading)
            if call.kind == "agent":
                self.sub_agents.returned(data["toolCallId"], ended, output, at, reading)
            elif call.tool == "ask_user":
                _said(call, tools.answer_in(output), "answer", at, reading)
            elif call.tool in tools.STOPS:
                self.jobs.ended(call.shell)
                if stopped := self.outliving.pop(call.shell, None):
                    _end(stopped, "cancelled", "", at, reading)
        return "ok"

    def _unsuccessful(self, call: Unanswered, error: Record, at: At, reading: Reading) -> Outcome:
        message = string(error.get("message"))
        outcome: Outcome = "cancelled" if error.get("code") in ("denied", "rejected") else "failed"
        if call.rejected or message.startswith(_REJECTED):
            outcome = "rejected"
        _end(call, outcome, message, at, reading)
        if outcome == "rejected":
            _said(call, message.partition(_FEEDBACK)[2].strip(), "rejection", at, reading)
        return outcome

    def _ran(self, call: Unanswered, output: tools.ShellOutput, at: At, reading: Reading) -> None:
        name = digest(output.shell)
        if output.state in ("running", "launched") and not call.thread:
            self.jobs.launched(name, at[0], agent=False)
        if output.state == "running" and output.shell:
            if earlier := self.outliving.pop(name, None):
                _exited(earlier, earlier.code, "", at, reading)
            remember(self.outliving, name, call, 30)
        else:
            ended = _exited(call, output.code if output.state == "exited" else None, output.text, at, reading)
            ended.background = output.state in ("running", "launched")

    def _polled(self, poll: Unanswered, output: tools.ShellOutput, at: At, reading: Reading) -> None:
        """One failure is one result: the command's if that still waits for one, or else the poll's."""
        if output.state != "exited":
            _exited(poll, None, output.text, at, reading)
            return
        self.jobs.ended(poll.shell)
        if command := self.outliving.pop(poll.shell, None):
            _exited(command, output.code, output.text, at, reading)
            _end(poll, "ok", "", at, reading).certain = False
        else:
            _exited(poll, output.code, output.text, at, reading)

    def shell_completed(self, notice: Record) -> None:
        """The agent usually reads the output next, so the result waits for that."""
        name, code = digest(str(notice.get("shellId"))), notice.get("exitCode")
        self.jobs.ended(name)
        if (command := self.outliving.get(name)) and type(code) is int:
            command.code = code

    def release(self, thread: str | None, at: At, reading: Reading) -> None:
        """Stop waiting for the commands that a thread, or any, has left running."""
        for name, command in list(self.outliving.items()):
            if thread in (None, command.thread):
                del self.outliving[name]
                _exited(command, command.code, "", at, reading).background = command.code is None

    def cancel(self, thread: str | None, at: At, reading: Reading) -> None:
        """End the calls of a thread, or of all, that the client has dropped without a word."""
        self.release(thread, at, reading)
        for name, call in list(self.unanswered.items()):
            if thread in (None, call.thread):
                del self.unanswered[name]
                _end(call, "rejected" if call.rejected else "cancelled", "", at, reading)


def _name(thread: str, call: object) -> str:
    return digest(f"{thread} {string(call)}")


def _end(call: Unanswered, outcome: Outcome, output: str, at: At, reading: Reading) -> Result:
    ended = result(call.key, *at, outcome, output, call.command, full=reading.full)
    ended.thread = call.thread
    reading.events.append(ended)
    return ended


def _exited(call: Unanswered, code: int | None, output: str, at: At, reading: Reading) -> Result:
    """The client calls any command that ran a success, so only its exit code tells."""
    failed = code and not shell.answered_no(call.command, code, output)
    ended = _end(call, "failed" if failed else "ok", output, at, reading)
    ended.certain = code is not None
    if failed and not output and call.code is not None:
        ended.digest = call.key  # Its output was never read, so it is not known to be like another's.
    return ended


def _said(call: Unanswered, words: str, via: Via, at: At, reading: Reading) -> None:
    if words:
        reading.events.append(UserMessage(call.key, *at, message_text(words, reading), via))
