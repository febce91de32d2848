"""Pairs Claude Code's calls with their results and its sub-agents with their reports, each once."""

from dataclasses import dataclass, field

from debriefd.sources.base import Reading
from debriefd.sources.claude import prompts, tools
from debriefd.sources.events import UNCHANGED, AgentReport, Call, Kind, Reply, Result, UserMessage, Via
from debriefd.sources.jsonl import Record
from debriefd.sources.rows import remember
from debriefd.sources.text import PROSE, UNCUT, clip_prose, count, digest, label, mapping, string
from debriefd.sources.tools import result, todo_detail

SEEN = "source.seen"
"""The keys of all responses, calls and prompts so far: a file can repeat its own history."""
_CALLED, _ANSWERED = 1, 2
"""Flags: a result is sometimes written before its call."""
_UNCHANGED = ("Wasted call", "File unchanged since last read")

At = tuple[str, int, int]
"""A record's time, line and offset."""


def prose(text: str, reading: Reading) -> str:
    return clip_prose(text, UNCUT if reading.full else PROSE)


@dataclass(slots=True)
class Calls:
    unanswered: dict[str, tuple[Kind, str]] = field(default_factory=dict)
    """Each call's kind, and its command or todo item."""
    early: list[Result] = field(default_factory=list)
    """Results whose call has not been written yet."""

    def made(self, block: Record, turn: int, cwd: str, at: At, reading: Reading) -> Call | None:
        key, seen = digest(block["id"]), reading.rows[SEEN]
        state = seen.get(key) or 0
        if state & _CALLED:
            return None
        tool, arguments = string(block["name"]), mapping(block.get("input"))
        call = Call(key, *at, turn, label(tool) or "unknown", "other", "", {}, "")
        tools.describe(call, tool, arguments, cwd, reading.full)
        seen.put(key, state | _CALLED)
        remember(
            self.unanswered, key, (call.kind, call.text if call.shell or tool == "TaskCreate" else ""), 100
        )
        if tool == "TaskUpdate" and "status" in arguments:
            subject = reading.rows["source.todos"].get(digest(str(arguments.get("taskId"))))
            call.detail = todo_detail([{"subject": subject or ""} | arguments], "subject")
        reading.events.append(call)
        if tool == "SubagentHandback":
            reading.events.append(Reply(key, *at, turn, prose(string(arguments.get("message")), reading)))
        if state & _ANSWERED:
            reading.events += [each for each in self.early if each.key == key]
            self.early = [each for each in self.early if each.key != key]
        return call

    def release(self, reading: Reading, before: int | None = None) -> None:
        """Give up waiting for the calls of the results on earlier lines than `before`, or of all."""
        while self.early and (before is None or self.early[0].line < before):
            reading.events.append(self.early.pop(0))

    def ended(self, block: Record, record: Record, thread: str, at: At, reading: Reading) -> None:
        key, seen = digest(block["tool_use_id"]), reading.rows[SEEN]
        state = seen.get(key) or 0
        if state & _ANSWERED:
            return
        content, extra = block.get("content"), mapping(record.get("toolUseResult"))
        output = prompts.text_of(content)
        seen.put(key, state | _ANSWERED)
        kind, asked = self.unanswered.pop(key, ("other", ""))
        outcome = (
            tools.outcome_of(output, asked if kind == "shell" else "") if block.get("is_error") else "ok"
        )
        if extra.get("interrupted") is True or (outcome == "failed" and record.get("toolDenialKind")):
            outcome = "cancelled"
        ended = result(key, *at, outcome, output, full=reading.full)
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
        elif kind == "agent":
            _delegated(ended, output, extra, at, reading)
        elif kind == "todo" and asked and (task := mapping(extra.get("task")).get("id")):
            reading.rows["source.todos"].put(digest(str(task)), asked)
        elif "answers" in extra:
            said = "\n".join(filter(None, map(string, mapping(extra["answers"]).values())))
        if said and not record.get("isSidechain"):
            via: Via = "rejection" if outcome == "rejected" else "answer"
            reading.events.append(UserMessage(key, *at, prose(said, reading), via))


def _delegated(ended: Result, output: str, extra: Record, at: At, reading: Reading) -> None:
    ended.child = label(extra.get("agentId") or output.partition("agentId: ")[2].partition(" ")[0].strip())
    launched = output.startswith(("Async agent launched", "Spawned successfully"))
    if launched or extra.get("status", "completed") != "completed":
        ended.background, ended.certain = True, False
        reading.rows["source.agents"].put(ended.child, ended.key)
        return
    report = prompts.text_of(extra["content"]) if "content" in extra else tools.bare_report(output)
    calls = count(extra["totalToolUseCount"]) if "totalToolUseCount" in extra else None
    reading.events.append(AgentReport(ended.key, *at, prose(report, reading), ended.child, True, calls))


def task_ended(text: str, at: At, reading: Reading) -> None:
    """Shell jobs end this way too, but only sub-agents are in the table."""
    header = text.partition("<result>")[0]
    child = label(prompts.tag(header, "task-id"))
    if call := reading.rows["source.agents"].get(child):
        used = prompts.tag(text.rpartition("</result>")[2], "tool_uses")
        report = prose(prompts.tag(text, "result"), reading)
        completed = prompts.tag(header, "status") == "completed" and "<result>" in text
        calls = count(int(used)) if used.isdecimal() else None
        reading.events.append(AgentReport(call, *at, report, child, completed, calls))
