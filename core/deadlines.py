"""Times at which something is due, by key."""

import heapq
from collections.abc import Hashable
from itertools import count
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
NEVER = float("inf")


class Deadlines(Generic[K]):
    """A key has one deadline at most. Equal ones come out in the order that they were set."""

    def __init__(self) -> None:
        self._current: dict[K, tuple[float, int, K]] = {}
        self._heap: list[tuple[float, int, K]] = []
        """Also holds replaced entries, until they reach the top or outnumber the others."""
        self._order = count()

    def get(self, key: K) -> float | None:
        return self._current[key][0] if key in self._current else None

    def set(self, key: K, when: float) -> None:
        entry = self._current[key] = (when, next(self._order), key)
        heapq.heappush(self._heap, entry)
        if len(self._heap) > 2 * len(self._current) + 16:
            self._heap = sorted(self._current.values())

    def cancel(self, key: K) -> None:
        self._current.pop(key, None)

    @property
    def next(self) -> float:
        while self._heap and self._current.get(self._heap[0][2]) is not self._heap[0]:
            heapq.heappop(self._heap)
        return self._heap[0][0] if self._heap else NEVER

    def pop(self, now: float) -> K | None:
        """Take the earliest key that is due."""
        if self.next > now:
            return None
        key = heapq.heappop(self._heap)[2]
        del self._current[key]
        return key
