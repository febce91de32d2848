"""What a rollout's place and first record say about it, and where a copy of its parent's history ends."""

import re
from pathlib import Path

from msgspec import Struct

from debriefd.core.text import count, dig, epoch, event_time, label, mapping, string
from debriefd.sources.jsonl import Record

FOLDERS = ("sessions", "archived_sessions")
_VERSION = re.compile(r"(\d{1,4})\.(\d{1,4})")
_TIME_ORDERED_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}(?=-7)")
_FIRST_WITH_COMMAND_ITEMS = (0, 148)
_FIRST_TO_MARK_FORKS = (0, 36)
_INSTANT = 0.25
"""Seconds from the start within which no model has answered."""
_BURST = 2.0
"""Seconds. A copy is written all at once, so a longer pause comes after it."""


class Header(Struct):
    id: str = ""
    parent: str = ""
    cwd: str = ""
    branch: str = ""
    started: str = ""
    bare: bool = False
    """The oldest format: items with no envelope, and so no times."""
    forked: bool = False
    own_ordinal: int = 0
    """Where a paginated sub-agent's own records begin, if it says."""
    itemised: bool = False
    """Each command that a script runs leaves a record. A migration does not add these."""
    scripted: bool = False
    """A program started it: `codex exec`, the SDK or the MCP server."""
    hides_forks: bool = False
    """A fork made by backtracking says nowhere that it is one."""
    provider: str = ""

    def is_replayed(self, time: str) -> bool:
        """Whether a record is older than its sub-agent or fork, and so a copy that has kept its time."""
        return bool(self.parent or self.forked) and "" < time < self.started

    def is_unmarked_copy(self, item: Record, time: str) -> bool:
        """Whether this is the model's work, and yet as old as the session."""
        is_models = item.get("role") != "user"
        return self.hides_forks and is_models and epoch(time) - epoch(self.started) < _INSTANT

    def ends_the_copy(self, record: Record, time: str, latest: str) -> bool:
        """Whether this is a fork's first record of its own. `latest` is the latest time before it.

        Most copies carry fresh times, and none a mark. The ordinal alone will not do: a migration sets it
        past the end of the file.
        """
        if 0 < self.own_ordinal <= count(record.get("ordinal")):
            return True
        payload = mapping(record.get("payload"))
        if payload.get("type") == "task_started":
            turn, thread = map(_TIME_ORDERED_ID.match, (string(payload.get("turn_id")), self.id))
            if turn and thread:
                return turn[0] >= thread[0]
        if self.is_replayed(latest):
            return True
        return bool(latest) and time > latest and epoch(time) - epoch(latest) > _BURST


def home_of(path: str) -> Path | None:
    return next((folder.parent for folder in Path(path).parents[:4] if folder.name in FOLDERS), None)


def header_of(record: Record) -> Header | None:
    bare = "type" not in record and "timestamp" in record and record.keys() & {"instructions", "git"}
    if not bare and record.get("type") != "session_meta":
        return None
    meta = record if bare else mapping(record.get("payload"))
    if not (own := label(meta.get("id"))):
        return None
    found = _VERSION.match(string(meta.get("cli_version")))
    version = (int(found[1]), int(found[2])) if found else (0, 0)
    return Header(
        own,
        _parent(meta, own),
        label(meta.get("cwd")),
        label(dig(meta, "git", "branch")),
        event_time(meta.get("timestamp")) or event_time(record.get("timestamp")),
        bool(bare),
        bool(meta.get("forked_from_id")),
        count(meta.get("subagent_history_start_ordinal")),
        meta.get("history_mode") == "paginated" and version >= _FIRST_WITH_COMMAND_ITEMS,
        meta.get("source") in ("exec", "mcp") or meta.get("originator") == "codex_exec",
        (0, 0) < version < _FIRST_TO_MARK_FORKS and not bare,
        label(meta.get("model_provider")),
    )


def _parent(meta: Record, own: str) -> str:
    source = mapping(meta.get("source"))
    if not source.keys() & {"subagent", "internal"}:
        return ""
    spawn = dig(source, "subagent", "thread_spawn", "parent_thread_id")
    named = (spawn, meta.get("parent_thread_id"), meta.get("session_id"))
    return next((name for name in map(label, named) if name and name != own), "unknown")
