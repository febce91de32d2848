"""Claude Code's variables, folders and wordings."""

from pathlib import Path

from debriefd.sources.claude import layout
from debriefd.sources.client import Client, Wordings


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
