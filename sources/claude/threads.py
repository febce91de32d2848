"""Keeps a file's conversations apart, and a response's lines together."""

from dataclasses import dataclass, field

from debriefd.sources.base import Tally, add
from debriefd.sources.jsonl import Record
from debriefd.sources.rows import remember
from debriefd.sources.text import count, digest, string

_USAGE = (
    ("input", "input_tokens"),
    ("output", "output_tokens"),
    ("cache_read", "cache_read_input_tokens"),
    ("cache_write", "cache_creation_input_tokens"),
)


@dataclass(slots=True)
class Response:
    turn: int
    usage: list[int] = field(default_factory=lambda: [0] * len(_USAGE))
    blocks: list[int] = field(default_factory=list)
    """Checksums of its text and thinking blocks, so that a repeated line adds nothing."""

    def count_tokens(self, usage: Record, tally: Tally) -> None:
        """Each line repeats the usage so far, so the response's is the largest."""
        for index, (name, source) in enumerate(_USAGE):
            tokens = usage.get(source)
            if tokens != self.usage[index] and count(tokens) > self.usage[index]:
                add(tally.tokens, name, count(tokens) - self.usage[index])
                self.usage[index] = count(tokens)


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
