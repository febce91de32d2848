"""What a call would do, whole and unmasked: all that a guard judges. The hook imports this."""

import re
from typing import Any, NamedTuple

GUARD_MARK = "[debriefd guard "
"""Begins all that a guard tells an agent, so that a transcript's reader knows it for no person's words."""

_MARKED = r"\[debriefd guard ([\w.-]+)\]"
_REFUSAL = r"(?:[\w :]{0,60}(?:hook|hook error|Error): )?\[debriefd guard "
_PATHS = ("file_path", "filePath", "notebook_path", "path")
_NEW = ("new_string", "newString", "content", "new_source", "new_str", "file_text", "newText")
_OLD = ("old_string", "oldString", "old_str", "oldText")
_PATCH_HEADER = r"(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to): *(\S[^\r\n]*)"


class Edit(NamedTuple):
    path: str
    new: str = ""
    old: str = ""
    """The text that `new` replaces, where the call says."""
    whole: bool = False
    """`new` is all of the file."""


class Act(NamedTuple):
    command: str = ""
    edits: tuple[Edit, ...] = ()
    folder: str = ""
    """Where the command runs, if the call names a place of its own."""


class Ending(NamedTuple):
    """How a command ended."""

    failed: bool = False
    output: str = ""
    certain: bool = True
    """False if its exit code is not known."""
    job: str | None = None
    """For one that goes on in the background: the name by which its end will be told, if it has one."""


def guards_named(text: str) -> list[str]:
    """The ids of the guards that speak in this text."""
    return re.findall(_MARKED, text)


def is_refusal(output: str) -> bool:
    """Whether a call's output is a guard's refusal, in any client's words for a hook's."""
    return GUARD_MARK in output[:100] and re.match(_REFUSAL, output) is not None


def edits_in(arguments: dict[str, Any]) -> tuple[Edit, ...]:
    """From the input of any agent's tool that writes files."""
    if path := _first(arguments, _PATHS):
        several = arguments.get("edits")
        parts = several if isinstance(several, list) else [arguments]
        return tuple(
            Edit(path, _first(p, _NEW), _first(p, _OLD), "content" in p) for p in parts if isinstance(p, dict)
        )
    return tuple(
        edit for value in arguments.values() if isinstance(value, str) for edit in patch_edits(value)
    )


def patch_edits(patch: str) -> tuple[Edit, ...]:
    """From a patch in the `*** Update File:` form."""
    parts = re.split(_PATCH_HEADER, patch)
    return tuple(
        Edit(path.strip(), _side(body, "+"), _side(body, "-"))
        for path, body in zip(parts[1::2], parts[2::2], strict=True)
    )


def _side(hunks: str, sign: str) -> str:
    return "\n".join(line[1:] for line in hunks.split("\n") if line.startswith((sign, " ")))


def _first(arguments: dict[str, Any], names: tuple[str, ...]) -> str:
    return next((value for name in names if isinstance(value := arguments.get(name), str)), "")
