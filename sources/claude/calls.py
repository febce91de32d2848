"""What Claude Code's tools do, each call paired with its result, and each sub-agent with its report."""

import re

from msgspec import Struct, field

from debriefd.core import shell
from debriefd.core.error_lines import error_lines
from debriefd.core.events import UNCHANGED, Activity, Call, Outcome, Result
from debriefd.core.rows import remember
from debriefd.core.text import count, dig, digest, items, label, mapping, string
from debriefd.sources.claude.records import SEEN, rejection_reason, tag, task_id
from debriefd.sources.claude.responses import Response
from debriefd.sources.jsonl import Record
from debriefd.sources.records import TIMER, Jobs, text_of
from debriefd.sources.sender import Sender
from debriefd.sources.tools import Open, Tool, Tools, send_call, todo_detail

_TOOLS = Tools(
    Tool("Read", "read", "file_path"),
    Tool("NotebookRead", "read", "notebook_path"),
    Tool("Grep Glob", "search", "pattern"),
    Tool("LS", "search", "path"),
    Tool("Edit MultiEdit Write", "edit", "file_path"),
    Tool("NotebookEdit", "edit", "notebook_path"),
    Tool("Bash PowerShell", "shell", "command"),
    Tool("Agent Task", "agent", "prompt"),
    Tool("Skill", "skill", "skill"),
    Tool("TodoWrite TodoRead TaskGet TaskList", "todo"),
    Tool("TaskCreate", "todo", "subject"),
    Tool("TaskUpdate", "todo", "status"),
    Tool("WebFetch", main="url"),
    Tool("WebSearch ToolSearch", main="query"),
    Tool("SubagentHandback", main="message"),
    Tool("BashOutput TaskOutput AgentOutputTool Monitor ScheduleWakeup", role="poll"),
    Tool("ExitPlanMode exit_plan_mode", role="plan"),
    Tool("AskUserQuestion", role="question"),
)
_REJECTED = ("The user doesn't want to", "User rejected")
_UNRUN = re.compile(
    r"(?:<tool_use_error>)?(?:Sibling tool call errored|Cancelled|Blocked:|\[Request interrupted"
    r"|Interrupted by|Claude requested permissions|Permission (?:to use|for this)"
    r"|This (?:Bash )?command (?:requires|contains)"
    r"|Tool permission request|Hook \S+ denied|PreToolUse:|\S+ is temporarily unavailable)"
)
_EXIT = re.compile(r"Exit code (\d{1,3})\n?")
_CALLED, _ANSWERED = 1, 2
"""Flags: a result is sometimes written before its call."""
_STOPPERS = ("TaskStop", "KillShell", "KillBash")
_TIMERS = ("ScheduleWakeup", "CronCreate")
_IN_BACKGROUND = "Command running in background"
_UNCHANGED = ("Wasted call", "File unchanged since last read")


class _Open(Open):
    subject: str = ""
    """Of a todo item that it creates."""


class Calls(Struct):
    unanswered: dict[str, _Open] = {}
    early: list[Result] = []
    """Results whose call has not been written yet."""
    running: dict[str, bool] = {}
    """Calls that are known to have been let through."""
    reused: dict[str, str] = {}
    """The key of the latest call with an id that a gateway has given before, by that id's digest."""
    jobs: Jobs = field(default_factory=Jobs)
    has_team: bool = False
    """Without one, a lead's message lies unread in the inbox of a sub-agent that has returned."""
    plan: str = ""
    """The key of the last call that proposed a plan."""
    left_plan: bool = False
    """The last result closed a plan's dialog without a word. Escape does that, but so does approving the
    plan with a cleared context, which goes on in a new session."""

    def made(self, block: Record, response: Response, out: Sender) -> Call | None:
        key, seen = digest(block["id"]), out.rows[SEEN]
        state, named = seen.get(key) or 0, key
        is_news = not response.replayed and out.time == out.reading.tally.last != ""
        if state & _CALLED and is_news and named not in response.calls:
            key = digest(f"{named} {out.time}")
            state = seen.get(key) or 0
            remember(self.reused, named, key, 100)
        if state & _CALLED:
            return None
        tool, arguments = string(block["name"]), mapping(block.get("input"))
        call = send_call(key, response.turn, tool, _TOOLS[tool], arguments, out)
        seen.put(key, state | _CALLED)
        remember(response.calls, named, call.digest, 30)
        remember(self.unanswered, key, _Open.of(call, subject=call.text * (tool == "TaskCreate")), 100)
        if tool == "TaskUpdate" and "status" in arguments:
            subject = out.rows["source.todos"].get(digest(str(arguments.get("taskId"))))
            call.detail = todo_detail([{"subject": subject or ""} | arguments], "subject")
        elif call.kind == "todo" and "subject" in arguments:
            call.detail = todo_detail([arguments], "subject")
        elif call.role == "plan":
            self.plan = key
            out.plan(key, string(arguments.get("plan")))
        elif tool == "SubagentHandback":
            out.reply(key, call.turn, string(arguments.get("message")))
        elif tool in _STOPPERS:
            self.jobs.ended(string(arguments.get("task_id") or arguments.get("shell_id")))
        elif tool in _TIMERS:
            self.jobs.launched(TIMER, out.time, agent=False)
        if key in self.running:
            out.send(Activity, key, "running")
        if state & _ANSWERED:
            out.pass_on(*(each for each in self.early if each.key == key))
            self.early = [each for each in self.early if each.key != key]
        return call

    def started(self, call: object, out: Sender) -> None:
        """Note a sign that a call is at work. One can come before the call's own line."""
        key = self._key(string(call))
        if key not in self.running:
            remember(self.running, key, True, 20)
            if key in self.unanswered:
                out.send(Activity, key, "running")

    def release(self, out: Sender, before: int | None = None) -> None:
        """Give up waiting for the calls of the results on earlier lines than `before`, or of all."""
        while self.early and (before is None or self.early[0].line < before):
            out.pass_on(self.early.pop(0))

    def ended(self, block: Record, record: Record, out: Sender) -> None:
        key, seen = self._key(block["tool_use_id"]), out.rows[SEEN]
        state = seen.get(key) or 0
        if state & _ANSWERED:
            return
        content, extra = block.get("content"), mapping(record.get("toolUseResult"))
        output = text_of(content)
        seen.put(key, state | _ANSWERED)
        call = self.unanswered.pop(key, None) or _Open(key)
        outcome = _outcome_of(output, call.command) if block.get("is_error") else "ok"
        if extra.get("interrupted") is True or (outcome == "failed" and record.get("toolDenialKind")):
            outcome = "cancelled"
        self.left_plan = key == self.plan and record.get("toolUseResult") == "User rejected tool use"
        if self.left_plan:
            outcome, output = "cancelled", "The plan was put aside, or approved for a new session."
        ended = call.end(outcome, output, out)
        if not state & _CALLED:
            ended.body = None  # It would not outlive a restart.
            self.early.append(ended)
            out.reading.events.pop()
        said = ""
        if outcome == "rejected":
            said = rejection_reason(output)
        elif outcome != "ok":
            return
        elif call.kind == "shell":
            ended.background = "backgroundTaskId" in extra or output.startswith(_IN_BACKGROUND)
            ended.certain = not ended.background
        elif call.kind == "read" and not output:
            ended.digest = digest(str(content))  # A picture or a PDF.
        elif call.kind == "read" and (extra.get("type") == "file_unchanged" or output.startswith(_UNCHANGED)):
            ended.digest = UNCHANGED
        elif call.kind == "edit" and (hunks := items(extra.get("structuredPatch"))):
            signs = [string(line)[:1] for hunk in hunks for line in items(dig(hunk, "lines"))]
            ended.lines = {label(extra.get("filePath")): [signs.count("+"), signs.count("-")]}
        elif call.kind == "agent":
            _delegated(ended, output, extra, out)
        elif call.subject and (task := dig(extra, "task", "id")):
            out.rows["source.todos"].put(digest(str(task)), call.subject)
        elif "answers" in extra:
            said = "\n".join(filter(None, map(string, mapping(extra["answers"]).values())))
        if outcome == "ok" and not out.thread:
            self._follow_job(ended, extra, out)
        if said and not record.get("isSidechain"):
            out.typed(key, said, "rejection" if outcome == "rejected" else "answer")

    def _key(self, call: str) -> str:
        key = digest(call)
        return self.reused.get(key, key)

    def _follow_job(self, ended: Result, extra: Record, out: Sender) -> None:
        task = mapping(extra.get("task"))
        self.has_team |= extra.get("status") == "teammate_spawned"
        if extra.get("status") == "async_launched" and "taskId" in extra:  # A workflow.
            agent = string(extra["taskId"])
        elif ended.background:
            agent = ended.child or string(extra.get("name"))
        else:  # A message sets an idle one going again.
            is_read = self.has_team or dig(extra, "routing", "sender") != "team-lead"
            agent = string(extra.get("resumedAgentId") or (is_read and dig(extra, "routing", "target")))
        if agent:
            self.jobs.launched(agent.removeprefix("@"), ended.time, agent=True)
        elif job := string(extra.get("backgroundTaskId") or ("timeoutMs" in extra and extra.get("taskId"))):
            self.jobs.launched(job, ended.time, agent=False)
            ended.job = label(job)
        elif task.get("status") in ("completed", "failed", "killed"):  # Its output was fetched.
            self.jobs.ended(job := string(task.get("task_id")))
            failed = task["status"] != "completed" or error_lines(string(task.get("output")))
            _job_ended(label(job), bool(failed), out)


def _outcome_of(output: str, command: str) -> Outcome:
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


def _delegated(ended: Result, output: str, extra: Record, out: Sender) -> None:
    ended.child = label(extra.get("agentId") or output.partition("agentId: ")[2].partition(" ")[0].strip())
    launched = output.startswith(("Async agent launched", "Spawned successfully"))
    if launched or extra.get("status", "completed") != "completed":
        ended.background, ended.certain = True, False
        out.rows["source.agents"].put(ended.child, ended.key)
        return
    report = text_of(extra["content"]) if "content" in extra else _bare_report(output)
    calls = count(extra["totalToolUseCount"]) if "totalToolUseCount" in extra else None
    out.report(ended.key, report, ended.child, True, calls)


def _bare_report(output: str) -> str:
    """A foreground sub-agent's report, from a result that lacks the structured copy."""
    report = output.partition("\nagentId: ")[0].partition("<usage>")[0]
    if report.startswith("[Subagent hand-back]"):
        report = "\n".join(line.strip() for line in report.split("\n")[1:])
    return "" if report.startswith("agentId: ") else report.strip()


def task_ended(text: str, out: Sender) -> None:
    """Shell jobs end this way too, but only sub-agents are in the table."""
    header = text.partition("<result>")[0]
    child = label(task_id(text))
    if call := out.rows["source.agents"].get(child):
        used = tag(text.rpartition("</result>")[2], "tool_uses")
        completed = tag(header, "status") == "completed" and "<result>" in text
        calls = count(int(used)) if used.isdecimal() else None
        out.report(call, tag(text, "result"), child, completed, calls)
    elif status := tag(header, "status"):
        _job_ended(child, status != "completed", out)


def _job_ended(job: str, failed: bool, out: Sender) -> None:
    out.send(Activity, digest(job), "job-failed" if failed else "job-passed", job)
