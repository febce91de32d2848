"""Keeps a file's conversations apart."""

from dataclasses import dataclass, field

from debriefd.sources.jsonl import Record
from debriefd.sources.rows import remember
from debriefd.sources.text import digest, string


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
