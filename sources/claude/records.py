"""What all of Claude Code's records have in common."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache

from debriefd.core.rows import remember
from debriefd.core.text import digest, mapping, string
from debriefd.sources.base import SourceError
from debriefd.sources.jsonl import MAX_LINE, Record, decode, open_regular

SEEN = "source.seen"
"""The keys of all responses, calls and prompts so far: a file can repeat its own history."""


def key_of(record: Record) -> str:
    """The Agent SDK's fork gives its copies new uuids, and names the old ones."""
    return digest(string(mapping(record.get("forkedFrom")).get("messageUuid") or record.get("uuid")))


def first_origin(folder: str, origin: Record) -> Record:
    """A fork names only the record that it copied, which may be a copy too."""
    for _ in range(20):
        earlier = _origins(folder, string(origin.get("sessionId"))).get(string(origin.get("messageUuid")))
        if not earlier:
            break
        origin = earlier
    return origin


@lru_cache(maxsize=20)
def _origins(folder: str, session: str) -> dict[str, Record]:
    """Of the records that a session copied, by their new uuids. They are all written as it begins."""
    path = os.path.join(folder, f"{os.path.basename(session)}.jsonl")
    with suppress(OSError, SourceError, ValueError), open_regular(path) as file:
        lines = iter(lambda: file.readline(MAX_LINE), b"")
        copies = (record for line in lines if b'"forkedFrom"' in line for record in decode(line) or ())
        return {string(each.get("uuid")): mapping(each.get("forkedFrom")) for each in copies}
    return {}


@lru_cache(maxsize=16)
def release(version: str) -> tuple[int, ...]:
    """A client's version in a form that can be compared; empty if it is none."""
    found = re.match(r"(\d{1,6})\.(\d{1,6})\.(\d{1,6})", version)
    return tuple(map(int, found.groups())) if found else ()


# Keeps a file's conversations apart.


@dataclass(slots=True)
class Sidechains:
    """Version 1.0 writes sub-agents into the parent's file, told apart only by `parentUuid`."""

    prompts: dict[str, str] = field(default_factory=dict)
    """The key of each recent sub-agent call, by its prompt's digest."""
    threads: dict[str, str] = field(default_factory=dict)
    """The thread of each recent record, by its uuid's digest."""

    def expect(self, prompt: str, call: str) -> None:
        remember(self.prompts, digest(prompt), call, 20)

    def thread_of(self, record: Record, text: str) -> str:
        """A thread is named after its call, where the prompt shows which that is."""
        own = digest(string(record.get("uuid")))
        thread = self.threads.get(digest(string(record.get("parentUuid"))))
        if thread is None:
            thread = self.prompts.pop(digest(text), None) or digest(string(record.get("agentId")) or own)
        remember(self.threads, own, thread, 100)
        return thread
