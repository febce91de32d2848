"""The guards that follow from a rule with no model: one program in place of another."""

import re

from debriefd.guards.engine.guard import Guard
from debriefd.reflect.causes.plain_text import plain
from debriefd.reflect.causes.tools import choices_in

# Rivals that are libraries, or that are run for other ends too, are not here.
_PROGRAMS = frozenset(
    "pip poetry pipenv conda pdm uv pnpm npm yarn bun npx bunx jest vitest mocha black flake8 pylint isort"
    " ruff biome eslint prettier oxlint mypy pyright podman docker gradle mvn python".split()
)
_COMMANDS = {"pip": "pip install", "pip3": "pip install", "maven": "mvn"}
_HEDGE = re.compile(
    r"\b(?:prefer\w*|avoid|if|when|where|unless|except|but|only|sometimes|usually|ci|legacy|test|publish)\b"
)


def certain_guards(rule: str) -> list[Guard]:
    """For a rule that names both programs, and makes no exception."""
    text = plain(rule)
    found = []
    for choice in () if _HEDGE.search(text) else choices_in(text):
        commands = dict.fromkeys(
            _COMMANDS.get(tool, tool) for tool in choice.unwanted if tool in _PROGRAMS or tool in _COMMANDS
        )
        if choice.wanted and commands:
            say = f"Use {choice.wanted}, not {' or '.join(choice.unwanted)}."
            found.append(Guard(f"use-{choice.wanted}", forbid=tuple(commands), say=say))
    return found
