"""The work that is outstanding: streams to read, and sessions to write up."""

from debriefd.daemon.deadlines import Deadlines
from debriefd.daemon.follow.catalog import Catalog
from debriefd.daemon.follow.stages import Stage, Streams
from debriefd.daemon.storage.records import StreamRow


class Agenda:
    def __init__(self, catalog: Catalog) -> None:
        self.catalog, self.store, self.clock = catalog, catalog.store, catalog.clock
        self.streams = Streams()
        self.write_ups = Deadlines[int]()
        """When each session with news will count as idle."""
        for row in self.store.unwritten():
            self.touch(row)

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
