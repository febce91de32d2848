"""What all of Claude Code's records have in common."""

import re
from dataclasses import dataclass, field
from functools import lru_cache

from debriefd.core.rows import remember
from debriefd.core.text import digest, mapping, string
from debriefd.sources.jsonl import Record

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
