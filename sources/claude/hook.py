"""What Claude Code gives a hook or a status line, and what it takes back."""

import os
import re
from typing import Any

from debriefd.core.acts import Act, Ending, edits_in
from debriefd.sources.hooks import (
    Attempt,
    HookInput,
    call_of,
    common_context,
    common_input,
    common_refusal,
    tails,
)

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
    # The agent only pauses while a sub-agent or a workflow of its own is at work.
    kinds = " ".join(str(job.get("type")) for job in request.get("background_tasks") or ())
    pauses = read.step == "stops" and ("agent" in kinds or "workflow" in kinds)
    return read._replace(step="other") if pauses else read


def read_attempt(request: dict[str, Any]) -> Attempt:
    tool, given = call_of(request)
    failed, response = request.get("hook_event_name") == "PostToolUseFailure", request.get("tool_response")
    command = str(given.get("command", "")) if tool == "Bash" else ""
    act = Act(command, edits_in(given) if tool in _EDITORS and not failed else ())
    said = response if isinstance(response, dict) else {"stdout": response}
    streams = (said.get("stdout"), said.get("stderr"), request.get("error"))
    output = "\n".join(each for each in streams if isinstance(each, str))
    # A call that the client itself turns down is told of only with its whole batch.
    answers = (str(each.get("tool_response")) for each in request.get("tool_calls") or ())
    if refusals := [each for each in answers if each.startswith("<tool_use_error>")]:
        failed, output = True, "\n".join(refusals)
    return Attempt(
        request.get("cwd") or os.getcwd(),
        act,
        os.environ.get("CLAUDE_PROJECT_DIR", ""),
        lambda: Ending(failed or said.get("interrupted") is True, output, job=said.get("backgroundTaskId")),
        lambda job: _job_ending(request, job),
        again=bool(request.get("stop_hook_active")),
    )


def ask(asked: HookInput, reason: str) -> str:
    return common_refusal(asked, reason, "ask")


def _job_ending(request: dict[str, Any], job: str) -> Ending | None:
    """It is told in a prompt, or in the transcript alone if the agent was at work or fetched the output."""
    told = rf"<task[-_]id>{re.escape(job)}<((?s:.){{0,1000}}?)<status>(completed|failed|killed|stopped)<"
    for text in [request["prompt"]] if "prompt" in request else tails(request.get("transcript_path"), 0.2):
        if found := re.search(told, text):
            file = found[1].partition("<output-file>")[2].partition("<")[0]
            output = next(tails(file), "") if os.path.isfile(file) else ""
            return Ending(found[2] != "completed", output[-3000:])
    return None


def _subject(request: dict[str, Any]) -> str:
    tool, given = call_of(request)
    if request.get("hook_event_name") == "Elicitation":
        return f"{request.get('mcp_server_name')}: {request.get('message')}"
    if tool == "AskUserQuestion":
        return " ".join(each["question"] for each in given.get("questions", ()))
    if tool in ("Bash", "PowerShell"):
        return str(given.get("command", ""))
    target = next((str(given[name]) for name in _TARGETS if given.get(name)), "")
    return f"{tool} {target.removeprefix(str(request.get('cwd')) + '/')}".strip()
