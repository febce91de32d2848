"""What Copilot CLI's tools do, and how their results read."""

import re
from typing import Literal, NamedTuple

from debriefd.core.events import Call, Kind, Role
from debriefd.core.text import clip, count, mapping, string
from debriefd.sources.tools import describe_input, input_digest

POLLS = ("read_bash", "read_powershell", "write_bash", "write_powershell")
"""They give a running command's output, from its start."""
STOPS = ("stop_bash", "stop_powershell")

# Tool: its kind, the field with its main input, and whether it may change something.
_TOOLS: dict[str, tuple[Kind, str, bool]] = {
    "view": ("read", "path", False),
    **dict.fromkeys(("rg", "grep", "glob"), ("search", "pattern", False)),
    **dict.fromkeys(("edit", "create", "str_replace", "insert"), ("edit", "path", True)),
    "apply_patch": ("edit", "input", True),
    **dict.fromkeys(("bash", "powershell"), ("shell", "command", True)),
    **dict.fromkeys(("write_bash", "write_powershell"), ("other", "input", True)),
    "task": ("agent", "prompt", True),
    "skill": ("skill", "skill", False),
    "update_todo": ("todo", "todos", False),
    "ask_user": ("other", "question", False),
    "exit_plan_mode": ("other", "summary", False),
    "task_complete": ("other", "summary", False),
    "web_fetch": ("other", "url", False),
    # `sql` is the session's own scratch database.
    **dict.fromkeys(("web_search", "sql", "session_store_sql"), ("other", "query", False)),
    **dict.fromkeys(
        ("report_intent", "store_memory", "fetch_copilot_cli_documentation"), ("other", "", False)
    ),
}
_ROLES: dict[str, Role] = {
    **dict.fromkeys((*POLLS, "read_agent", "list_agents", "list_bash", "list_powershell"), "poll"),
    "exit_plan_mode": "plan",
    "ask_user": "question",
}
_CHECKBOX = re.compile(r"^ *[-*] \[([ xX])\] +(.+)", re.MULTILINE)
_EXITED = re.compile(r"<(?:shellId: (\S+) completed|exited) with exit code (-?\d{1,10})>")
_GUIDANCE = '\n\nTool "bash" succeeded. Additional guidance from postToolUse hooks:'
_RUNNING = re.compile(r"<command (?:with (?:shellId|id): (\S+) )?is still running")
_LAUNCHED = re.compile(r"<command started in (?:detached )?background(?: with shellId: ([^\s>]+))?")
_ANSWERS = ("User selected: ", "User responded: ")
_NOBODY = "The user is not available to respond"


def describe(call: Call, tool: str, given: object, cwd: str, full: bool) -> None:
    """Fill in what a call does. A patch comes as a bare string."""
    arguments = {"input": given} if isinstance(given, str) else mapping(given)
    # Early versions have one tool for files, which takes the name of a later one as its `command`.
    does = string(arguments.get("command")) if tool == "str_replace_editor" else tool
    call.role = _ROLES.get(does, "")
    call.kind, main, call.writes = _TOOLS.get(does) or ("other", "", not call.role)
    if call.role == "question" and main not in arguments:
        main = "message"
    text = describe_input(call, tool, arguments, main, cwd, full)

    if call.shell:
        call.digest = input_digest(tool, {"command": text})  # The rest says only how long to wait.
    elif call.kind == "read":
        call.span = _span(arguments.get("view_range"))
    elif call.kind == "todo":
        items = (
            f"[{'pending' if box == ' ' else 'completed'}] {item}" for box, item in _CHECKBOX.findall(text)
        )
        call.detail = clip("\n".join(items), 2000)


def _span(lines: object) -> tuple[int, int] | None:
    """The last line is -1 for the end of the file."""
    if not isinstance(lines, list) or len(lines) != 2:
        return None
    first, last = max(count(lines[0]), 1), count(lines[1])
    return (first, last) if first > 1 or last else None


class ShellOutput(NamedTuple):
    text: str
    """Without the client's last line, whose shell id differs from run to run."""
    state: Literal["exited", "running", "launched", "unknown"]
    shell: str = ""
    code: int = 0


def shell_output(content: str, execution: object) -> ShellOutput:
    """`execution` is the result's `shellExecution`, which only new versions write."""
    content = content.partition(_GUIDANCE)[0]
    text, _, last = content.rstrip().rpartition("\n")
    if found := _EXITED.fullmatch(last):
        return ShellOutput(text, "exited", found[1] or "", int(found[2]))
    if found := _RUNNING.match(last):
        return ShellOutput(text, "running", found[1] or "")
    if found := _LAUNCHED.match(last):
        return ShellOutput(text, "launched", found[1] or "")
    code = mapping(execution).get("exitCode")
    return ShellOutput(content, "exited", code=code) if type(code) is int else ShellOutput(content, "unknown")


def answer_in(output: str) -> str:
    """The person's words in a question's result. The client answers for one who is away."""
    words = output.partition(": ")[2] if output.startswith(_ANSWERS) else ""
    return "" if words.startswith(_NOBODY) else words.strip()
