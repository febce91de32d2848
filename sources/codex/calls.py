"""Pairs Codex's calls with their results, each once, however late the exit code comes."""

from zlib import crc32

from msgspec import Struct

from debriefd.core import shell
from debriefd.core.error_lines import MOST, errors_of, every_error_line
from debriefd.core.events import Activity, Call, Outcome, Result
from debriefd.core.rows import remember
from debriefd.core.text import clip, dig, digest, items, label, mapping, string
from debriefd.sources import tools
from debriefd.sources.codex.tools import Output, job_of
from debriefd.sources.jsonl import Record, object_in
from debriefd.sources.sender import Sender
from debriefd.sources.tools import EXCERPT

MOST_OPEN = 100
_INTERRUPT = "\x03"

# Ties each sub-agent's report to the call that started it. A report can arrive by three ways at once.

_AGENTS = "source.agents"
"""By a sub-agent's id or task path: its call's key, its id, and the digest of its last report."""


def take_status(name: str, status: object, out: Sender) -> None:
    for state, text in mapping(status).items():
        if state in ("completed", "errored"):
            reported(name, string(text), state == "completed", out)


def reported(name: str, text: str, completed: bool, out: Sender) -> None:
    table = out.rows[_AGENTS]
    key, child, last = table.get(digest(name)) or ("", "", "")
    if key and last != digest(text):
        table.put(digest(name), (key, child, digest(text)))
        out.report(key, text.strip(), child, completed)


class Open(tools.Open):
    name: str = ""
    """The digest of its id. A script's calls have none."""
    polls: str = ""
    """The job or script that it waits for or writes to."""
    mark: str = ""
    """For a script's: what the client's record of it will have in common with it, the command or the tool."""
    verdict: Outcome | None = None
    """What a record beside its output said."""
    child: str = ""
    started: bool = False

    def mark_running(self, out: Sender) -> None:
        if not self.started:
            self.started = True
            out.send(Activity, self.key, "running")

    def outcome_of(self, output: Output) -> Outcome:
        answered = not output.code or shell.answered_no(self.command, output.code, output.text)
        return output.verdict or self.verdict or ("ok" if answered else "failed")


class Job(Struct):
    """A command that outlived its call's output. Its result waits for the exit code."""

    call: Open
    ended: bool = False
    """Its result is out, so a poll that brings the exit code must not count it again."""
    size: int = 0
    checksum: int = 0
    mentions_error: bool = False
    text: str = ""
    error_lines: list[str] = []
    """What its output has plainly shown so far."""

    def add(self, output: str, out: Sender) -> None:
        data = output.encode()
        self.size, self.checksum = self.size + len(output), crc32(data, self.checksum)
        self.mentions_error |= tools.mentions_error(data)
        if len(self.error_lines) < MOST:
            shown = errors_of("ok", output, self.call.command)
            self.error_lines = list(dict.fromkeys(self.error_lines + shown))[:MOST]
        if out.reading.full or len(self.text) < EXCERPT:
            self.text = clip(self.text + output, out.limit(EXCERPT))


class Calls(Struct):
    unanswered: dict[str, Open] = {}
    """By the digest of the call's id."""
    jobs: dict[str, Job] = {}
    interrupted: dict[str, bool] = {}
    """The jobs that the agent sent Ctrl-C. Their exit codes are no failures."""
    left: dict[str, bool] = {}
    """The jobs that were still running when they were given their results."""

    def open(self, call: Call, arguments: Record, name: str = "") -> Open:
        waiting = Open.of(call, name=name)
        if call.tool in ("write_stdin", "wait"):
            waiting.polls = job_of(arguments.get("session_id", arguments.get("cell_id")))
            if _INTERRUPT in string(arguments.get("chars")):
                remember(self.interrupted, waiting.polls, True, 10)
        return waiting

    def excused(self, job: str, output: Output) -> Output:
        """A job's last output, with a verdict if the agent stopped it."""
        return output._replace(verdict="cancelled") if output.code and job in self.interrupted else output

    def end(self, call: Open, output: Output, out: Sender) -> Result | None:
        """Give a call its result, unless its command is still running."""
        if output.job and call.command:
            self._start(call, output, out)
            return None
        job = self.jobs.get(call.polls)
        output = self.excused(call.polls, output)
        # A poll that brings an exit code has worked. The code is the command's.
        outcome = "ok" if job and output.code is not None else call.outcome_of(output)
        certain = outcome != "ok" or output.code is not None or not call.command
        ended = call.end(outcome, output.text, out, certain=certain)
        if job and outcome == "ok":
            if not job.ended:
                job.add(output.text, out)
            if output.code is not None:
                self._settle(self.jobs.pop(call.polls), output, out)
        elif outcome == "ok":
            self._follow_up(call, ended, output.text, out)
        return ended

    def _follow_up(self, call: Open, ended: Result, output: str, out: Sender) -> None:
        if call.tool == "spawn_agent":
            reply = object_in(output)
            ended.child = label(reply.get("agent_id")) or call.child
            if name := string(reply.get("task_name")) or string(reply.get("agent_id")):
                ended.background, ended.certain = True, False
                out.rows[_AGENTS].put(digest(name), (ended.key, ended.child, ""))
        elif call.tool in ("wait", "wait_agent"):
            for name, status in mapping(object_in(output).get("status")).items():
                take_status(name, status, out)
        elif call.tool == "request_user_input":
            given = (dig(each, "answers") for each in mapping(object_in(output).get("answers")).values())
            if lines := [line for each in given for line in items(each) if string(line)]:
                out.typed(call.key, "\n".join(line.removeprefix("user_note: ") for line in lines), "answer")
        elif call.tool == "request_user_input_async":
            ended.background = True

    def _start(self, call: Open, output: Output, out: Sender) -> None:
        displaced = output.job if output.job in self.jobs else next(iter(self.jobs), "")
        if displaced == output.job or len(self.jobs) >= MOST_OPEN // 2:
            self._settle(self.jobs.pop(displaced), Output(""), out)
        self.jobs[output.job] = job = Job(call)
        call.mark_running(out)
        job.add(output.text, out)

    def exited(self, job: Job, output: Output, out: Sender) -> None:
        """The client's own record of a job's end, which has all of its output."""
        if not job.ended:
            job.ended = True
            self.end(job.call, output, out)

    def _settle(self, job: Job, last: Output, out: Sender) -> None:
        if job.ended:
            return
        job.ended = True
        outcome = job.call.outcome_of(last._replace(text=job.text))
        ended = out.send(Result, job.call.key, outcome, job.size, f"{job.checksum:08x}", body=last.text)
        ended.text = job.text if out.reading.full or outcome == "failed" else ""
        if outcome == "failed" and job.size > EXCERPT:
            ended.reason, ended.other_errors = tools.last_line(last.text), every_error_line(last.text)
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

    def stop_waiting(self, out: Sender) -> None:
        """Give each running command the result that says so. A later poll then bears its exit code."""
        for name, job in list(self.jobs.items()):
            if not job.ended:
                self._settle(self.jobs.pop(name), Output(""), out)
