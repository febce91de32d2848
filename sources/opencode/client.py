"""OpenCode's variables, folders, wordings and instructions."""

import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from debriefd.sources.client import Client, Wordings, folder_from
from debriefd.sources.instructions import Files, Loading, SkillFile, Workplace, existing, skill_files

# Which instruction files OpenCode loads.

_SETTINGS = ("opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc")
_STRING = r'("(?:[^"\\\n]|\\.)*"?)'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_LAST_COMMA = re.compile(rf"{_STRING}|,(?=\s*[\]}}])")


def loading(config: Path, place: Workplace, files: Files) -> Loading:
    """`config` is the client's own folder. Version 1 takes a CLAUDE.md where there is no AGENTS.md."""
    project = existing(files, (folder / "AGENTS.md" for folder in place.folders))
    borrowed = [] if project else existing(files, (folder / "CLAUDE.md" for folder in place.folders))
    user_file = config / "AGENTS.md"
    personal = existing(files, (user_file, Path.home() / ".claude/CLAUDE.md"))[:1]
    # Only AGENTS.md is read by every version, so a new rule goes there.
    project_file = place.root / "AGENTS.md" if place.root else None
    notes = {
        new: f"Once that file exists, OpenCode 1 stops reading {old[0]}: copy what it needs."
        for new, old in ((project_file, borrowed), (user_file, personal))
        if new and old and old != [new]
    }
    return Loading(
        [*project, *borrowed, *_configured(config, place, files), *personal],
        project_file,
        user_file,
        later=existing(files, (folder / "AGENTS.md" for folder in place.visited)),
        notes=notes,
    )


def _configured(config: Path, place: Workplace, files: Files) -> list[Path]:
    """The files under `instructions` in the settings. A relative pattern starts at the project's folders."""
    settings = [folder / name for folder in (*place.folders, config) for name in _SETTINGS]
    found: list[Path] = []
    for pattern in (pattern for file in settings for pattern in _patterns(files.text(file))):
        for folder in [Path("/")] if os.path.isabs(pattern) else place.folders:
            found += files.matching(folder, pattern)
    return found


def _patterns(settings: str) -> list[str]:
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        listed = json.loads(_LAST_COMMA.sub(r"\1", _COMMENT.sub(r"\1", settings)))["instructions"]
        if isinstance(listed, list):
            return [os.path.expanduser(each) for each in listed if "://" not in each and "\0" not in each]
    return []


class OpenCodeClient(Client):
    folder_variables = ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "OPENCODE_CONFIG_DIR")
    resume_command = "opencode --session {id}"
    value_variables = ("OPENCODE_DB", "OPENCODE_DISABLE_CHANNEL_DB")
    instruction_names = ("AGENTS.md",)
    wordings = Wordings(
        no_text=("oldString not found", "could not find oldString"), unread=("(?-i:You must read)",)
    )

    def loading(self, place: Workplace, files: Files) -> Loading:

        return loading(config_folder(), place, files)

    def hook_file(self) -> tuple[Path, Path, str]:
        note = "OpenCode loads the plugin when it starts."
        return config_folder() / "plugins/debriefd.js", Path(__file__).with_name("plugin.js"), note

    def mcp_servers(self) -> tuple[Path, str]:
        return config_folder() / "opencode.json", "mcp"

    def mcp_server(self, command: list[str]) -> dict[str, object]:
        return {"type": "local", "command": command}

    def skill_files(self, plugin: Sequence[str], name: str, roots: Sequence[Path]) -> list[SkillFile]:
        return skill_files([*(root / ".opencode" for root in roots), config_folder()], plugin, name)


def config_folder() -> Path:
    """2.x reads only the folder that its variable names. 1.x reads that one too."""
    return folder_from("OPENCODE_CONFIG_DIR", str(folder_from("XDG_CONFIG_HOME", ".config") / "opencode"))
