"""Which files are pi's sessions, and which of them are the sub-agents of its extensions."""

import os
import re
from contextlib import suppress
from pathlib import Path

from debriefd.core.text import label, string
from debriefd.sources.base import SourceError
from debriefd.sources.jsonl import decode, open_regular

_STEM = r"\d{4}-\d\d-\d\dT[\d-]+Z_([^/\\]+)"
_SESSION = re.compile(rf"{_STEM}\.jsonl\Z")
_as_child = re.compile(rf".*/{_STEM}/(?:[^/]+/run-[^/]+/session|forks/{_STEM})\.jsonl").fullmatch
"""Where pi-subagents puts a sub-agent: in a folder named like its parent's file."""
_is_agents_name = re.compile(r"[\w .:-]+#[0-9a-f]{8}").fullmatch
"""Another extension of that name keeps one beside its parent, like a user's fork but for this title."""


def is_transcript(name: str) -> bool:
    return name == "session.jsonl" or bool(_SESSION.match(name))


def is_placed(path: str) -> bool:
    return bool(_SESSION.match(os.path.basename(path)) or _as_child(path))


def parent_of(path: str) -> str:
    """The id of the session whose sub-agent this is, if it is one."""
    if child := _as_child(path):
        return label(child[1])
    with suppress(OSError, SourceError), open_regular(path) as file:
        records = (record for _ in range(5) for record in decode(file.readline(1 << 16)) or ())
        parent = _SESSION.search(string(next(records, {}).get("parentSession")))
        if parent and any(_is_agents_name(string(record.get("name"))) for record in records):
            return label(parent[1])
    return ""


def children_of(path: str) -> list[str]:
    file, own = Path(path), _SESSION.search(path)
    below = [each for each in file.with_suffix("").rglob("*.jsonl") if _as_child(str(each))]
    later = (each for each in file.parent.glob("*.jsonl") if each.name > file.name)
    return sorted(map(str, below + [each for each in later if own and parent_of(str(each)) == own[1]]))
