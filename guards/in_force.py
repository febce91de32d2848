"""The guards files that bear on a folder, and whether their guards load and can be enforced."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from debriefd.core.checkout import main_worktree, worktree_of
from debriefd.core.errors import Problem
from debriefd.guards import files
from debriefd.guards.editing import guards_in, update
from debriefd.guards.engine.guard import BadGuard, Guard, guard_from
from debriefd.guards.files import GuardFile

if TYPE_CHECKING:
    from debriefd.config import Config
    from debriefd.guards.record import Record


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
    return files.project_file(top, root), root


def guards_for(folder: str) -> list[Filed]:
    """The user's, and then the project's. Raises `Problem` if either file does not load."""
    places = ((files.user_file(), ""), shared_file(folder))
    return [Filed(guard, file, root) for file, root in places for guard in guards_in(file)]


def the_guard(id: str, folder: str, *, shared: bool = False) -> Filed:
    found = [each for each in guards_for(folder) if each.guard.id == id and (each.root or not shared)]
    if not found:
        raise Problem(f"there is no guard {id!r}{' in this project' * shared}. See `debriefd guard list`")
    return found[0]


def change(id: str, folder: str, values: dict[str, Any], *, shared: bool = False) -> Filed:
    """Set a guard's mode, or another key that takes one text. Raises `Problem`."""
    guard, file, root = the_guard(id, folder, shared=shared)
    try:
        changed = guard_from(guard.table() | values)
    except BadGuard as error:
        raise Problem(str(error)) from None
    update(file, id, {key: getattr(changed, key) for key in values})
    return Filed(changed, file, root)


def records_of(config: "Config", guards: Iterable[Filed]) -> "list[Record]":
    """Each one's chances and breaks since it was added. It reads those sessions, so ask for all at once."""
    from debriefd.guards.history import replay

    return replay(config, [each.confined for each in guards], lambda *_: None, lambda _: None)


# Whether the guards load and can be enforced, for `doctor`, `status` and `guard`.


def guard_files_of(folders: Iterable[str]) -> list[GuardFile]:
    """The user's, this folder's project's and those folders', as far as they exist."""
    places = dict.fromkeys(filter(os.path.isabs, (_here(), *folders)))
    paths = dict.fromkeys([files.user_file(), *(shared_file(place)[0] for place in places)])
    return [file for file in map(files.read, paths) if file.guards or file.problem]


def _here() -> str:
    try:
        return os.getcwd()
    except OSError:  # It has been deleted.
        return ""
