"""What our plugin for OpenCode, `plugin.js`, gives the hook."""

from typing import Any

from debriefd.sources.hooks import HookInput


def read_input(request: dict[str, Any]) -> HookInput | None:
    if request.get("agent") != "opencode":
        return None
    step = request["step"]
    return HookInput(request["session"], step, step, request.get("child", ""), request.get("subject", ""))


def add_context(asked: HookInput, text: str) -> str:
    """The plugin reports no call's end: it could add to a request only by spoiling its cache or a result."""
    return ""
