"""What Codex's tools do, and how their results read."""

import re
from typing import Any, NamedTuple

from debriefd.core import shell
from debriefd.core.acts import Act
from debriefd.core.events import Call, Kind, Outcome, Role
from debriefd.core.text import COMMAND, PROSE, UNCUT, VALUE, clip, clip_input, digest, label, mapping, string
from debriefd.sources.codex import commands
from debriefd.sources.jsonl import decode
from debriefd.sources.tools import (
    GROWING,
    absolute,
    describe_patch,
    describe_questions,
    input_digest,
    todo_detail,
)

# What Codex's tools do.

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
        describe_questions(call, arguments)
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
    polls = any(target.endswith(GROWING) for target in look.targets) if look else shell.waits(command)
    call.role = "poll" if polls else ""


def _patch(call: Call, patch: str, cwd: str, limit: int) -> None:
    call.tool, call.kind, call.writes = PATCH, "edit", True
    call.digest = input_digest(PATCH, {"patch": patch, "cwd": cwd})
    describe_patch(call, patch, cwd, limit)


# Takes Codex's wrappers off a tool's output. No output has an error flag: the wrapper is all there is.

_HEADERS = ("Chunk ID:", "Command:", "Exit code:", "Wall time")
_EXIT = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d{1,10})\r?$", re.MULTILINE)
_RUNNING = re.compile(r"^Process running with session ID (\d{1,18})", re.MULTILINE)
_ABORTED = re.compile(r"(?:Wall time: [\d.]+ seconds\n)?aborted(?: by user|$)")
_SANDBOXED = re.compile(r"failed in sandbox[^\n]{0,200}?exit code: (-?\d{1,10}), stdout: ")
_REFUSALS = ("exec command rejected", "patch rejected", "approval policy is", "user cancelled MCP tool call")
_FAILURES = (
    *(
        "failed in sandbox",
        "execution error",
        "error: ",
        "failed to ",
        "unsupported call",
        "unsupported custom",
    ),
    *("apply_patch verification failed", "tool call error", "unable to locate image", "collab "),
)
_TOOL_FAILED = re.compile(r"(?:exec_command|write_stdin|apply_patch|spawn_agent|view_image) failed")


class Output(NamedTuple):
    text: str
    code: int | None = None
    job: str = ""
    """Set while the command goes on running: what `job_of` gives for the polls that follow."""
    verdict: Outcome | None = None
    """Set where the client, and not an exit code, says how it ended."""


def job_of(session: object) -> str:
    return digest(str(session)) if isinstance(session, int | str) else ""


def unwrap(output: str) -> Output:
    if output.startswith(_HEADERS):
        timed = output.find("Wall time")
        end = output.find("\nOutput:", timed) if timed >= 0 else -1
        if end >= 0:
            # What precedes the time can be the command, which may say anything.
            header = output[timed if output.startswith("Command:") else 0 : end]
            exited, running = _EXIT.search(header), _RUNNING.search(header)
            text = output[end + len("\nOutput:\n") :]
            return Output(text, int(exited[1]) if exited else None, job_of(running[1]) if running else "")
    elif output.startswith("{") and '"exit_code"' in output:
        wrapper = object_in(output)
        code = mapping(wrapper.get("metadata")).get("exit_code")
        if type(code) is int:
            return Output(string(wrapper.get("output")), code)
    if sandboxed := _SANDBOXED.match(output):
        # Old versions blame the sandbox for any exit code but zero.
        return Output(output[sandboxed.end() :].replace(", stderr: ", "", 1), int(sandboxed[1]))
    return Output(output, verdict=_verdict(output))


def _verdict(output: str) -> Outcome | None:
    if _ABORTED.match(output):
        return "cancelled"
    refused = output.startswith(_REFUSALS)
    if not (refused or output.startswith(_FAILURES) or _TOOL_FAILED.match(output)):
        return None
    if "rejected by user" in output[:50] + output[-50:] or output.startswith("user cancelled"):
        return "rejected"
    # The client also says "Rejected" of a process that it could not start.
    forbidden = "Rejected(" in output and "Failed to create" not in output
    return "cancelled" if refused or forbidden else "failed"


def printed(output: str) -> Output:
    """What a script printed of a command's result: the whole object, or more often the bare output."""
    result = object_in(output) if '"output"' in output else {}
    if isinstance(text := result.get("output"), str):
        if type(code := result.get("exit_code")) is int:
            return Output(text, code)
        if type(session := result.get("session_id")) is int:
            return Output(text, job=job_of(session))
    wrapped = unwrap(output) if output.startswith(_HEADERS) else None
    return wrapped if wrapped and not wrapped.verdict else Output(output)
