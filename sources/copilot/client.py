"""Copilot CLI's variables, folders, wordings and instructions."""

import os
from pathlib import Path

from debriefd.sources import instructions
from debriefd.sources.base import Client, Wordings
from debriefd.sources.instructions import Files, Loading, Workplace, present, scope_of, with_imports

_NAMES = (".github/copilot-instructions.md", "AGENTS.md", "CLAUDE.md", "GEMINI.md")
_EVERYWHERE = frozenset(("**", "**/*", "*"))
_SCOPED = "Copilot CLI loads that file only once it has opened a file that its front matter matches."


class CopilotClient(Client):
    usual_folder = ".copilot"
    resume_command = "copilot --resume={id}"
    folder_variables = ("COPILOT_HOME",)
    value_variables = ("COPILOT_CUSTOM_INSTRUCTIONS_DIRS",)
    session_variable = "COPILOT_AGENT_SESSION_ID"
    instruction_names = ("AGENTS.md", ".github/copilot-instructions.md")
    wordings = Wordings(no_text=("^No match found$",), unusable=("^File too large to read at once",))
    skill_folders = (".github", ".agents")
    mcp_file = "mcp-config.json"
    hooks_file, hooks_template, enforces_guards = "hooks/debriefd.json", "copilot/hooks.json", False

    def loading(self, place: Workplace, files: Files) -> Loading:
        """It takes its own files and other agents' together, from no higher than the project's root."""
        home = place.home or self.folder()
        listed = os.environ.get("COPILOT_CUSTOM_INSTRUCTIONS_DIRS", "").split(",")
        added = [Path(os.path.expanduser(folder.strip())) for folder in listed]
        folders = [*place.folders, *filter(Path.is_absolute, added)]
        rules = _rules(home, folders, files)
        scopes = {file: scope for file, scope in rules.items() if scope and _EVERYWHERE.isdisjoint(scope)}
        matched, user_file = place.matched(scopes), "copilot-instructions.md"
        always = [*present(files, folders, *_NAMES), *(file for file in rules if file not in scopes)]
        own = present(files, place.folders[-1:], *_NAMES)
        kept = (file for file in own if not instructions.only_imports(files, file))
        return Loading(
            with_imports(files, [*always, *present(files, [home], user_file)]),
            next(kept, place.root / "AGENTS.md") if place.root else None,
            home / user_file,
            with_imports(files, [*present(files, place.visited, *_NAMES), *matched]),
            skipped=list(scopes),
            scoped_rule=(".github/instructions/{}.instructions.md", "applyTo"),
            notes={file: _SCOPED for file in scopes if file not in matched},
            imports=True,
        )


def _rules(home: Path, folders: list[Path], files: Files) -> dict[Path, list[str]]:
    """Each rule file, with the globs that it is limited to."""
    own = (*(folder / ".github/instructions" for folder in folders), home / "instructions")
    rules = {
        file: scope_of(files.text(file), "applyTo")
        for folder in own
        for file in files.below(folder)
        if file.name.endswith(".instructions.md")
    }
    borrowed = (file for folder in folders for file in files.below(folder / ".claude/rules"))
    return rules | {file: scope_of(files.text(file), "paths") for file in borrowed}
