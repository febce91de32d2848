"""What OpenCode's tools do, and how their results read. Upgraded sessions keep the 1.x names."""

import re
from typing import NamedTuple

from msgspec import Struct

from debriefd.core import shell
from debriefd.core.acts import is_refusal
from debriefd.core.events import Call, Kind, Outcome
from debriefd.core.text import items, string
from debriefd.sources.jsonl import Record
from debriefd.sources.sender import Sender
from debriefd.sources.tools import Tool, Tools, send_call

_TOOLS = Tools(
    Tool("read", "read", "filePath path"),
    Tool("grep glob", "search", "pattern"),
    Tool("list", "search", "filePath path"),
    Tool("edit multiedit write", "edit", "filePath path"),
    Tool("patch apply_patch", "edit", "patchText"),
    Tool("bash shell", "shell", "command"),
    Tool("task subagent", "agent", "prompt"),
    Tool("skill", "skill", "name id"),
    Tool("todowrite todoread", "todo"),
    Tool("webfetch", main="url"),
    Tool("websearch codesearch", main="query"),
    Tool("lsp", main="operation"),
    Tool("invalid", main="tool"),
    Tool("question plan_enter", role="question"),
    Tool("plan_exit", role="plan"),
)
_REJECTED = ("The user rejected permission", "The user dismissed this", "The user declined this")
_FEEDBACK = "with the following feedback: "
_UNRUN = ("Tool execution aborted", "The user has specified a rule", "This non-interactive run cannot")
_SAVED = "; full output saved to "
_HANDBACK = re.compile(r'<(?:task id|subagent sessionID)="([^"]{0,100})" state="(\w{0,20})"')


class Use(Struct):
    """A call and its result, in one shape for 1.x and 2.x. Nothing is masked yet."""

    id: str
    name: str
    status: str
    input: Record
    metadata: Record
    started: int
    ended: int
    output: str
    """Or the error's message."""
    error: str = ""
    """The error's type, which only 2.x records."""

    @property
    def final(self) -> bool:
        return self.status in ("completed", "error")


class Ending(NamedTuple):
    outcome: Outcome
    output: str
    certain: bool = True
    background: bool = False
    said: str = ""
    """The user's words: an answer, or the reason for a rejection."""


def send(key: str, turn: int, tool: Use, out: Sender) -> Call:
    does = _TOOLS[tool.name]
    if not any(isinstance(tool.input.get(name), str) for name in does.main.split()):
        does = does._replace(main="")  # A plugin can replace a tool, and name its fields otherwise.
    call = send_call(key, turn, tool.name, does, tool.input, out)
    call.label = "general" if call.label == "general-purpose" else call.label
    return call


def ending(tool: Use, kind: Kind) -> Ending:
    """How a call ended. One that is not final was left behind by its client."""
    if not tool.final:
        return Ending("cancelled", "")
    if tool.status == "error":
        return _error(tool)
    if tool.name == "invalid":
        return Ending("failed", tool.output)
    output, metadata = tool.output, tool.metadata
    # Long output is saved to a file, whose name is new each time.
    if saved := string(metadata.get("outputPath")):
        output = output.replace(saved, "…")
    elif output.endswith(".out]") and _SAVED in output[-1000:]:
        output = f"{output.rpartition(_SAVED)[0]}]"
    if kind in ("shell", "agent") and (metadata.get("background") or metadata.get("status") == "running"):
        return Ending("ok", output, certain=False, background=True)
    if kind == "shell":
        return _exit(tool, output)
    if tool.name == "question":
        chosen = map(items, items(metadata.get("answers")))
        answers = (", ".join(filter(None, map(string, each))) for each in chosen)
        return Ending("ok", output, said="\n".join(filter(None, answers)))
    return Ending("ok", output)


def _error(tool: Use) -> Ending:
    text = tool.output.removeprefix("Error: ")
    if is_refusal(text):
        return Ending("cancelled", text)
    if text.startswith(_REJECTED):
        return Ending("rejected", text, said=text.partition(_FEEDBACK)[2].strip())
    if tool.error == "permission.rejected":
        # 2.x gives the user's feedback as the whole message, under the type that a rule's denial has too.
        by_rule = text.startswith(("Permission denied", *_UNRUN))
        return Ending("cancelled", text) if by_rule else Ending("rejected", text, said=text)
    stopped = tool.error in ("aborted", "tool.interrupted") or tool.metadata.get("interrupted") is True
    return Ending("cancelled" if stopped or text.startswith(_UNRUN) else "failed", text)


def _exit(tool: Use, output: str) -> Ending:
    code, metadata = tool.metadata.get("exit"), tool.metadata
    output = "" if output == "(no output)" else output
    code = int(code) if type(code) is float and code.is_integer() else code
    command = string(tool.input.get("command"))
    if type(code) is int and (code == 0 or shell.answered_no(command, code, output)):
        return Ending("ok", output)
    note = output[-400:]
    if "User aborted the command\n</" in note:
        return Ending("cancelled", output)
    if type(code) is int:
        return Ending("failed", output or f"Exited with code {code}")
    if metadata.get("timeout") or metadata.get("signal") or "command after exceeding timeout" in note:
        return Ending("failed", output)
    return Ending("ok", output, certain=False)


def instructions(read: Use) -> list[tuple[str, str | None]]:
    """The instruction files that a read made the client load, and their texts, which follow its output."""
    reminder = read.output.rpartition("<system-reminder>")[2].rpartition("\n</system-reminder>")[0]
    sections = (section.partition("\n") for section in reminder.split("\nInstructions from: ")[1:])
    texts = {path: text.strip("\n") for path, _, text in sections}
    return [(path, texts.get(path)) for path in map(string, items(read.metadata.get("loaded"))) if path]


def handback(text: str) -> tuple[str, str, str]:
    """The sub-agent, its state and its bare report, from its result or its later notification."""
    opening = _HANDBACK.match(text)
    child, state = opening.groups() if opening else ("", "completed")
    if text.startswith("<subagent "):
        text = text.partition(">\n")[2].removesuffix("</subagent>")
    elif "<task_result>" in text or opening:
        tag = "task_error" if state == "error" else "task_result"
        text = text.partition(f"<{tag}>")[2]
        text = text.rpartition(f"</{tag}>")[0] or text
    return child, state, text.partition("<task_metadata>")[0].strip()
