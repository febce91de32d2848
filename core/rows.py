"""Keyed state that grows with a session, of which only the changed rows are ever written."""

from collections.abc import Iterable
from typing import Any, Generic, Protocol, TypeVar

V = TypeVar("V")


class Saved(Protocol):
    """A stream's rows as last committed."""

    def get(self, table: str, key: str) -> Any | None: ...

    def items(self, table: str) -> Iterable[tuple[str, Any]]: ...


class Table(Generic[V]):
    """A mapping over saved rows. A value that was changed in place must be `put` again."""

    __slots__ = ("_name", "_saved", "changed")

    def __init__(self, name: str, saved: Saved | None) -> None:
        self._name = name
        self._saved = saved
        self.changed: dict[str, V | None] = {}
        """The rows to write; None deletes one."""

    def get(self, key: str) -> V | None:
        if self._saved is None or key in self.changed:
            return self.changed.get(key)
        value: V | None = self._saved.get(self._name, key)
        return value

    def put(self, key: str, value: V) -> None:
        self.changed[key] = value

    def remove(self, key: str) -> None:
        if self._saved is None:
            self.changed.pop(key, None)
        else:
            self.changed[key] = None

    def values(self) -> list[V]:
        """Every row, by key. This reads the whole table, so it is for write-ups, not for each event."""
        rows = dict(self._saved.items(self._name)) if self._saved else {}
        return [value for _, value in sorted((rows | self.changed).items()) if value is not None]


class Rows(dict[str, Table[Any]]):
    """One stream's tables by name, each made on first use."""

    def __init__(self, saved: Saved | None = None) -> None:
        self._saved = saved

    def __missing__(self, name: str) -> Table[Any]:
        table = self[name] = Table[Any](name, self._saved)
        return table


def remember(recent: dict[str, V], key: str, value: V, most: int) -> None:
    """Add to a mapping in a checkpoint, which must stay small, dropping its oldest item."""
    recent[key] = value
    if len(recent) > most:
        del recent[next(iter(recent))]
