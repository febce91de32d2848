"""Follows the work that an agent has left running, to tell whether the end of its turn is a wait."""

from dataclasses import dataclass, field

from debriefd.sources.rows import remember
from debriefd.sources.text import digest, epoch

_AGENT_LIFE = 3600
"""Seconds. A sub-agent that dies with its client is never heard of again."""


@dataclass(slots=True)
class Jobs:
    """Work in the background, whose end will wake the agent. Each is known by a digest of its id."""

    agents: dict[str, str] = field(default_factory=dict)
    """When each sub-agent or teammate was last set to work."""
    others: dict[str, str] = field(default_factory=dict)
    """Commands, monitors and timers since the last prompt. An older one is likely a server."""
    due: bool = False
    """One has ended, and the agent is about to be told."""

    def launched(self, name: str, time: str, *, agent: bool) -> None:
        remember(self.agents if agent else self.others, digest(name), time, 30)

    def ended(self, name: str) -> None:
        self.agents.pop(digest(name), None)
        self.others.pop(digest(name), None)

    def pending(self, time: str) -> bool:
        alive = any(epoch(time) - epoch(at) < _AGENT_LIFE for at in self.agents.values())
        return alive or self.due or bool(self.others)
