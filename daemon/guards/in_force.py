"""The guards files that bear on a folder, for the commands."""

from typing import NamedTuple

from debriefd.daemon.errors import Problem
from debriefd.daemon.guards.editing import guards_in
from debriefd.daemon.repo import guard_files
from debriefd.daemon.repo.checkout import main_worktree, worktree_of
from debriefd.processors.guards.guard import Guard


class Filed(NamedTuple):
    guard: Guard
    file: str
    """Empty for one that is only being tried."""
    root: str = ""
    """The project whose file it is in."""

    @property
    def confined(self) -> Guard:
        """As it is replayed: a project's guard holds in that project alone."""
        return self.guard._replace(projects=(self.root,)) if self.root else self.guard


def shared_file(folder: str) -> tuple[str, str]:
    """The project's guards file, and the project's root."""
    top = worktree_of(folder) or folder
    root = main_worktree(top)
    return guard_files.project_file(top, root), root


def guards_for(folder: str) -> list[Filed]:
    """The user's, and then the project's. Raises `Problem` if either file does not load."""
    places = ((guard_files.user_file(), ""), shared_file(folder))
    return [Filed(guard, file, root) for file, root in places for guard in guards_in(file)]


def the_guard(id: str, folder: str, *, shared: bool = False) -> Filed:
    found = [each for each in guards_for(folder) if each.guard.id == id and (each.root or not shared)]
    if not found:
        raise Problem(f"there is no guard {id!r}{' in this project' * shared}. See `debriefd guard list`")
    return found[0]
