"""Ties lessons to guards: the one that was added for each, or else the one to offer."""

import os
from collections.abc import Sequence
from pathlib import Path

from debriefd.core.checkout import worktree_of
from debriefd.guards import files as guard_files
from debriefd.guards.certain import certain_guards
from debriefd.guards.engine.guard import Guard
from debriefd.guards.engine.places import named
from debriefd.guards.in_force import Filed
from debriefd.outputs.phrasing import from_home
from debriefd.reflect.lesson import Lesson


def with_guards(lessons: list[Lesson]) -> list[Lesson]:
    """The same lessons, each with its `guard` or its `offer`. Those of their projects' files count too."""
    guards = [each.guard for each in guards_of(lessons)]
    for lesson in lessons:
        offers = certain_for(lesson) if lesson.cause.verdict != "none" else []
        lesson.guard = next((guard for guard in guards if _serves(guard, lesson, offers)), None)
        lesson.offer = offers[0] if offers and not lesson.guard else None
    return lessons


def guards_of(lessons: Sequence[Lesson]) -> list[Filed]:
    """The user's, and those of the lessons' projects."""
    roots = sorted(filter(os.path.isabs, {each.record.root for each in lessons}))
    files = {guard_files.user_file(): "", **{guard_files.project_file(root): root for root in roots}}
    return [
        Filed(guard, file, root) for file, root in files.items() for guard in guard_files.read(file).guards
    ]


def _serves(guard: Guard, lesson: Lesson, offers: Sequence[Guard]) -> bool:
    names = (lesson.id, *(entry.key for entry in lesson.entries))
    if guard.finding and any(name.startswith(guard.finding) for name in names):
        return True
    does_as_much = any({*offer.forbid} <= {*guard.forbid} for offer in offers)
    return does_as_much and (
        not guard.projects or any(named(each, guard.projects) for each in _projects_of(lesson))
    )


def certain_for(lesson: Lesson) -> list[Guard]:
    rules = (lesson.cause.quoted if lesson.cause.verdict != "absent" else "", lesson.text)
    return [for_lesson(guard, lesson) for guard in next(filter(None, map(certain_guards, rules)), [])]


def for_lesson(guard: Guard, lesson: Lesson) -> Guard:
    """A rule of the user's own file holds everywhere, and a project's in that project."""
    file = lesson.cause.file
    projects = () if is_users_own(file) else _projects_of(lesson)
    source = source_of(file, lesson.cause.line) if lesson.cause.line else ""
    return guard._replace(projects=projects, finding=lesson.id, source=source)


def is_users_own(file: str) -> bool:
    """Agents keep those in a hidden folder of the home folder."""
    return from_home(file).startswith("~/.") and "worktree" not in file


def source_of(file: str, line: int) -> str:
    top = None if is_users_own(file) else worktree_of(os.path.dirname(file))
    return f"{Path(file).relative_to(top) if top else from_home(file)}:{line}"


def _projects_of(lesson: Lesson) -> tuple[str, ...]:
    return tuple(name for name in lesson.projects if not name.startswith("skill "))
