"""Builds the parts of calls and results that are the same for every agent."""

import ntpath
import posixpath
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple, Self
from zlib import crc32

import orjson
from msgspec import Struct

from debriefd.core import shell
from debriefd.core.acts import Act, edits_in, is_refusal, patch_edits
from debriefd.core.error_lines import errors_of, every_error_line
from debriefd.core.events import Call, Kind, Outcome, Result, Role
from debriefd.core.secrets import mask
from debriefd.core.text import (
    COMMAND,
    PROSE,
    VALUE,
    clip,
    clip_input,
    count,
    dig,
    items,
    label,
    plain,
    string,
)
from debriefd.sources.jsonl import Record, object_in
from debriefd.sources.sender import Sender

_COSMETIC = frozenset({"description", "timeout", "timeout_ms", "justification", "yield_time_ms"})
_COMMANDS = ("command", "cmd")
_QUESTIONS = ("question", "title", "prompt", "message")
_AGENT_TYPES = ("subagent_type", "agent_type", "agent")
GROWING = (".log", ".out", ".output")
"""Files that change by themselves, so that reading one again is a wait."""
EXCERPT = 300
"""Characters kept of a failure's output."""
_FETCHES_REVIEW = re.compile(
    r"gh api .{0,200}?(?:pulls/\S*(?:comments|reviews)|reviewThreads)"
    r"|gh pr view .{0,200}?(?:comments|reviews)|(?:codex|coderabbit) (?:exec )?review"
)
_POSTS = re.compile(r"-[fF] ['\"]?body=|(?:-X|--method) ?(?!GET)|mutation")
_COMMENT = re.compile(r'"\w*body": ?"((?:[^"\\]|\\.){20,}+)')
_WORDY = re.compile(r"(?: [A-Za-z]{1,20}){6}")


class Tool(NamedTuple):
    """What one of an agent's tools does, or several alike."""

    names: str
    kind: Kind = "other"
    main: str = ""
    """The field with its main input, or several to try in turn. If empty, its first string."""
    role: Role = ""
    writes: bool = False
    """It may change something, though it is no edit, command or sub-agent."""


class Tools(dict[str, Tool]):
    """An agent's tools by name. One that it lacks may do anything."""

    def __init__(self, *table: Tool) -> None:
        super().__init__((name, tool) for tool in table for name in tool.names.split())

    def __missing__(self, name: str) -> Tool:
        return Tool(name, writes=True)


class Open(Struct):
    """A call that has no result yet. A parser that must know more of it adds fields."""

    key: str
    tool: str = ""
    kind: Kind = "other"
    command: str = ""
    """Masked and clipped; empty unless it runs one."""

    @classmethod
    def of(cls, call: Call, **more: Any) -> Self:
        return cls(call.key, call.tool, call.kind, call.command if call.shell else "", **more)

    def end(self, outcome: Outcome, output: str, out: Sender, *, certain: bool = True) -> Result:
        """Send its result, whose bare output is `output`. The caller sets any flags."""
        outcome = "cancelled" if is_refusal(output) else outcome
        data = output.encode()
        made = out.send(Result, self.key, outcome, len(output), f"{crc32(data):08x}", body=output)
        made.certain, made.mentions_error = certain, mentions_error(data)
        made.error_lines = errors_of(outcome, output, self.command)
        if outcome == "failed" or out.reading.full:
            made.text = clip(output, out.limit(EXCERPT))
        if outcome == "cancelled":
            made.reason = clip(output, EXCERPT)
        elif outcome == "failed" and len(output) > EXCERPT:
            made.reason, made.other_errors = last_line(output), every_error_line(output)
        elif outcome == "ok" and ("review" in self.command or "comments" in self.command):
            made.review = _comments(output, self.command)
        return made


def input_digest(tool: str, arguments: Record) -> str:
    """`Call.digest`, from the unclipped input."""
    asked = {name: value for name, value in arguments.items() if name not in _COSMETIC}
    for name in _COMMANDS:
        if isinstance(command := asked.get(name), str):
            asked[name] = command.strip()
    try:
        return f"{crc32(orjson.dumps([tool, asked], option=orjson.OPT_SORT_KEYS)):08x}"
    except orjson.JSONEncodeError:
        return f"{crc32(ascii((tool, asked)).encode()):08x}"


def absolute(path: object, cwd: str) -> str:
    """A target: `path` taken from `cwd`, as the machine that wrote the transcript would. Masked."""
    if not isinstance(path, str) or not path:
        return ""
    path = label(path)  # First: normalising could hide a secret from the mask.
    if path[0] in "/~$" or path[1:2] == ":" or not cwd:
        return path
    flavour = ntpath if cwd[1:2] == ":" else posixpath
    return str(flavour.normpath(flavour.join(cwd, path)))


def mentions_error(output: bytes) -> bool:
    return b"error" in (lowered := output.lower()) or b"failed" in lowered


def last_line(output: str) -> str:
    """It is masked whole: a secret can span lines."""
    return mask(output).rstrip().rpartition("\n")[2][:VALUE]


def _comments(output: str, command: str) -> list[str]:
    """Those in GitHub's JSON, which may be cut short, or else the whole output if it is prose."""
    if not _FETCHES_REVIEW.search(command) or _POSTS.search(command):
        return []
    bodies = (object_in(f'{{"text": "{each}"}}') for each in _COMMENT.findall(output))
    texts = list(dict.fromkeys(each["text"] for each in bodies if each))
    if not texts and _WORDY.search(output) and output[0] not in "[{":
        return [clip(plain(output), PROSE)]
    return [clip(text, COMMAND) for text in texts[:12]]


def describe_patch(call: Call, patch: str, cwd: str, limit: int) -> None:
    """For one in the `*** Update File:` form."""
    edits = patch_edits(patch)
    call.targets = list(dict.fromkeys(absolute(edit.path, cwd) for edit in edits[:200]))
    call.text = clip(", ".join(call.targets), limit)
    added = (line[1:] for line in patch.split("\n") if line.startswith("+"))
    _describe_edits(call, Act(edits=edits, folder=cwd), cwd, added)


def _describe_edits(call: Call, act: Act, cwd: str, written: Iterable[str]) -> None:
    """Lines are matched in any order, which takes linear time. So one that only moves is no change."""
    call.act = act
    for edit in act.edits[:200]:
        new, old = edit.new.splitlines(), edit.old.splitlines()
        same = (Counter(old) & Counter(new)).total() if old else 0
        counts = call.lines.setdefault(absolute(edit.path, cwd), [0, 0])
        counts[:] = counts[0] + len(new) - same, counts[1] + len(old) - same
    if any(target.endswith(".json") for target in call.targets):
        call.detail = clip("\n".join(written), 2000)


def describe_questions(call: Call, arguments: Record) -> None:
    """From a tool's list of `questions`, or else from the one that its arguments are."""
    for asked in items(arguments.get("questions"))[:10] or [arguments]:
        if text := string(next(filter(None, (dig(asked, name) for name in _QUESTIONS)), "")):
            options = items(dig(asked, "options") or dig(asked, "choices"))[:10]
            names = [clip(string(dig(each, "label") or each), VALUE) for each in options]
            call.questions.append([clip(text, COMMAND), *filter(None, names)])
    call.detail = clip("\n".join(" ".join(each[0].split()) for each in call.questions), VALUE)


def todo_detail(todos: object, text_field: str) -> str:
    """`Call.detail` for a todo list whose items have a `status` and their text in `text_field`."""
    listed = (each for each in items(todos) if isinstance(each, dict))
    lines = ((each.get("status", "pending"), str(each.get(text_field, "")).split()) for each in listed)
    return clip("\n".join(f"[{status}] {' '.join(words)}" for status, words in lines), 2000)


def describe_command(call: Call, command: str, folder: str, limit: int) -> None:
    call.kind, call.shell, call.act = "shell", True, Act(command, folder=folder)
    call.writes, call.outline = not shell.only_looks(command), shell.outline_if_cut(command, limit)
    call.role = "poll" if shell.waits(command) else ""


def new_call(key: str, turn: int, name: str, tool: Tool, arguments: Record, out: Sender) -> Call:
    """Not sent, and with no more than its tool says."""
    kept, asked = clip_input(arguments, out.limit(VALUE)), input_digest(name, arguments)
    call = Call(key, *out.at, turn, label(name) or "unknown", tool.kind, "", kept, asked, thread=out.thread)
    call.role, call.writes = tool.role, tool.writes or tool.kind in ("edit", "shell", "agent")
    return call


def send_call(key: str, turn: int, name: str, tool: Tool, arguments: Record, out: Sender) -> Call:
    """With all that follows from its tool's kind and its input. The caller can fill in more."""
    call, cwd = new_call(key, turn, name, tool, arguments, out), out.cwd
    fields = tool.main.split() or arguments
    main = next((field for field in fields if isinstance(arguments.get(field), str)), "")
    text, limit = string(arguments.get(main)), out.limit(PROSE if call.kind == "agent" else COMMAND)
    # Going through `clip_input` hides a value that only its field's name shows to be a secret.
    (call.text,) = clip_input({main: text}, limit).values()

    if call.kind == "shell":
        describe_command(call, text, string(arguments.get("workdir")), limit)
    elif call.kind == "edit" and name.endswith("patch"):
        describe_patch(call, text, cwd, limit)
    elif call.kind == "edit":
        call.targets, edits = [absolute(text, cwd)] if text else [], edits_in(arguments)
        _describe_edits(call, Act(edits=edits), cwd, (edit.new for edit in edits))
    elif call.kind == "read":
        call.targets = [absolute(text, cwd)] if text else []
        first, lines = max(count(arguments.get("offset")), 1), count(arguments.get("limit"))
        call.span = (first, first + lines - 1 if lines else 0) if first > 1 or lines else None
        call.role = "poll" if text.endswith(GROWING) else ""
    elif call.kind == "search":
        paths = items(arguments.get("paths"))[:20] or [arguments.get("path") or arguments.get("paths")]
        call.targets = [folder for path in paths if (folder := absolute(path, cwd))]
    elif call.kind == "agent":
        call.label = next(filter(None, map(label, map(arguments.get, _AGENT_TYPES))), "general-purpose")
    elif call.kind == "todo":
        call.detail = todo_detail(arguments.get("todos"), "content")
    elif call.role == "question":
        describe_questions(call, arguments)
    out.pass_on(call)
    return call
