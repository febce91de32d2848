"""What Claude Code gives a hook or a status line, and what it takes back."""

import json
from typing import Any

from debriefd.sources.hooks import HookInput

_AFTER_CALL = ("PostToolUse", "PostToolUseFailure")


def read_input(request: dict[str, Any]) -> HookInput | None:
    # Codex sends the same fields, and a turn's id besides.
    if "session_id" not in request or "turn_id" in request:
        return None
    event = request.get("hook_event_name", "")
    return HookInput(request["session_id"], event, event in _AFTER_CALL, bool(request.get("agent_id")))


def add_context(asked: HookInput, text: str) -> str:
    return json.dumps({"hookSpecificOutput": {"hookEventName": asked.event, "additionalContext": text}})
