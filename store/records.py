"""What goes into the store, and what comes out of it."""

from dataclasses import dataclass, field
from typing import NamedTuple

import orjson

from debriefd.processors.base import Facts
from debriefd.processors.tables import FindingRow, Mark, Tables
from debriefd.sources.base import Identity, Tally
from debriefd.sources.hooks import Allowance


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
    stale: int

    def resumes(self, fingerprint: str) -> bool:
        """Whether code with this fingerprint can go on from the stored state."""
        return bool(self.resumable) and self.fingerprint == fingerprint

    @property
    def identity(self) -> Identity:
        return Identity(self.agent, self.name, self.parent, self.cwd, self.started, self.call)


class OutboxItem(NamedTuple):
    """An effect that waits in the outbox."""

    kind: str
    time: str
    data: bytes


@dataclass(slots=True)
class Effects:
    items: list[OutboxItem] = field(default_factory=list)
    alerts: list[tuple[str, str, bytes]] = field(default_factory=list)
    """For `watch` and the hook: key, time and JSON."""


@dataclass(slots=True)
class Advance:
    """All that one read changes. It is committed whole or not at all."""

    restarted: bool
    replayed: bool
    """It restarted only because our code has changed: the transcript has lost nothing."""
    more: bool
    held: bool
    checkpoint: bytes | None
    """None drops the derived state."""
    rows: list[tuple[str, str, int | bytes | None]]
    events: bytes | None
    facts: Facts
    tally: Tally
    tables: Tables
    folders: set[str]
    effects: Effects
    typed_at: str
    """The time of the last message from the user in it."""
    problem: str
    allowances: list[Allowance]
    spent: tuple[float, float]
    """Dollars, by the session and today, before this read. Each is 0 unless it has a budget."""
    is_news: bool
    """False if only time has passed, which calls for no new write-up."""
    written: "WrittenUp | None" = None
    """The write-up, if the same job did it."""


class Rebuilt(NamedTuple):
    """A stream's rows in the plain tables, made from its whole history."""

    facts: Facts
    tally: Tally
    tables: Tables
    folders: set[str]


@dataclass(slots=True)
class WrittenUp:
    """All that one write-up changes. The mappings are by stream."""

    effects: Effects
    conclusions: bytes = b""
    digest: bytes = b""
    findings: list[FindingRow] = field(default_factory=list)
    marks: dict[int, Mark] = field(default_factory=dict)
    """By the key of a response."""
    problem: str = ""
    """Why an output is missing. The others were written, and the write-up is due again."""
    has_report: bool = False
    """A session in which the agent never replied has none."""
    revisions: dict[int, int] = field(default_factory=dict)
    repacked: dict[int, list[bytes]] = field(default_factory=dict)
    rebuilt: dict[int, Rebuilt] = field(default_factory=dict)
    spare_snapshots: dict[int, list[int]] = field(default_factory=dict)
    """The revisions of those that hold nothing that the others lack."""


class Total(NamedTuple):
    """How much of one thing a session had, less what it copied."""

    stream: int
    session: str
    project: str | None
    kind: str
    """correction, interruption, pause (a wait for the user) or rule (a proven one)."""
    rule: str
    amount: int
    seconds: int


def facts_of(row: StreamRow) -> Facts:
    return Facts(**orjson.loads(row.facts))


def tally_of(row: StreamRow) -> Tally:
    return Tally(**orjson.loads(row.tally))
