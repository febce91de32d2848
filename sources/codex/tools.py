"""What Codex's tools do, and how their results read."""

import re
from typing import NamedTuple

from debriefd.core.events import Call, Outcome
from debriefd.core.text import COMMAND, PROSE, UNCUT, clip, dig, digest, label, mapping, string
from debriefd.sources import tools
from debriefd.sources.codex import commands
from debriefd.sources.jsonl import Record, object_in
from debriefd.sources.sender import Sender
from debriefd.sources.tools import Tool, Tools, absolute, input_digest

SHELLS = frozenset({"exec_command", "shell", "shell_command", "local_shell", "container.exec"})
PATCH = "apply_patch"
SCRIPT = "exec"

_TOOLS = Tools(
    Tool("view_image", "read", "path"),
    Tool("read_file", "read", "file_path"),
    Tool("grep_files", "search", "pattern"),
    Tool("list_dir", "search", "dir_path"),
    Tool("update_plan", "todo", "explanation"),
    Tool("web_search tool_search", main="query"),
    Tool("close_agent", main="target"),
    Tool("spawn_agent", "agent"),
    Tool("wait wait_agent list_agents sleep", role="poll"),
    Tool("request_user_input request_user_input_async", role="question"),
    Tool(SCRIPT, main="input", writes=True),
)
_CIPHERTEXT = "gAAAAA"


def arguments_of(given: object) -> Record:
    """A call's input as named fields. Free text, such as a patch or a script, is the field `input`."""
    if isinstance(given, str):
        return object_in(given.lstrip()) or ({} if given.strip() in ("", "{}") else {"input": given})
    return mapping(given)


def command_of(arguments: Record) -> str:
    return commands.command_text(arguments.get("cmd", arguments.get("command"))).strip()


def describe(key: str, turn: int, tool: str, arguments: Record, cwd: str, out: Sender) -> Call:
    """The call, not yet sent. A script's can have a folder of its own."""
    call, limit = tools.new_call(key, turn, tool, _TOOLS[tool], arguments, out), out.limit(COMMAND)
    if tool in SHELLS:
        folder = absolute(label(arguments.get("workdir") or arguments.get("working_directory")), cwd) or cwd
        return _command(call, command_of(arguments), folder, limit)
    if tool == PATCH:
        return _patch(call, string(arguments.get("input") or arguments.get("patch")), cwd, limit)
    others = (value for name, value in call.input.items() if isinstance(value, str) and name != "type")
    text = string(arguments.get(_TOOLS[tool].main)) or next(others, "")
    if tool == "write_stdin":
        text = string(arguments.get("chars"))
        call.role, call.writes = "" if text else "poll", bool(text)
    elif call.kind == "agent":
        text = string(arguments.get("message"))
        text = string(arguments.get("task_name")) if not text or text.startswith(_CIPHERTEXT) else text
        call.label, limit = label(arguments.get("agent_type")) or "default", out.limit(PROSE)
    elif call.kind == "read":
        call.targets = [absolute(label(text), cwd)] if text else []
    elif call.kind == "todo":
        call.detail = tools.todo_detail(arguments.get("plan"), "step")
    elif call.role == "question":
        tools.describe_questions(call, arguments)
    call.text = clip(text, limit)
    return call


def _command(call: Call, command: str, cwd: str, limit: int) -> Call:
    if (folder := commands.patch_folder(command, cwd)) is not None:
        return _patch(call, command, folder, limit)
    call.text, call.digest = clip(command, limit), input_digest("shell", {"command": command, "cwd": cwd})
    tools.describe_command(call, command, cwd, limit)
    # Masked whole: split into words, a secret can lose what gives it away.
    if not call.writes and (look := commands.look(clip(command, UNCUT), cwd)):
        call.kind, call.targets, call.span = look
        call.role = "poll" if any(target.endswith(tools.GROWING) for target in call.targets) else ""
    return call


def _patch(call: Call, patch: str, cwd: str, limit: int) -> Call:
    call.tool, call.kind, call.digest = PATCH, "edit", input_digest(PATCH, {"patch": patch, "cwd": cwd})
    tools.describe_patch(call, patch, cwd, limit)
    return call


# Takes Codex's wrappers off a tool's output. No output has an error flag: the wrapper is all there is.

_HEADERS = ("Chunk ID:", "Command:", "Exit code:", "Wall time")
_EXIT = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d{1,10})\r?$", re.MULTILINE)
_RUNNING = re.compile(r"^Process running with session ID (\d{1,18})", re.MULTILINE)
_ABORTED = re.compile(r"(?:Wall time: [\d.]+ seconds\n)?aborted(?: by user|$)")
_SANDBOXED = re.compile(r"failed in sandbox[^\n]{0,200}?exit code: (-?\d{1,10}), stdout: ")
_REFUSALS = ("exec command rejected", "patch rejected", "approval policy is", "user cancelled MCP tool call")
_FAILURES = (
    *("failed in sandbox", "execution error", "error: ", "failed to ", "unsupported call"),
    *("apply_patch verification failed", "unsupported custom", "tool call error", "unable to locate image"),
    "collab ",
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
        code = dig(wrapper, "metadata", "exit_code")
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
