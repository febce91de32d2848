"""Pairs Claude Code's calls with their results and its sub-agents with their reports, each once."""

from dataclasses import dataclass, field

from debriefd.sources.base import Reading
from debriefd.sources.claude import prompts, tools
from debriefd.sources.events import Call, Kind, Reply, Report, Result, UserMessage, Via
from debriefd.sources.jsonl import Record
from debriefd.sources.rows import remember
from debriefd.sources.text import PROSE, UNCUT, clip_prose, count, digest, label, mapping, string
from debriefd.sources.tools import result, todo_detail

SEEN = "source.seen"
"""The keys of all responses, calls and prompts so far: a file can repeat its own history."""
_CALLED, _ANSWERED = 1, 2

At = tuple[str, int, int]
"""A record's time, line and offset."""


def prose(text: str, reading: Reading) -> str:
    return clip_prose(text, UNCUT if reading.full else PROSE)


@dataclass(slots=True)
class Calls:
    unanswered: dict[str, tuple[Kind, str]] = field(default_factory=dict)
    """Each call's kind, and its command or todo item."""

    def made(self, block: Record, turn: int, cwd: str, at: At, reading: Reading) -> Call | None:
        key, seen = digest(block["id"]), reading.rows[SEEN]
        if seen.get(key):
            return None
        tool, arguments = string(block["name"]), mapping(block.get("input"))
        call = Call(key, *at, turn, label(tool) or "unknown", "other", "", {}, "")
        tools.describe(call, tool, arguments, cwd, reading.full)
        seen.put(key, _CALLED)
        remember(
            self.unanswered, key, (call.kind, call.text if call.shell or tool == "TaskCreate" else ""), 100
        )
        if tool == "TaskUpdate" and "status" in arguments:
            subject = reading.rows["source.todos"].get(digest(str(arguments.get("taskId"))))
            call.detail = todo_detail([{"subject": subject or ""} | arguments], "subject")
        reading.events.append(call)
        if tool == "SubagentHandback":
            reading.events.append(Reply(key, *at, turn, prose(string(arguments.get("message")), reading)))
        return call

    def ended(self, block: Record, record: Record, delegated: bool, at: At, reading: Reading) -> None:
        key, seen = digest(block["tool_use_id"]), reading.rows[SEEN]
        if seen.get(key) == _ANSWERED:
            return
        content, extra = block.get("content"), mapping(record.get("toolUseResult"))
        output = prompts.text_of(content)
        seen.put(key, _ANSWERED)
        kind, asked = self.unanswered.pop(key, ("other", ""))
        outcome = (
            tools.outcome_of(output, asked if kind == "shell" else "") if block.get("is_error") else "ok"
        )
        if extra.get("interrupted") is True or (outcome == "failed" and record.get("toolDenialKind")):
            outcome = "cancelled"
        ended = result(key, *at, outcome, output, full=reading.full)
        reading.events.append(ended)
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
        elif kind == "agent":
            _delegated(ended, output, extra, at, reading)
        elif kind == "todo" and asked and (task := mapping(extra.get("task")).get("id")):
            reading.rows["source.todos"].put(digest(str(task)), asked)
        elif "answers" in extra:
            said = "\n".join(filter(None, map(string, mapping(extra["answers"]).values())))
        if said and not delegated:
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
    reading.events.append(Report(ended.key, *at, prose(report, reading), ended.child, True, calls))


def task_ended(text: str, at: At, reading: Reading) -> None:
    """Shell jobs end this way too, but only sub-agents are in the table."""
    header = text.partition("<result>")[0]
    child = label(prompts.tag(header, "task-id"))
    if call := reading.rows["source.agents"].get(child):
        used = prompts.tag(text.rpartition("</result>")[2], "tool_uses")
        report = prose(prompts.tag(text, "result"), reading)
        completed = prompts.tag(header, "status") == "completed" and "<result>" in text
        calls = count(int(used)) if used.isdecimal() else None
        reading.events.append(Report(call, *at, report, child, completed, calls))
