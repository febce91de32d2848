"""The sessions that Codex has open here. It holds a lock on a file for each, and removes that as it quits."""

from contextlib import suppress
from pathlib import Path

_LOCKS = Path("/proc/locks")


def open_sessions(folder: Path) -> dict[str, float]:
    """Trying a lock could keep Codex from taking it, so only the system's own list is read."""
    files = list((folder / "thread-writer-locks").glob("[!.]*.lock"))
    if not (files and _LOCKS.exists()):
        return {file.stem: 0 for file in files}
    held, found = _LOCKS.read_text(), {}
    for file in files:
        with suppress(OSError):
            if f":{file.stat().st_ino} " in held:
                found[file.stem] = 0.0
    return found
