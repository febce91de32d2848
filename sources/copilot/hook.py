"""What Copilot CLI gives a hook after a call, and what it takes back. It names no event."""

from debriefd.core.acts import Act, Ending
from debriefd.sources.hooks import Attempt, HookInput, Hooks, Request, as_json


class CopilotHooks(Hooks):
    def read_input(self, request: Request) -> HookInput | None:
        if "sessionId" not in request:
            return None
        session = request.get("parentAgentId") or request["sessionId"]
        return HookInput(session, "postToolUse", "call-ended", request.get("agentId") or "")

    def read_attempt(self, request: Request) -> Attempt:
        """It calls any command that ran a success, and puts the exit code in the last line."""
        given, result = request.get("toolArgs"), request.get("toolResult") or {}
        command = str(given.get("command", "")) if isinstance(given, dict) else ""
        output = str(request.get("error") or result.get("textResultForLlm") or "")
        printed, _, last = output.rpartition("\n")
        code = last.partition(" with exit code ")[2] if last.startswith("<") else ""
        ending = Ending("error" in request or code not in ("", "0>"), printed if code else output)
        return Attempt(request.get("cwd", ""), Act(command), "", lambda: ending)

    def add_context(self, asked: HookInput, text: str) -> str:
        return as_json({"additionalContext": text})
