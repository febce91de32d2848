"""Whether the guards load and can be enforced, for `doctor`, `status` and `guard`."""

import os
from collections.abc import Iterable

from debriefd.daemon.admin import hooks
from debriefd.daemon.guards.in_force import shared_file
from debriefd.daemon.repo import guard_files
from debriefd.daemon.repo.guard_files import GuardFile


def guard_files_of(folders: Iterable[str]) -> list[GuardFile]:
    """The user's, this folder's project's and those folders', as far as they exist."""
    places = dict.fromkeys(filter(os.path.isabs, (_here(), *folders)))
    paths = dict.fromkeys([guard_files.user_file(), *(shared_file(place)[0] for place in places)])
    return [file for file in map(guard_files.read, paths) if file.guards or file.problem]


def _here() -> str:
    try:
        return os.getcwd()
    except OSError:  # It has been deleted.
        return ""


def unenforced() -> str:
    """A sentence if some agent here would not ask the guards."""
    lacking = [plan.title for plan in hooks.plan() if plan.state not in ("installed", "no agent")]
    if not lacking:
        return ""
    return f"Guards cannot warn or block in {' or '.join(lacking)} until you run `debriefd hooks install`."
