"""Builds the parts of calls and results that are the same for every agent."""

import ntpath
import posixpath
import re
from typing import Any
from zlib import crc32

import orjson

from debriefd.sources.acts import is_refusal
from debriefd.sources.events import Outcome, Result
from debriefd.sources.secrets import mask
from debriefd.sources.text import UNCUT, VALUE, clip, digest, label, mapping, string

_COSMETIC = frozenset({"description", "timeout", "timeout_ms", "justification", "yield_time_ms"})
_COMMANDS = ("command", "cmd")
_PATCHED = re.compile(r"\n\*\*\* (?:(?:Add|Update|Delete) File|Move to): *(\S[^\r\n]*)")
_FAILURE_EXCERPT = 300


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
    key: str, time: str, line: int, offset: int | None, outcome: Outcome, output: str, *, full: bool
) -> Result:
    """The result whose bare output is `output`. The caller sets any flags that apply."""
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
    return made


def patched_files(patch: str, cwd: str) -> list[str]:
    """The targets of a patch in the `*** Update File:` form."""
    return list(dict.fromkeys(absolute(path.strip(), cwd) for path in _PATCHED.findall(f"\n{patch}")[:200]))


def edit_detail(targets: list[str], written: object) -> str:
    """`Call.detail` for an edit."""
    if isinstance(written, str) and any(target.endswith(".json") for target in targets):
        return clip(written, 2000)
    return ""


def question_detail(arguments: dict[str, Any]) -> str:
    """`Call.detail` for a question tool that takes a list of `questions`."""
    asked = arguments.get("questions")
    questions = map(mapping, asked if isinstance(asked, list) else ())
    texts = [string(each.get("question") or each.get("title")) for each in questions]
    return clip("\n".join(" ".join(text.split()) for text in texts), VALUE)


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
