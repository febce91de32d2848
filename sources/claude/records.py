"""What all of Claude Code's records have in common."""

import re
from functools import lru_cache

from debriefd.sources.jsonl import Record
from debriefd.sources.text import digest, mapping, string

SEEN = "source.seen"
"""The keys of all responses, calls and prompts so far: a file can repeat its own history."""


def key_of(record: Record) -> str:
    """The Agent SDK's fork gives its copies new uuids, and names the old ones."""
    return digest(string(mapping(record.get("forkedFrom")).get("messageUuid") or record.get("uuid")))


@lru_cache(maxsize=16)
def release(version: str) -> tuple[int, ...]:
    """A client's version in a form that can be compared; empty if it is none."""
    found = re.match(r"(\d{1,6})\.(\d{1,6})\.(\d{1,6})", version)
    return tuple(map(int, found.groups())) if found else ()
