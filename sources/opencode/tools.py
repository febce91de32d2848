"""What OpenCode's tools do, and how their results read. Upgraded sessions keep the 1.x names."""

import re
from typing import NamedTuple

from debriefd.core import shell
from debriefd.core.acts import Act, edits_in, is_refusal
from debriefd.core.events import Call, Kind, Outcome, Role
from debriefd.core.text import COMMAND, PROSE, UNCUT, VALUE, clip, clip_input, items, label, string
from debriefd.sources.opencode.parts import Tool
from debriefd.sources.tools import (
    absolute,
    describe_edits,
    describe_questions,
    edit_detail,
    input_digest,
    line_span,
    patched_files,
    todo_detail,
)

_PATH = ("filePath", "path")
# Tool: its kind, the fields that may hold its main input, and whether it may change something.
_TOOLS: dict[str, tuple[Kind, tuple[str, ...], bool]] = {
    "read": ("read", _PATH, False),
    "grep": ("search", ("pattern",), False),
    "glob": ("search", ("pattern",), False),
    "list": ("search", _PATH, False),
    **dict.fromkeys(("edit", "multiedit", "write"), ("edit", _PATH, True)),
    **dict.fromkeys(("patch", "apply_patch"), ("edit", ("patchText",), True)),
    **dict.fromkeys(("bash", "shell"), ("shell", ("command",), True)),
    **dict.fromkeys(("task", "subagent"), ("agent", ("prompt",), True)),
    "skill": ("skill", ("name", "id"), False),
    **dict.fromkeys(("todowrite", "todoread"), ("todo", (), False)),
    "webfetch": ("other", ("url",), False),
    **dict.fromkeys(("websearch", "codesearch"), ("other", ("query",), False)),
    "lsp": ("other", ("operation",), False),
    "invalid": ("other", ("tool",), False),
}
_ROLES: dict[str, Role] = {"question": "question", "plan_enter": "question", "plan_exit": "plan"}

_REJECTED = ("The user rejected permission", "The user dismissed this", "The user declined this")
_FEEDBACK = "with the following feedback: "
_UNRUN = ("Tool execution aborted", "The user has specified a rule", "This non-interactive run cannot")
_SAVED = "; full output saved to "
_HANDBACK = re.compile(r'<(?:task id|subagent sessionID)="([^"]{0,100})" state="(\w{0,20})"')


class Ending(NamedTuple):
    outcome: Outcome
    output: str
    certain: bool = True
    background: bool = False
    said: str = ""
    """The user's words: an answer, or the reason for a rejection."""


class Handback(NamedTuple):
    child: str
    state: str
    report: str


def describe(call: Call, tool: Tool, cwd: str, full: bool) -> None:
    """Fill in what a call does."""
    arguments = tool.input
    call.role = _ROLES.get(tool.name, "")
    if call.role == "question":
        describe_questions(call, arguments)
    call.kind, main, call.writes = _TOOLS.get(tool.name) or ("other", tuple(arguments), not call.role)
    call.input = clip_input(arguments, UNCUT if full else VALUE)
    call.digest = input_digest(tool.name, arguments)
    field = next((name for name in main if isinstance(arguments.get(name), str)), "")
    text = string(arguments.get(field))
    # Going through `clip_input` hides a value that only its field's name shows to be a secret.
    limit = UNCUT if full else PROSE if call.kind == "agent" else COMMAND
    (call.text,) = clip_input({field: text}, limit).values()

    if call.kind == "edit":
        describe_edits(call, Act(edits=edits_in(arguments)), cwd)
    if call.kind == "shell":
        call.act = Act(text, folder=string(arguments.get("workdir")))
        call.shell, call.writes = True, not shell.only_looks(text)
        call.outline = shell.outline_if_cut(text, limit)
        call.role = "poll" if shell.waits(text) else ""
    elif field == "patchText" and call.kind == "edit":
        call.targets = patched_files(text, cwd)
        call.text = clip(", ".join(patched_files(text, "")), limit)
        if any(target.endswith(".json") for target in call.targets):
            added = (line[1:] for line in text.splitlines() if line.startswith("+"))
            call.detail = edit_detail(call.targets, "\n".join(added))
    elif call.kind == "edit":
        call.targets = [absolute(text, cwd)] if text else []
        call.detail = edit_detail(call.targets, arguments.get("content", arguments.get("newString")))
    elif call.kind == "read":
        call.targets = [absolute(text, cwd)] if text else []
        call.span = line_span(arguments.get("offset"), arguments.get("limit"))
        call.role = "poll" if text.endswith((".log", ".out")) else ""
    elif call.kind == "search":
        call.targets = [folder] if (folder := absolute(arguments.get("path"), cwd)) else []
    elif call.kind == "agent":
        call.label = label(arguments.get("subagent_type") or arguments.get("agent")) or "general"
    elif call.kind == "todo":
        call.detail = todo_detail(arguments.get("todos"), "content")


def ending(tool: Tool, kind: Kind) -> Ending:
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
        answers = (
            ", ".join(filter(None, map(string, items(each)))) for each in items(metadata.get("answers"))
        )
        return Ending("ok", output, said="\n".join(filter(None, answers)))
    return Ending("ok", output)


def _error(tool: Tool) -> Ending:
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


def _exit(tool: Tool, output: str) -> Ending:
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


def instructions(read: Tool) -> list[tuple[str, str | None]]:
    """The instruction files that a read made the client load, and their texts, which follow its output."""
    reminder = read.output.rpartition("<system-reminder>")[2].rpartition("\n</system-reminder>")[0]
    sections = (section.partition("\n") for section in reminder.split("\nInstructions from: ")[1:])
    texts = {path: text.strip("\n") for path, _, text in sections}
    return [(path, texts.get(path)) for path in map(string, items(read.metadata.get("loaded"))) if path]


def handback(text: str) -> Handback:
    """What a sub-agent's result or its later notification says, without the wrapper."""
    opening = _HANDBACK.match(text)
    child, state = opening.groups() if opening else ("", "completed")
    if text.startswith("<subagent "):
        text = text.partition(">\n")[2].removesuffix("</subagent>")
    elif "<task_result>" in text or opening:
        tag = "task_error" if state == "error" else "task_result"
        text = text.partition(f"<{tag}>")[2]
        text = text.rpartition(f"</{tag}>")[0] or text
    return Handback(child, state, text.partition("<task_metadata>")[0].strip())
