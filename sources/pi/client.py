"""pi's variables, folders, wordings and instructions."""

from collections.abc import Sequence
from pathlib import Path

from debriefd.sources.client import Client, Wordings, folder_from
from debriefd.sources.instructions import Files, Loading, SkillFile, Workplace, existing, skill_files

_NAMES = ("AGENTS.override.md", "AGENTS.md", "CLAUDE.md")
_PROMPTS = ("SYSTEM.md", "APPEND_SYSTEM.md")


class PiClient(Client):
    resume_command = "pi --session {path}"
    folder_variables = ("PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR")
    session_variable = "PI_SESSION_ID"
    instruction_names = ("AGENTS.md",)
    enforces_guards = False
    wordings = Wordings(no_text=(r"^Could not find (?:the exact text|edits\[)",))

    def loading(self, place: Workplace, files: Files) -> Loading:
        """One file a folder, all the way up. A project's system prompt takes the place of the user's."""
        home = place.home or config_folder()
        found = {
            folder: existing(files, (folder / name for name in _NAMES)) for folder in (*place.upward, home)
        }
        settings = [*(folder / ".pi" for folder in place.folders[:1]), home]
        prompts = [path for name in _PROMPTS for path in existing(files, (at / name for at in settings))[:1]]
        return Loading(
            [*(paths[0] for paths in found.values() if paths), *prompts],
            (found[place.root] or [place.root / "AGENTS.md"])[0] if place.root else None,
            (found[home] or [home / "AGENTS.md"])[0],
            skipped=[path for paths in found.values() for path in paths[1:]],
            unrecorded=prompts,
        )

    def hook_file(self) -> tuple[Path, Path, str]:
        note = "They give reminders and warnings, from its next start."
        return config_folder() / "extensions/debriefd.js", Path(__file__).with_name("extension.js"), note

    def mcp_servers(self) -> tuple[Path, str]:
        return config_folder() / "mcp.json", "mcpServers"

    def skill_files(self, plugin: Sequence[str], name: str, roots: Sequence[Path]) -> list[SkillFile]:
        folders = [root / folder for root in roots for folder in (".pi", ".agents")]
        return skill_files([*folders, config_folder(), Path.home() / ".agents"], plugin, name)


def config_folder() -> Path:
    return folder_from("PI_CODING_AGENT_DIR", ".pi/agent")
