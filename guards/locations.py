"""Where the guards files are. The hook imports this on every call, so it imports next to nothing."""

import os

from debriefd.core.checkout import main_worktree, worktree_of
from debriefd.core.locations import config_name

IN_PROJECT = ".debriefd/guards.toml"
LARGEST = 256 << 10


def user_file() -> str:
    return os.path.normpath(os.path.join(config_name(), "../guards.toml"))


def project_file(top: str, root: str = "") -> str:
    """A worktree's own, or else that of the main worktree, where it may not be committed yet."""
    own, shared = (os.path.join(folder, IN_PROJECT) for folder in (top, root or top))
    return shared if own != shared and not os.path.lexists(own) and os.path.lexists(shared) else own


def files_at(cwd: str, *began: str) -> list[tuple[str, str, str]]:
    """Each file that holds for a session, the user's first, with the top and the root of its project.

    One that has gone into another repository is still held to that of the folder in which it `began`.
    """
    outer = [worktree_of(folder) or folder for folder in began if folder]
    tops = {main_worktree(top): top for top in (*outer, worktree_of(cwd) or next(iter(outer), cwd))}
    found = [(user_file(), top, root) for root, top in tops.items()]
    found += [(project_file(top, root), top, root) for root, top in tops.items()]
    return [each for each in found if os.path.isfile(each[0])]


def may_require(path: str) -> bool:
    """False if the file certainly has no guard that requires a step. It is not parsed."""
    try:
        with open(path, "rb") as file:
            return b"require" in file.read(LARGEST)
    except OSError:
        return False
