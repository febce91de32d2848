"""Claude Code's variables, folders, wordings and instructions."""

from collections.abc import Sequence
from pathlib import Path

from debriefd.sources.claude import layout
from debriefd.sources.claude.skill_files import candidates
from debriefd.sources.client import Client, Wordings, folder_from
from debriefd.sources.instructions import Files, Loading, SkillFile, Workplace


class ClaudeClient(Client):
    folder_variables = ("CLAUDE_CONFIG_DIR",)
    session_variable = "CLAUDE_CODE_SESSION_ID"
    instruction_names = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
    wordings = Wordings(
        no_text=("string to replace not found",),
        unread=("has not been read yet",),
        unusable=("exceeds maximum allowed",),
    )

    def project_folder_name(self, folder: str) -> str:
        return layout.slug(folder)

    def project_folders(self, root: Path, folder: str) -> list[Path]:
        return layout.project_folders(root, folder)

    def loading(self, place: Workplace, files: Files) -> Loading:
        from debriefd.sources.claude.instructions import loading

        return loading(config_folder(), place, files)

    def open_sessions(self) -> dict[str, bool]:
        from debriefd.sources.claude.running import open_sessions

        return open_sessions(config_folder())

    def skill_files(self, plugin: Sequence[str], name: str, roots: Sequence[Path]) -> list[SkillFile]:
        return candidates(config_folder(), plugin, name, roots)


def config_folder() -> Path:
    return folder_from("CLAUDE_CONFIG_DIR", ".claude")
