"""Which project a folder belongs to. It reads git's files, and never runs git."""

import os
import re
from typing import NamedTuple

from debriefd.sources.base import SourceError
from debriefd.sources.claude.layout import INSTRUCTION_FILES
from debriefd.sources.jsonl import open_regular
from debriefd.sources.text import label

# Where tools put worktrees, for when the folder is gone or is on another machine.
_WORKTREE = re.compile(r"(?:/\.claude/worktrees|/\.worktrees|[/.-]worktrees)/.*")


class ProjectFacts(NamedTuple):
    name: str
    root: str
    instructions: list[str]


def project_of(folder: str) -> ProjectFacts:
    """A worktree counts as its repository."""
    top = worktree_of(folder)
    root = _main_worktree(top) if top else _guess_root(folder)
    places = dict.fromkeys((folder, top or root, root)) if os.path.isabs(folder) else ()
    files = [os.path.join(place, name) for place in places for name in (*INSTRUCTION_FILES, "AGENTS.md")]
    name = re.split(r"[/\\]", root.rstrip("/\\"))[-1].removesuffix(".git")
    return ProjectFacts(
        label(name) or "unknown", label(root), [file for file in files if os.path.isfile(file)]
    )


def worktree_of(folder: str) -> str | None:
    """The top of the git worktree that holds `folder`. A home folder kept in git does not count."""
    if not os.path.isabs(folder) or not os.path.isdir(folder):
        return None
    home = os.path.expanduser("~")
    while not os.path.exists(os.path.join(folder, ".git")):
        above = os.path.dirname(folder)
        if above in (folder, home):
            return None
        folder = above
    return folder


def _main_worktree(top: str) -> str:
    try:
        with open_regular(os.path.join(top, ".git")) as file:
            pointer = file.read(4096).decode(errors="replace").removeprefix("gitdir:").strip()
    except (OSError, SourceError):
        return top
    common, linked, _ = os.path.normpath(os.path.join(top, pointer)).rpartition("/worktrees/")
    return common.removesuffix("/.git").removesuffix("/.bare") if linked else top


def _guess_root(folder: str) -> str:
    found = _WORKTREE.search(folder.replace("\\", "/"))
    if not found or found.start() == 0 or folder[: found.start()].endswith(".codex"):
        return folder
    return folder[: found.start()]
