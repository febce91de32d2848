"""Which instruction files Claude Code loads, and where it keeps skills and commands."""

import json
import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from glob import escape, glob
from pathlib import Path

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

# Claude Code's names for a project's files.

_LONGEST_SLUG = 200


def slug(folder: str) -> str:
    """The name of the folder that holds a project's transcripts, before any cut."""
    name = unicodedata.normalize("NFC", os.path.realpath(folder))
    # The client counts in UTF-16, where a character beyond the basic plane is two.
    return re.sub("[^A-Za-z0-9]", lambda found: "--" if ord(found[0]) > 0xFFFF else "-", name)


def project_folders(root: Path, folder: str) -> list[Path]:
    """The folders under `root` that hold the transcripts of sessions started in `folder`."""
    name = slug(folder)
    # A long slug is cut and ends in a hash that differs between runtimes.
    found = list(root.glob(f"{name[:_LONGEST_SLUG]}*")) if len(name) > _LONGEST_SLUG else [root / name]
    if chosen := os.environ.get("CLAUDE_CODE_PROJECT_DIR_NAME"):
        found.append(root / chosen)
    return [path for path in found if path.is_dir()]


# Where Claude Code keeps skills and commands.

_CACHED = "This is a plugin's cached copy, which an update replaces: make the change in the plugin's source."


def candidates(config: Path, plugin: Sequence[str], name: str, roots: Sequence[Path]) -> list[SkillFile]:
    own = skill_files([config, *(root / ".claude" for root in roots)], plugin, name)
    in_plugins = _in_plugins(config / "plugins", plugin[0] if plugin else "", name)
    cached = [SkillFile(path, _CACHED) for path in in_plugins]
    return [*cached, *own] if plugin else [*own, *cached]


def _in_plugins(plugins: Path, plugin: str, skill: str) -> list[Path]:
    """The cache keeps old versions: the installed one comes first, then the newest."""
    installed = _installed(plugins / "installed_plugins.json")

    def standing(version: str) -> tuple[bool, list[int], float, str]:
        numbered = re.match(r"v?(\d{1,9}(?:\.\d{1,9})+)", os.path.basename(version))
        numbers = [int(number) for number in numbered[1].split(".")] if numbered else []
        changed = os.path.getmtime(version) if os.path.exists(version) else 0
        return version in installed, numbers, changed, version

    versions = sorted(glob(f"{escape(str(plugins))}/cache/*/{plugin or '*'}/*"), key=standing, reverse=True)
    names = (f"skills/{skill}/SKILL.md", f"commands/{skill}.md")
    return [Path(version, name) for name in names for version in versions]


def _installed(path: Path) -> set[str]:
    try:
        plugins = json.loads(path.read_bytes())["plugins"] if path.is_file() else {}
        installs = [one for value in plugins.values() for one in (value if type(value) is list else [value])]
        return {os.path.normpath(install["installPath"]) for install in installs}
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return set()


# Which instruction files Claude Code loads.

MANAGED = (Path("/etc/claude-code/CLAUDE.md"), Path("/Library/Application Support/ClaudeCode/CLAUDE.md"))

_OWN = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_AGENTS = ("AGENTS.md", ".claude/AGENTS.md")
_MEMORY_LINES = 200
_ONLY_AGENTS = "Older versions of Claude Code read AGENTS.md only if a CLAUDE.md has the line `@AGENTS.md`."
_SCOPED = "Claude Code loads that file only once it has opened a file that its `paths` match."
_EXCLUDED = "The setting `claudeMdExcludes` keeps that file out."
# A reflection asks about the same folders for each correction, and a new Path is slow to make and to hash.
_joined = lru_cache(4096)(Path.joinpath)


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
        drops_front_matter=True,
        local_file=place.root / "CLAUDE.local.md" if place.root and (own or not agents) else None,
        scoped_rule=(".claude/rules/{}.md", "paths"),
    )


class _Finder:
    def __init__(self, config: Path, place: Workplace, files: Files) -> None:
        self.excluded: list[Path] = []
        self._place, self._files, self._home = place, files, Path.home()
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
        paths = existing(self._files, (_joined(folder, name) for folder in folders for name in wanted))
        return self.kept(path for path in paths if path.parent != self._home / ".claude")

    def rules(self, folder: Path) -> list[Path]:
        return [] if folder == self._home else self.kept(self._files.below(_joined(folder, ".claude/rules")))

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
