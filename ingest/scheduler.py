"""Decides what to read and write up next.

It has no loop and no timers of its own: whoever calls `step` and gives it a clock drives it.
"""

from collections.abc import Callable

from debriefd.config import Config
from debriefd.core.deadlines import NEVER
from debriefd.core.logs import Health
from debriefd.ingest.agenda import Agenda, Signal, Stage
from debriefd.ingest.catalog import Catalog
from debriefd.ingest.committer import DEATHS, Committer
from debriefd.ingest.jobs import Done, Job, JobRunner, Read, ReadAndWriteUp, WriteUp
from debriefd.ingest.pool import Pool
from debriefd.ingest.waits import Waits
from debriefd.outputs.notifications.notifier import FRESH, Notifier
from debriefd.outputs.outbox import Outbox
from debriefd.processors.standing import Tick
from debriefd.sources.base import Entry
from debriefd.store import retention
from debriefd.store.ledger import Ledger
from debriefd.store.records import StreamRow
from debriefd.store.writer import Store

_CHUNK = 8 << 20
_INLINE = 1 << 20
"""A live session with no more than this unread is read at once, in this process."""
_CROWD = 50
_ROUND = 100
"""Jobs after which the workers are let run dry. While any of them reads, the write-ahead log only grows."""


class Scheduler:
    def __init__(
        self,
        config: Config,
        store: Store,
        ledger: Ledger,
        pool: Pool,
        notifier: Notifier,
        health: Health,
        fingerprint: str,
        clock: Callable[[], float],
    ) -> None:
        self.config, self.store, self.ledger, self.pool = config, store, ledger, pool
        self.notifier, self.health, self.clock = notifier, health, clock
        self.catalog = Catalog(config, store, ledger, health, fingerprint, clock)
        self.outbox = Outbox(config, store, ledger, notifier, health, clock)
        self.wary = False
        """The last run ended badly, perhaps on a record: leave what is unread to the workers."""
        self._runner = JobRunner(config, store, fingerprint, resident=True)
        self._agenda = Agenda(self.catalog)
        self._streams, self._write_ups = self._agenda.streams, self._agenda.write_ups
        self._waits = Waits(self.catalog, notifier)
        self._committer = Committer(self._agenda, self._waits, self.outbox, fingerprint)
        self._batch = self._in_round = 0
        self._ledger_stamp: object = None
        # To purge a session again would list every report at every start.
        held = {f"{who.agent}:{who.id}" for who, _, stream in store.digests() if stream is None}
        self._purged = {
            name for name in self.catalog.exclusions.forgotten - held if not store.family(*name.split(":", 1))
        }
        self.obey_ledger()

    @property
    def written(self) -> int:
        """The sessions written up so far."""
        return self._committer.written

    @property
    def backlog(self) -> int:
        return len(self._streams) + len(self.catalog.changed) + len(self.catalog.preparing)

    @property
    def history(self) -> int:
        """The transcripts that are left to the workers, as against a live session's last lines."""
        return len(self._streams) - self._streams.count(Stage.INLINE) + len(self.catalog.preparing)

    @property
    def is_writing(self) -> bool:
        return bool(self._being_written_up()) or self._write_ups.next <= self.clock()

    @property
    def busy(self) -> bool:
        """Whether there is work that needs no more time to pass."""
        return bool(self.backlog or self.pool.running()) or self._write_ups.next <= self.clock()

    def wait(self) -> float:
        """Seconds until `step` next has something to do, unless a file changes or a worker answers."""
        catalog = self.catalog
        if self.outbox.more or catalog.preparing or any(map(self._streams.can_change, catalog.changed)):
            return 0
        now, write_up = self.clock(), self._write_ups.next
        due = write_up if write_up > now or self._has_room() else NEVER
        return max(0.0, min(due, self.notifier.next_due, self._waits.next_due) - now)

    def step(self) -> None:
        """After an exception, make a new scheduler: this one may be ahead of the store."""
        self._take_changes()
        for stream, entry in self._waits.due(self._streams.can_change):
            self._streams.move(stream, self._growth(stream, entry), entry)
        self._committer.commit([self._read_here(each) for each in sorted(self._streams.at(Stage.INLINE))])
        self._committer.commit(self.pool.collect())
        self._start_reads(Stage.LIVE)
        self._start_write_ups()
        self._start_reads(Stage.CLOSING)
        self._start_reads(Stage.BACKLOG)
        self.outbox.deliver(has_backlog=bool(self.history), idle=not self.busy)
        self.notifier.step()
        self.catalog.prepare()
        if not self.busy:
            self.wary = False
            self._batch += 1

    def _read_here(self, stream: int) -> tuple[Job, Done | None]:
        self._streams.move(stream, Signal.STARTED)
        job = Read(stream, _INLINE, self._tick())
        return job, self._runner.run(job)

    def _take_changes(self) -> None:
        changed = self.catalog.changed
        # So many changes at once are a copied folder or a first start, whatever their times say.
        crowd = len(changed) > _CROWD
        for stream, entry in sorted(changed.items(), key=lambda item: -item[1].mtime):
            if self._streams.can_change(stream):
                del changed[stream]
                live = self.clock() - entry.mtime <= FRESH and not crowd
                self._streams.move(stream, self._growth(stream, entry) if live else Signal.FOUND, entry)

    def woke(self) -> None:
        self.notifier.wake()
        self._waits.look_at_all()

    def _tick(self) -> Tick:
        return Tick(self.clock(), self.notifier.woke)

    def _growth(self, stream: int, entry: Entry) -> Signal:
        row = self.store.stream(stream)
        # A first read looks at the project's folder, which can block for as long as a dialog is open.
        if self.wary or self._streams[stream].deaths or not (row and row.stamp):
            return Signal.GREW
        is_small = row.resumes(self._runner.fingerprint) and entry.size - row.size <= _INLINE
        return Signal.APPENDED if is_small else Signal.GREW

    def _has_room(self) -> bool:
        if not self.pool.running():
            self._in_round = 0
        return self._in_round < _ROUND and self.pool.has_room()

    def _start_reads(self, stage: Stage) -> None:
        has_room = self.pool.has_room if stage is Stage.LIVE else self._has_room
        while has_room() and (stream := next(self._streams.at(stage), None)):
            self._in_round += 1
            state = self._streams[stream]
            self._streams.move(stream, Signal.STARTED)
            if not state.deaths and self._can_do_both(stream, state.entry):
                self.pool.submit(ReadAndWriteUp(stream, _CHUNK, state.entry.size, self._batch, self._tick()))
            else:
                limit = 1 if state.deaths else _CHUNK
                self.pool.submit(
                    Read(stream, limit, self._tick(), stage is Stage.CLOSING, state.deaths > DEATHS)
                )

    def _can_do_both(self, stream: int, entry: Entry) -> bool:
        idle = entry.mtime + self.config.daemon.idle_after.total_seconds() <= self.clock()
        row = self.store.stream(stream) if idle and entry.size < _CHUNK else None
        return bool(row and not row.revision and self.store.is_alone(row))

    def _being_written_up(self) -> set[int]:
        return {job.stream for job in self.pool.running() if not isinstance(job, Read)}

    def _start_write_ups(self) -> None:
        now = self.clock()
        while self._has_room() and (session := self._write_ups.pop(now)):
            if session in self._being_written_up():
                self._write_ups.set(session, now + 1)
                continue
            row = self.store.stream(session)
            family = self.store.family(row.agent, row.name) if row else []
            # A read that is under way will make the session due again when it is committed.
            if not family or any(self._agenda.is_unread(each.id) for each in family):
                continue
            held = [each for each in family if each.held]
            for each in held:
                self._streams.move(each.id, Signal.WENT_IDLE, _entry_of(each))
            if not held:
                self._in_round += 1
                self.pool.submit(WriteUp(session, self._batch))

    def obey_ledger(self) -> None:
        """Carry out `debriefd forget`, which leaves its request in the ledger."""
        if (stamp := self.ledger.stamp()) == self._ledger_stamp:
            return
        forgotten = self.catalog.exclusions.forgotten = self.ledger.forgotten()
        if names := forgotten - self._purged:
            if not self._being_written_up().isdisjoint(self.store.streams_named(names)):
                return  # Its files are still to come.
            self._committer.unfollow(retention.purge(self.config, self.store, names))
        self._ledger_stamp, self._purged = stamp, forgotten


def _entry_of(row: StreamRow) -> Entry:
    return Entry(row.path, row.size, row.active, row.stamp)
