"""What an agent's module must provide: where its transcripts are, and how to read on in one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from debriefd.core.events import Event
from debriefd.core.rows import Rows
from debriefd.sources.hooks import Allowance

Warn = Callable[[str, str], None]
"""Takes a path and what is wrong with it, as a sentence for the user."""


class SourceError(Exception):
    """A transcript cannot be read now. The message gives the cause, without the path."""


class Rewritten(Exception):
    """What the cursor stands on has changed: the stream must be read again from its start."""


class Entry(NamedTuple):
    """A transcript as a listing shows it, known without parsing it."""

    path: str
    size: int
    mtime: float
    stamp: str
    """Changes whenever there may be more to read."""


@dataclass(frozen=True, slots=True)
class Identity:
    agent: str
    id: str
    """The session's full id, or a sub-agent's own. Masked, like any string from a transcript."""
    parent: str = ""
    """For a sub-agent, the id of the session (or of the sub-agent) that started it."""
    cwd: str = ""
    started: str = ""
    """When this file was begun. Of two that share history, the earlier is the original."""
    call: str = ""
    """For a sub-agent, the key of the call that started it, if its own files say."""


@dataclass(slots=True)
class Tally:
    """Running totals that are not worth an event each. A read adds to the one it is given."""

    records: int = 0
    first: str = ""
    last: str = ""
    skipped: dict[str, int] = field(default_factory=dict)
    """Records that could not be read, by reason."""
    unknown: dict[str, int] = field(default_factory=dict)
    """Records of types that we do not know, by type."""
    hooks: dict[str, int] = field(default_factory=dict)
    tokens: dict[str, int] = field(default_factory=dict)
    """`input` (uncached), `output` (with reasoning), `cache_read` and `cache_write`."""

    def saw(self, time: str) -> None:
        if time > self.last:
            self.last = time
        if time < self.first or not self.first:
            self.first = time or self.first


def add(totals: dict[str, int], name: str, amount: int = 1) -> None:
    """Add to one of a tally's totals. Names come from transcripts, so their number is bounded."""
    if amount:
        name = name if name in totals or len(totals) < 50 else "others"
        totals[name] = totals.get(name, 0) + amount


@dataclass(slots=True)
class Reading:
    """One read: what is asked for, and where the source puts what it finds."""

    rows: Rows
    """State that grows. Name a source's tables `source.…`."""
    tally: Tally
    limit: int = 8 << 20
    """Stop once about this many bytes are read. With 1, read exactly one record."""
    final: bool = False
    """Nothing more is expected: at the end, also yield what was held back for being unfinished."""
    full: bool = False
    """Mask text but do not cut it."""
    start: int = 0
    """The `offset` of an event to skip ahead to. What depends on the records before it is missed."""
    skip: bool = False
    """The next record kills the process: count it as skipped, unparsed."""
    events: list[Event] = field(default_factory=list)
    allowances: dict[str, Allowance] = field(default_factory=dict)
    """By window, the last that was read. They are the account's, and so no events of the session."""
    more: bool = False
    """Set by the source: it stopped at the limit, not at the end."""
    held: bool = False
    """Set by the source: a final read would yield more than this one did."""


class Source(ABC):
    """One agent's transcripts. They are only ever read."""

    agent: ClassVar[str]
    title: ClassVar[str]

    @abstractmethod
    def default_roots(self) -> list[Path]:
        """Where this agent keeps its history, going by the environment."""

    @abstractmethod
    def scan(self, root: Path, warn: Warn) -> Iterable[Entry]:
        """Every transcript under `root`, sub-agents' too. Runs twice a minute, so it must be cheap."""

    def prepare(self, root: Path) -> bool:
        """Do a moment's worth of what would make the next scan slow, and say whether none is left."""
        return True

    @abstractmethod
    def stat(self, path: str) -> Entry | None:
        """The transcript's entry as of now, or None if it is gone. Runs each second on active ones."""

    @abstractmethod
    def touched(self, root: Path, file: str, warn: Warn) -> Iterable[Entry]:
        """The transcripts that a change to `file`, somewhere under `root`, may have grown."""

    def supersedes(self, entry: Entry, other: Entry) -> bool:
        """Of two copies of one session, whether to follow `entry` rather than `other`."""
        return entry.mtime > other.mtime

    def watched(self, root: Path) -> list[tuple[Path, bool]]:
        """The folders whose file events matter, each with whether its subfolders' do."""
        return [(root, True)]

    @abstractmethod
    def recognises(self, path: str) -> bool:
        """Whether what is at `path`, wherever that is, is one of this agent's transcripts by content."""

    @abstractmethod
    def identify(self, path: str) -> Identity | None:
        """Whose transcript this is, or None if it is too young to say."""

    @abstractmethod
    def children(self, path: str, identity: Identity) -> Iterable[str]:
        """The paths of this session's sub-agents' transcripts, theirs included."""

    @abstractmethod
    def read(self, path: str, cursor: Any | None, reading: Reading) -> Any:
        """Add to `reading` what follows `cursor`, and return the next cursor.

        A cursor is small, can be pickled, and holds no unmasked text. The one passed in may be
        changed. Raises `Rewritten`, `SourceError` or `OSError`.
        """
