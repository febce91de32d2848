"""Takes Codex's wrappers off a tool's output. No output has an error flag: the wrapper is all there is."""

import re
from typing import NamedTuple

from debriefd.sources.codex.tools import object_in
from debriefd.sources.events import Outcome
from debriefd.sources.text import digest, mapping, string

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
