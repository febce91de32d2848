"""What Codex gives a hook, and what it takes back."""

import os
from contextlib import suppress

from debriefd.core.acts import Act, Ending, patch_edits
from debriefd.sources.hooks import Attempt, HookInput, Hooks, Request, call_of, common_input, tails

_PATCHED = ("*** Add File: ", "*** Update File: ", "*** Delete File: ")
_REVIEWER = b'"approvals_reviewer":"'


class CodexHooks(Hooks):
    """It cannot ask: it takes that answer for a fault of the hook, and runs the call."""

    def read_input(self, request: Request) -> HookInput | None:
        name = str(request.get("transcript_path")).rpartition("/")[2]
        if "session_id" not in request or not ("turn_id" in request or name.startswith("rollout-")):
            return None
        read = common_input(request, _subject(request))
        return read._replace(step="other") if read.step == "asked" and not _asks_its_user(request) else read

    def read_attempt(self, request: Request) -> Attempt:
        tool, given = call_of(request)
        text = str(given.get("command", ""))
        act = Act(text if tool == "Bash" else "", patch_edits(text) if tool == "apply_patch" else ())
        output, call = str(request.get("tool_response") or ""), str(request.get("tool_use_id", ""))

        def ending() -> Ending:
            recorded = _recorded(request, call) if act.command else None
            return Ending(bool(recorded and recorded.failed), output, certain=bool(recorded))

        # A command that outlasts its call is told of only if the model polls it to its end.
        cwd, again = request.get("cwd") or os.getcwd(), bool(request.get("stop_hook_active"))
        return Attempt(cwd, act, "", ending, lambda job: _recorded(request, job), call, again)


def _recorded(request: Request, call: str) -> Ending | None:
    """The hook is not given the exit code. The rollout has it, once the command has ended."""
    import json

    for tail in tails(request.get("transcript_path"), 0.01, 0.02):
        _, start, rest = tail.rpartition(f'"CommandExecution","id":"{call}"')
        if start and "\n" in rest:
            item = json.JSONDecoder().raw_decode(f'{{"type":{start}{rest}')[0]
            return Ending(bool(item.get("exit_code")), str(item.get("aggregated_output") or ""))
    return None


def _subject(request: Request) -> str:
    tool, given = call_of(request)
    command = str(given.get("command", ""))
    if tool == "apply_patch":
        paths = [line.partition(": ")[2] for line in command.splitlines() if line.startswith(_PATCHED)]
        return " ".join([tool, *(path.removeprefix(f"{request.get('cwd')}/") for path in paths)])
    return command if tool == "Bash" else tool


def _asks_its_user(request: Request) -> bool:
    """The hook also runs when a model reviews the request, which only the rollout's last context shows."""
    import mmap

    with (
        suppress(OSError, ValueError),
        open(request.get("transcript_path") or "", "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as rollout,
    ):
        at = rollout.rfind(_REVIEWER)
        return at < 0 or rollout[at : at + 80].startswith(_REVIEWER + b'user"')
    return True
