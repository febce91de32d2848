"""What our plugin for OpenCode, `plugin.js`, gives the hook, and what it takes back."""

from typing import Any

from debriefd.core.acts import Act, Ending, edits_in
from debriefd.sources.hooks import Attempt, HookInput, as_json


def read_input(request: dict[str, Any]) -> HookInput | None:
    if request.get("agent") != "opencode":
        return None
    step, event = request["step"], request.get("event", request["step"])
    return HookInput(request["session"], event, step, request.get("child", ""), request.get("subject", ""))


def read_attempt(request: dict[str, Any]) -> Attempt:
    """The plugin tells of calls that run a command or write files, and of any that ends in an error."""
    given = request.get("input") or {}
    if request.get("tool") in ("bash", "shell"):
        act = Act(given.get("command", ""), (), given.get("workdir") or "")
    else:
        act = Act(edits=edits_in(given))
    output = request.get("error") or request.get("output") or ""
    ending = Ending(bool(request.get("failed")), output, job=request.get("job"))
    return Attempt(request.get("cwd", ""), act, "", lambda: ending, again=bool(request.get("again")))


def add_context(asked: HookInput, text: str) -> str:
    """The plugin adds it to the call's result."""
    return as_json({"tell": text})


def refuse(asked: HookInput, reason: str) -> str:
    return as_json({"refuse": reason})


def ask(asked: HookInput, reason: str) -> str:
    """Only 2.x lets a plugin ask, and the plugin then names the moment so."""
    return as_json({"ask": reason}) if asked.event == "may-ask" else ""
