"""Code mode: one call runs a script, and the calls that matter are those that the script makes.

They are taken from the script's text, which every version records, so a migration leaves them as
they were. Their results come from the client's record of each where there is one, and otherwise
from what the script printed.
"""

import re
from itertools import chain
from typing import Any, Final

from msgspec import Struct

from debriefd.core.acts import is_refusal
from debriefd.core.events import Call
from debriefd.core.rows import remember
from debriefd.core.text import digest
from debriefd.sources.codex import tools
from debriefd.sources.codex.calls import MOST_OPEN, Calls, Open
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


# Finds the tool calls in a script, as far as its text shows them. Nothing is run.

COMPUTED: Final = object()
"""Stands for a value that only running the script would give."""

_LONGEST = 1 << 20
_MOST_CALLS = 50
_DEEPEST = 8
_TOKEN = re.compile(
    r"""//[^\n]*+|/\*.*?(?:\*/|\Z)"""
    r"""|("(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?|`(?:[^`\\]++|\\.)*+`?|[\w$]++|\S)""",
    re.DOTALL,
)
_ESCAPE = re.compile(r"\\(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|u\{([0-9a-fA-F]{1,5})\}|(.))", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": ""}
_INTERPOLATES = re.compile(r"(?<!\\)\$\{")
_WORDS = {"true": True, "false": False, "null": None}
_OPENERS, _CLOSERS = frozenset("([{"), frozenset(")]}")
_ENDS = _CLOSERS | {",", ";", "", "const", "let", "var", "await", "text", "return", "for", "if", "try"}


def invocations(script: str) -> list[tuple[str, Any]]:
    """Each `tools.NAME(…)`, in the order written, with its argument, in which anything may be `COMPUTED`."""
    if "tools" not in script or len(script) > _LONGEST:
        return []
    return _Scanner([token for token in _TOKEN.findall(script) if token]).calls()


class _Scanner:
    def __init__(self, tokens: list[str]) -> None:
        self.tokens = [*tokens, "", "", "", ""]
        self.at = 0
        self.constants: dict[str, Any] = {}

    def calls(self) -> list[tuple[str, Any]]:
        found: list[tuple[str, Any]] = []
        tokens, bindings = self.tokens, 0
        for index, token in enumerate(tokens):
            if token == "const" and bindings < 4 * _MOST_CALLS:
                self.at, bindings = index + 3, bindings + 1
                self.constants[tokens[index + 1]] = self.value(0) if tokens[index + 2] == "=" else COMPUTED
            elif token == "tools" and tokens[index + 1] == "." and tokens[index + 3] == "(":
                self.at = index + 4
                found.append((tokens[index + 2], {} if tokens[self.at] == ")" else self.value(0)))
                if len(found) == _MOST_CALLS:
                    break
        return found

    def value(self, depth: int) -> Any:
        """The expression at `at`, if it is a literal, a constant or a sum of strings."""
        value = self.term(depth)
        while isinstance(value, str) and self.tokens[self.at] == "+":
            self.at += 1
            more = self.term(depth)
            fits = isinstance(more, str) and len(value) + len(more) <= _LONGEST
            value = value + more if fits else COMPUTED
        return value if self.tokens[self.at] in _ENDS else COMPUTED

    def term(self, depth: int) -> Any:
        token = self.tokens[self.at]
        if token in ("{", "[") and depth < _DEEPEST:
            return self.collection(depth + 1)
        if not token or token in _OPENERS or token in _CLOSERS:
            return COMPUTED
        is_raw = self.tokens[self.at : self.at + 3] == ["String", ".", "raw"]
        if is_raw and self.tokens[self.at + 3][:1] == "`":
            token, self.at = self.tokens[self.at + 3], self.at + 4
            return COMPUTED if "${" in token else token[1:-1]
        self.at += 1
        if token[0] in "\"'`":
            return _string(token)
        if token.isdecimal():
            return int(token[:18])
        if token in _WORDS:
            return _WORDS[token]
        # A list or an object that is used twice could double in size at each step.
        known = self.constants.get(token, COMPUTED)
        return COMPUTED if depth and isinstance(known, dict | list) else known

    def collection(self, depth: int) -> Any:
        tokens = self.tokens
        is_object = tokens[self.at] == "{"
        fields: dict[str, Any] = {}
        items = []
        self.at += 1
        while tokens[self.at] and tokens[self.at] not in _CLOSERS:
            name = tokens[self.at].strip("\"'")
            if is_object and tokens[self.at + 1] == ":":
                self.at += 2
            items.append(self.value(depth))
            fields[name] = items[-1]
            self.skip_item()
        self.at += bool(tokens[self.at])
        return fields if is_object else items

    def skip_item(self) -> None:
        """Go past the next comma at this level, or up to the bracket that closes it."""
        depth = 0
        while (token := self.tokens[self.at]) and (depth or token not in _CLOSERS):
            self.at += 1
            if token == "," and not depth:
                return
            depth += (token in _OPENERS) - (token in _CLOSERS)


def _string(token: str) -> Any:
    if len(token) < 2 or token[-1] != token[0] or (token[0] == "`" and _INTERPOLATES.search(token)):
        return COMPUTED
    text = _ESCAPE.sub(_unescaped, token[1:-1])
    # Escapes give UTF-16 code units: join the pairs, and replace a half that has none.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace") if "\\u" in token else text


def _unescaped(found: re.Match[str]) -> str:
    code = found[1] or found[2] or found[3]
    return chr(int(code, 16)) if code else _ESCAPED.get(found[4], found[4])


def plain(value: Any) -> Any:
    """`value` with an ellipsis for whatever is computed."""
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    return "…" if value is COMPUTED else value
