"""What goes into the store, and what comes out of it."""

from dataclasses import dataclass, field
from typing import NamedTuple

import orjson

from debriefd.processors.base import Facts
from debriefd.sources.base import Identity, Tally


class StreamRow(NamedTuple):
    id: int
    agent: str
    name: str
    parent: str
    cwd: str
    started: str
    call: str
    root: str
    path: str
    stamp: str
    size: int
    active: float
    fingerprint: str
    revision: int
    written: int
    held: int
    resumable: int
    expired: int
    facts: bytes
    tally: bytes

    def resumes(self, fingerprint: str) -> bool:
        """Whether code with this fingerprint can go on from the stored state."""
        return bool(self.resumable) and self.fingerprint == fingerprint

    @property
    def identity(self) -> Identity:
        return Identity(self.agent, self.name, self.parent, self.cwd, self.started, self.call)


class Letter(NamedTuple):
    """An effect that waits in the outbox."""

    kind: str
    time: str
    data: bytes


@dataclass(slots=True)
class Effects:
    letters: list[Letter] = field(default_factory=list)
    alerts: list[tuple[str, str, bytes]] = field(default_factory=list)
    """For `watch` and the hook: key, time and JSON."""


@dataclass(slots=True)
class Advance:
    """All that one read changes. It is committed whole or not at all."""

    restarted: bool
    more: bool
    held: bool
    checkpoint: bytes | None
    """None sheds the derived state."""
    rows: list[tuple[str, str, int | bytes | None]]
    events: bytes | None
    facts: bytes
    tally: bytes
    effects: Effects
    typed_at: str
    """The time of the last message from the user in it."""
    problem: str


def facts_of(row: StreamRow) -> Facts:
    return Facts(**orjson.loads(row.facts))


def tally_of(row: StreamRow) -> Tally:
    return Tally(**orjson.loads(row.tally))
