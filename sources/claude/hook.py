"""What Claude Code gives a hook or a status line, and what it takes back."""

import os
import re

from debriefd.core.acts import Act, Ending, edits_in
from debriefd.sources.hooks import Attempt, HookInput, Hooks, Request, call_of, common_input, tails

_EDITORS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
_TARGETS = ("file_path", "notebook_path", "url", "query", "path", "skill")


class ClaudeHooks(Hooks):
    def read_input(self, request: Request) -> HookInput | None:
        # Codex sends the same fields, but its turns have ids and its transcripts are rollouts.
        name = str(request.get("transcript_path")).rpartition("/")[2]
        if "session_id" not in request or "turn_id" in request or name.startswith("rollout-"):
            return None
        read = common_input(request, _subject(request))
        # The agent only pauses while a sub-agent or a workflow of its own is at work.
        kinds = " ".join(str(job.get("type")) for job in request.get("background_tasks") or ())
        pauses = read.step == "stops" and ("agent" in kinds or "workflow" in kinds)
        return read._replace(step="other") if pauses else read

    def read_attempt(self, request: Request) -> Attempt:
        tool, given = call_of(request)
        failed = request.get("hook_event_name") == "PostToolUseFailure"
        response = request.get("tool_response")
        command = str(given.get("command", "")) if tool == "Bash" else ""
        act = Act(command, edits_in(given) if tool in _EDITORS and not failed else ())
        said = response if isinstance(response, dict) else {"stdout": response}
        streams = (said.get("stdout"), said.get("stderr"), request.get("error"))
        output = "\n".join(each for each in streams if isinstance(each, str))
        # A call that the client itself turns down is told of only with its whole batch.
        answers = (str(each.get("tool_response")) for each in request.get("tool_calls") or ())
        if refusals := [each for each in answers if each.startswith("<tool_use_error>")]:
            failed, output = True, "\n".join(refusals)
        ending = Ending(failed or said.get("interrupted") is True, output, job=said.get("backgroundTaskId"))
        cwd, began = request.get("cwd") or os.getcwd(), os.environ.get("CLAUDE_PROJECT_DIR", "")
        again = bool(request.get("stop_hook_active"))
        return Attempt(cwd, act, began, lambda: ending, lambda job: _job_ending(request, job), again=again)

    def ask(self, asked: HookInput, reason: str) -> str:
        return self.refuse(asked, reason, "ask")


def _job_ending(request: Request, job: str) -> Ending | None:
    """It is told in a prompt, or in the transcript alone if the agent was at work or fetched the output."""
    told = rf"<task[-_]id>{re.escape(job)}<((?s:.){{0,1000}}?)<status>(completed|failed|killed|stopped)<"
    for text in [request["prompt"]] if "prompt" in request else tails(request.get("transcript_path"), 0.2):
        if found := re.search(told, text):
            file = found[1].partition("<output-file>")[2].partition("<")[0]
            output = next(tails(file), "") if os.path.isfile(file) else ""
            return Ending(found[2] != "completed", output[-3000:])
    return None


def _subject(request: Request) -> str:
    tool, given = call_of(request)
    if request.get("hook_event_name") == "Elicitation":
        return f"{request.get('mcp_server_name')}: {request.get('message')}"
    if tool == "AskUserQuestion":
        return " ".join(each["question"] for each in given.get("questions", ()))
    if tool in ("Bash", "PowerShell"):
        return str(given.get("command", ""))
    target = next((str(given[name]) for name in _TARGETS if given.get(name)), "")
    return f"{tool} {target.removeprefix(str(request.get('cwd')) + '/')}".strip()
