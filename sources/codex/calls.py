"""Pairs Codex's calls with their results, each once, however late the exit code comes."""

from dataclasses import dataclass, field
from typing import Any
from zlib import crc32

from debriefd.core import shell
from debriefd.core.error_lines import MOST, every_error_line
from debriefd.core.events import Activity, AgentReport, Call, Outcome, Result, UserMessage
from debriefd.core.rows import remember
from debriefd.core.text import UNCUT, VALUE, clip, digest, label, mapping, string
from debriefd.sources.base import Reading
from debriefd.sources.codex import prompts, tools
from debriefd.sources.codex.tools import Output, job_of
from debriefd.sources.jsonl import Record
from debriefd.sources.records import At, message_text, prose
from debriefd.sources.tools import errors_of, result

# Ties each sub-agent's report to the call that started it. A report can arrive by three ways at once.

_AGENTS = "source.agents"
"""By a sub-agent's id or task path: its call's key, its id, and the digest of its last report."""


def spawned(launch: Result, child: str, reply: Record, reading: Reading) -> None:
    """`child` is the id that a record beside the reply gave, if any did."""
    launch.child = label(reply.get("agent_id")) or child
    if name := string(reply.get("task_name")) or string(reply.get("agent_id")):
        launch.background, launch.certain = True, False
        reading.rows[_AGENTS].put(digest(name), (launch.key, launch.child, ""))


def waited(reply: Record, at: At, reading: Reading) -> None:
    for name, status in mapping(reply.get("status")).items():
        _status(name, status, at, reading)


def notified(notice: Record, at: At, reading: Reading) -> None:
    _status(string(notice.get("agent_path") or notice.get("agent_id")), notice.get("status"), at, reading)


def _status(name: str, status: object, at: At, reading: Reading) -> None:
    for state, text in mapping(status).items():
        if state in ("completed", "errored"):
            reported(name, string(text), state == "completed", at, reading)


def reported(name: str, text: str, completed: bool, at: At, reading: Reading) -> None:
    table = reading.rows[_AGENTS]
    key, child, last = table.get(digest(name)) or ("", "", "")
    if key and last != digest(text):
        table.put(digest(name), (key, child, digest(text)))
        reading.events.append(AgentReport(key, *at, prose(text.strip(), reading), child, completed))


MOST_OPEN = 100
_EXCERPT = 300
_INTERRUPT = "\x03"


@dataclass(slots=True)
class Open:
    """A call that has no result yet."""

    key: str
    tool: str
    name: str = ""
    """The digest of its id. A script's calls have none."""
    command: str = ""
    """Masked and clipped; empty unless it runs one."""
    polls: str = ""
    """The job or script that it waits for or writes to."""
    verdict: Outcome | None = None
    """What a record beside its output said."""
    child: str = ""
    started: bool = False

    def mark_running(self, at: At, reading: Reading) -> None:
        if not self.started:
            self.started = True
            reading.events.append(Activity(self.key, *at, "running"))


@dataclass(slots=True)
class Job:
    """A command that outlived its call's output. Its result waits for the exit code."""

    call: Open
    ended: bool = False
    """Its result is out, so a poll that brings the exit code must not count it again."""
    size: int = 0
    checksum: int = 0
    mentions_error: bool = False
    text: str = ""
    error_lines: list[str] = field(default_factory=list)
    """What its output has plainly shown so far."""

    def add(self, output: str, full: bool) -> None:
        data = output.encode()
        lowered = data.lower()
        self.size, self.checksum = self.size + len(output), crc32(data, self.checksum)
        self.mentions_error |= b"error" in lowered or b"failed" in lowered
        if len(self.error_lines) < MOST:
            shown = errors_of("ok", output, self.call.command)
            self.error_lines = list(dict.fromkeys(self.error_lines + shown))[:MOST]
        if full or len(self.text) < _EXCERPT:
            self.text = clip(self.text + output, UNCUT if full else _EXCERPT)


@dataclass(slots=True)
class Calls:
    unanswered: dict[str, Open] = field(default_factory=dict)
    """By the digest of the call's id."""
    jobs: dict[str, Job] = field(default_factory=dict)
    interrupted: dict[str, bool] = field(default_factory=dict)
    """The jobs that the agent sent Ctrl-C. Their exit codes are no failures."""
    left: dict[str, bool] = field(default_factory=dict)
    """The jobs that were still running when they were given their results."""

    def open(self, call: Call, arguments: dict[str, Any], name: str = "") -> Open:
        waiting = Open(call.key, call.tool, name, call.command if call.shell else "")
        if call.tool in ("write_stdin", "wait"):
            waiting.polls = job_of(arguments.get("session_id", arguments.get("cell_id")))
            if _INTERRUPT in string(arguments.get("chars")):
                remember(self.interrupted, waiting.polls, True, 10)
        return waiting

    def excused(self, job: str, output: Output) -> Output:
        """A job's last output, with a verdict if the agent stopped it."""
        return output._replace(verdict="cancelled") if output.code and job in self.interrupted else output

    def answer(self, name: str, output: Output, at: At, reading: Reading) -> Result | None:
        call = self.unanswered.pop(name, None)
        return self.end(call, output, at, reading) if call else None

    def job_left_by(self, name: str) -> Job | None:
        return next((job for job in self.jobs.values() if job.call.name == name), None)

    def end(self, call: Open, output: Output, at: At, reading: Reading) -> Result | None:
        """Give a call its result, unless its command is still running."""
        if output.job and call.command:
            self._start(call, output, at, reading)
            return None
        job = self.jobs.get(call.polls)
        output = self.excused(call.polls, output)
        # A poll that brings an exit code has worked. The code is the command's.
        outcome = "ok" if job and output.code is not None else outcome_of(call, output)
        ended = result(call.key, *at, outcome, output.text, call.command, full=reading.full)
        ended.certain = outcome != "ok" or output.code is not None or not call.command
        reading.events.append(ended)
        if job and outcome == "ok":
            if not job.ended:
                job.add(output.text, reading.full)
            if output.code is not None:
                self._settle(self.jobs.pop(call.polls), output, at, reading)
        elif outcome == "ok":
            self._follow_up(call, ended, output.text, at, reading)
        return ended

    def _follow_up(self, call: Open, ended: Result, output: str, at: At, reading: Reading) -> None:
        if call.tool == "spawn_agent":
            spawned(ended, call.child, tools.object_in(output), reading)
        elif call.tool in ("wait", "wait_agent"):
            waited(tools.object_in(output), at, reading)
        elif call.tool == "request_user_input" and (said := prompts.answers(tools.object_in(output))):
            reading.events.append(UserMessage(call.key, *at, message_text(said, reading), "answer"))
        elif call.tool == "request_user_input_async":
            ended.background = True

    def _start(self, call: Open, output: Output, at: At, reading: Reading) -> None:
        displaced = output.job if output.job in self.jobs else next(iter(self.jobs), "")
        if displaced == output.job or len(self.jobs) >= MOST_OPEN // 2:
            self._settle(self.jobs.pop(displaced), Output(""), at, reading)
        self.jobs[output.job] = job = Job(call)
        call.mark_running(at, reading)
        job.add(output.text, reading.full)

    def exited(self, job: Job, output: Output, at: At, reading: Reading) -> None:
        """The client's own record of a job's end, which has all of its output."""
        if not job.ended:
            job.ended = True
            self.end(job.call, output, at, reading)

    def _settle(self, job: Job, last: Output, at: At, reading: Reading) -> None:
        if job.ended:
            return
        job.ended = True
        outcome = outcome_of(job.call, last._replace(text=job.text))
        ended = Result(job.call.key, *at, outcome, job.size, f"{job.checksum:08x}", body=last.text)
        ended.text = job.text if reading.full or outcome == "failed" else ""
        if outcome == "failed" and job.size > _EXCERPT:
            ended.reason = clip(last.text, UNCUT).rstrip().rpartition("\n")[2][:VALUE]
            ended.other_errors = every_error_line(last.text)
        ended.mentions_error = job.mentions_error
        if outcome == "failed":
            ended.error_lines = job.error_lines or errors_of(outcome, last.text.strip() or job.text, "")
        elif outcome == "ok":
            ended.error_lines = job.error_lines
        ended.background = last.code is None
        ended.certain = not ended.background
        if ended.background:
            ended.job = job.call.name
            remember(self.left, ended.job, True, 10)
        reading.events.append(ended)

    @property
    def running(self) -> bool:
        return not all(job.ended for job in self.jobs.values())

    def stop_waiting(self, at: At, reading: Reading) -> None:
        """Give each running command the result that says so. A later poll then bears its exit code."""
        for name, job in list(self.jobs.items()):
            if not job.ended:
                self._settle(self.jobs.pop(name), Output(""), at, reading)


def describe(key: str, tool: str, arguments: dict[str, Any], turn: int, cwd: str, at: At, full: bool) -> Call:
    call = Call(key, *at, turn, label(tool) or "unknown", "other", "", {}, "")
    tools.describe(call, tool, arguments, cwd, full)
    return call


def outcome_of(call: Open, output: Output) -> Outcome:
    if verdict := output.verdict or call.verdict:
        return verdict
    return "ok" if not output.code or shell.answered_no(call.command, output.code, output.text) else "failed"
