"""Keeps an answer that is slow to work out, for as long as what it came from stays the same."""

import os
from collections.abc import Callable
from pathlib import Path
from threading import Lock
from typing import Generic, TypeVar

T = TypeVar("T")


class Memo(Generic[T]):
    def __init__(self) -> None:
        self._lock = Lock()
        self._kept: tuple[object, T] | None = None

    def get(self, stamp: object, make: Callable[[], T]) -> T:
        with self._lock:
            if self._kept is None or self._kept[0] != stamp:
                self._kept = stamp, make()
            return self._kept[1]


def stamp_of(*paths: Path | str) -> list[tuple[int, int, int] | None]:
    """Changes when one of the files does, or a file is put in or taken out of one of the folders."""
    found = (os.stat(path) if os.path.exists(path) else None for path in paths)
    return [each and (each.st_ino, each.st_size, each.st_mtime_ns) for each in found]
