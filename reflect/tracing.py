"""From log entries to groups and their causes."""

from collections.abc import Mapping, Sequence

from debriefd.config import Config
from debriefd.reflect.causes.groups import find_groups
from debriefd.reflect.causes.judged import Ruling, groups_of
from debriefd.reflect.causes.types import Remark, Tracing
from debriefd.reflect.history import History
from debriefd.reflect.instructions import Library
from debriefd.reflect.places import places

__all__ = ["Tracing", "trace"]

METHOD = "word matching against the instruction files and a catalogue of common expectations"


def trace(
    remarks: Sequence[Remark], config: Config, rulings: Mapping[int, Ruling] | None = None, model: str = ""
) -> Tracing:
    """Group `remarks` by subject, and find each group's cause. Every remark is in exactly one group.

    `rulings` are what `model` said, by remark's number. Word matching takes the remarks that have none.
    """
    library = Library(config)
    projects = places(remarks, library)
    groups = list(groups_of(projects, rulings or {}))
    judged = {remark.number for group in groups for remark in group.remarks}
    groups += find_groups(
        (shelf, [one for one in own if one.number not in judged]) for shelf, own in projects
    )
    groups.sort(key=lambda group: group.remarks[0].number)

    method = METHOD if model else f"{METHOD}; a model would find more (see `debriefd setup`)"
    if model and (judged or not remarks):
        method = f"{model}, with what it cites checked against the files"
        if others := len(remarks) - len(judged):
            method += f"; for {others} of {len(remarks)} entries, {METHOD}"
    return Tracing(tuple(map(History().dated, groups)), method, tuple(library.warnings))
