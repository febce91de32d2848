"""Ties lessons to guards: the one that was added for each, or else the one to offer."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from debriefd.core.checkout import worktree_of
from debriefd.guards.engine.guard import Guard
from debriefd.guards.engine.places import named
from debriefd.guards.files import Filed, guards_for
from debriefd.outputs.phrasing import from_home
from debriefd.reflect.lesson import Lesson
from debriefd.reflect.words import plain

# Rivals that are libraries, or that are run for other ends too, are not here.
_RIVALS = (
    "uv pip pip3 poetry pipenv conda pdm",
    "pnpm npm yarn bun npx bunx",
    "vitest jest mocha",
    "ruff black flake8 pylint isort",
    "biome eslint prettier oxlint",
    "mypy pyright",
    "podman docker",
    "gradle maven mvn",
    "python3 python",
)
_COMMANDS = {"pip": "pip install", "pip3": "pip install", "maven": "mvn"}
_HEDGE = re.compile(
    r"\b(?:prefer\w*|avoid|if|when|where|unless|except|but|only|sometimes|usually|ci|legacy|test|publish)\b"
)
_AGAINST = re.compile(
    r"\b(?:dont|do not|never|not|no|instead of|rather than|over)(?: ever)?"
    r"(?: (?:use|using|run|running|call|with))?"
    r"(?: (?:the|plain|bare|raw))? $"
)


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
    return guards_for(*sorted({each.record.root for each in lessons}), strict=False)


def _serves(guard: Guard, lesson: Lesson, offers: Sequence[Guard]) -> bool:
    names = (lesson.id, *(entry.key for entry in lesson.entries))
    if guard.finding and any(name.startswith(guard.finding) for name in names):
        return True
    does_as_much = any({*offer.forbid} <= {*guard.forbid} for offer in offers)
    is_there = not guard.projects or any(named(each, guard.projects) for each in _projects_of(lesson))
    return does_as_much and is_there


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


def certain_guards(rule: str) -> list[Guard]:
    """With no model: for a rule that names one program in place of another, and makes no exception."""
    text = plain(rule)
    found = []
    for family in () if _HEDGE.search(text) else _RIVALS:
        named = list(re.finditer(rf"(?<![^\s/])(?<!uv )({family.replace(' ', '|')})(?![^\s/])", text))
        unwanted: list[str] = []
        end = -1
        for each in named:
            # A refusal reaches the whole of a list, as in "never npm, yarn or bun".
            is_listed = end >= 0 and text[end : each.start()].strip() in ("/", "or", "nor")
            is_listed |= 0 <= end == each.start() - 1 and text.startswith((" or ", " nor "), each.end())
            end = each.end() if is_listed or _AGAINST.search(text, 0, each.start()) else -1
            unwanted += [each[0]] if end >= 0 and each[0] not in unwanted else []
        wanted = next((each[0] for each in named if each[0] not in unwanted), "")
        if wanted and unwanted:
            commands = dict.fromkeys(_COMMANDS.get(tool, tool) for tool in unwanted)
            say = f"Use {wanted}, not {' or '.join(unwanted)}."
            found.append(Guard(f"use-{wanted}", forbid=tuple(commands), say=say))
    return found
