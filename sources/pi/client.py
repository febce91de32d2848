"""pi's variables, folders, wordings and instructions."""

from debriefd.sources.base import Client, Wordings
from debriefd.sources.instructions import Files, Loading, Workplace, present

_NAMES = ("AGENTS.override.md", "AGENTS.md", "CLAUDE.md")
_PROMPTS = ("SYSTEM.md", "APPEND_SYSTEM.md")


class PiClient(Client):
    usual_folder = ".pi/agent"
    resume_command = "pi --session {path}"
    folder_variables = ("PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR")
    session_variable = "PI_SESSION_ID"
    instruction_names = ("AGENTS.md",)
    wordings = Wordings(no_text=(r"^Could not find (?:the exact text|edits\[)",))
    skill_folders = (".pi", ".agents")
    mcp_file = "mcp.json"
    hooks_file, hooks_template, enforces_guards = "extensions/debriefd.js", "pi/extension.js", False

    def loading(self, place: Workplace, files: Files) -> Loading:
        """One file a folder, all the way up. A project's system prompt takes the place of the user's."""
        home = place.home or self.folder()
        found = {folder: present(files, [folder], *_NAMES) for folder in (*place.upward, home)}
        settings = [*(folder / ".pi" for folder in place.folders[:1]), home]
        prompts = [path for name in _PROMPTS for path in present(files, settings, name)[:1]]
        return Loading(
            [*(paths[0] for paths in found.values() if paths), *prompts],
            (found[place.root] or [place.root / "AGENTS.md"])[0] if place.root else None,
            (found[home] or [home / "AGENTS.md"])[0],
            skipped=[path for paths in found.values() for path in paths[1:]],
            unrecorded=prompts,
        )
