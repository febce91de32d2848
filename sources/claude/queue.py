"""Messages typed mid-turn, which some versions record only as operations on a queue."""

from dataclasses import dataclass, field

from debriefd.sources.events import UserMessage

_LONGEST = 30


@dataclass(slots=True)
class _Item:
    digest: str
    message: UserMessage | None
    """None if no person typed it, or if another record has carried it since."""


@dataclass(slots=True)
class Queue:
    """Mirrors the client's queue. Its `dequeue` and `remove` seldom say which item they mean."""

    waiting: list[_Item] = field(default_factory=list)
    removed: list[_Item] = field(default_factory=list)
    """Taken into the running turn. A record of their own may follow, up to the next response."""
    dequeued: int = 0

    def enqueue(self, digest: str, message: UserMessage | None) -> None:
        self.waiting = [*self.waiting[-_LONGEST:], _Item(digest, message)]

    def remove(self, digest: str | None) -> None:
        self._drop_dequeued()
        item = next((item for item in self.waiting if digest in (None, item.digest)), None)
        if item:
            self.waiting.remove(item)
            self.removed = [*self.removed[-_LONGEST:], item]

    def clear(self) -> None:
        """The user took the queue back to edit it."""
        self.waiting, self.dequeued = [], 0

    def recorded(self, digest: str) -> bool:
        """A record has this text, so the queue's copy is not needed. Gives whether it had one."""
        if item := next((item for item in self.removed if item.digest == digest), None):
            self.removed.remove(item)
        elif item := next((item for item in self.waiting if item.digest == digest), None):
            item.message = None
            if self.dequeued:
                self.waiting.remove(item)
                self.dequeued -= 1
        return item is not None

    def holds_typed(self) -> bool:
        return any(item.message for item in self.waiting[self.dequeued :])

    def release(self) -> list[UserMessage]:
        """The removed messages that no record carried."""
        self._drop_dequeued()
        messages = [item.message for item in self.removed if item.message]
        self.removed = []
        return messages

    def _drop_dequeued(self) -> None:
        del self.waiting[: self.dequeued]
        self.dequeued = 0
