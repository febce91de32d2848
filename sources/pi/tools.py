"""What pi's tools do, and each call paired with its result."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from debriefd.core import shell
from debriefd.core.events import AgentReport, Call, Kind, Outcome, UserMessage
from debriefd.core.rows import remember
from debriefd.core.text import digest, label, mapping, string
from debriefd.sources.base import Reading
from debriefd.sources.jsonl import Record
from debriefd.sources.records import At, message_text, prose, text_of
from debriefd.sources.tools import describe_input, result

# What pi's tools do, and how their results read.

# Tool: its kind, the field with its main input, and whether it may change something.
_TOOLS: dict[str, tuple[Kind, str, bool]] = {
    "read": ("read", "path", False),
    **dict.fromkeys(("grep", "find"), ("search", "pattern", False)),
    "ls": ("search", "path", False),
    **dict.fromkeys(("edit", "write"), ("edit", "path", True)),
    **dict.fromkeys(("bash", "powershell"), ("shell", "command", True)),
    "codemode": ("other", "code", True),
}
# Extensions name their tools freely. These are the names of the maker's examples and of common packages.
_QUESTIONS = ("question", "questionnaire", "ask_user", "ask_user_question")
DELEGATES = ("subagent", "spawn_pi", "Agent")

_STATUS = re.compile(r"Command (?:exited with code (\d{1,10})|(aborted))")
_SAVED = re.compile(r"Full output: [^\n]*\]\Z")
_NO_OUTPUT = "(no output)"
_REJECTED = ("Blocked by user",)
_UNRUN = ("Tool execution was blocked", "Operation aborted", "Skipped due to queued user message")


def describe(call: Call, tool: str, arguments: dict[str, Any], cwd: str, full: bool) -> None:
    """Fill in what a call does."""
    call.kind, main, call.writes = _TOOLS.get(tool) or ("other", "", tool not in _QUESTIONS)
    if tool in DELEGATES and arguments.keys() & {"task", "prompt", "tasks", "chain"}:
        call.kind, main = "agent", "task" if "task" in arguments else "prompt"
    call.role = "question" if tool in _QUESTIONS else ""
    describe_input(call, tool, arguments, main, cwd, full)


class Ending(NamedTuple):
    outcome: Outcome
    output: str
    certain: bool = True


def ending_of(message: Record, output: str, command: str) -> Ending:
    """`command` is empty unless the call ran one."""
    if message.get("isError"):
        return _unsuccessful(output, command)
    nested = mapping(message.get("nestedCalls"))
    for inner in nested.get("calls") or ():  # A script succeeds although one of its calls has failed.
        if inner.get("status") == "error":
            ending = _unsuccessful(
                string(inner.get("error")), string(mapping(inner.get("arguments")).get("command"))
            )
            if ending.outcome == "failed":
                return ending._replace(output=f"{ending.output}\n{output}")
    return Ending("ok", _bare(output) if command else output, nested.get("complete") is not False)


def _unsuccessful(output: str, command: str) -> Ending:
    """The client marks any exit code but 0 as an error, even a search's for finding nothing."""
    if output.startswith(_REJECTED):
        return Ending("rejected", output)
    printed, _, last = output.rpartition("\n")
    status = _STATUS.fullmatch(last) if command else None
    if output.startswith(_UNRUN) or (status and status[2]):
        return Ending("cancelled", output)
    if not status:
        return Ending("failed", output)
    printed = _bare(printed.rstrip())
    if shell.answered_no(command, int(status[1]), printed):
        return Ending("ok", printed)
    return Ending("failed", printed or last)


def _bare(output: str) -> str:
    """A long output ends with the path of its full copy, which differs from run to run."""
    if output == _NO_OUTPUT:
        return ""
    return _SAVED.sub("Full output saved]", output) if output.endswith("]") else output


# Pairs pi's calls with their results.


class Unanswered(NamedTuple):
    key: str
    kind: Kind
    command: str
    is_question: bool
    in_background: bool


@dataclass(slots=True)
class Calls:
    unanswered: dict[str, Unanswered] = field(default_factory=dict)
    """By the digest of the call's id, which some providers use again."""

    def made(self, block: Record, turn: int, cwd: str, at: At, reading: Reading) -> Call:
        name, tool, arguments = (
            digest(block["id"]),
            string(block.get("name")),
            mapping(block.get("arguments")),
        )
        call = Call(digest(f"{name} {at[0]}"), *at, turn, label(tool) or "unknown", "other", "", {}, "")
        describe(call, tool, arguments, cwd, reading.full)
        command, later = call.command if call.shell else "", arguments.get("async") is True
        remember(
            self.unanswered,
            name,
            Unanswered(call.key, call.kind, command, call.role == "question", later),
            100,
        )
        reading.events.append(call)
        return call

    def ended(self, message: Record, at: At, reading: Reading) -> None:
        content = message.get("content")
        text = text_of(content)
        call = self.unanswered.pop(digest(message["toolCallId"]), None)
        if call is None:
            return
        outcome, output, certain = ending_of(message, text, call.command)
        ended = result(call.key, *at, outcome, output, call.command, full=reading.full)
        ended.certain = certain
        reading.events.append(ended)
        if outcome != "ok":
            return
        if call.kind == "read" and isinstance(content, list) and len(content) > 1:
            ended.digest = digest(str(content))  # A picture, whose text says only what type it is.
        elif call.kind == "agent" and call.in_background:
            ended.background, ended.certain = True, False
        elif call.kind == "agent":
            reading.events.append(AgentReport(call.key, *at, prose(output, reading)))
        elif call.is_question and (answer := string(mapping(message.get("details")).get("answer"))):
            reading.events.append(UserMessage(call.key, *at, message_text(answer, reading), "answer"))

    def cancel(self, at: At, reading: Reading) -> None:
        """End the calls that never ran, or that died with the client."""
        for call in self.unanswered.values():
            reading.events.append(result(call.key, *at, "cancelled", "", full=reading.full))
        self.unanswered.clear()
