"""The guards that follow from a rule with no model: one program in place of another."""

import re

from debriefd.guards.engine.guard import Guard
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


def certain_guards(rule: str) -> list[Guard]:
    """For a rule that names both programs, and makes no exception."""
    text = plain(rule)
    found = []
    for family in () if _HEDGE.search(text) else _RIVALS:
        named = list(re.finditer(rf"(?<![^\s/])(?<!uv )({family.replace(' ', '|')})(?![^\s/])", text))
        unwanted: list[str] = []
        end = -1
        for each in named:
            # A refusal reaches the whole of a list, as in "never npm, yarn or bun".
            is_listed = end >= 0 and text[end : each.start()].strip() in ("/", "or", "nor")
            is_listed |= (
                end >= 0 and end + 1 == each.start() and text[each.end() :].startswith((" or ", " nor "))
            )
            end = each.end() if is_listed or _AGAINST.search(text, 0, each.start()) else -1
            unwanted += [each[0]] if end >= 0 and each[0] not in unwanted else []
        wanted = next((each[0] for each in named if each[0] not in unwanted), "")
        if wanted and unwanted:
            commands = dict.fromkeys(_COMMANDS.get(tool, tool) for tool in unwanted)
            say = f"Use {wanted}, not {' or '.join(unwanted)}."
            found.append(Guard(f"use-{wanted}", forbid=tuple(commands), say=say))
    return found
