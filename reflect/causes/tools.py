"""Choices between tools that do the same job: "use uv, not pip"."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mode

from debriefd.reflect.causes.plain_text import LONGEST, terms

RIVALS = (
    "uv pip pip3 poetry pipenv conda pdm",
    "pnpm npm yarn bun npx bunx deno",
    "rg ripgrep grep",
    "pytest unittest",
    "vitest jest mocha",
    "ruff black flake8 pylint isort",
    "biome eslint prettier oxlint",
    "mypy pyright",
    "playwright cypress puppeteer selenium",
    "podman docker",
    "gradle maven mvn",
    "httpx requests aiohttp",
    "polars pandas",
    "python3 python",
    "jj git",
)
# These say nothing of a choice unless a rival is named beside them.
_EVERYDAY = frozenset("black requests git python docker grep playwright puppeteer".split())
_FAMILY = {tool: family for family in RIVALS for tool in family.split()}
_TOOL = re.compile(rf"(?<!\S)(?<!uv )({'|'.join(_FAMILY)})(?![^\s/])")
_USING = r"(use|using|used|run|running|ran|call|calling|with)"
_AGAINST = re.compile(
    rf"\b((dont|do not|never|not|stop|avoid|shouldnt)( ever| to| be)?( {_USING})?|instead of( {_USING})?"
    rf"|rather than|over|no more|(why|you)( \w+){{0,3}} (used|ran)|why did you {_USING}"
    r"|(why (are|do) you|youre|you are|you keep)( \w+)? (using|running))"
    r"( (the|plain|bare|raw))?( \S+ (or|nor))? $"
)
_FOR = re.compile(r"\b(use|uses|using|prefer|always|only|said|with|via|is|its|an?|on|to)( the)? $")
_ASKED = re.compile(r"\b(use|uses|prefer|(we|were|are|be) using|i said|switch to|package manager( is)?) $")
_OCCASIONS = {
    "AskUserQuestion": "When you have a question for the user",
    "request_user_input": "When you have a question for the user",
    "TodoWrite": "To keep track of a task with several steps",
    "WebSearch": "When you need facts that are not in the repository",
    "WebFetch": "To read a web page",
    "apply_patch": "To edit a file",
}
"""Agents' own tools, as they spell them, and what each is for."""
_BY_NAME = re.compile(
    r"\b(?:use|try (?:again\W+)?with|be using)\s+(?:the\s+|our\s+)?(?P<tick>[`\"/])?(?P<name>[a-z][\w-]*\w)"
    r"(?![\w/(-]|\.\w)[`\"]?(?P<kind>\s+(?:tool|skill|mcp|cli|command|plugin|script)\b)?",
    re.I,
)
_NAME_LIKE = re.compile(r"[a-z][A-Z]|\w[-_]\w")
_REFUSED = re.compile(r"\b(don['’]?t|(?<!why )not|never|why (did|do|would) (you|we))( \w+)? $", re.I)


@dataclass(frozen=True)
class Choice:
    family: str
    """One of RIVALS; empty for a tool that is known only from being asked for by name."""
    wanted: str = ""
    unwanted: tuple[str, ...] = ()

    def agrees(self, other: "Choice") -> bool:
        if self.family != other.family or self.contradicts(other):
            return False
        return bool(self.wanted and self.wanted == other.wanted) or bool({*self.unwanted} & {*other.unwanted})

    def contradicts(self, other: "Choice") -> bool:
        return self.wanted in other.unwanted or other.wanted in self.unwanted

    @property
    def lacks_occasion(self) -> bool:
        """Only the user knows what the tool is for."""
        return not self.family and self.wanted not in _OCCASIONS

    @property
    def rule(self) -> str:
        banned = " or ".join(f"`{tool}`" for tool in self.unwanted)
        if not self.wanted:
            return f"Never use {banned}."
        if self.wanted in _OCCASIONS:
            return f"{_OCCASIONS[self.wanted]}, use `{self.wanted}`."
        if not self.family:
            return f"Use `{self.wanted}` wherever it applies, without waiting to be told."
        return f"Use `{self.wanted}`, never {banned}." if banned else f"Always use `{self.wanted}`."

    @property
    def subject(self) -> str:
        banned = " or ".join(self.unwanted)
        if not self.wanted:
            return f"Not using {banned}"
        return f"Using {self.wanted}, not {banned}" if banned else f"Using {self.wanted}"


def asked_for(text: str) -> list[str]:
    """What `text`, as written, says to use, if it looks like the name of a tool and not like a word."""
    text = text[:LONGEST]
    return [
        match["name"]
        for match in _BY_NAME.finditer(text)
        if match["tick"] or match["kind"] or _NAME_LIKE.search(match["name"])
        if terms(match["name"]) and not _REFUSED.search(text[: match.start()])
    ]


def name_key(name: str) -> str:
    """The same for the ways in which people type one name."""
    return re.sub(r"[\W_]", "", name.lower()).removesuffix("s")


def spelling(typed: Sequence[str]) -> str:
    """Of the ways in which one name was typed: the agent's own, if it is its tool, or else the commonest."""
    return next((name for name in _OCCASIONS if name_key(name) == name_key(typed[0])), mode(typed))


def named_in(text: str) -> set[str]:
    return set(_TOOL.findall(text))


def choices_in(text: str) -> list[Choice]:
    """The choices that `plain` text makes, one a family."""
    found = list(_TOOL.finditer(text))
    choices = []
    for family in dict.fromkeys(_FAMILY[match[0]] for match in found):
        mentions = [
            (match[0], text[max(0, match.start() - 60) : match.start()])
            for match in found
            if _FAMILY[match[0]] == family
        ]
        unwanted = tuple(dict.fromkeys(tool for tool, before in mentions if _AGAINST.search(before)))
        # With its comma gone, "no, uv" reads like "no uv": only a rival that is then asked for settles it.
        first, opening = mentions[0]
        overruled = any(tool != first and _FOR.search(before) for tool, before in mentions)
        if not unwanted and opening == "no " and overruled:
            unwanted = (first,)
        others = [(tool, before) for tool, before in mentions if tool not in unwanted]
        wanted = [tool for tool, before in others if _ASKED.search(before)]
        if unwanted and not wanted:
            wanted = [tool for tool, before in others if _FOR.search(before)] or [tool for tool, _ in others]
        named = {*wanted[:1], *unwanted}
        if len(named) > 1 or named - _EVERYDAY:
            choices.append(Choice(family, wanted[0] if wanted else "", unwanted))
    return choices
