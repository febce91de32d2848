"""Code mode: one call runs a script, and the calls that matter are those that the script makes.

They are taken from the script's text, which every version records, so a migration leaves them as
they were. Their results come from the client's record of each where there is one, and otherwise
from what the script printed.
"""

import re
from itertools import chain

from msgspec import Struct

from debriefd.core.acts import is_refusal
from debriefd.core.events import Call
from debriefd.core.rows import remember
from debriefd.core.text import digest
from debriefd.sources.codex import tools
from debriefd.sources.codex.calls import MOST_OPEN, Calls, Open
from debriefd.sources.codex.script import COMPUTED, invocations, plain
from debriefd.sources.codex.tools import Output
from debriefd.sources.sender import Sender

_STATUS = re.compile(r"Script (completed|failed|terminated|running)(?: with cell ID (\S+))?[^\n]*\n?")
_ERROR = "Script error:\n"
_BAD_PATCH = "apply_patch verification failed"
_JAVASCRIPT_ERROR = re.compile(r"\ASyntaxError|\n    at .*exec_main\.mjs")


class Script(Struct):
    own: Call | None
    """The script as a call, sent only if none of its calls can stand for it, or it fails by itself."""
    key: str
    inner: dict[int, Open] = {}
    """The calls that have no result yet, by their place among all."""
    count: int = 0
    computed: bool = False
    """It also makes calls that its text does not spell out."""
    observed: bool = False
    """The client recorded one of those."""
    blind: bool = False
    """Some of those are commands, of which this rollout keeps no record."""
    threw: bool = False
    """The client recorded a call that could not start, or a patch that failed. Either stops a script."""
    cell: str = ""

    def send_own(self, out: Sender) -> None:
        if self.own:
            out.pass_on(self.own)
            self.own = None


class Scripts(Struct):
    calls: Calls
    itemised: bool = False
    running: dict[str, Script] = {}
    """By the digest of the call's id."""
    late: dict[str, str] = {}
    """The marks of commands whose records may yet come, by the keys of their calls."""

    def begin(self, name: str, own: Call, source: str, out: Sender) -> None:
        script = Script(own, own.key)
        for tool, argument in invocations(source):
            tool = tool if tool.startswith("mcp__") else tool.rpartition("__")[2]
            given = argument if isinstance(argument, dict) else {"input": argument}
            main = given.get("cmd", given.get("command", given.get("input")))
            if tool in (*tools.SHELLS, tools.PATCH) and not isinstance(main, str):
                script.computed = True
                script.blind |= tool != tools.PATCH and not self.itemised
                continue
            arguments, folder = plain(given), out.cwd
            if given.get("workdir") is COMPUTED:
                folder, arguments["workdir"] = "", ""
            call = tools.describe(digest(f"{own.key} {script.count}"), own.turn, tool, arguments, folder, out)
            inner = script.inner[script.count] = self.calls.open(call, arguments)
            inner.mark = digest(tools.command_of(arguments)) if call.shell else call.tool
            script.count += 1
            out.pass_on(call)
        if not script.count and (script.blind or not script.computed):
            script.send_own(out)
        remember(self.running, name, script, 10)

    def recorded(self, mark: str, output: Output, out: Sender) -> bool:
        """Take the client's record of a command or a patch. False if no call was waiting for it."""
        threw = output.verdict in ("failed", "rejected")
        for script in self.running.values():
            for place, inner in script.inner.items():
                if inner.mark == mark:
                    script.threw = threw
                    self.calls.end(script.inner.pop(place), output, out)
                    return True
        key = next((key for key, each in self.late.items() if each == mark), None)
        if key is None:
            for script in self.running.values():
                script.observed, script.threw = True, threw
            return False
        del self.late[key]
        for job in list(self.calls.jobs.values()):
            if job.call.key == key:
                self.calls.exited(job, output, out)
        return True

    def unsent(self) -> list[Script]:
        """The running scripts of which nothing has been sent."""
        return [each for each in self.running.values() if each.own and not (each.count or each.observed)]

    def stop_waiting(self, out: Sender) -> None:
        for script in self.unsent():
            script.send_own(out)
        self.calls.stop_waiting(out)

    def output(self, name: str, blocks: list[str], out: Sender) -> None:
        status = _STATUS.match(blocks[0]) if blocks else None
        if status and status[1] == "running":
            self.running[name].cell = tools.job_of(status[2])
            for inner in self.running[name].inner.values():
                if inner.tool != "request_user_input":
                    inner.mark_running(out)
            return
        script = self.running.pop(name)
        if status:
            blocks = [rest, *blocks[1:]] if (rest := blocks[0].partition("\nOutput:\n")[2]) else blocks[1:]
        whole = "\n".join(blocks)
        if status and status[1] == "completed":
            self._complete(script, blocks, out)
        elif status and status[1] == "terminated":
            self._fail(script, Output(whole, verdict="cancelled"), out)
        else:
            error = whole.rpartition(_ERROR)[2] if status else whole
            self._fail(script, Output(error, verdict=tools.unwrap(error).verdict or "failed"), out)

    def _complete(self, script: Script, blocks: list[str], out: Sender) -> None:
        whole = "\n".join(blocks)
        one_each = len(blocks) == script.count and not script.computed
        for place, call in script.inner.items():
            own = one_each or (script.count == 1 and not script.computed)
            output = tools.printed(blocks[place] if one_each else whole) if own else Output("")
            if call.polls and self.itemised and call.polls not in self.calls.jobs:
                output = Output(output.text)  # The command's own record has borne the exit code.
            if call.command and output.code is None and self.itemised:
                # It is still running, or it stood in a branch that was not taken.
                output = output._replace(job=output.job or call.key)
            if call.command and output.code is None:
                remember(self.late, call.key, call.mark, MOST_OPEN)
            if not own and not output.job and place == max(script.inner):
                output = Output(whole)
            if call.tool == tools.PATCH and _BAD_PATCH in whole:
                output = Output(whole[whole.index(_BAD_PATCH) :], verdict="failed")  # The script caught it.
            ended = self.calls.end(call, output, out)
            if ended and not own:
                ended.digest = digest(whole)
            if ended and ended.outcome == "ok" and call.tool.startswith(("mcp__", tools.PATCH)):
                ended.certain = False
        if script.own is None or script.blind or not (script.count or script.observed):
            self._end_own(script, Output(whole), not script.blind, out)

    def _fail(self, script: Script, failure: Output, out: Sender) -> None:
        """A tool that fails stops the script, and bears the failure. An error in its code is its own."""
        stopped = failure.verdict != "failed"
        in_code = not stopped and _JAVASCRIPT_ERROR.search(failure.text[-2000:]) is not None
        culprit = None if in_code or script.threw else _culprit(script, failure.text)
        for place, call in script.inner.items():
            if call.command and stopped:
                remember(self.late, call.key, call.mark, MOST_OPEN)
            leaves_a_record = call.tool == tools.PATCH or (self.itemised and call.command)
            comes_later = culprit is not None and place > culprit
            if place == culprit:
                self.calls.end(call, failure, out)
            elif leaves_a_record or comes_later or failure.text.startswith("SyntaxError"):
                self.calls.end(call, Output("", verdict="cancelled"), out)
            elif ended := self.calls.end(call, Output(""), out):
                ended.certain, ended.digest = False, call.key
        borne = culprit is not None or (script.threw and not in_code) or (stopped and script.count)
        if script.own is None or not borne:
            self._end_own(script, failure, True, out)

    def _end_own(self, script: Script, output: Output, certain: bool, out: Sender) -> None:
        script.send_own(out)
        if ended := self.calls.end(Open(script.key, tools.SCRIPT), output, out):
            ended.certain = certain


def _culprit(script: Script, error: str) -> int | None:
    """The place of the call that most likely threw `error`: of the tool that it names, or else the first."""
    if is_refusal(error):
        return next(iter(script.inner), None)
    named = (place for place, inner in script.inner.items() if error.startswith(inner.tool))
    unless_a_command = (place for place, inner in script.inner.items() if not inner.command)
    return next(chain(named, () if error.startswith("Exit code") else unless_a_command, script.inner), None)
