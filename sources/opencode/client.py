"""OpenCode's variables, folders, wordings and instructions."""

from collections.abc import Sequence
from pathlib import Path

from debriefd.sources.client import Client, Wordings, folder_from
from debriefd.sources.instructions import Files, Loading, SkillFile, Workplace, skill_files


class OpenCodeClient(Client):
    folder_variables = ("XDG_CONFIG_HOME", "XDG_DATA_HOME")
    value_variables = ("OPENCODE_DB", "OPENCODE_DISABLE_CHANNEL_DB")
    instruction_names = ("AGENTS.md",)
    wordings = Wordings(
        no_text=("oldString not found", "could not find oldString"), unread=("(?-i:You must read)",)
    )

    def loading(self, place: Workplace, files: Files) -> Loading:
        from debriefd.sources.opencode.instructions import loading

        return loading(config_folder(), place, files)

    def skill_files(self, plugin: Sequence[str], name: str, roots: Sequence[Path]) -> list[SkillFile]:
        return skill_files([*(root / ".opencode" for root in roots), config_folder()], plugin, name)


def config_folder() -> Path:
    return folder_from("XDG_CONFIG_HOME", ".config") / "opencode"
