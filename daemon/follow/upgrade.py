"""Notices that other code has been installed than is running."""

import os

from debriefd.daemon.installation import package_files


def stamp() -> int | None:
    """Changes when the package's files do. None while an installer has them half in place."""
    try:
        files = [
            (path, os.stat(path))
            for path in package_files("cli", "daemon", "outputs", "processors", "sources", "web")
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
