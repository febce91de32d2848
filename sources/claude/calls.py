"""Pairs Claude Code's calls with their results and its sub-agents with their reports, each once."""

from dataclasses import dataclass, field

from debriefd.core.error_lines import error_lines
from debriefd.core.events import UNCHANGED, Activity, AgentReport, Call, Kind, Reply, Result, UserMessage, Via
from debriefd.core.rows import remember
from debriefd.core.text import count, digest, items, label, mapping, string
from debriefd.sources.base import Reading
from debriefd.sources.claude import prompts, tools
from debriefd.sources.claude.records import SEEN
from debriefd.sources.claude.responses import Response
from debriefd.sources.jsonl import Record
from debriefd.sources.records import TIMER, At, Jobs, message_text, plan, prose, text_of
from debriefd.sources.tools import result, todo_detail

_CALLED, _ANSWERED = 1, 2
"""Flags: a result is sometimes written before its call."""
_STOPPERS = ("TaskStop", "KillShell", "KillBash")
_TIMERS = ("ScheduleWakeup", "CronCreate")
_UNCHANGED = ("Wasted call", "File unchanged since last read")


@dataclass(slots=True)
class Calls:
    unanswered: dict[str, tuple[Kind, str]] = field(default_factory=dict)
    """Each call's kind, and its command or todo item."""
    early: list[Result] = field(default_factory=list)
    """Results whose call has not been written yet."""
    running: dict[str, bool] = field(default_factory=dict)
    """Calls that are known to have been let through."""
    reused: dict[str, str] = field(default_factory=dict)
    """The key of the latest call with an id that a gateway has given before, by that id's digest."""
    jobs: Jobs = field(default_factory=Jobs)
    plan: str = ""
    """The key of the last call that proposed a plan."""
    left_plan: bool = False
    """The last result closed a plan's dialog without a word. Escape does that, but so does approving the
    plan with a cleared context, which goes on in a new session."""

    def made(self, block: Record, response: Response, cwd: str, at: At, reading: Reading) -> Call | None:
        key, seen, turn = digest(block["id"]), reading.rows[SEEN], response.turn
        state, named = seen.get(key) or 0, key
        is_news = not response.replayed and at[0] == reading.tally.last != "" and named not in response.calls
        if state & _CALLED and is_news:
            key = digest(f"{named} {at[0]}")
            state = seen.get(key) or 0
            remember(self.reused, named, key, 100)
        if state & _CALLED:
            return None
        tool, arguments = string(block["name"]), mapping(block.get("input"))
        call = Call(key, *at, turn, label(tool) or "unknown", "other", "", {}, "")
        tools.describe(call, tool, arguments, cwd, reading.full)
        seen.put(key, state | _CALLED)
        remember(response.calls, named, call.digest, 30)
        remember(
            self.unanswered, key, (call.kind, call.command if call.shell or tool == "TaskCreate" else ""), 100
        )
        if tool == "TaskUpdate" and "status" in arguments:
            subject = reading.rows["source.todos"].get(digest(str(arguments.get("taskId"))))
            call.detail = todo_detail([{"subject": subject or ""} | arguments], "subject")
        reading.events.append(call)
        if call.role == "plan":
            self.plan = key
            plan(call, string(arguments.get("plan")), reading)
        if tool == "SubagentHandback":
            reading.events.append(Reply(key, *at, turn, prose(string(arguments.get("message")), reading)))
        if key in self.running:
            reading.events.append(Activity(key, *at, "running"))
        if tool in _STOPPERS:
            self.jobs.ended(string(arguments.get("task_id") or arguments.get("shell_id")))
        elif tool in _TIMERS:
            self.jobs.launched(TIMER, at[0], agent=False)
        if state & _ANSWERED:
            reading.events += [each for each in self.early if each.key == key]
            self.early = [each for each in self.early if each.key != key]
        return call

    def started(self, call: object, at: At, reading: Reading) -> None:
        """Note a sign that a call is at work. One can come before the call's own line."""
        key = self._key(string(call))
        if key not in self.running:
            remember(self.running, key, True, 20)
            if key in self.unanswered:
                reading.events.append(Activity(key, *at, "running"))

    def release(self, reading: Reading, before: int | None = None) -> None:
        """Give up waiting for the calls of the results on earlier lines than `before`, or of all."""
        while self.early and (before is None or self.early[0].line < before):
            reading.events.append(self.early.pop(0))

    def ended(self, block: Record, record: Record, thread: str, at: At, reading: Reading) -> None:
        key, seen = self._key(block["tool_use_id"]), reading.rows[SEEN]
        state = seen.get(key) or 0
        if state & _ANSWERED:
            return
        content, extra = block.get("content"), mapping(record.get("toolUseResult"))
        output = text_of(content)
        seen.put(key, state | _ANSWERED)
        kind, asked = self.unanswered.pop(key, ("other", ""))
        outcome = (
            tools.outcome_of(output, asked if kind == "shell" else "") if block.get("is_error") else "ok"
        )
        if extra.get("interrupted") is True or (outcome == "failed" and record.get("toolDenialKind")):
            outcome = "cancelled"
        self.left_plan = key == self.plan and record.get("toolUseResult") == "User rejected tool use"
        if self.left_plan:
            outcome, output = "cancelled", "The plan was put aside, or approved for a new session."
        ended = result(key, *at, outcome, output, asked if kind == "shell" else "", full=reading.full)
        if state & _CALLED:
            reading.events.append(ended)
        else:
            ended.body = None  # It would not outlive a restart.
            ended.thread = thread
            self.early.append(ended)
        said = ""
        if outcome == "rejected":
            said = prompts.rejection_reason(output)
        elif outcome != "ok":
            return
        elif kind == "shell":
            ended.background = "backgroundTaskId" in extra or output.startswith(
                "Command running in background"
            )
            ended.certain = not ended.background
        elif kind == "read" and not output:
            ended.digest = digest(str(content))  # A picture or a PDF.
        elif kind == "read" and (extra.get("type") == "file_unchanged" or output.startswith(_UNCHANGED)):
            ended.digest = UNCHANGED
        elif kind == "edit" and (hunks := items(extra.get("structuredPatch"))):
            signs = [string(line)[:1] for hunk in hunks for line in items(mapping(hunk).get("lines"))]
            ended.lines = {label(extra.get("filePath")): [signs.count("+"), signs.count("-")]}
        elif kind == "agent":
            _delegated(ended, output, extra, at, reading)
        elif kind == "todo" and asked and (task := mapping(extra.get("task")).get("id")):
            reading.rows["source.todos"].put(digest(str(task)), asked)
        elif "answers" in extra:
            said = "\n".join(filter(None, map(string, mapping(extra["answers"]).values())))
        if outcome == "ok" and not thread:
            self._follow_job(ended, extra, at, reading)
        if said and not record.get("isSidechain"):
            via: Via = "rejection" if outcome == "rejected" else "answer"
            reading.events.append(UserMessage(key, *at, message_text(said, reading), via))

    def _key(self, call: str) -> str:
        key = digest(call)
        return self.reused.get(key, key)

    def _follow_job(self, ended: Result, extra: Record, at: At, reading: Reading) -> None:
        task = mapping(extra.get("task"))
        if extra.get("status") == "async_launched" and "taskId" in extra:  # A workflow.
            agent = string(extra["taskId"])
        elif ended.background:
            agent = ended.child or string(extra.get("name"))
        else:  # A message sets an idle one going again.
            agent = string(extra.get("resumedAgentId") or mapping(extra.get("routing")).get("target"))
        if agent:
            self.jobs.launched(agent.removeprefix("@"), ended.time, agent=True)
        elif job := string(extra.get("backgroundTaskId") or ("timeoutMs" in extra and extra.get("taskId"))):
            self.jobs.launched(job, ended.time, agent=False)
            ended.job = label(job)
        elif task.get("status") in ("completed", "failed", "killed"):  # Its output was fetched.
            self.jobs.ended(job := string(task.get("task_id")))
            failed = task["status"] != "completed" or error_lines(string(task.get("output")))
            reading.events.append(_job_ended(label(job), bool(failed), at))


def _delegated(ended: Result, output: str, extra: Record, at: At, reading: Reading) -> None:
    ended.child = label(extra.get("agentId") or output.partition("agentId: ")[2].partition(" ")[0].strip())
    launched = output.startswith(("Async agent launched", "Spawned successfully"))
    if launched or extra.get("status", "completed") != "completed":
        ended.background, ended.certain = True, False
        reading.rows["source.agents"].put(ended.child, ended.key)
        return
    report = text_of(extra["content"]) if "content" in extra else tools.bare_report(output)
    calls = count(extra["totalToolUseCount"]) if "totalToolUseCount" in extra else None
    reading.events.append(AgentReport(ended.key, *at, prose(report, reading), ended.child, True, calls))


def task_ended(text: str, at: At, reading: Reading) -> None:
    """Shell jobs end this way too, but only sub-agents are in the table."""
    header = text.partition("<result>")[0]
    child = label(prompts.task_id(text))
    if call := reading.rows["source.agents"].get(child):
        used = prompts.tag(text.rpartition("</result>")[2], "tool_uses")
        report = prose(prompts.tag(text, "result"), reading)
        completed = prompts.tag(header, "status") == "completed" and "<result>" in text
        calls = count(int(used)) if used.isdecimal() else None
        reading.events.append(AgentReport(call, *at, report, child, completed, calls))
    elif status := prompts.tag(header, "status"):
        reading.events.append(_job_ended(child, status != "completed", at))


def _job_ended(job: str, failed: bool, at: At) -> Activity:
    return Activity(digest(job), *at, "job-failed" if failed else "job-passed", job)
