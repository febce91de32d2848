"""What pi's tools do, and each call paired with its result."""

import re

from msgspec import Struct

from debriefd.core import shell
from debriefd.core.events import Call, Outcome
from debriefd.core.rows import remember
from debriefd.core.text import dig, digest, mapping, string
from debriefd.sources.jsonl import Record
from debriefd.sources.records import text_of
from debriefd.sources.sender import Sender
from debriefd.sources.tools import Open, Tool, Tools, send_call

# Extensions name their tools freely. These are the names of the maker's examples and of common packages.
_QUESTIONS = ("question", "questionnaire", "ask_user", "ask_user_question")
DELEGATES = ("subagent", "spawn_pi", "Agent")
_TOOLS = Tools(
    Tool("read", "read", "path"),
    Tool("grep find", "search", "pattern"),
    Tool("ls", "search", "path"),
    Tool("edit write", "edit", "path"),
    Tool("bash powershell", "shell", "command"),
    Tool("codemode", main="code", writes=True),
    Tool(" ".join(_QUESTIONS), role="question"),
)
_STATUS = re.compile(r"Command (?:exited with code (\d{1,10})|(aborted))")
_SAVED = re.compile(r"Full output: [^\n]*\]\Z")
_NO_OUTPUT = "(no output)"
_REJECTED = ("Blocked by user",)
_UNRUN = ("Tool execution was blocked", "Operation aborted", "Skipped due to queued user message")


class _Open(Open):
    in_background: bool = False


class Calls(Struct):
    unanswered: dict[str, _Open] = {}
    """By the digest of the call's id, which some providers use again."""

    def made(self, block: Record, turn: int, out: Sender) -> Call:
        name, tool = digest(block["id"]), string(block.get("name"))
        arguments = mapping(block.get("arguments"))
        delegates = tool in DELEGATES and arguments.keys() & {"task", "prompt", "tasks", "chain"}
        does = Tool(tool, "agent", "task prompt") if delegates else _TOOLS[tool]
        call = send_call(digest(f"{name} {out.time}"), turn, tool, does, arguments, out)
        remember(self.unanswered, name, _Open.of(call, in_background=arguments.get("async") is True), 100)
        return call

    def ended(self, message: Record, out: Sender) -> None:
        text = text_of(content := message.get("content"))
        if not (call := self.unanswered.pop(digest(message["toolCallId"]), None)):
            return
        outcome, output = _ending(message, text, call.command)
        is_cut = outcome == "ok" and dig(message, "nestedCalls", "complete") is False
        ended = call.end(outcome, output, out, certain=not is_cut)
        if outcome != "ok":
            return
        if call.kind == "read" and isinstance(content, list) and len(content) > 1:
            ended.digest = digest(str(content))  # A picture, whose text says only what type it is.
        elif call.kind == "agent" and call.in_background:
            ended.background, ended.certain = True, False
        elif call.kind == "agent":
            out.report(call.key, output)
        elif call.tool in _QUESTIONS and (answer := string(dig(message, "details", "answer"))):
            out.typed(call.key, answer, "answer")

    def cancel(self, out: Sender) -> None:
        """End the calls that never ran, or that died with the client."""
        for call in self.unanswered.values():
            call.end("cancelled", "", out)
        self.unanswered.clear()


def _ending(message: Record, output: str, command: str) -> tuple[Outcome, str]:
    if message.get("isError"):
        return _unsuccessful(output, command)
    # A script succeeds although one of its calls has failed.
    for inner in dig(message, "nestedCalls", "calls") or ():
        if inner.get("status") == "error":
            ran = string(dig(inner, "arguments", "command"))
            outcome, error = _unsuccessful(string(inner.get("error")), ran)
            if outcome == "failed":
                return outcome, f"{error}\n{output}"
    return "ok", _bare(output) if command else output


def _unsuccessful(output: str, command: str) -> tuple[Outcome, str]:
    """The client marks any exit code but 0 as an error, even a search's for finding nothing."""
    if output.startswith(_REJECTED):
        return "rejected", output
    printed, _, last = output.rpartition("\n")
    status = _STATUS.fullmatch(last) if command else None
    if output.startswith(_UNRUN) or (status and status[2]):
        return "cancelled", output
    if not status:
        return "failed", output
    printed = _bare(printed.rstrip())
    if shell.answered_no(command, int(status[1]), printed):
        return "ok", printed
    return "failed", printed or last


def _bare(output: str) -> str:
    """A long output ends with the path of its full copy, which differs from run to run."""
    if output == _NO_OUTPUT:
        return ""
    return _SAVED.sub("Full output saved]", output) if output.endswith("]") else output
