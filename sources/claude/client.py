"""Claude Code's variables, folders, wordings and instructions."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from debriefd.core.text import mapping, string
from debriefd.sources.claude import instructions
from debriefd.sources.claude.instructions import candidates
from debriefd.sources.client import Client, Wordings, folder_from
from debriefd.sources.instructions import Files, Loading, SkillFile, Workplace

# The sessions that Claude Code has open here. Each of its processes keeps a file, `sessions/PID.json`.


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


class ClaudeClient(Client):
    resume_command = "claude --resume {id}"
    folder_variables = ("CLAUDE_CONFIG_DIR",)
    session_variable = "CLAUDE_CODE_SESSION_ID"
    instruction_names = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
    wordings = Wordings(
        no_text=("string to replace not found",),
        unread=("has not been read yet",),
        unusable=("exceeds maximum allowed",),
    )

    def project_folder_name(self, folder: str) -> str:
        return instructions.slug(folder)

    def project_folders(self, root: Path, folder: str) -> list[Path]:
        return instructions.project_folders(root, folder)

    def loading(self, place: Workplace, files: Files) -> Loading:
        from debriefd.sources.claude.instructions import loading

        return loading(place.home or config_folder(), place, files)

    def open_sessions(self) -> dict[str, bool]:

        return open_sessions(config_folder())

    def mcp_servers(self) -> tuple[Path, str]:
        return folder_from("CLAUDE_CONFIG_DIR", "") / ".claude.json", "mcpServers"

    def skill_files(self, plugin: Sequence[str], name: str, roots: Sequence[Path]) -> list[SkillFile]:
        return candidates(config_folder(), plugin, name, roots)


def config_folder() -> Path:
    return folder_from("CLAUDE_CONFIG_DIR", ".claude")
