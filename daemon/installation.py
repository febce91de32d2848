"""What code is installed: for the fingerprint of derived state, and for noticing an upgrade."""

import os
import sys
from collections.abc import Iterator
from hashlib import blake2b
from importlib import import_module

from debriefd.processors.settings import Settings


def command() -> list[str]:
    """How to run debriefd with no PATH. `-P` keeps the working directory off the import path."""
    return [sys.executable, "-P", "-m", "debriefd.cli"]


def _files(*packages: str) -> Iterator[str]:
    for package in packages:
        for folder, below, names in os.walk(import_module(f"debriefd.{package}").__path__[0]):
            below[:] = sorted(set(below) - {"__pycache__"})
            yield from (os.path.join(folder, name) for name in sorted(names) if not name.startswith("."))


def fingerprint(settings: Settings) -> str:
    """Changes with anything that could change what is derived from a transcript."""
    total = blake2b(repr((sys.version_info[:2], settings)).encode(), digest_size=8)
    for path in _files("sources", "processors"):
        with open(path, "rb") as file:
            total.update(file.read())
    return total.hexdigest()


def stamp() -> int | None:
    """Changes when the package's files do. None while an installer has them half in place."""
    try:
        files = [
            (path, os.stat(path)) for path in _files("cli", "daemon", "outputs", "processors", "sources")
        ]
    except OSError:
        return None
    return (
        hash(tuple((path, status.st_size, status.st_mtime_ns) for path, status in files)) if files else None
    )


class UpgradeWatch:
    def __init__(self) -> None:
        self._running = self._last = stamp()

    def upgraded(self) -> bool:
        """Whether other code is installed than is running, and has stood still since the last look."""
        before, self._last = self._last, stamp()
        return self._last not in (None, self._running) and self._last == before
