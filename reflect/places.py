"""Sorts the log's entries by project, and gives each project its instructions."""

import os
from collections import Counter
from collections.abc import Sequence
from functools import cache

from debriefd.reflect.causes.groups import Place
from debriefd.reflect.causes.types import Remark
from debriefd.reflect.instruction_files import may_be_folder
from debriefd.reflect.instructions import Library, skill_of
from debriefd.sources.projects import ProjectFacts, project_of


def places(remarks: Sequence[Remark], library: Library) -> list[Place]:
    """One place a project. An entry made during a skill is in its project's, if that is known."""
    here = _working_project()
    project, is_there = cache(project_of), cache(may_be_folder)
    by_name: dict[str, list[Remark]] = {}
    for remark in remarks:
        name = project(remark.root).name if skill_of(remark) and remark.root else remark.context
        by_name.setdefault(name, []).append(remark)
    found: list[Place] = []
    for name, members in by_name.items():
        roots = [root for root, _ in Counter(one.root for one in members if one.root).most_common()]
        if not roots and skill_of(members[0]):
            found.append((library.for_project("", members, skills_in=here.root), members))
            continue
        # Two projects may have one name. A remark whose folder is unknown or gone goes with the likeliest.
        usual = [*filter(is_there, roots), *([here.root] if here.name == name else []), *roots, ""][0]
        by_root: dict[str, list[Remark]] = {}
        for remark in members:
            by_root.setdefault(remark.root if is_there(remark.root) else usual, []).append(remark)
        found += [(library.for_project(root, own, name), own) for root, own in by_root.items()]
    return found


def _working_project() -> ProjectFacts:
    try:
        return project_of(os.getcwd())
    except OSError:
        return ProjectFacts("", "", [])
