"""What an agent's `hook.py` provides, if the agent can run a command at points of a session.

The agent waits for that command, so neither this nor a `hook.py` may import anything heavy.
"""

import json
from typing import Any, Literal, NamedTuple, Protocol

Step = Literal["prompted", "asked", "answered", "call-ended", "sub-agent-ended", "closed", "other"]

_STEPS: dict[str, Step] = {
    "UserPromptSubmit": "prompted",
    "PermissionRequest": "asked",
    "PostToolUse": "call-ended",
    "PostToolUseFailure": "call-ended",
    "SubagentStop": "sub-agent-ended",
    "SessionEnd": "closed",
}


class HookInput(NamedTuple):
    session: str
    """The main one, also when a sub-agent is at work."""
    event: str
    """The client's own name for the moment; empty for a status line."""
    step: Step
    sub_agent: str = ""
    subject: str = ""
    """The call's command, path or question, not yet masked. The same at its request and at its end."""


class Hooks(Protocol):
    def read_input(self, request: dict[str, Any]) -> HookInput | None:
        """What the client wrote to the command's stdin, or None if another agent wrote it."""

    def add_context(self, asked: HookInput, text: str) -> str:
        """What to print at the end of a call so that the model is given `text`."""


def common_input(request: dict[str, Any], subject: str) -> HookInput:
    """Several clients share this form of input, and the next function's form of output."""
    event, sub_agent = request.get("hook_event_name", ""), request.get("agent_id") or ""
    return HookInput(request["session_id"], event, _STEPS.get(event, "other"), sub_agent, subject)


def common_context(asked: HookInput, text: str) -> str:
    return json.dumps({"hookSpecificOutput": {"hookEventName": asked.event, "additionalContext": text}})


def call_of(request: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The tool's name and its input, in the common form."""
    given = request.get("tool_input")
    return request.get("tool_name") or "", given if isinstance(given, dict) else {}
