"""Gives each project one name, from the names and roots that its sessions were filed under."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase

from debriefd.config import Config
from debriefd.sources.base import SourceError
from debriefd.sources.jsonl import open_regular
from debriefd.sources.projects import HOMES, is_tool_worktree, project_of

Place = tuple[str, str]
"""The project's name and root, as a session has them."""

UNKNOWN, HOME = "unknown", "~"
# A folder called so is a part of a project, or one checkout of it.
_CHECKOUTS = frozenset("cwd worktree worktrees checkout repo src main master trunk".split())
# Unrelated projects are often called so.
_COMMON = _CHECKOUTS | frozenset(
    "api app backend client code demo docs frontend project rig server site test tmp web website".split()
)
_GAS_TOWN = re.compile(r"/([^/]+)/(?:refinery|mayor|witness)/rig$")
_ORIGIN = re.compile(
    r'^\[remote "origin"\][^\[]*?^\s*url\s*=\s*\S*?([^/:\s]+/[^/\s]+?)(?:\.git)?/?\s*$', re.M
)


def project_names(config: Config, places: Iterable[Place]) -> dict[Place, str]:
    """Give it every place at once: two repositories with one name are told apart by their paths."""
    names: dict[Place, str] = {}
    namesakes: dict[str, dict[Place, str]] = defaultdict(dict)
    for place in set(places):
        if chosen := _set_for_path(config, place[1]):
            names[place] = chosen
        else:
            name, folder = _own_name(*place)
            namesakes[name][place] = folder
    for name, folders in namesakes.items():
        shown = _told_apart(name, {*folders.values()} - {""})
        for place, folder in folders.items():
            own = shown.get(folder, name)
            renamed = (config.projects[each] for each in (own, name, place[0]) if each in config.projects)
            names[place] = next(renamed, own)
    return names


def find_project(config: Config, names: Mapping[Place, str], asked: str) -> str | None:
    """Among `project_names`, the one that a name or a folder stands for."""
    shown = sorted({*names.values()})
    for name in (*(each for each in shown if each == asked), *shown):
        if name.casefold() == asked.casefold():
            return name
    if not asked.startswith((".", "/")):
        return None
    place = project_of(os.path.abspath(asked))[:2]
    name = names.get(place) or project_names(config, [*names, place])[place]
    return name if name in shown else None


def _set_for_path(config: Config, root: str) -> str | None:
    path = root.replace("\\", "/")
    for key, name in config.projects.items():
        pattern = os.path.expanduser(key).replace("\\", "/").rstrip("/")
        is_within = fnmatchcase(path, pattern) or fnmatchcase(path, f"{pattern}/*")
        if key != HOME and "/" in pattern and is_within:
            return name
    return None


def _own_name(name: str, root: str) -> tuple[str, str]:
    """The name, and the repository's folder if the path tells it."""
    path = root.replace("\\", "/").rstrip("/")
    if not path or is_tool_worktree(root):
        return name or UNKNOWN, ""
    if path == os.path.expanduser("~") or re.fullmatch(HOMES, path):
        return HOME, ""
    if found := _GAS_TOWN.search(path):
        return found[1], ""
    if name in _CHECKOUTS:
        # Under a project's hidden folder it is a scratch copy. Otherwise the folder above names it.
        above = path.partition("/.")[0] if "/." in path else path.rpartition("/")[0]
        if above.count("/") != 1 and above and (own := _own_name(above.rpartition("/")[2], above))[0] != HOME:
            return own
    return name.lstrip("-") or UNKNOWN, path


def _told_apart(name: str, folders: set[str]) -> dict[str, str]:
    """Longer names for folders of one name that are not one project."""
    if len(folders) < 2:
        return {}
    repositories: dict[str, list[str]] = defaultdict(list)
    for folder in sorted(folders):
        # One that is gone, or on another machine, is taken for a moved or second clone, if the name is rare.
        place = re.sub(f"^(?:{HOMES})", "~", folder).lower()
        repositories[_repository(folder) or (place if name.lower() in _COMMON else "")].append(folder)
    repositories.pop("", None)
    if len(repositories) < 2:
        return {}
    parents = {key: same[0].split("/")[-2::-1] for key, same in repositories.items()}
    shown = {}
    for key, own in parents.items():
        others = {part for other, parts in parents.items() if other != key for part in parts}
        mark = next((part for part in own if part not in others), "/".join(reversed(own)))
        shown.update(dict.fromkeys(repositories[key], f"{mark}/{name}"))
    return shown


def _repository(folder: str) -> str:
    """What its clones have in common, or "" if there is no repository there now."""
    with suppress(OSError, SourceError), open_regular(os.path.join(folder, ".git", "config")) as file:
        if origin := _ORIGIN.search(file.read(1 << 16).decode(errors="replace")):
            return origin[1].lower()
    return os.path.realpath(folder) if os.path.isdir(os.path.join(folder, ".git")) else ""
