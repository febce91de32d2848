"""The sessions that Claude Code has open here. Each of its processes keeps a file, `sessions/PID.json`."""

import json
import os
from contextlib import suppress
from pathlib import Path

from debriefd.sources.text import count, mapping, string


def open_sessions(folder: Path) -> dict[str, float]:
    found: dict[str, float] = {}
    for file in (folder / "sessions").glob("*.json"):
        with suppress(OSError):
            if file.stem.isdecimal() and (started := _start_of(file.stem)) is not None:
                record = mapping(json.loads(file.read_bytes()))
                if started in ("", record.get("procStart")) and (session := string(record.get("sessionId"))):
                    is_free = record.get("status") in ("busy", "idle")
                    found[session] = count(record.get("statusUpdatedAt")) / 1000 if is_free else 0
    return found


def _start_of(pid: str) -> str | None:
    """When the process began, which tells it from one of the same number on another machine.

    None if it has ended. Empty where the system does not say: then only the file's removal shows its end.
    """
    if not os.path.exists("/proc/self/stat"):
        return ""
    state, *fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
    return None if state == "Z" else fields[18]
