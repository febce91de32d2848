"""Ties reflection's findings to guards: the one that was added for each, or else the one to offer."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from debriefd.core.checkout import worktree_of
from debriefd.guards import files as guard_files
from debriefd.guards.certain import certain_guards
from debriefd.guards.engine.guard import Guard
from debriefd.guards.engine.places import named
from debriefd.reflect.report.text import from_home
from debriefd.reflect.report.topics import Topic


def with_guards(topics: Iterable[Topic], roots: Iterable[str] = ()) -> list[Topic]:
    """`roots` are the folders of the topics' projects, whose guards count too."""
    files = [guard_files.user_file(), *map(guard_files.project_file, filter(os.path.isabs, set(roots)))]
    guards = [guard for file in files for guard in guard_files.read(file).guards]
    return [_with_guard(topic, guards) for topic in topics]


def _with_guard(topic: Topic, guards: Sequence[Guard]) -> Topic:
    offers = certain_for(topic) if topic.cause.verdict != "none" else []
    for guard in guards:
        is_its_own = guard.finding and any(entry.key.startswith(guard.finding) for entry in topic.entries)
        reaches = not guard.projects or any(named(each, guard.projects) for each in _projects_of(topic))
        does_as_much = reaches and any({*offer.forbid} <= {*guard.forbid} for offer in offers)
        if is_its_own or does_as_much:
            return replace(topic, guard=guard)
    return replace(topic, offer=offers[0]) if offers else topic


def certain_for(topic: Topic) -> list[Guard]:
    rules = (topic.cause.quoted, topic.cause.rule, topic.subject)
    return [for_finding(guard, topic) for guard in next(filter(None, map(certain_guards, rules)), [])]


def for_finding(guard: Guard, topic: Topic) -> Guard:
    """A rule of the user's own file holds everywhere, and a project's in that project."""
    file = topic.cause.file
    projects = () if is_users_own(file) else _projects_of(topic)
    source = source_of(file, topic.cause.line) if topic.cause.line else ""
    return guard._replace(projects=projects, finding=topic.id, source=source)


def is_users_own(file: str) -> bool:
    """Agents keep those in a hidden folder of the home folder."""
    return from_home(file).startswith("~/.") and "worktree" not in file


def source_of(file: str, line: int) -> str:
    top = None if is_users_own(file) else worktree_of(os.path.dirname(file))
    return f"{Path(file).relative_to(top) if top else from_home(file)}:{line}"


def _projects_of(topic: Topic) -> tuple[str, ...]:
    return tuple(dict.fromkeys(e.context for e in topic.entries if not e.context.startswith("skill ")))
