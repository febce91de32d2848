"""The agents that we read. A new one is a package beside this and a row here.

The package has a `source.py` and a `client.py` (see `base.py`), and perhaps a `hook.py` (see `hooks.py`).
Each is imported on first use: the hook comes through here, and must start fast.
"""

import os
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from debriefd.sources.base import Client, Source
    from debriefd.sources.hooks import Hooks

# Each package, and how its classes' names begin. The first stands in for an agent that is not known.
_PACKAGES = {
    "claude": "Claude",
    "codex": "Codex",
    "opencode": "OpenCode",
    "copilot": "Copilot",
    "pi": "Pi",
}
AGENTS = tuple(_PACKAGES)


@cache
def _part(agent: str, module: str, kind: str) -> Any:
    return getattr(import_module(f"debriefd.sources.{agent}.{module}"), _PACKAGES[agent] + kind)()


def source_for(agent: str) -> "Source":
    return cast("Source", _part(agent, "source", "Source"))


def client_for(agent: str) -> "Client":
    return cast("Client", _part(agent, "client", "Client"))


def clients() -> list["Client"]:
    return [client_for(agent) for agent in AGENTS]


def hook_readers() -> Iterator[tuple[str, "Hooks"]]:
    """The agents whose hooks have a form of their own."""
    for agent in AGENTS:
        if find_spec(f"debriefd.sources.{agent}.hook"):
            yield agent, _part(agent, "hook", "Hooks")


def recognise(path: str) -> "Source | None":
    """The source whose transcript is at `path`, going by its content."""
    return next((source for source in map(source_for, AGENTS) if source.recognises(path)), None)


def live_session() -> str:
    """The id of the session whose agent ran this command, if one did."""
    return next(filter(None, (os.environ.get(client.session_variable) for client in clients())), "")
