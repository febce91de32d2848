"""Which instruction files Claude Code loads."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from debriefd.sources.claude.layout import slug
from debriefd.sources.instructions import Files, Loading, Workplace, existing
from debriefd.sources.rule_files import matches, scope_of, with_imports

MANAGED = (Path("/etc/claude-code/CLAUDE.md"), Path("/Library/Application Support/ClaudeCode/CLAUDE.md"))

_OWN = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_AGENTS = ("AGENTS.md", ".claude/AGENTS.md")
_MEMORY_LINES = 200
_ONLY_AGENTS = "Older versions of Claude Code read AGENTS.md only if a CLAUDE.md has the line `@AGENTS.md`."
_SCOPED = "Claude Code loads that file only once it has opened a file that its `paths` match."
_EXCLUDED = "The setting `claudeMdExcludes` keeps that file out."


def loading(config: Path, place: Workplace, files: Files) -> Loading:
    """`config` is the client's own folder."""
    finder = _Finder(config, place, files)
    own = finder.named(_OWN, place.upward)
    names = _OWN if own else _AGENTS
    agents = finder.named(_AGENTS, place.upward)
    memory = [config / "projects" / slug(str(place.root)) / "memory/MEMORY.md"] if place.root else []
    rules = [file for folder in (*place.upward, *place.visited) for file in finder.rules(folder)]
    rules += finder.kept(files.below(config / "rules"))
    scopes = {file: scope for file in rules if (scope := scope_of(files.text(file), "paths"))}
    always = [file for file in rules if file not in scopes]
    personal = finder.kept(existing(files, [config / "CLAUDE.md", *memory]))
    at_start = finder.with_imports([*(own or agents), *always, *personal, *existing(files, MANAGED)])
    touched = [str(file.relative_to(place.root)) for file in place.touched if place.root]
    matched = [file for file, scope in scopes.items() if any(matches(scope, each) for each in touched)]
    later = finder.with_imports([*finder.named({*_OWN, *names}, place.visited), *matched])
    notes = dict.fromkeys([] if own else agents, _ONLY_AGENTS) | dict.fromkeys(finder.excluded, _EXCLUDED)
    return Loading(
        at_start,
        finder.project_file(own, at_start),
        config / "CLAUDE.md",
        later,
        skipped=[*agents, *scopes, *finder.excluded],
        last_lines=dict.fromkeys(memory, _MEMORY_LINES),
        notes=notes | {file: _SCOPED for file in scopes if file not in matched},
        imports=True,
    )


class _Finder:
    def __init__(self, config: Path, place: Workplace, files: Files) -> None:
        self.excluded: list[Path] = []
        self._place, self._files = place, files
        settings = [config / "settings.json"]
        for folder in dict.fromkeys((*place.folders[:1], *place.folders[-1:])):
            settings += [folder / ".claude/settings.json", folder / ".claude/settings.local.json"]
        self._excludes = [glob for file in settings for glob in _excludes(files.text(file))]

    def kept(self, paths: Iterable[Path]) -> list[Path]:
        found = {path: matches(self._excludes, str(path)) for path in paths}
        self.excluded += [path for path, out in found.items() if out]
        return [path for path, out in found.items() if not out]

    def named(self, names: Iterable[str], folders: Iterable[Path]) -> list[Path]:
        """The home's `.claude` holds the global files, which are no project's."""
        wanted = [name for name in (*_OWN, *_AGENTS) if name in names]
        paths = (folder / name for folder in folders for name in wanted)
        global_folder = Path.home() / ".claude"
        return self.kept(existing(self._files, (path for path in paths if path.parent != global_folder)))

    def rules(self, folder: Path) -> list[Path]:
        return [] if folder == Path.home() else self.kept(self._files.below(folder / ".claude/rules"))

    def with_imports(self, paths: Iterable[Path]) -> list[Path]:
        return with_imports(self._files, paths, self.kept)

    def project_file(self, own: list[Path], loaded: list[Path]) -> Path | None:
        """Any CLAUDE.md in or above a folder switches off the AGENTS.md that a session there would load."""
        root = self._place.root
        if not root:
            return None
        agents = root / "AGENTS.md"
        for file in (root / name for name in _OWN[:2] if root / name in own):
            # A file that only imports another is not where rules are kept.
            stub = all(text.startswith("@") for text in self._files.prose(file))
            return agents if stub and agents in loaded else file
        inner = [file for file in own if any(map(file.is_relative_to, self._place.folders[:-1]))]
        if own == inner and self.named(_AGENTS, (*self._place.upward, *self._place.visited)):
            return (inner or self.named(_AGENTS, [root]) or [agents])[0]
        new = (root / name for name in _OWN[:2] if not matches(self._excludes, str(root / name)))
        return next(new, root / ".claude/rules/project.md")


def _excludes(settings: str) -> list[str]:
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        globs = json.loads(settings)["claudeMdExcludes"]
        if isinstance(globs, list):
            return [os.path.expanduser(glob) for glob in globs]
    return []
