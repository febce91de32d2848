"""Gives the sessions of deleted worktrees back to their projects."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from debriefd.reflect.errors.notes import SessionNotes
from debriefd.sources.projects import is_tool_worktree


def with_project_roots(sessions: Sequence[SessionNotes]) -> list[SessionNotes]:
    """Where only a project's name is known, the root is the usual one of that name, or else the name."""
    unplaced = set(filter(is_tool_worktree, {each.root for each in sessions}))
    counts = Counter((each.project, each.root) for each in sessions if each.root not in unplaced)
    usual = dict(place for place, _ in reversed(counts.most_common()))
    return [
        replace(each, root=usual.get(each.project, each.project)) if each.root in unplaced else each
        for each in sessions
    ]
