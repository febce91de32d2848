"""Whose is copied history? Forks and resumes repeat it, and it belongs to the session begun first.

The store numbers its streams in this order, so there the lower id is the original.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import TypeVar

from debriefd.sources.base import Identity
from debriefd.sources.registry import source_for

T = TypeVar("T")


def originals_first(items: Iterable[T], transcript: Callable[[T], tuple[Identity, str]]) -> list[T]:
    """The items, with each session before its forks. `transcript` gives an item's identity and path."""
    named = [(item, *transcript(item)) for item in items]
    begun = Counter(identity.started for _, identity, _ in named)

    def seniority(identity: Identity, path: str) -> tuple[str, float, str]:
        """A fork can copy even the time of the first record. Then the file left first is the original."""
        entry = source_for(identity.agent).stat(path) if begun[identity.started] > 1 else None
        return identity.started, entry.mtime if entry else 0, path

    return [item for item, _, _ in sorted(named, key=lambda each: seniority(*each[1:]))]
