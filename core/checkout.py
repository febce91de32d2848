"""What git's own files say of a folder. The hook imports this, so it imports next to nothing."""

import os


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


def main_worktree(top: str) -> str:
    common, linked, _ = _git_folder(top).rpartition("/worktrees/")
    is_linked = linked and os.path.isfile(os.path.join(top, ".git"))
    return common.removesuffix("/.git").removesuffix("/.bare") if is_linked else top


def branch_of(top: str) -> str:
    """Empty if none is checked out."""
    kind, _, name = _start_of(os.path.join(_git_folder(top), "HEAD")).partition("refs/heads/")
    return name if kind == "ref: " and name != ".invalid" else ""


def _git_folder(top: str) -> str:
    pointer = _start_of(os.path.join(top, ".git")).removeprefix("gitdir:").strip()
    return os.path.normpath(os.path.join(top, pointer or ".git"))


def _start_of(path: str) -> str:
    try:
        if not os.path.isfile(path):  # Opening a pipe would wait for ever.
            return ""
        with open(path, "rb") as file:
            return file.read(4096).decode(errors="replace").strip()
    except OSError:
        return ""
