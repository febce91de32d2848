"""Codex's variables, folders, wordings and instructions."""

from collections.abc import Sequence
from pathlib import Path

from debriefd.sources.client import Client, Wordings, folder_from
from debriefd.sources.instructions import Files, Loading, SkillFile, Workplace, skill_files


class CodexClient(Client):
    folder_variables = ("CODEX_HOME",)
    instruction_names = ("AGENTS.md",)
    worktree_pattern = r"/\.codex/worktrees/[^/]+/([^/]+)"
    wordings = Wordings(no_text=("failed to find (?:expected lines|context)",))
    joins_instructions = True

    def loading(self, place: Workplace, files: Files) -> Loading:
        from debriefd.sources.codex.instructions import loading

        return loading(config_folder(), place, files)

    def open_sessions(self) -> dict[str, bool]:
        from debriefd.sources.codex.running import open_sessions

        return open_sessions(config_folder())

    def skill_files(self, plugin: Sequence[str], name: str, roots: Sequence[Path]) -> list[SkillFile]:
        folders = [root / folder for root in roots for folder in (".agents", ".codex")]
        return skill_files([*folders, Path.home() / ".agents", config_folder()], plugin, name)


def config_folder() -> Path:
    return folder_from("CODEX_HOME", ".codex")
