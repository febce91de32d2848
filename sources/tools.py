"""Builds the parts of calls and results that are the same for every agent."""

import ntpath
import posixpath
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any
from zlib import crc32

import orjson

from debriefd.core import shell
from debriefd.core.acts import Act, edits_in, is_refusal, patch_edits
from debriefd.core.error_lines import error_lines, every_error_line, hidden_errors
from debriefd.core.events import Call, Outcome, Result
from debriefd.core.secrets import mask
from debriefd.core.text import (
    COMMAND,
    PROSE,
    UNCUT,
    VALUE,
    clip,
    clip_input,
    count,
    digest,
    items,
    label,
    mapping,
    plain,
    string,
)
from debriefd.sources.jsonl import decode

_COSMETIC = frozenset({"description", "timeout", "timeout_ms", "justification", "yield_time_ms"})
_COMMANDS = ("command", "cmd")
_AGENT_TYPES = ("subagent_type", "agent_type", "agent")
GROWING = (".log", ".out", ".output")
"""Files that change by themselves, so that reading one again is a wait."""
_FAILURE_EXCERPT = 300
_UNSUCCESSFUL = re.compile(r'\s*\{\s*"success": ?false,\s*"(?:message|error)": ?"((?:[^"\\]|\\.){1,400})')
_FETCHES_REVIEW = re.compile(
    r"gh api .{0,200}?(?:pulls/\S*(?:comments|reviews)|reviewThreads)"
    r"|gh pr view .{0,200}?(?:comments|reviews)|(?:codex|coderabbit) (?:exec )?review"
)
_POSTS = re.compile(r"-[fF] ['\"]?body=|(?:-X|--method) ?(?!GET)|mutation")
_COMMENT = re.compile(r'"\w*body": ?"((?:[^"\\]|\\.){20,}+)')
_WORDY = re.compile(r"(?: [A-Za-z]{1,20}){6}")


def input_digest(tool: str, arguments: dict[str, Any]) -> str:
    """`Call.digest`, from the unclipped input."""
    asked = {name: value for name, value in arguments.items() if name not in _COSMETIC}
    for name in _COMMANDS:
        if isinstance(command := asked.get(name), str):
            asked[name] = command.strip()
    try:
        return f"{crc32(orjson.dumps([tool, asked], option=orjson.OPT_SORT_KEYS)):08x}"
    except orjson.JSONEncodeError:
        return digest(repr((tool, asked)))


def absolute(path: object, cwd: str) -> str:
    """A target: `path` taken from `cwd`, as the machine that wrote the transcript would. Masked."""
    if not isinstance(path, str) or not path:
        return ""
    path = label(path)  # First: normalising could hide a secret from the mask.
    if path[0] in "/~$" or path[1:2] == ":" or not cwd:
        return path
    flavour = ntpath if cwd[1:2] == ":" else posixpath
    return str(flavour.normpath(flavour.join(cwd, path)))


def result(
    key: str,
    time: str,
    line: int,
    offset: int | None,
    outcome: Outcome,
    output: str,
    command: str = "",
    *,
    full: bool,
) -> Result:
    """The result whose bare output is `output`, of `command` if it ran one. The caller sets any flags."""
    outcome = "cancelled" if is_refusal(output) else outcome
    data = output.encode()
    lowered = data.lower()
    text = clip(output, UNCUT if full else _FAILURE_EXCERPT) if full or outcome == "failed" else ""
    mentions_error = b"error" in lowered or b"failed" in lowered
    made = Result(
        key, time, line, offset, outcome, len(output), f"{crc32(data):08x}", text, mentions_error, body=output
    )
    if outcome == "cancelled":
        made.reason = clip(output, _FAILURE_EXCERPT)
    elif outcome == "failed" and len(output) > _FAILURE_EXCERPT:
        # Masked whole: a secret can span lines.
        made.reason = mask(output).rstrip().rpartition("\n")[2][:VALUE]
        made.other_errors = every_error_line(output)
    made.error_lines = errors_of(outcome, output, command)
    if outcome == "ok" and _FETCHES_REVIEW.search(command) and not _POSTS.search(command):
        made.review = _comments(output)
    return made


def _comments(output: str) -> list[str]:
    """Those in GitHub's JSON, which may be cut short, or else the whole output if it is prose."""
    bodies = [decode(f'{{"text": "{each}"}}'.encode()) for each in _COMMENT.findall(output)]
    texts = list(dict.fromkeys(each[0]["text"] for each in bodies if each))
    if not texts and _WORDY.search(output) and output[0] not in "[{":
        return [clip(plain(output), PROSE)]
    return [clip(text, COMMAND) for text in texts[:12]]


def errors_of(outcome: Outcome, output: str, command: str) -> list[str]:
    """`Result.error_lines`."""
    if outcome == "failed":
        return error_lines(output, failed=True)
    if outcome == "ok" and not command and (refused := _UNSUCCESSFUL.match(output)):
        return error_lines(refused[1], failed=True)
    return hidden_errors(output, command) if outcome == "ok" and command else []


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
        new, old = Counter(edit.new.splitlines()), Counter(edit.old.splitlines())
        counts = call.lines.setdefault(absolute(edit.path, cwd), [0, 0])
        counts[:] = counts[0] + (new - old).total(), counts[1] + (old - new).total()
    if any(target.endswith(".json") for target in call.targets):
        call.detail = clip("\n".join(written), 2000)


def describe_questions(call: Call, arguments: dict[str, Any]) -> None:
    """From a tool's list of `questions`, or else from the one that its arguments are."""
    for asked in map(mapping, items(arguments.get("questions"))[:10] or [arguments]):
        if text := string(
            asked.get("question") or asked.get("title") or asked.get("prompt") or asked.get("message")
        ):
            options = items(asked.get("options") or asked.get("choices"))[:10]
            names = [clip(string(mapping(each).get("label") or each), VALUE) for each in options]
            call.questions.append([clip(text, COMMAND), *filter(None, names)])
    call.detail = clip("\n".join(" ".join(each[0].split()) for each in call.questions), VALUE)


def todo_detail(todos: object, text_field: str) -> str:
    """`Call.detail` for a todo list whose items have a `status` and their text in `text_field`."""
    if not isinstance(todos, list):
        return ""
    lines = (
        f"[{item.get('status', 'pending')}] {' '.join(str(item.get(text_field, '')).split())}"
        for item in todos
        if isinstance(item, dict)
    )
    return clip("\n".join(lines), 2000)


def describe_input(call: Call, tool: str, arguments: dict[str, Any], main: str, cwd: str, full: bool) -> str:
    """Fill in what follows from the call's kind and its input, and give the main input, unmasked.

    That is the argument named `main`, or if that is empty, the first string.
    """
    call.input = clip_input(arguments, UNCUT if full else VALUE)
    call.digest = input_digest(tool, arguments)
    if not main:
        main = next((name for name, value in arguments.items() if isinstance(value, str)), "")
    text = string(arguments.get(main))
    limit = UNCUT if full else PROSE if call.kind == "agent" else COMMAND
    # Going through `clip_input` hides a value that only its field's name shows to be a secret.
    (call.text,) = clip_input({main: text}, limit).values()

    if call.kind == "shell":
        call.act = Act(text, folder=string(arguments.get("workdir")))
        call.shell, call.writes = True, not shell.only_looks(text)
        call.outline = shell.outline_if_cut(text, limit)
        call.role = "poll" if shell.waits(text) else ""
    elif call.kind == "edit" and tool.endswith("patch"):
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
    return text
