"""What Codex's tools do."""

from typing import Any

from debriefd.sources import shell
from debriefd.sources.acts import Act, patch_edits
from debriefd.sources.codex import commands
from debriefd.sources.events import Call, Kind, Role
from debriefd.sources.jsonl import decode
from debriefd.sources.text import COMMAND, PROSE, UNCUT, VALUE, clip, clip_input, label, mapping, string
from debriefd.sources.tools import (
    absolute,
    edit_detail,
    input_digest,
    patched_files,
    question_detail,
    todo_detail,
)

SHELLS = frozenset({"exec_command", "shell", "shell_command", "local_shell", "container.exec"})
PATCH = "apply_patch"
SCRIPT = "exec"

# Tool: its kind, and the field with its main input. None of these changes anything.
_LOOKERS: dict[str, tuple[Kind, str]] = {
    "view_image": ("read", "path"),
    "read_file": ("read", "file_path"),
    "grep_files": ("search", "pattern"),
    "list_dir": ("search", "dir_path"),
    "update_plan": ("todo", "explanation"),
    "web_search": ("other", "query"),
    "tool_search": ("other", "query"),
    "close_agent": ("other", "target"),
}
_ROLES: dict[str, Role] = {
    **dict.fromkeys(("wait", "wait_agent", "list_agents", "sleep"), "poll"),
    **dict.fromkeys(("request_user_input", "request_user_input_async"), "question"),
}
_GROWING = (".log", ".out", ".output")
_CIPHERTEXT = "gAAAAA"


def object_in(text: object) -> dict[str, Any]:
    """The JSON object that `text` holds, or is; an empty one if none."""
    if not isinstance(text, str):
        return mapping(text)
    found = decode(text.encode()) if text.startswith("{") else None
    return found[0] if found and len(found) == 1 else {}


def arguments_of(given: object) -> dict[str, Any]:
    """A call's input as named fields. Free text, such as a patch or a script, is the field `input`."""
    if isinstance(given, str):
        return object_in(given.lstrip()) or ({} if given.strip() in ("", "{}") else {"input": given})
    return mapping(given)


def command_of(arguments: dict[str, Any]) -> str:
    return commands.command_text(arguments.get("cmd", arguments.get("command"))).strip()


def describe(call: Call, tool: str, arguments: dict[str, Any], cwd: str, full: bool) -> None:
    """Fill in what a call does."""
    call.input = clip_input(arguments, UNCUT if full else VALUE)
    limit = UNCUT if full else COMMAND
    if tool in SHELLS:
        folder = absolute(label(arguments.get("workdir") or arguments.get("working_directory")), cwd) or cwd
        _command(call, command_of(arguments), folder, limit)
        return
    if tool == PATCH:
        _patch(call, string(arguments.get("input") or arguments.get("patch")), cwd, limit)
        return
    call.digest = input_digest(tool, arguments)
    call.role = _ROLES.get(tool, "")
    if call.role == "question":
        call.detail = question_detail(arguments)
    call.kind, main = _LOOKERS.get(tool, ("other", ""))
    call.writes = tool not in _LOOKERS and not call.role
    text = string(arguments.get(main)) or next(
        (value for name, value in call.input.items() if isinstance(value, str) and name != "type"), ""
    )
    if tool == "write_stdin":
        text = string(arguments.get("chars"))
        call.role, call.writes = "" if text else "poll", bool(text)
    elif tool == "spawn_agent":
        text = string(arguments.get("message"))
        text = string(arguments.get("task_name")) if not text or text.startswith(_CIPHERTEXT) else text
        call.kind, call.label = "agent", label(arguments.get("agent_type")) or "default"
        limit = max(limit, PROSE)
    elif tool == SCRIPT:
        text = string(arguments.get("input"))
    elif call.kind == "read":
        call.targets = [absolute(label(text), cwd)] if text else []
    elif call.kind == "todo":
        call.detail = todo_detail(arguments.get("plan"), "step")
    call.text = clip(text, limit)


def _command(call: Call, command: str, cwd: str, limit: int) -> None:
    if (folder := commands.patch_folder(command, cwd)) is not None:
        _patch(call, command, folder, limit)
        return
    call.kind, call.shell, call.text = "shell", True, clip(command, limit)
    call.act = Act(command, folder=cwd)
    call.digest = input_digest("shell", {"command": command, "cwd": cwd})
    call.writes = not shell.only_looks(command)
    call.outline = shell.outline_if_cut(command, limit)
    # Masked whole: split into words, a secret can lose what gives it away.
    look = (
        None
        if call.writes
        else commands.look(call.text if len(command) <= limit else clip(command, UNCUT), cwd)
    )
    if look:
        call.kind, call.targets, call.span = "search" if look.searches else "read", look.targets, look.span
    polls = any(target.endswith(_GROWING) for target in look.targets) if look else shell.waits(command)
    call.role = "poll" if polls else ""


def _patch(call: Call, patch: str, cwd: str, limit: int) -> None:
    call.tool, call.kind, call.writes = PATCH, "edit", True
    call.digest = input_digest(PATCH, {"patch": patch, "cwd": cwd})
    call.act = Act(edits=patch_edits(patch), folder=cwd)
    call.targets = patched_files(patch, cwd)
    call.text = clip(", ".join(call.targets), limit)
    if any(target.endswith(".json") for target in call.targets):
        call.detail = edit_detail(call.targets, commands.added_lines(patch))
