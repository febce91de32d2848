"""OpenCode's variables, folders, wordings, instructions and plugin."""

import os
import re
from pathlib import Path

from debriefd.sources.base import Client, Wordings, folder_from
from debriefd.sources.instructions import Files, Loading, Workplace, existing, listed_in, present

_SETTINGS = ("opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc")
_STRING = r'("(?:[^"\\\n]|\\.)*"?)'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_LAST_COMMA = re.compile(rf"{_STRING}|,(?=\s*[\]}}])")


class OpenCodeClient(Client):
    """It has no command hooks, but loads every file in its `plugins` folder. One of them is ours."""

    folder_variables = ("OPENCODE_CONFIG_DIR", "XDG_CONFIG_HOME", "XDG_DATA_HOME")
    resume_command = "opencode --session {id}"
    value_variables = ("OPENCODE_DB", "OPENCODE_DISABLE_CHANNEL_DB")
    instruction_names = ("AGENTS.md",)
    wordings = Wordings(
        no_text=("oldString not found", "could not find oldString"), unread=("(?-i:You must read)",)
    )
    skill_folders, personal_skill_folders = (".opencode",), (".",)
    mcp_file, mcp_key = "opencode.json", "mcp"
    hooks_file = "plugins/debriefd.js"
    hooks_template, hooks_note = "opencode/plugin.js", "OpenCode loads the plugin when it starts."

    @classmethod
    def folder(cls) -> Path:
        """2.x reads only the folder that its variable names. 1.x reads that one too."""
        return folder_from("OPENCODE_CONFIG_DIR", str(folder_from("XDG_CONFIG_HOME", ".config") / "opencode"))

    def mcp_server(self, command: list[str]) -> dict[str, object]:
        return {"type": "local", "command": command}

    def loading(self, place: Workplace, files: Files) -> Loading:
        """Version 1 takes a CLAUDE.md where there is no AGENTS.md."""
        project = present(files, place.folders, "AGENTS.md")
        borrowed = [] if project else present(files, place.folders, "CLAUDE.md")
        user_file = self.folder() / "AGENTS.md"
        personal = existing(files, (user_file, Path.home() / ".claude/CLAUDE.md"))[:1]
        # Only AGENTS.md is read by every version, so a new rule goes there.
        project_file = place.root / "AGENTS.md" if place.root else None
        notes = {
            new: f"Once that file exists, OpenCode 1 stops reading {old[0]}: copy what it needs."
            for new, old in ((project_file, borrowed), (user_file, personal))
            if new and old and old != [new]
        }
        return Loading(
            [*project, *borrowed, *_configured(self.folder(), place, files), *personal],
            project_file,
            user_file,
            later=present(files, place.visited, "AGENTS.md"),
            notes=notes,
        )


def _configured(config: Path, place: Workplace, files: Files) -> list[Path]:
    """The files under `instructions` in the settings. A relative pattern starts at the project's folders."""
    found: list[Path] = []
    for text in (files.text(folder / name) for folder in (*place.folders, config) for name in _SETTINGS):
        for pattern in listed_in(_LAST_COMMA.sub(r"\1", _COMMENT.sub(r"\1", text)), "instructions"):
            for folder in [Path("/")] if os.path.isabs(pattern) else place.folders:
                found += files.matching(folder, pattern)
    return found
