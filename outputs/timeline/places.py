"""What kind of file a path names, and in what kind of worktree it lies."""

from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Literal, NamedTuple

from debriefd.config.sections import TimelineSettings
from debriefd.core.globs import FileGlobs, FolderPattern, below, slashed

WorktreeType = Literal["main_worktree", "task_worktree", "agent_worktree", "unknown"]


class Tree(NamedTuple):
    path: str
    type: WorktreeType
    task: str = ""
    agent: str = ""
    base: str | None = None
    """Where the layout begins, if a pattern found this worktree."""


class Task(NamedTuple):
    name: str
    folder: str | None
    base: str


NOWHERE = Tree("", "unknown")


class PlacePatterns:
    """The settings' patterns, compiled once for many sessions."""

    def __init__(self, settings: TimelineSettings) -> None:
        self._files = {
            "infrastructure": FileGlobs(settings.infrastructure),
            "test_file": FileGlobs(settings.test_files),
            "documentation": FileGlobs(settings.documentation),
            "source_file": FileGlobs(settings.source_files),
        }
        trees: dict[WorktreeType, tuple[str, ...]] = {
            "agent_worktree": settings.agent_worktrees,
            "task_worktree": settings.task_worktrees,
            "main_worktree": settings.main_worktrees,
        }
        self._trees = [(kind, FolderPattern(each)) for kind, patterns in trees.items() for each in patterns]
        self.task_folder = FolderPattern(settings.task_folder)
        self.file_type = lru_cache(4096)(self._file_type)
        self.tree_of = lru_cache(4096)(self._tree_of)
        self.task_of = lru_cache(4096)(self._task_of)

    def _file_type(self, path: str) -> str:
        return next((kind for kind, globs in self._files.items() if globs.match(path)), "other")

    def _tree_of(self, folder: str) -> Tree:
        best = NOWHERE
        for kind, pattern in self._trees:
            if (found := pattern.around(folder)) and len(found.path) > len(best.path):
                best = Tree(found.path, kind, found.task, found.agent, found.base)
        return best

    def _task_of(self, folder: str) -> Task | None:
        if found := self.task_folder.around(folder):
            return Task(found.task, found.path, found.base)
        tree = self.tree_of(folder)
        if not tree.task or tree.base is None:
            return None
        return Task(tree.task, self.task_folder.fill(tree.base, tree.task), tree.base)

    def main_worktree(self, base: str) -> str | None:
        filled = (pattern.fill(base) for kind, pattern in self._trees if kind == "main_worktree")
        return next(filter(None, filled), None)


class Place(NamedTuple):
    tree: Tree
    inside: str
    """The path from the top of the worktree."""
    type: str


class Places:
    """One session's paths. The deepest worktree around a path wins; at equal depth, a pattern's."""

    def __init__(self, layout: PlacePatterns, known: Iterable[Tree], start: str) -> None:
        self.layout = layout
        self._known = sorted(known, key=lambda tree: -len(tree.path))
        self._start = slashed(start)
        self.tree_of = cache(self._tree_of)

    def _tree_of(self, folder: str) -> Tree:
        path = slashed(folder)
        known = next((each for each in self._known if below(path, each.path) is not None), NOWHERE)
        return max(self.layout.tree_of(path), known, key=lambda tree: len(tree.path))

    def of_file(self, file: str) -> Place:
        path = slashed(file)
        tree = self.tree_of(path.rpartition("/")[0])
        # The folders above a project say nothing about its files: it may well lie in one called `tests`.
        inside = below(path, tree.path or self._start) or path
        return Place(tree, inside, self.layout.file_type(inside))
