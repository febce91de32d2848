"""What an agent's `hook.py` provides, if the agent can run a command at points of a session.

The agent waits for that command, so neither this nor a `hook.py` may import anything heavy.
"""

import os
import time
from _json import encode_basestring_ascii
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from debriefd.core.acts import Act, Ending

Request = dict[str, Any]
Step = Literal[
    "started",
    "prompted",
    "call-begins",
    "asked",
    "answered",
    "call-ended",
    "calls-ended",
    "sub-agent-ended",
    "stops",
    "closed",
    "other",
]

_STEPS: dict[str, Step] = {
    "UserPromptSubmit": "prompted",
    "PreToolUse": "call-begins",
    "Stop": "stops",
    "PermissionRequest": "asked",
    "Elicitation": "asked",
    "ElicitationResult": "answered",
    "PostToolUse": "call-ended",
    "PostToolUseFailure": "call-ended",
    "PostToolBatch": "calls-ended",
    "SubagentStop": "sub-agent-ended",
    "SessionEnd": "closed",
}
_WINDOWS = {"five_hour": "5-hour", "seven_day": "weekly", "spend_limit": "spending"}
_TAIL = 4 << 20


class HookInput(NamedTuple):
    session: str
    """The main one, also when a sub-agent is at work."""
    event: str
    """The client's own name for the moment; empty for a status line."""
    step: Step
    sub_agent: str = ""
    subject: str = ""
    """The call's command, path or question, not yet masked. The same at its request and at its end."""
    is_dialog: bool = False
    """It is a tool's server that asks, or is answered."""


class Allowance(NamedTuple):
    """How much of a subscription's window was used, as a client recorded it."""

    window: str
    """As in "5-hour" or "weekly"."""
    used: float
    """Per cent."""
    resets: float
    time: float


class Attempt(NamedTuple):
    """What guards need to know of the moment."""

    cwd: str
    act: Act
    began: str = ""
    """The folder that the session was started in, if the client says."""
    ending: Callable[[], Ending] = Ending
    """Asked only where a guard requires a step, since it can take a look at the transcript."""
    job_ending: Callable[[str], Ending | None] = lambda job: None
    """The same for a job, by its name. None if it is not known to have ended."""
    job: str = ""
    """The name of a call that begins, if it may end with no word to the hook."""
    again: bool = False
    """This stop follows one that was refused."""


class Hooks:
    """Reads one client's requests, and words the answers: by default, in the form that several share."""

    def read_input(self, request: Request) -> HookInput | None:
        """What the client wrote to the command's stdin, or None if another agent wrote it."""
        raise NotImplementedError

    def read_attempt(self, request: Request) -> Attempt:
        raise NotImplementedError

    def add_context(self, asked: HookInput, text: str) -> str:
        """What to print at a call or a prompt so that the model is given `text`."""
        return as_json({"hookSpecificOutput": {"hookEventName": asked.event, "additionalContext": text}})

    def refuse(self, asked: HookInput, reason: str, decision: str = "deny") -> str:
        """What to print so that a call does not run, or the agent does not stop."""
        if asked.step == "stops":
            return as_json({"decision": "block", "reason": reason})
        said = {"permissionDecision": decision, "permissionDecisionReason": reason}
        return as_json({"hookSpecificOutput": {"hookEventName": asked.event, **said}})

    def ask(self, asked: HookInput, reason: str) -> str:
        """What to print so that a call runs only if the user agrees. Empty if the client cannot ask."""
        return ""


def common_input(request: Request, subject: str) -> HookInput:
    """Several clients share this form of input."""
    event, sub_agent = request.get("hook_event_name", ""), request.get("agent_id") or ""
    # After a resume or a compaction, there is history that the hook may not have seen.
    is_new = event == "SessionStart" and request.get("source") in ("startup", "clear")
    step = "started" if is_new else _STEPS.get(event, "other")
    return HookInput(request["session_id"], event, step, sub_agent, subject, event.startswith("Elicitation"))


def read_allowances(request: Request) -> list[Allowance]:
    """The status line of an idle session repeats old figures, so they are dated by its transcript."""
    time, given = os.path.getmtime(request["transcript_path"]), request["rate_limits"]
    return [
        Allowance(name, float(window["used_percentage"]), float(window["resets_at"]), time)
        for key, name in _WINDOWS.items()
        if (window := given.get(key))
    ]


def as_json(answer: dict[str, Any] | str) -> str:
    """Importing `json` would add a tenth to the hook's time."""
    if isinstance(answer, str):
        return encode_basestring_ascii(answer)
    return "{" + ", ".join(f"{as_json(key)}: {as_json(value)}" for key, value in answer.items()) + "}"


def tails(path: object, *pauses: float) -> Iterator[str]:
    """The end of a file, now and after each pause: a client writes its transcript a moment late."""
    with suppress(OSError, ValueError), open(str(path), "rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - _TAIL))
        tail = b""
        for pause in (0, *pauses):
            time.sleep(pause)
            yield (tail := tail + file.read()).decode(errors="replace")


def call_of(request: Request) -> tuple[str, dict[str, Any]]:
    """The tool's name and its input, in the common form."""
    given = request.get("tool_input")
    return request.get("tool_name") or "", given if isinstance(given, dict) else {}
