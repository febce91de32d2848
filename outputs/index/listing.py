"""Which sessions there are to analyse."""

import os
from dataclasses import dataclass
from pathlib import Path

from debriefd.config import Config
from debriefd.ingest.listing import Listed, list_sessions
from debriefd.outputs.index.writer import Indexed
from debriefd.sources.base import Warn
from debriefd.sources.projects import project_of
from debriefd.sources.registry import AGENTS
from debriefd.store.exclusions import Exclusions
from debriefd.store.ledger import Ledger


@dataclass(frozen=True)
class Filter:
    agent: str
    min_bytes: int
    index: Path | None
    """Leave out what this index holds."""
    cwd: Path | None = None


def _root(folder: str) -> str:
    return project_of(folder).root if folder else ""


def history(config: Config) -> dict[str, int]:
    """How many sessions each agent has here, if it has any."""
    return {agent: count for agent in AGENTS if (count := len(list_sessions(config, [agent])))}


def listing(config: Config, wanted: Filter, warn: Warn) -> list[Listed]:
    """Largest first. Raises `Problem` if the index cannot be read."""
    with Ledger.if_any(config.data_dir) as ledger:
        exclusions = Exclusions(config, ledger)
        indexed = Indexed(wanted.index, ledger) if wanted.index else None
    found = [
        each
        for each in list_sessions(config, [wanted.agent], warn)
        if each.entry.size >= wanted.min_bytes
        and each.identity not in exclusions
        and not (indexed and indexed.holds(wanted.agent, each.identity.id, each.entry.path))
    ]
    if wanted.cwd:
        folders = _in_project({each.identity.cwd for each in found}, wanted.cwd)
        found = [each for each in found if each.identity.cwd in folders]
    return sorted(found, key=lambda each: (-each.entry.size, each.entry.path))


def _in_project(folders: set[str], project: Path) -> set[str]:
    """Those of `folders` that are in the project, or in any worktree of its repository."""
    names = {os.path.abspath(project), os.path.realpath(project)}
    roots = names | set(map(_root, names))
    return {
        folder
        for folder in folders
        if _root(folder) in roots or any(Path(folder).is_relative_to(root) for root in roots)
    }
