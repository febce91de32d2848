"""Finding and reading instruction files, and knowing which agent loads which."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from debriefd.daemon.config import Config
from debriefd.daemon.locations import config_home
from debriefd.daemon.reflect.skills import find_skill
from debriefd.daemon.repo.projects import worktree_of
from debriefd.daemon.sessions.exclusion import Unwanted
from debriefd.processors.causes.passages import Document, parse
from debriefd.processors.causes.shelf import Audience, Shelf
from debriefd.sources.base import SourceError
from debriefd.sources.jsonl import open_regular, walk
from debriefd.sources.secrets import mask

LARGEST = 1 << 20
IMPORT_DEPTH = 4
MANAGED = (Path("/etc/claude-code/CLAUDE.md"), Path("/Library/Application Support/ClaudeCode/CLAUDE.md"))

_IMPORT = re.compile(r"(?<!\S)@((?:\\ |\S)+)")
_LINKED = re.compile(r"[\w./-]+\.md\b")
_NO_FOLDER = (
    "The project's own instructions were not checked, as its folder was not found. "
    "If the rule is for this project alone, put it there instead."
)
_NO_SKILL = "The skill's file was not found, so it was not checked."
_FROM_PLUGIN = (
    "This is a plugin's cached copy, which an update replaces: make the change in the plugin's source."
)
_ONLY_AGENTS = "Older versions of Claude Code read AGENTS.md only if a CLAUDE.md has the line `@AGENTS.md`."


class Library:
    """The instruction files as they are now. Each is read once, and masked."""

    def __init__(self, config: Config) -> None:
        self.warnings: list[str] = []
        self._documents: dict[str, Document | None] = {}
        self._config = config
        self._claude = _folder("CLAUDE_CONFIG_DIR", ".claude")
        self._codex = _folder("CODEX_HOME", ".codex")
        self._opencode = config_home() / "opencode"

    def for_project(self, root: str, begun: Sequence[str] = ()) -> Shelf:
        """With no `root`, or one that is gone, only the user's global instructions.

        An agent also loads those of the folders between the root and where its session was `begun`.
        """
        usable = os.path.isabs(root) and os.path.isdir(root) and not Unwanted(self._config).excludes(root)
        folders = [Path(root), *Path(root).parents] if usable else []
        inner = [folder for cwd in begun if usable for folder in _between(root, cwd)]
        inner_agents = self._agents_files(inner)
        own = [folder / name for folder in folders[:1] for name in ("CLAUDE.md", ".claude/CLAUDE.md")]
        agents = self._agents_files(folders[:1])
        claude_own = self._first(own)
        global_claude = self._claude / "CLAUDE.md"
        global_codex = self._agents_files([self._codex])
        global_opencode = self._first([self._opencode / "AGENTS.md", global_claude])

        claude = self._with_imports(
            [
                *(file for folder in (*inner, *folders) for file in self._claude_files(folder)),
                *([] if claude_own else [Path(document.path) for document in (*inner_agents, *agents)]),
                global_claude,
                *self._rules(self._claude),
                *MANAGED,
            ]
        )
        codex = [*inner_agents, *agents, *global_codex]
        opencode = [*inner_agents, *(agents or self._first(own[:1])), *global_opencode]

        def reader(name: str, loads: list[Document], local: list[Document], new: str, user: Path) -> Audience:
            everywhere = self._or_empty(user)
            home = local[0] if local else Document(str(folders[0] / new)) if folders else everywhere
            return Audience(name, frozenset(document.path for document in loads), home, everywhere)

        # A file that only imports another is not where rules are kept.
        stub = claude_own and all(passage.text.startswith("@") for passage in claude_own[0].passages)
        claude_home = agents if agents and agents[0] in claude and (stub or not claude_own) else claude_own
        user_codex = Path(global_codex[0].path) if global_codex else self._codex / "AGENTS.md"
        user_opencode = Path(global_opencode[0].path) if global_opencode else self._opencode / "AGENTS.md"
        readers = {
            "claude": replace(
                reader("Claude Code", claude, claude_home, "CLAUDE.md", global_claude), imports=True
            ),
            "codex": reader("Codex", codex, agents, "AGENTS.md", user_codex),
            "opencode": reader(
                "OpenCode", opencode, agents or self._first(own[:1]), "AGENTS.md", user_opencode
            ),
        }
        notes = {} if claude_own else {document.path: _ONLY_AGENTS for document in agents}
        documents = tuple(dict.fromkeys([*claude, *codex, *opencode]))
        return Shelf(documents, readers, notes, caveat="" if folders else _NO_FOLDER)

    def for_skill(self, name: str, roots: Sequence[str], here: Sequence[str]) -> Shelf:
        """The skill's files, then the instructions that were loaded beside them.

        `roots` are the projects in which it was used. If none is known, it may belong to one of `here`.
        """
        around = self.for_project(roots[0] if len(roots) == 1 else "")
        path = find_skill(name, self._claude, self._codex, self._opencode, roots or here)
        skill = self._read(path) if path else None
        if not path or not skill:
            return replace(around, skill=True, caveat=_NO_SKILL)
        folder = os.path.realpath(path.parent)
        linked = [
            document
            for link in dict.fromkeys(
                _LINKED.findall("\n".join(passage.text[:1000] for passage in skill.passages))
            )
            if Path(os.path.realpath(path.parent / link)).is_relative_to(folder)
            if (document := self._read(path.parent / link))
        ]
        documents = list(dict.fromkeys([skill, *linked]))
        paths = {document.path for document in documents}
        readers = {
            agent: replace(reader, loads=reader.loads | paths, home=skill, imports=False)
            for agent, reader in around.readers.items()
        }
        notes = dict.fromkeys(paths, _FROM_PLUGIN) if path.is_relative_to(self._claude / "plugins") else {}
        return Shelf((*documents, *around.documents), readers, notes, skill=True)

    def _agents_files(self, folders: Iterable[Path]) -> list[Document]:
        """Each folder's override, or else its AGENTS.md."""
        choices = ([folder / "AGENTS.override.md", folder / "AGENTS.md"] for folder in folders)
        return [document for paths in choices for document in self._first(paths)]

    def _claude_files(self, folder: Path) -> list[Path]:
        """The home's `.claude` holds the global files, which come after every project's."""
        files = [folder / "CLAUDE.md", folder / "CLAUDE.local.md"]
        if folder == Path.home():
            return files
        return [*files, folder / ".claude/CLAUDE.md", *self._rules(folder / ".claude")]

    def _rules(self, folder: Path) -> list[Path]:
        found = walk(str(folder / "rules"), lambda name: name.endswith(".md"), self._warn)
        return sorted(Path(entry.path) for entry in found)

    def _warn(self, path: str, why: str) -> None:
        if (warning := f"{path} was not searched for rules: {why}") not in self.warnings:
            self.warnings.append(warning)

    def _with_imports(self, paths: Iterable[Path]) -> list[Document]:
        depths: dict[Document, int] = {}

        def load(path: Path, depth: int) -> None:
            document = self._read(path)
            if not document or depths.get(document, IMPORT_DEPTH + 1) <= depth:
                return
            depths[document] = depth
            for passage in document.passages:
                for name in [] if passage.code else _IMPORT.findall(re.sub(r"`[^`]*`", "", passage.text)):
                    target = os.path.expanduser(name.replace("\\ ", " ").rstrip(".,;:)"))
                    load(Path(os.path.normpath(path.parent / target)), depth + 1)

        for path in paths:
            load(path, 0)
        return list(depths)

    def _first(self, paths: Iterable[Path]) -> list[Document]:
        return [document for path in paths if (document := self._read(path))][:1]

    def _or_empty(self, path: Path) -> Document:
        return self._read(path) or Document(str(path))

    def _read(self, path: Path) -> Document | None:
        """Links to one file give one document, so whoever loads a link has loaded the file."""
        if not os.path.isfile(path):
            return None
        real = os.path.realpath(path)
        if real not in self._documents:
            self._documents[real] = None
            try:
                self._documents[real] = parse(str(path), _text_of(real))
            except (OSError, SourceError, ValueError) as error:
                self._warn(str(path), getattr(error, "strerror", None) or str(error))
        return self._documents[real]


def _between(root: str, cwd: str) -> list[Path]:
    """The folders from `cwd` up to just below the root, in the main worktree."""
    top = worktree_of(cwd) or root
    if not Path(cwd).is_relative_to(top):
        return []
    inside = Path(cwd).relative_to(top)
    return [root / each for each in (inside, *inside.parents) if each.parts]


def _text_of(path: str) -> str:
    with open_regular(path) as file:
        data = file.read(LARGEST + 1)
    if len(data) > LARGEST:
        raise ValueError("it is over 1 MiB")
    text = data.decode(errors="replace").replace("\0", "")
    # Line by line, so that masking moves no line.
    return "\n".join(map(mask, re.split(r"\r\n|\r|\n", text)))


def _folder(variable: str, default: str) -> Path:
    return Path(os.path.abspath(os.path.expanduser(os.environ.get(variable) or Path.home() / default)))
