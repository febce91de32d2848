"""The work that is outstanding: streams to read, and sessions to write up."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from debriefd.core.deadlines import Deadlines
from debriefd.ingest.catalog import Catalog
from debriefd.sources.base import Entry
from debriefd.store.records import StreamRow

# Where each stream stands between changing and being read. `TRANSITIONS` has every way to move.


class Stage(Enum):
    AT_REST = auto()
    INLINE = auto()
    """To be read at once, in this process."""
    LIVE = auto()
    """To be read by a worker, before any write-up."""
    BACKLOG = auto()
    """To be read by a worker that has nothing else to do."""
    CLOSING = auto()
    """To be read by a worker as if nothing more will come, before it is written up."""
    READING_LIVE = auto()
    READING_BACKLOG = auto()
    READING_CLOSING = auto()


class Signal(Enum):
    APPENDED = auto()
    """A live session has a little more."""
    GREW = auto()
    """A live session has more, and reading it here could hold up the others, or kill us."""
    FOUND = auto()
    """History has changed."""
    WENT_IDLE = auto()
    """It is due to be written up, but its source has held something back."""
    STARTED = auto()
    UNFINISHED = auto()
    """A read stopped at its limit, or must be done again."""
    ENDED = auto()
    """A read reached the end or failed, or the stream is gone."""


_CHANGES = {Signal.APPENDED: Stage.INLINE, Signal.GREW: Stage.LIVE, Signal.FOUND: Stage.BACKLOG}
_ENDS = {Signal.ENDED: Stage.AT_REST}
# A stream that is being read takes no change: that waits in the catalog.
TRANSITIONS: dict[Stage, dict[Signal, Stage]] = {
    Stage.AT_REST: {**_CHANGES, Signal.WENT_IDLE: Stage.CLOSING, **_ENDS},
    Stage.INLINE: {**_CHANGES, Signal.STARTED: Stage.READING_LIVE, **_ENDS},
    Stage.LIVE: {**_CHANGES, Signal.STARTED: Stage.READING_LIVE, **_ENDS},
    Stage.BACKLOG: {**_CHANGES, Signal.STARTED: Stage.READING_BACKLOG, **_ENDS},
    Stage.CLOSING: {**_CHANGES, Signal.STARTED: Stage.READING_CLOSING, **_ENDS},
    Stage.READING_LIVE: {Signal.UNFINISHED: Stage.LIVE, **_ENDS},
    Stage.READING_BACKLOG: {Signal.UNFINISHED: Stage.BACKLOG, **_ENDS},
    Stage.READING_CLOSING: {Signal.UNFINISHED: Stage.CLOSING, **_ENDS},
}


@dataclass(frozen=True, slots=True)
class State:
    stage: Stage = Stage.AT_REST
    entry: Entry = Entry("", 0, 0, "")
    """The transcript, as it was when it last changed."""
    deaths: int = 0
    """Workers that have died on it. After the first, it is read one record at a time."""


class Streams:
    """Every stream's state. One at rest takes no memory."""

    def __init__(self) -> None:
        self._states: dict[int, State] = {}
        self._queues: dict[Stage, dict[int, None]] = {stage: {} for stage in Stage}

    def __len__(self) -> int:
        return len(self._states)

    def __getitem__(self, stream: int) -> State:
        return self._states.get(stream) or State()

    def at(self, stage: Stage) -> Iterator[int]:
        """In the order that they came to it."""
        return iter(self._queues[stage])

    def count(self, stage: Stage) -> int:
        return len(self._queues[stage])

    def can_change(self, stream: int) -> bool:
        return Signal.FOUND in TRANSITIONS[self[stream].stage]

    def move(
        self, stream: int, signal: Signal, entry: Entry | None = None, deaths: int | None = None
    ) -> None:
        state = self[stream]
        stage = TRANSITIONS[state.stage][signal]
        self._queues[state.stage].pop(stream, None)
        if stage is Stage.AT_REST:
            self._states.pop(stream, None)
            return
        self._queues[stage][stream] = None
        self._states[stream] = State(stage, entry or state.entry, state.deaths if deaths is None else deaths)


class Agenda:
    def __init__(self, catalog: Catalog) -> None:
        self.catalog, self.store, self.clock = catalog, catalog.store, catalog.clock
        self.streams = Streams()
        self.write_ups = Deadlines[int]()
        """When each session with news will count as idle."""
        for row in self.store.unwritten():
            if row.written < row.revision:
                self.touch(row)
            elif (session := self.store.session_of(row)) and self.write_ups.get(session.id) is None:
                self.write_ups.set(session.id, self.clock())  # Only its plain tables are missing.

    def is_unread(self, stream: int) -> bool:
        return self.streams[stream].stage is not Stage.AT_REST or stream in self.catalog.changed

    def touch(self, row: StreamRow, not_before: float = 0) -> None:
        """Note activity in a stream, which keeps its whole session awake."""
        if session := self.store.session_of(row):
            active = min(max(row.active, session.active), self.clock())
            due = max(active + self.catalog.config.daemon.idle_after.total_seconds(), not_before)
            self.write_ups.set(session.id, max(due, self.write_ups.get(session.id) or 0))

    def touch_if_unwritten(self, row: StreamRow) -> None:
        session = self.store.session_of(row)
        family = self.store.family(session.agent, session.name) if session else []
        if any(map(self.store.is_unwritten, family)):
            self.touch(row)
