"""The sessions that Claude Code has open here. Each of its processes keeps a file, `sessions/PID.json`."""

import json
import os
from contextlib import suppress
from pathlib import Path

from debriefd.sources.text import mapping, string


def open_sessions(folder: Path) -> dict[str, bool]:
    found: dict[str, bool] = {}
    for file in (folder / "sessions").glob("*.json"):
        with suppress(OSError):
            if file.stem.isdecimal() and (started := _start_of(file.stem)) is not None:
                record = mapping(json.loads(file.read_bytes()))
                if started in ("", record.get("procStart")) and (session := string(record.get("sessionId"))):
                    # An editor or an app shows dialogs of its own, which the status may not tell of.
                    is_free = record.get("entrypoint") == "cli" and record.get("status") in ("busy", "idle")
                    found[session] = is_free and found.get(session, True)
    return found


def _start_of(pid: str) -> str | None:
    """When the process began, which tells it from one of the same number on another machine.

    None if it has ended. Empty where the system does not say: then only the file's removal shows its end.
    """
    if not os.path.exists("/proc/self/stat"):
        return ""
    state, *fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
    return None if state == "Z" else fields[18]
