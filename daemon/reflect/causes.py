"""From log entries to groups and their causes."""

import os
from collections import Counter
from collections.abc import Sequence

from debriefd.daemon.config import Config
from debriefd.daemon.llm.base import Model
from debriefd.daemon.reflect.assisted import Opinion, consult
from debriefd.daemon.reflect.history import History
from debriefd.daemon.reflect.instructions import Library
from debriefd.daemon.repo.projects import project_of
from debriefd.processors.causes.groups import Place, find_groups
from debriefd.processors.causes.judged import groups_of
from debriefd.processors.causes.types import Remark, Tracing

__all__ = ["Tracing", "trace"]

METHOD = "word matching against the instruction files and a catalogue of common expectations"


def trace(remarks: Sequence[Remark], config: Config, model: Model | None = None) -> Tracing:
    """Group `remarks` by subject, and find each group's cause. Every remark is in exactly one group."""
    library = Library(config)
    places = _places(remarks, library)
    opinion = consult(model, places) if model else Opinion()
    judged = {remark for one in opinion.judged for remark in one.remarks}
    rest = [(shelf, [remark for remark in members if remark not in judged]) for shelf, members in places]
    groups = sorted([*groups_of(opinion.judged), *find_groups(rest)], key=lambda one: one.remarks[0].number)

    method = METHOD
    if model and judged:
        method = f"{model.name}, with what it cites checked against the files"
        if others := len(remarks) - len(judged):
            method += f"; for {others} of {len(remarks)} entries, {METHOD}"
    return Tracing(tuple(map(History().dated, groups)), method, (*library.warnings, *opinion.warnings))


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
            places.append((library.for_skill(name, roots, list(here.values())), members))
            continue
        # Two projects may have one name. A remark whose folder is unknown or gone goes with the likeliest.
        usual = roots[0] if roots else here.get(context, "")
        by_root: dict[str, list[Remark]] = {}
        for remark in members:
            by_root.setdefault(remark.root if remark.root in roots else usual, []).append(remark)
        for root, together in by_root.items():
            begun = sorted({remark.cwd for remark in together if remark.root == root})
            places.append((library.for_project(root, begun), together))
    return places


def _working_project() -> dict[str, str]:
    """The working directory's project: its folder by its name."""
    try:
        project = project_of(os.getcwd())
    except OSError:
        return {}
    return {project.name: project.root}
