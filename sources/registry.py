"""The agents that we read. A new one is a module beside this and a row here."""

from functools import cache
from importlib import import_module

from debriefd.sources.base import Source

_CLASSES = {"claude": "ClaudeSource", "codex": "CodexSource", "opencode": "OpenCodeSource"}
AGENTS = tuple(_CLASSES)


@cache
def source_for(agent: str) -> Source:
    """The agent's source, imported on first use."""
    source: Source = getattr(import_module(f"debriefd.sources.{agent}.source"), _CLASSES[agent])()
    return source


def recognise(path: str) -> Source | None:
    """The source whose transcript is at `path`, going by its content."""
    return next((source for source in map(source_for, AGENTS) if source.recognises(path)), None)
