"""What all of Claude Code's records have in common."""

import re
from functools import lru_cache

from debriefd.sources.base import Reading
from debriefd.sources.jsonl import Record
from debriefd.sources.text import PROSE, UNCUT, clip_prose, digest, mapping, string

SEEN = "source.seen"
"""The keys of all responses, calls and prompts so far: a file can repeat its own history."""

At = tuple[str, int, int]
"""A record's time, line and offset."""


def key_of(record: Record) -> str:
    """The Agent SDK's fork gives its copies new uuids, and names the old ones."""
    return digest(string(mapping(record.get("forkedFrom")).get("messageUuid") or record.get("uuid")))


def prose(text: str, reading: Reading) -> str:
    return clip_prose(text, UNCUT if reading.full else PROSE)


@lru_cache(maxsize=16)
def release(version: str) -> tuple[int, ...]:
    """A client's version in a form that can be compared; empty if it is none."""
    found = re.match(r"(\d{1,6})\.(\d{1,6})\.(\d{1,6})", version)
    return tuple(map(int, found.groups())) if found else ()
