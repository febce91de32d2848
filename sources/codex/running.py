"""The sessions that Codex has open here. It holds a lock on a file for each, and removes that as it quits."""

import os
import re
from functools import lru_cache
from pathlib import Path

_LOCKS = Path("/proc/locks")


def open_sessions(folder: Path) -> dict[str, bool]:
    """Where the system lists no locks, only a file's removal shows its session's end."""
    files = {file.stem: file.stat() for file in (folder / "thread-writer-locks").glob("[!.]*.lock")}
    if not (files and _LOCKS.exists()):
        return dict.fromkeys(files, False)
    holders = _holders(frozenset((session, each.st_ino, each.st_ctime) for session, each in files.items()))
    return {session: False for session, pid in holders.items() if os.path.exists(f"/proc/{pid}")}


@lru_cache(maxsize=1)
def _holders(files: frozenset[tuple[str, int, float]]) -> dict[str, str]:
    """Trying a lock could keep Codex from taking it. The system's list is slow to read, hence the cache."""
    held = {int(inode): pid for pid, inode in re.findall(r" (\d+) \w+:\w+:(\d+) ", _LOCKS.read_text())}
    return {session: held[inode] for session, inode, _ in files if inode in held}
