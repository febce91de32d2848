"""Copilot CLI's variables, folders, wordings and instructions."""

import os
from collections.abc import Sequence
from pathlib import Path

from debriefd.sources.client import Client, Wordings, folder_from
from debriefd.sources.instructions import (
    Files,
    Loading,
    SkillFile,
    Workplace,
    existing,
    matches,
    scope_of,
    skill_files,
    with_imports,
)

# Which instruction files Copilot CLI loads.

_NAMES = (".github/copilot-instructions.md", "AGENTS.md", "CLAUDE.md", "GEMINI.md")
_EVERYWHERE = frozenset(("**", "**/*", "*"))
_SCOPED = "Copilot CLI loads that file only once it has opened a file that its front matter matches."


def loading(home: Path, place: Workplace, files: Files) -> Loading:
    """It takes its own files and other agents' together, from no higher than the project's root."""
    listed = os.environ.get("COPILOT_CUSTOM_INSTRUCTIONS_DIRS", "").split(",")
    added = [Path(os.path.expanduser(folder.strip())) for folder in listed]
    folders = [*place.folders, *filter(Path.is_absolute, added)]
    rules = _rules(home, folders, files)
    scopes = {file: scope for file, scope in rules.items() if scope and _EVERYWHERE.isdisjoint(scope)}
    touched = [str(file.relative_to(place.root)) for file in place.touched if place.root]
    matched = [file for file, scope in scopes.items() if any(matches(scope, each) for each in touched)]
    user_file = home / "copilot-instructions.md"
    named = existing(files, (folder / name for folder in folders for name in _NAMES))
    always = [*named, *(file for file in rules if file not in scopes), *existing(files, [user_file])]
    nested = existing(files, (folder / name for folder in place.visited for name in _NAMES))
    return Loading(
        with_imports(files, always),
        _project_file(place.root, files) if place.root else None,
        user_file,
        with_imports(files, [*nested, *matched]),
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


def _project_file(root: Path, files: Files) -> Path:
    """A file that only imports another is not where rules are kept."""
    found = existing(files, (root / name for name in _NAMES))
    kept = (file for file in found if not all(text.startswith("@") for text in files.prose(file)))
    return next(kept, root / "AGENTS.md")


class CopilotClient(Client):
    resume_command = "copilot --resume={id}"
    folder_variables = ("COPILOT_HOME",)
    value_variables = ("COPILOT_CUSTOM_INSTRUCTIONS_DIRS",)
    session_variable = "COPILOT_AGENT_SESSION_ID"
    instruction_names = ("AGENTS.md", ".github/copilot-instructions.md")
    enforces_guards = False
    wordings = Wordings(no_text=("^No match found$",), unusable=("^File too large to read at once",))

    def loading(self, place: Workplace, files: Files) -> Loading:

        return loading(place.home or config_folder(), place, files)

    def hook_file(self) -> tuple[Path, Path, str]:
        note = "They give reminders and warnings, from its next start."
        return config_folder() / "hooks/debriefd.json", Path(__file__).with_name("hooks.json"), note

    def mcp_servers(self) -> tuple[Path, str]:
        return config_folder() / "mcp-config.json", "mcpServers"

    def skill_files(self, plugin: Sequence[str], name: str, roots: Sequence[Path]) -> list[SkillFile]:
        folders = [root / folder for root in roots for folder in (".github", ".agents")]
        return skill_files([*folders, config_folder(), Path.home() / ".agents"], plugin, name)


def config_folder() -> Path:
    return folder_from("COPILOT_HOME", ".copilot")
