"""What our plugin for OpenCode, `plugin.js`, gives the hook, and what it takes back."""

import json
from typing import Any

from debriefd.core.acts import Act, edits_in
from debriefd.sources.hooks import Attempt, HookInput


def read_input(request: dict[str, Any]) -> HookInput | None:
    if request.get("agent") != "opencode":
        return None
    step = request["step"]
    return HookInput(request["session"], step, step, request.get("child", ""), request.get("subject", ""))


def read_attempt(request: dict[str, Any]) -> Attempt:
    """The plugin tells only of calls that run a command or write files."""
    given = request.get("input") or {}
    if request.get("tool") in ("bash", "shell"):
        act = Act(given.get("command", ""), (), given.get("workdir") or "")
    else:
        act = Act(edits=edits_in(given))
    output, failed = request.get("output") or "", bool(request.get("failed"))
    return Attempt(request.get("cwd", ""), act, "", output, lambda: failed, bool(request.get("again")))


def add_context(asked: HookInput, text: str) -> str:
    """The plugin adds it to the call's result."""
    return json.dumps({"tell": text})


def refuse(asked: HookInput, reason: str) -> str:
    return json.dumps({"refuse": reason})
