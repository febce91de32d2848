"""Describes a call whose arguments are an object with one main input."""

from typing import Any

from debriefd.sources import shell
from debriefd.sources.acts import Act, edits_in
from debriefd.sources.events import Call
from debriefd.sources.text import COMMAND, PROSE, UNCUT, VALUE, clip, clip_input, count, string
from debriefd.sources.tools import absolute, input_digest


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
    call.text = call.input.get(main, "") if 0 < len(text) <= VALUE else clip(text, limit)

    if call.kind == "edit":
        call.act = Act(edits=edits_in(arguments))
    if call.kind == "shell":
        call.act = Act(text)
        call.shell, call.writes = True, not shell.only_looks(text)
        call.outline = shell.outline_if_cut(text, limit)
        call.role = "poll" if shell.waits(text) else ""
    elif call.kind in ("read", "edit"):
        call.targets = [absolute(text, cwd)] if text else []
    elif call.kind == "search":
        call.targets = [folder] if (folder := absolute(arguments.get("path"), cwd)) else []
    return text


def line_span(offset: object, limit: object) -> tuple[int, int] | None:
    """`Call.span` for a read of `limit` lines from line `offset`. Either may be missing."""
    first, lines = max(count(offset), 1), count(limit)
    return (first, first + lines - 1 if lines else 0) if first > 1 or lines else None
