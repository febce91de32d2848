"""What Copilot CLI's tools do, and each call paired with its result, which may come through a later poll."""

import re
from typing import Literal, NamedTuple

from msgspec import Struct, field

from debriefd.core import shell
from debriefd.core.events import AgentReport, Outcome, Result
from debriefd.core.rows import remember
from debriefd.core.text import clip, count, dig, digest, items, label, mapping, string
from debriefd.sources.jsonl import Record
from debriefd.sources.records import Jobs
from debriefd.sources.sender import Sender
from debriefd.sources.tools import Open, Tool, Tools, input_digest, send_call

_TOOLS = Tools(
    Tool("view", "read", "path"),
    Tool("rg grep glob", "search", "pattern"),
    Tool("edit create str_replace insert", "edit", "path"),
    Tool("apply_patch", "edit", "input"),
    Tool("bash powershell", "shell", "command"),
    Tool("write_bash write_powershell", "other", "input", "poll", writes=True),
    Tool("read_bash read_powershell list_bash list_powershell read_agent list_agents", role="poll"),
    Tool("task", "agent", "prompt"),
    Tool("skill", "skill", "skill"),
    Tool("update_todo", "todo", "todos"),
    Tool("ask_user", "other", "question message", "question"),
    Tool("exit_plan_mode", "other", "summary", "plan"),
    Tool("task_complete", main="summary"),
    Tool("web_fetch", main="url"),
    # `sql` is the session's own scratch database.
    Tool("web_search sql session_store_sql", main="query"),
    Tool("report_intent store_memory fetch_copilot_cli_documentation"),
)
_POLLS = ("read_bash", "read_powershell", "write_bash", "write_powershell")
"""They give a running command's output, from its start."""
_CHECKBOX = re.compile(r"^ *[-*] \[([ xX])\] +(.+)", re.MULTILINE)
_EXITED = re.compile(r"<(?:shellId: \S+ completed|exited) with exit code (-?\d{1,10})>")
_GUIDANCE = re.compile(r'\n\nTool "[^"\n]{1,200}" succeeded\. Additional guidance from postToolUse hooks:')
_RUNNING = re.compile(r"<command (?:with (?:shellId|id): (\S+) )?is still running")
_LAUNCHED = re.compile(r"<command started in (?:detached )?background(?: with shellId: ([^\s>]+))?")
_ANSWERS = ("User selected: ", "User responded: ")
_NOBODY = "The user is not available to respond"
_REJECTED = "The user rejected this tool call."
_FEEDBACK = "User feedback: "
_TOO_LARGE = "File too large to read at once"
_DELEGATIONS = "source.agents"
"""By the digest of the call's id."""
REPLIES = "source.replies"
"""Each sub-agent's last reply, by its thread."""


class Delegation(Struct):
    call: str
    caller: str
    """The thread that made the call."""
    name: str
    """What the caller and the client's notices call it. Masked."""
    background: bool
    thread: str = ""
    completed: bool | None = None
    calls: int | None = None

    def report(self, text: str, out: Sender) -> None:
        completed = self.completed is not False
        out.send(AgentReport, self.call, text, self.thread, completed, self.calls).thread = self.caller


class Unanswered(Open):
    thread: str = ""
    shell: str = ""
    """For a poll or a stop, the digest of the shell's id."""
    rejected: bool = False
    code: int | None = None
    """For a command that outlived its call: the exit code, if a notice has given it."""

    def end(self, outcome: Outcome, output: str, out: Sender, *, certain: bool = True) -> Result:
        """Another thread's record can end it."""
        ended = super().end(outcome, output, out, certain=certain)
        ended.thread = self.thread
        return ended

    def exited(self, code: int | None, output: str, out: Sender) -> Result:
        """The client calls any command that ran a success, so only its exit code tells."""
        failed = code and not shell.answered_no(self.command, code, output)
        ended = self.end("failed" if failed else "ok", output, out, certain=code is not None)
        if failed and not output and self.code is not None:
            ended.digest = self.key  # Its output was never read, so it is not known to be like another's.
        return ended


class _Printed(NamedTuple):
    text: str
    """Without the client's last line, whose shell id differs from run to run."""
    state: Literal["", "running", "launched"] = ""
    shell: str = ""
    code: int | None = None


def _printed(content: str, code: object) -> _Printed:
    """Only new versions give the exit code beside the output."""
    text, _, last = content.rstrip().rpartition("\n")
    if found := _EXITED.fullmatch(last):
        return _Printed(text, code=int(found[1]))
    if found := _RUNNING.match(last) or _LAUNCHED.match(last):
        return _Printed(text, "running" if found.re is _RUNNING else "launched", found[1] or "")
    return _Printed(content, code=code if type(code) is int else None)


class Calls(Struct):
    jobs: Jobs = field(default_factory=Jobs)
    unanswered: dict[str, Unanswered] = {}
    """By the digest of the thread and the call's id, which some providers use again."""
    outliving: dict[str, Unanswered] = {}
    """Commands that were still running when their call returned, by the digest of their shell's id."""

    def made(self, request: Record, turn: int, out: Sender) -> Unanswered:
        """`request` is an item of a response's `toolRequests`, or the record of a call's start."""
        name, given = _name(request["toolCallId"], out), request.get("arguments")
        tool = string(request.get("name") or request.get("toolName"))
        # A patch comes as a bare string.
        arguments = {"input": given} if isinstance(given, str) else mapping(given)
        # Early versions have one tool for files, which takes the name of a later one as its `command`.
        does = _TOOLS[string(arguments.get("command")) if tool == "str_replace_editor" else tool]
        call = send_call(digest(f"{name} {out.time}"), turn, tool, does, arguments, out)
        waiting = Unanswered.of(call, thread=out.thread, shell=digest(str(arguments.get("shellId"))))
        remember(self.unanswered, name, waiting, 200)
        if call.shell:  # The rest says only how long to wait.
            call.digest = input_digest(tool, {"command": string(arguments.get("command"))})
        elif call.kind == "read":
            lines = items(arguments.get("view_range"))  # The last is -1 for the end of the file.
            first, last = map(count, lines) if len(lines) == 2 else (0, 0)
            call.span = (max(first, 1), last) if first > 1 or last else None
        elif call.kind == "todo":
            boxes = _CHECKBOX.findall(string(arguments.get("todos")))
            listed = (f"[{'pending' if box == ' ' else 'completed'}] {item}" for box, item in boxes)
            call.detail = clip("\n".join(listed), 2000)
        elif call.kind == "agent":
            own, later = label(arguments.get("name")), arguments.get("mode") == "background"
            delegation = Delegation(call.key, out.thread, own, later)
            out.rows[_DELEGATIONS].put(digest(request["toolCallId"]), delegation)
        elif call.role == "plan":
            out.plan(call.key, string(arguments.get("summary")))
        elif tool == "write_agent":
            self.jobs.launched(label(arguments.get("agent_id")), out.time, agent=True)
        elif tool == "task_complete" and (summary := string(arguments.get("summary"))):
            out.reply(call.key, turn, summary)
        return waiting

    def find(self, data: Record, out: Sender) -> Unanswered | None:
        return self.unanswered.get(_name(data.get("toolCallId"), out))

    def ended(self, data: Record, out: Sender) -> Outcome | None:
        call = self.unanswered.pop(_name(data["toolCallId"], out), None)
        if call is None:
            return None
        if data.get("success") is False:
            return _unsuccessful(call, mapping(data.get("error")), out)
        output = _GUIDANCE.split(string(dig(data, "result", "content")), 1)[0]
        if call.kind == "shell" or call.tool in _POLLS:
            printed = _printed(output, dig(data, "shellExecution", "exitCode"))
            (self._ran if call.kind == "shell" else self._polled)(call, printed, out)
            return "ok"
        unread = call.kind == "read" and output.startswith(_TOO_LARGE)
        ended = call.end("failed" if unread else "ok", output, out)
        if call.kind == "agent":
            self._returned(digest(data["toolCallId"]), ended, output, out)
        elif call.tool == "ask_user" and output.startswith(_ANSWERS):
            # The client answers for a person who is away.
            if (words := output.partition(": ")[2].strip()) and not words.startswith(_NOBODY):
                out.typed(call.key, words, "answer")
        elif call.tool in ("stop_bash", "stop_powershell"):
            self.jobs.ended(call.shell)
            if stopped := self.outliving.pop(call.shell, None):
                stopped.end("cancelled", "", out)
        return "ok"

    def _ran(self, call: Unanswered, output: _Printed, out: Sender) -> None:
        name = digest(output.shell)
        if output.state and not call.thread:
            self.jobs.launched(name, out.time, agent=False)
        if output.state == "running" and output.shell:
            if earlier := self.outliving.pop(name, None):
                earlier.exited(earlier.code, "", out)
            remember(self.outliving, name, call, 30)
        else:
            call.exited(output.code, output.text, out).background = bool(output.state)

    def _polled(self, poll: Unanswered, output: _Printed, out: Sender) -> None:
        """One failure is one result: the command's if that still waits for one, or else the poll's."""
        if output.code is not None:
            self.jobs.ended(poll.shell)
            if command := self.outliving.pop(poll.shell, None):
                command.exited(output.code, output.text, out)
                output = _Printed("")
        poll.exited(output.code, output.text, out)

    def shell_completed(self, notice: Record) -> None:
        """The agent usually reads the output next, so the result waits for that."""
        name, code = digest(str(notice.get("shellId"))), notice.get("exitCode")
        self.jobs.ended(name)
        if (command := self.outliving.get(name)) and type(code) is int:
            command.code = code

    def release(self, thread: str | None, out: Sender) -> None:
        """Stop waiting for the commands that a thread, or any, has left running."""
        for name in [name for name, each in self.outliving.items() if thread in (None, each.thread)]:
            command = self.outliving.pop(name)
            command.exited(command.code, "", out).background = command.code is None

    def cancel(self, thread: str | None, out: Sender) -> None:
        """End the calls of a thread, or of all, that the client has dropped without a word."""
        self.release(thread, out)
        for name in [name for name, each in self.unanswered.items() if thread in (None, each.thread)]:
            call = self.unanswered.pop(name)
            call.end("rejected" if call.rejected else "cancelled", "", out)

    def agent_started(self, call: str, out: Sender) -> None:
        """Old versions give a sub-agent no id but its call's."""
        if delegation := out.rows[_DELEGATIONS].get(digest(call)):
            delegation.thread = out.thread or label(call)
            out.rows[_DELEGATIONS].put(digest(call), delegation)

    def _returned(self, name: str, ended: Result, output: str, out: Sender) -> None:
        """The call's result is the report, or else says that the sub-agent goes on in the background."""
        if not (delegation := out.rows[_DELEGATIONS].get(name)):
            return
        ended.child = delegation.thread
        goes_on = delegation.thread and delegation.completed is None and "agent_id: " in output
        if not (delegation.background or goes_on or output.startswith("Agent started in background")):
            delegation.report(out.prose(output), out)
            return
        ended.background, ended.certain, delegation.background = True, False, True
        named = output.partition("agent_id: ")[2].partition(" ")[0].rstrip(".,")
        delegation.name = label(named) or delegation.name
        out.rows[_DELEGATIONS].put(name, delegation)
        if delegation.completed is None and not delegation.caller:
            self.jobs.launched(delegation.name, out.time, agent=True)

    def agent_finished(self, data: Record, succeeded: bool, out: Sender) -> None:
        """In the background its last reply is its report, whether or not that is read."""
        if not (delegation := out.rows[_DELEGATIONS].get(name := digest(data["toolCallId"]))):
            return
        is_first = delegation.completed is None
        delegation.completed = succeeded and not data.get("cancelled")
        delegation.calls = count(data["totalToolCalls"]) if "totalToolCalls" in data else None
        out.rows[_DELEGATIONS].put(name, delegation)
        self.jobs.ended(delegation.name)
        if delegation.background and is_first:
            delegation.report(out.rows[REPLIES].get(delegation.thread) or "", out)
        out.rows[REPLIES].remove(delegation.thread)
        if delegation.thread:
            self.cancel(delegation.thread, out)


def _name(call: object, out: Sender) -> str:
    return digest(f"{out.thread} {string(call)}")


def _unsuccessful(call: Unanswered, error: Record, out: Sender) -> Outcome:
    message = string(error.get("message"))
    outcome: Outcome = "cancelled" if error.get("code") in ("denied", "rejected") else "failed"
    if call.rejected or message.startswith(_REJECTED):
        outcome = "rejected"
    call.end(outcome, message, out)
    if outcome == "rejected" and (words := message.partition(_FEEDBACK)[2].strip()):
        out.typed(call.key, words, "rejection")
    return outcome
