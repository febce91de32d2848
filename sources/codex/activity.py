"""Reads the records of tool use: calls, their outputs, and what the client notes beside them."""

from urllib.parse import unquote

from debriefd.core.error_lines import error_lines
from debriefd.core.events import Activity, Outcome
from debriefd.core.rows import remember
from debriefd.core.text import dig, digest, label, mapping, string
from debriefd.sources.codex import commands, tools
from debriefd.sources.codex.calls import MOST_OPEN, Calls
from debriefd.sources.codex.codemode import Scripts
from debriefd.sources.codex.conversation import texts
from debriefd.sources.codex.tools import Output
from debriefd.sources.jsonl import Record
from debriefd.sources.sender import Sender

_SELF_CONTAINED = frozenset({"web_search_call", "image_generation_call"})
"""The provider runs these, and they have no output record."""
CALLS = _SELF_CONTAINED | {"function_call", "custom_tool_call", "local_shell_call", "tool_search_call"}
OUTPUTS = frozenset({"function_call_output", "custom_tool_call_output", "tool_search_output"})

# Each has a legacy and a paginated name.
_COMMAND = ("exec_command_end", "CommandExecution")
_PATCH = ("patch_apply_end", "FileChange")
_SUB_AGENT = ("sub_agent_activity", "SubAgentActivity")
SIDE_RECORDS = frozenset((*_COMMAND, *_PATCH, *_SUB_AGENT, "mcp_tool_call_end", "McpToolCall"))
_FROM_A_SCRIPT = "exec-"
_NO_EXIT = -1


class ToolUse:
    def __init__(self) -> None:
        self.calls = Calls()
        self.scripts = Scripts(self.calls)
        self.nameless = 0
        """How many calls have had no id."""

    @property
    def held(self) -> bool:
        return not all(job.ended for job in self.calls.jobs.values()) or bool(self.scripts.unsent())

    def call(self, item: Record, turn: int, out: Sender) -> None:
        kind, own_id = item["type"], string(item.get("call_id"))
        self.nameless += not own_id
        key, name = out.key(own_id or str(self.nameless)), digest(own_id)
        waiting = self.calls.unanswered.get(name) or self.scripts.running.get(name)
        if waiting and waiting.key == key:
            return
        tool = label(item.get("name")) or kind.removesuffix("_call")
        if (namespace := label(item.get("namespace"))).startswith("mcp__"):
            tool = f"{namespace.rstrip('_')}__{tool.lstrip('_')}"
        arguments = tools.arguments_of(item.get("arguments") or item.get("input") or item.get("action"))
        call = tools.describe(key, turn, tool, arguments, out.cwd, out)
        if tool == tools.SCRIPT and kind == "custom_tool_call":
            self.scripts.begin(name, call, string(item.get("input")), out)
            return
        out.pass_on(call)
        if kind in _SELF_CONTAINED:
            output = Output("", verdict="failed" if item.get("status") == "failed" else None)
            if ended := self.calls.end(self.calls.open(call, arguments), output, out):
                ended.digest = key
        else:
            remember(self.calls.unanswered, name, self.calls.open(call, arguments, name), MOST_OPEN)

    def output(self, item: Record, out: Sender) -> None:
        name, given = digest(string(item.get("call_id"))), item.get("output")
        blocks = texts(given.get("content") if isinstance(given, dict) else given)
        if name in self.scripts.running:
            self.scripts.output(name, blocks, out)
            return
        call, text = self.calls.unanswered.pop(name, None), "\n".join(blocks)
        output = tools.unwrap(text)
        ended = call and self.calls.end(call, output, out)
        if ended and not blocks:
            ended.digest = digest(str(given or item.get("tools")))  # A picture, or a list of tools.
        cell = call.polls if call and call.tool == "wait" else ""
        script = next((name for name, each in self.scripts.running.items() if cell and each.cell == cell), "")
        if script and (text.startswith("Script ") or output.verdict == "cancelled"):
            self.scripts.output(script, blocks, out)

    def side_record(self, event: Record, turn: int, out: Sender) -> None:
        kind = event["type"]
        own_id = string(event.get("call_id") or event.get("event_id") or event.get("id"))
        name, verdict = digest(own_id), _verdict(event)

        def unforeseen(tool: str, arguments: Record, folder: str, output: Output) -> None:
            """A script has made a call that its text did not spell out."""
            made = tools.describe(out.key(own_id), turn, tool, arguments, folder or out.cwd, out)
            out.pass_on(made)
            self.calls.end(self.calls.open(made, arguments), output, out)

        if call := self.calls.unanswered.get(name):
            # Its output follows, and is what the model saw.
            call.verdict = verdict
            call.child = label(event.get("agent_thread_id"))
        elif kind in _COMMAND:
            code = event.get("exit_code")
            text = string(event.get("aggregated_output"))
            output = Output(text, code if type(code) is int else None, "", verdict)
            output = self.calls.excused(tools.job_of(event.get("process_id")), output)
            if self.calls.left.pop(name, False):
                passed = code == 0 and not error_lines(text)
                out.send(Activity, name, "job-passed" if passed else "job-failed", name)
            if job := next((job for job in self.calls.jobs.values() if job.call.name == name), None):
                self.calls.exited(job, output, out)
            elif own_id.startswith(_FROM_A_SCRIPT):
                self.scripts.itemised = True
                arguments = {"cmd": commands.command_text(event.get("command")).strip()}
                if not self.scripts.recorded(digest(arguments["cmd"]), output, out):
                    unforeseen("exec_command", arguments, _folder(string(event.get("cwd"))), output)
        elif kind in _PATCH and own_id.startswith(_FROM_A_SCRIPT):
            output = Output(string(event.get("stdout")) + string(event.get("stderr")), verdict=verdict)
            if not self.scripts.recorded(tools.PATCH, output, out):
                unforeseen(tools.PATCH, {"input": _as_patch(mapping(event.get("changes")))}, "", output)


def _verdict(event: Record) -> Outcome | None:
    if event.get("status") == "declined":
        return "rejected"
    if event["type"] in _COMMAND:
        if event.get("exit_code") != _NO_EXIT:
            return None
        return "cancelled" if event.get("process_id") else "failed"  # It was killed, or never started.
    result = mapping(event.get("result"))
    failed = event.get("status") == "failed" or event.get("success") is False or "Err" in result
    return "failed" if failed or dig(result, "Ok", "isError") is True else None


def _folder(cwd: str) -> str:
    if cwd.startswith("file://"):
        cwd = unquote(cwd.removeprefix("file://"))
        cwd = cwd[1:] if cwd[2:3] == ":" else cwd
    return label(cwd)


def _as_patch(changes: Record) -> str:
    """A patch that makes these changes, for a script that computed its own."""
    parts = []
    for path, given in changes.items():
        change = mapping(given)
        added = "".join(f"+{line}\n" for line in string(change.get("content")).splitlines())
        body = added if change.get("type") == "add" else string(change.get("unified_diff"))
        parts.append(f"*** Update File: {path}\n{body}")
    return "\n".join(parts)
