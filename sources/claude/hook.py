"""What Claude Code gives a hook or a status line, and what it takes back."""

from typing import Any

from debriefd.sources.hooks import HookInput, call_of, common_context, common_input

add_context = common_context
_TARGETS = ("file_path", "notebook_path", "url", "query", "path", "skill")


def read_input(request: dict[str, Any]) -> HookInput | None:
    # Codex sends the same fields, but its turns have ids and its transcripts are rollouts.
    name = str(request.get("transcript_path")).rpartition("/")[2]
    if "session_id" not in request or "turn_id" in request or name.startswith("rollout-"):
        return None
    return common_input(request, _subject(request))


def _subject(request: dict[str, Any]) -> str:
    tool, given = call_of(request)
    if tool == "AskUserQuestion":
        return " ".join(each["question"] for each in given.get("questions", ()))
    if tool in ("Bash", "PowerShell"):
        return str(given.get("command", ""))
    target = next((str(given[name]) for name in _TARGETS if given.get(name)), "")
    return f"{tool} {target.removeprefix(str(request.get('cwd')) + '/')}".strip()
