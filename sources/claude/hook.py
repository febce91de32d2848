"""What Claude Code gives a hook or a status line, and what it takes back."""

import os
from typing import Any

from debriefd.core.acts import Act, edits_in
from debriefd.sources.hooks import Attempt, HookInput, call_of, common_context, common_input, common_refusal

add_context = common_context
refuse = common_refusal
_EDITORS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
_TARGETS = ("file_path", "notebook_path", "url", "query", "path", "skill")


def read_input(request: dict[str, Any]) -> HookInput | None:
    # Codex sends the same fields, but its turns have ids and its transcripts are rollouts.
    name = str(request.get("transcript_path")).rpartition("/")[2]
    if "session_id" not in request or "turn_id" in request or name.startswith("rollout-"):
        return None
    read = common_input(request, _subject(request))
    # The agent only pauses while a sub-agent of its own is at work.
    pauses = read.step == "stops" and any(
        "agent" in str(job.get("type")) for job in request.get("background_tasks") or ()
    )
    return read._replace(step="other") if pauses else read


def read_attempt(request: dict[str, Any]) -> Attempt:
    tool, given = call_of(request)
    failed, response = request.get("hook_event_name") == "PostToolUseFailure", request.get("tool_response")
    command = str(given.get("command", "")) if tool == "Bash" else ""
    act = Act(command, edits_in(given) if tool in _EDITORS and not failed else ())
    streams = (response.get("stdout"), response.get("stderr")) if isinstance(response, dict) else (response,)
    output = "\n".join(each for each in (*streams, request.get("error")) if isinstance(each, str))
    began = os.environ.get("CLAUDE_PROJECT_DIR", "")
    return Attempt(
        request.get("cwd") or os.getcwd(),
        act,
        began,
        output,
        lambda: failed,
        bool(request.get("stop_hook_active")),
    )


def _subject(request: dict[str, Any]) -> str:
    tool, given = call_of(request)
    if tool == "AskUserQuestion":
        return " ".join(each["question"] for each in given.get("questions", ()))
    if tool in ("Bash", "PowerShell"):
        return str(given.get("command", ""))
    target = next((str(given[name]) for name in _TARGETS if given.get(name)), "")
    return f"{tool} {target.removeprefix(str(request.get('cwd')) + '/')}".strip()
