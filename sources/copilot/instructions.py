"""Which instruction files Copilot CLI loads."""

import os
from pathlib import Path

from debriefd.sources.instructions import Files, Loading, Workplace, existing
from debriefd.sources.rule_files import matches, scope_of, with_imports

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
