"""From log entries to groups and their causes."""

from collections.abc import Sequence

from debriefd.daemon.config import Config
from debriefd.daemon.llm.base import Model
from debriefd.daemon.reflect.assisted import Opinion, consult
from debriefd.daemon.reflect.history import History
from debriefd.daemon.reflect.instructions import Library
from debriefd.daemon.reflect.places import places
from debriefd.processors.causes.groups import find_groups
from debriefd.processors.causes.judged import groups_of
from debriefd.processors.causes.types import Remark, Tracing

__all__ = ["Tracing", "trace"]

METHOD = "word matching against the instruction files and a catalogue of common expectations"


def trace(remarks: Sequence[Remark], config: Config, model: Model | None = None) -> Tracing:
    """Group `remarks` by subject, and find each group's cause. Every remark is in exactly one group."""
    library = Library(config)
    projects = places(remarks, library)
    opinion = consult(model, projects) if model else Opinion()
    judged = {remark for one in opinion.judged for remark in one.remarks}
    rest = [(shelf, [remark for remark in members if remark not in judged]) for shelf, members in projects]
    groups = sorted([*groups_of(opinion.judged), *find_groups(rest)], key=lambda one: one.remarks[0].number)

    method = METHOD
    if model and judged:
        method = f"{model.name}, with what it cites checked against the files"
        if others := len(remarks) - len(judged):
            method += f"; for {others} of {len(remarks)} entries, {METHOD}"
    return Tracing(tuple(map(History().dated, groups)), method, (*library.warnings, *opinion.warnings))
