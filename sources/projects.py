"""Which project a folder belongs to. It reads git's files, and never runs git.

Opening a project's folder can block until someone answers a privacy prompt, so the resident loop
may call only `guess_root`.
"""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from debriefd.core.checkout import main_worktree, worktree_of
from debriefd.core.git import waives_hooks
from debriefd.core.text import label
from debriefd.sources.registry import clients

# Where tools put worktrees, for when the folder is gone or is on another machine.
_BY_REPOSITORY = re.compile(r"(?:/\.[^/]+/worktrees|/\.worktrees|[/.-]worktrees)/")
HOMES = r"(?:[A-Za-z]:)?/(?:Users|home)/[^/]+|/root"
_UNDER_HOME = r"/(?:\.[^/]+[/-])?worktrees/([^/]+)(?:/[^/]+)?"
_WORKSPACES = r"/conductor/workspaces/([^/]+)/[^/]+"


class ProjectFacts(NamedTuple):
    name: str
    root: str
    instructions: list[str]
    waives_hooks: bool = False


def project_of(folder: str) -> ProjectFacts:
    """A worktree counts as its repository."""
    top = worktree_of(folder)
    name, root = ("", main_worktree(top)) if top else _guess(folder)
    if not (top or name) and root == folder:
        root = _repository_beside(folder) or folder
    places = dict.fromkeys((folder, top or root, root)) if os.path.isabs(folder) else ()
    names = dict.fromkeys(each for client in clients() for each in client.instruction_names)
    files = [os.path.join(place, each) for place in places for each in names]
    name = name or re.split(r"[/\\]", root.rstrip("/\\"))[-1].removesuffix(".git")
    return ProjectFacts(label(name) or "unknown", label(root), list(filter(os.path.isfile, files)))


def read_project(folder: str) -> ProjectFacts:
    """Like `project_of`, and with what its instruction files say."""
    project = project_of(folder)
    for path in project.instructions:
        with suppress(OSError), open(path, encoding="utf-8", errors="replace") as file:
            if waives_hooks(file.read(200_000)):
                return project._replace(waives_hooks=True)
    return project


def guess_root(folder: str) -> str:
    """The project's folder, going by the path's text alone."""
    return _guess(folder)[1]


def is_tool_worktree(root: str) -> bool:
    """Whether a project's root is only a worktree that names it: its repository was not found."""
    return bool(_guess(root)[0])


def _guess(folder: str) -> tuple[str, str]:
    """The project's name, if it is not its root's, and the root.

    A tool that keeps worktrees in a folder of its own names the project in the path, but not where
    the repository is. The worktree is then the root.
    """
    path = folder.replace("\\", "/")
    under_home = f"^(?:{re.escape(os.path.expanduser('~'))}|{HOMES}){_UNDER_HOME}"
    for pattern in (*(client.worktree_pattern for client in clients()), _WORKSPACES, under_home):
        if pattern and (found := re.search(pattern, path)):
            return found[1], folder[: found.end()]
    found = _BY_REPOSITORY.search(path)
    return "", folder[: found.start()] if found and found.start() else folder


def _repository_beside(folder: str) -> str | None:
    """`git worktree add ../shop-coupons` is the usual way, so a deleted `shop-coupons` was `shop`'s."""
    gone = [path for path in (Path(folder), *Path(folder).parents) if not os.path.lexists(path)]
    if not gone or not os.path.isabs(folder):
        return None
    name = gone[-1].name[:255]
    beside = [gone[-1].parent / name[: mark.start()] for mark in re.finditer(r"(?<=\w)[-.]", name)]
    return next((str(path) for path in reversed(beside) if os.path.isdir(path / ".git")), None)
