"""Copilot CLI's variables, folders, wordings and instructions."""

from collections.abc import Sequence
from pathlib import Path

from debriefd.sources.client import Client, Wordings, folder_from
from debriefd.sources.instructions import Files, Loading, SkillFile, Workplace, skill_files


class CopilotClient(Client):
    folder_variables = ("COPILOT_HOME",)
    value_variables = ("COPILOT_CUSTOM_INSTRUCTIONS_DIRS",)
    session_variable = "COPILOT_AGENT_SESSION_ID"
    instruction_names = ("AGENTS.md", ".github/copilot-instructions.md")
    wordings = Wordings(no_text=("^No match found$",), unusable=("^File too large to read at once",))

    def loading(self, place: Workplace, files: Files) -> Loading:
        from debriefd.sources.copilot.instructions import loading

        return loading(config_folder(), place, files)

    def skill_files(self, plugin: Sequence[str], name: str, roots: Sequence[Path]) -> list[SkillFile]:
        folders = [root / folder for root in roots for folder in (".github", ".agents")]
        return skill_files([*folders, config_folder(), Path.home() / ".agents"], plugin, name)


def config_folder() -> Path:
    return folder_from("COPILOT_HOME", ".copilot")
