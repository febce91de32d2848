"""What our plugin for OpenCode, `plugin.js`, gives the hook, and what it takes back."""

from debriefd.core.acts import Act, Ending, edits_in
from debriefd.sources.hooks import Attempt, HookInput, Hooks, Request, as_json


class OpenCodeHooks(Hooks):
    def read_input(self, request: Request) -> HookInput | None:
        if request.get("agent") != "opencode":
            return None
        step, event = request["step"], request.get("event") or request["step"]
        child, subject = request.get("child", ""), request.get("subject", "")
        return HookInput(request["session"], event, step, child, subject)

    def read_attempt(self, request: Request) -> Attempt:
        """The plugin tells of calls that run a command or write files, and of any that ends in an error."""
        given = request.get("input") or {}
        if request.get("tool") in ("bash", "shell"):
            act = Act(given.get("command", ""), (), given.get("workdir") or "")
        else:
            act = Act(edits=edits_in(given))
        output = request.get("error") or request.get("output") or ""
        ending = Ending(bool(request.get("failed")), output, job=request.get("job"))
        return Attempt(request.get("cwd", ""), act, "", lambda: ending, again=bool(request.get("again")))

    def add_context(self, asked: HookInput, text: str) -> str:
        """The plugin adds it to the call's result."""
        return as_json({"tell": text})

    def refuse(self, asked: HookInput, reason: str, decision: str = "refuse") -> str:
        return as_json({decision: reason})

    def ask(self, asked: HookInput, reason: str) -> str:
        """Only 2.x lets a plugin ask, and the plugin then names the moment so."""
        return self.refuse(asked, reason, "ask") if asked.event == "may-ask" else ""
