"""Codex's variables, folders, wordings and instructions."""

import os
import re
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from debriefd.sources.client import Client, Wordings, folder_from
from debriefd.sources.instructions import Files, Loading, SkillFile, Workplace, existing, skill_files

# The sessions that Codex has open here. It holds a lock on a file for each, and removes that as it quits.

_LOCKS = Path("/proc/locks")


def open_sessions(folder: Path) -> dict[str, bool]:
    """Where the system lists no locks, only a file's removal shows its session's end."""
    files = {file.stem: file.stat() for file in (folder / "thread-writer-locks").glob("[!.]*.lock")}
    if not (files and _LOCKS.exists()):
        return dict.fromkeys(files, False)
    holders = _holders(frozenset((session, each.st_ino, each.st_ctime) for session, each in files.items()))
    return {session: False for session, pid in holders.items() if os.path.exists(f"/proc/{pid}")}


@lru_cache(maxsize=1)
def _holders(files: frozenset[tuple[str, int, float]]) -> dict[str, str]:
    """Trying a lock could keep Codex from taking it. The system's list is slow to read, hence the cache."""
    held = {int(inode): pid for pid, inode in re.findall(r" (\d+) \w+:\w+:(\d+) ", _LOCKS.read_text())}
    return {session: held[inode] for session, inode, _ in files if inode in held}


# Which instruction files Codex loads.

_NAMES = ("AGENTS.override.md", "AGENTS.md")
_BUDGET = 32 << 10


def loading(home: Path, place: Workplace, files: Files) -> Loading:
    """One file a folder, from the root down, until their bytes together reach a limit."""
    settings: dict[str, Any] = {}
    for folder in (home, *(folder / ".codex" for folder in reversed(place.folders))):
        with suppress(tomllib.TOMLDecodeError, RecursionError):
            settings |= tomllib.loads(files.text(folder / "config.toml"))
    fallbacks, budget = settings.get("project_doc_fallback_filenames"), settings.get("project_doc_max_bytes")
    names = [*_NAMES, *(map(str, fallbacks) if isinstance(fallbacks, list) else ())]
    left = budget = budget if isinstance(budget, int) else _BUDGET

    found = {folder: existing(files, (folder / name for name in names)) for folder in place.folders}
    project = [paths[0] for paths in found.values() if paths]
    personal = existing(files, (home / name for name in _NAMES))
    last_lines = {}
    for path in reversed(project):
        data = files.text(path).encode()
        if len(data) > left:
            last_lines[path] = data[: max(left, 0)].count(b"\n")
        left -= len(data)
    note = (
        f"Codex reads only the first {budget:,} bytes of a project's instructions"
        " (`project_doc_max_bytes`), and these are longer: keep what matters near the top."
    )
    return Loading(
        [*project, *personal[:1]],
        (found[place.root] or [place.root / "AGENTS.md"])[0] if place.root else None,
        (personal or [home / "AGENTS.md"])[0],
        skipped=[path for paths in (*found.values(), personal) for path in paths[1:]],
        last_lines=last_lines,
        notes=dict.fromkeys(last_lines, note),
    )


class CodexClient(Client):
    resume_command = "codex resume {id}"
    folder_variables = ("CODEX_HOME",)
    instruction_names = ("AGENTS.md",)
    worktree_pattern = r"/\.codex/worktrees/[^/]+/([^/]+)"
    wordings = Wordings(no_text=("failed to find (?:expected lines|context)",))
    joins_instructions = True

    def loading(self, place: Workplace, files: Files) -> Loading:

        return loading(place.home or config_folder(), place, files)

    def open_sessions(self) -> dict[str, bool]:

        return open_sessions(config_folder())

    def mcp_servers(self) -> tuple[Path, str]:
        return config_folder() / "config.toml", "mcp_servers"

    def skill_files(self, plugin: Sequence[str], name: str, roots: Sequence[Path]) -> list[SkillFile]:
        folders = [root / folder for root in roots for folder in (".agents", ".codex")]
        return skill_files([*folders, Path.home() / ".agents", config_folder()], plugin, name)


def config_folder() -> Path:
    return folder_from("CODEX_HOME", ".codex")
