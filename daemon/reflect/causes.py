"""From log entries to groups and their causes."""

import os
from collections import Counter
from collections.abc import Sequence

from debriefd.daemon.config import Config
from debriefd.daemon.llm.base import Model
from debriefd.daemon.projects import project_of
from debriefd.daemon.reflect.history import History
from debriefd.daemon.reflect.instructions import Library
from debriefd.processors.causes.groups import Place, find_groups
from debriefd.processors.causes.types import Remark, Tracing

__all__ = ["Tracing", "trace"]

METHOD = "word matching against the instruction files and a catalogue of common expectations"


def trace(
    remarks: Sequence[Remark], config: Config, model: Model | None = None, embeddings: bool = False
) -> Tracing:
    """Group `remarks` by subject, and find each group's cause. Every remark is in exactly one group."""
    library = Library(config)
    places = _places(remarks, library)
    groups = find_groups(places)
    history = History()
    return Tracing(tuple(map(history.dated, groups)), METHOD, tuple(library.warnings))


def _places(remarks: Sequence[Remark], library: Library) -> list[Place]:
    here = _working_project()
    by_context: dict[str, list[Remark]] = {}
    for remark in remarks:
        by_context.setdefault(remark.context, []).append(remark)
    places: list[Place] = []
    for context, members in by_context.items():
        counts = Counter(remark.root for remark in members if remark.root)
        roots = [root for root, _ in counts.most_common() if os.path.isdir(root)]
        if context.startswith("skill "):
            name = context.removeprefix("skill ").strip()
            places.append((library.for_skill(name, roots or list(here.values())), members))
            continue
        # Two projects may have one name. A remark whose folder is unknown or gone goes with the likeliest.
        usual = roots[0] if roots else here.get(context, "")
        by_root: dict[str, list[Remark]] = {}
        for remark in members:
            by_root.setdefault(remark.root if remark.root in roots else usual, []).append(remark)
        places += [(library.for_project(root), together) for root, together in by_root.items()]
    return places


def _working_project() -> dict[str, str]:
    """The working directory's project: its folder by its name."""
    try:
        project = project_of(os.getcwd())
    except OSError:
        return {}
    return {project.name: project.root}
