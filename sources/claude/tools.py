"""What Claude Code's tools do, and how their results read."""

import re
from typing import Any

from debriefd.core import shell
from debriefd.core.events import Call, Kind, Outcome, Role
from debriefd.sources.tools import describe_input, todo_detail

# Tool: its kind, the field with its main input, and whether it may change something.
_TOOLS: dict[str, tuple[Kind, str, bool]] = {
    "Read": ("read", "file_path", False),
    "NotebookRead": ("read", "notebook_path", False),
    "Grep": ("search", "pattern", False),
    "Glob": ("search", "pattern", False),
    "LS": ("search", "path", False),
    "Edit": ("edit", "file_path", True),
    "MultiEdit": ("edit", "file_path", True),
    "Write": ("edit", "file_path", True),
    "NotebookEdit": ("edit", "notebook_path", True),
    "Bash": ("shell", "command", True),
    "PowerShell": ("shell", "command", True),
    "Agent": ("agent", "prompt", True),
    "Task": ("agent", "prompt", True),
    "Skill": ("skill", "skill", False),
    "TodoWrite": ("todo", "", False),
    "TodoRead": ("todo", "", False),
    "TaskCreate": ("todo", "subject", False),
    "TaskUpdate": ("todo", "status", False),
    "TaskGet": ("todo", "", False),
    "TaskList": ("todo", "", False),
    "WebFetch": ("other", "url", False),
    "WebSearch": ("other", "query", False),
    "ToolSearch": ("other", "query", False),
    "SubagentHandback": ("other", "message", False),
}
_ROLES: dict[str, Role] = {
    **dict.fromkeys(("BashOutput", "TaskOutput", "AgentOutputTool", "Monitor", "ScheduleWakeup"), "poll"),
    **dict.fromkeys(("ExitPlanMode", "exit_plan_mode"), "plan"),
    "AskUserQuestion": "question",
}
_REJECTED = ("The user doesn't want to", "User rejected")
_UNRUN = re.compile(
    r"(?:<tool_use_error>)?(?:Sibling tool call errored|Cancelled|Blocked:|\[Request interrupted"
    r"|Interrupted by|Claude requested permissions|Permission (?:to use|for this)"
    r"|This (?:Bash )?command (?:requires|contains)"
    r"|Tool permission request|Hook \S+ denied|PreToolUse:|\S+ is temporarily unavailable)"
)
_EXIT = re.compile(r"Exit code (\d{1,3})\n?")


def describe(call: Call, tool: str, arguments: dict[str, Any], cwd: str, full: bool) -> None:
    """Fill in what a call does."""
    call.role = _ROLES.get(tool, "")
    call.kind, main, call.writes = _TOOLS.get(tool) or ("other", "", not call.role)
    describe_input(call, tool, arguments, main, cwd, full)
    if call.kind == "todo" and "subject" in arguments:
        call.detail = todo_detail([arguments], "subject")


def outcome_of(output: str, command: str) -> Outcome:
    """What a result that is flagged as an error amounts to. `command` is empty unless it ran one."""
    if output.startswith(_REJECTED):
        return "rejected"
    if _UNRUN.match(output) or "[Request interrupted by user" in output[:120]:
        return "cancelled"
    exited = _EXIT.match(output)
    code, rest = (int(exited[1]), output[exited.end() :]) if exited else (1, output.removeprefix("Error"))
    if command and (exited or not rest) and shell.answered_no(command, code, rest):
        return "ok"
    return "failed"


def bare_report(output: str) -> str:
    """A foreground sub-agent's report, from a result that lacks the structured copy."""
    report = output.partition("\nagentId: ")[0].partition("<usage>")[0]
    if report.startswith("[Subagent hand-back]"):
        report = "\n".join(line.strip() for line in report.split("\n")[1:])
    return "" if report.startswith("agentId: ") else report.strip()
