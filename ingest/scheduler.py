"""Decides what to read and write up next, and commits what each job comes to.

It has no loop and no timers of its own: whoever calls `step` and gives it a clock drives it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, get_args

from debriefd.core.deadlines import NEVER, Deadlines
from debriefd.core.logs import logger
from debriefd.core.text import epoch
from debriefd.hooks import signals
from debriefd.ingest.catalog import Catalog
from debriefd.ingest.jobs import Done, Failure, Job, JobRunner, Read, WriteUp
from debriefd.ingest.pool import Pool
from debriefd.ingest.waits import Waits
from debriefd.outputs.notifications.notifier import FRESH, Notifier
from debriefd.outputs.outbox import RETRY, Outbox
from debriefd.processors.standing import Tick
from debriefd.sources.base import Entry
from debriefd.store import retention
from debriefd.store.database import Corrupt
from debriefd.store.ledger import Ledger
from debriefd.store.records import Advance, StreamRow, WrittenUp

REPORTS = "reports"
_CHUNK = 8 << 20
_INLINE = 1 << 20
"""A live session with no more than this unread is read at once, in this process."""
_CROWD = 50
_ROUND = 100
"""Jobs after which the workers are let run dry. While any of them reads, the write-ahead log only grows."""
_DEATHS = 3
"""Workers that may die on one record before it is set aside."""

Queue = Literal["inline", "live", "closing", "backlog"]
"""Where a changed stream waits to be read, the most urgent first.

`inline` is read in this process, and the others by workers. `live` goes before any write-up. `closing` is due
to be written up, so it is read as if nothing more will come, for what its source has held back.
"""


@dataclass(slots=True)
class _Unread:
    queue: Queue
    entry: Entry
    """The transcript, as it was when it last changed."""
    deaths: int = 0
    """Workers that have died on it. After the first, it is read one record at a time."""


class Scheduler:
    def __init__(self, catalog: Catalog, ledger: Ledger, pool: Pool, notifier: Notifier) -> None:
        self.catalog, self.ledger, self.pool, self.notifier = catalog, ledger, pool, notifier
        self.config, self.health, self.clock = catalog.config, catalog.health, catalog.clock
        self.store = store = catalog.store
        self.outbox = Outbox(store, notifier, self.health)
        self.wary = False
        """The last run ended badly, perhaps on a record: leave what is unread to the workers."""
        self.written = 0
        """The sessions written up so far."""
        self._runner = JobRunner(self.config, store, catalog.fingerprint, resident=True)
        self._waits = Waits(self.catalog, notifier)
        self._unread: dict[int, _Unread] = {}
        """A stream that is here, and not in its queue, is being read."""
        self._queues: dict[Queue, dict[int, None]] = {queue: {} for queue in get_args(Queue)}
        self._write_ups = Deadlines[int]()
        """When each session with news will count as idle."""
        self._batch = self._in_round = 0
        self._ledger_stamp: object = None
        for row in store.unwritten():
            if row.written < row.revision:
                self._touch(row)
            elif (session := store.session_of(row)) and self._write_ups.get(session.id) is None:
                self._write_ups.set(session.id, self.clock())  # Only its plain tables are missing.
        # To purge a session again would list every report at every start.
        held = {f"{who.agent}:{who.id}" for who, _, stream in store.digests() if stream is None}
        self._purged = {
            name for name in self.catalog.exclusions.forgotten - held if not store.family(*name.split(":", 1))
        }
        self.obey_ledger()

    @property
    def backlog(self) -> int:
        return len(self._unread) + len(self.catalog.changed) + len(self.catalog.preparing)

    @property
    def history(self) -> int:
        """The transcripts that are left to the workers, as against a live session's last lines."""
        return len(self._unread) - len(self._queues["inline"]) + len(self.catalog.preparing)

    @property
    def is_writing(self) -> bool:
        return bool(self._being_written_up()) or self._write_ups.next <= self.clock()

    @property
    def busy(self) -> bool:
        """Whether there is work that needs no more time to pass."""
        return bool(self.backlog or self.pool.running()) or self._write_ups.next <= self.clock()

    def wait(self) -> float:
        """Seconds until `step` next has something to do, unless a file changes or a worker answers."""
        if self.outbox.more or self.catalog.preparing or any(map(self._can_change, self.catalog.changed)):
            return 0
        now, write_up = self.clock(), self._write_ups.next
        due = write_up if write_up > now or self._has_room() else NEVER
        return max(0.0, min(due, self.notifier.next_due, self._waits.next_due) - now)

    def step(self) -> None:
        """After an exception, make a new scheduler: this one may be ahead of the store."""
        self._take_changes()
        here = [self._start(stream, _INLINE) for stream in sorted(self._queues["inline"])]
        self._commit([(job, self._runner.run(job)) for job in here])
        self._commit(self.pool.collect())
        self._start_reads("live", self.pool.has_room)
        self._start_write_ups()
        self._start_reads("closing", self._has_room)
        self._start_reads("backlog", self._has_room)
        self.outbox.deliver(has_backlog=bool(self.history), idle=not self.busy)
        self.notifier.step()
        self.catalog.prepare()
        if not self.busy:
            self.wary = False
            self._batch += 1

    def woke(self) -> None:
        self.notifier.wake()
        self._waits.look_at_all()

    def obey_ledger(self) -> None:
        """Carry out `debriefd forget`, which leaves its request in the ledger."""
        if (stamp := self.ledger.stamp()) == self._ledger_stamp:
            return
        forgotten = self.catalog.exclusions.forgotten = self.ledger.forgotten()
        if names := forgotten - self._purged:
            if not self._being_written_up().isdisjoint(self.store.streams_named(names)):
                return  # Its files are still to come.
            self._unfollow(retention.purge(self.config, self.store, names))
        self._ledger_stamp, self._purged = stamp, forgotten

    # What is outstanding.

    def _can_change(self, stream: int) -> bool:
        """A stream that is being read takes no change: that waits in the catalog."""
        return stream not in self._unread or stream in self._queues[self._unread[stream].queue]

    def _is_unread(self, stream: int) -> bool:
        return stream in self._unread or stream in self.catalog.changed

    def _enqueue(self, stream: int, queue: Queue, entry: Entry) -> None:
        before = self._drop(stream)
        self._unread[stream] = _Unread(queue, entry, before.deaths if before else 0)
        self._queues[queue][stream] = None

    def _read_on(self, stream: int, deaths: int) -> None:
        """A read stopped at its limit, or must be done again."""
        unread = self._unread[stream]
        unread.deaths = deaths
        self._enqueue(stream, "live" if unread.queue == "inline" else unread.queue, unread.entry)

    def _drop(self, stream: int) -> _Unread | None:
        if unread := self._unread.pop(stream, None):
            self._queues[unread.queue].pop(stream, None)
        return unread

    def _unfollow(self, rows: list[StreamRow]) -> None:
        for row in rows:
            self.catalog.drop(row.path)
            self._waits.is_over(row)
            self._drop(row.id)

    def _take_changes(self) -> None:
        changed = self.catalog.changed
        # So many changes at once are a copied folder or a first start, whatever their times say.
        crowd = len(changed) > _CROWD
        for stream, entry in sorted(changed.items(), key=lambda item: -item[1].mtime):
            if self._can_change(stream):
                del changed[stream]
                live = self.clock() - entry.mtime <= FRESH and not crowd
                self._enqueue(stream, self._live_queue(stream, entry) if live else "backlog", entry)
        for stream, entry in self._waits.due(self._can_change):
            self._enqueue(stream, self._live_queue(stream, entry), entry)

    def _live_queue(self, stream: int, entry: Entry) -> Queue:
        """It is left to a worker if reading it here could hold up the others, or kill us."""
        row, unread = self.store.stream(stream), self._unread.get(stream)
        # A first read looks at the project's folder, which can block for as long as a dialog is open.
        if self.wary or (unread and unread.deaths) or not (row and row.stamp):
            return "live"
        is_small = row.resumes(self.catalog.fingerprint) and entry.size - row.size <= _INLINE
        return "inline" if is_small else "live"

    def _touch(self, row: StreamRow, not_before: float = 0) -> None:
        """Note activity in a stream, which keeps its whole session awake."""
        if session := self.store.session_of(row):
            active = min(max(row.active, session.active), self.clock())
            due = max(active + self.config.daemon.idle_after.total_seconds(), not_before)
            self._write_ups.set(session.id, max(due, self._write_ups.get(session.id) or 0))

    def _touch_if_unwritten(self, row: StreamRow) -> None:
        session = self.store.session_of(row)
        family = self.store.family(session.agent, session.name) if session else []
        if any(each.written < each.revision or each.stale for each in family):
            self._touch(row)

    # Starting jobs.

    def _has_room(self) -> bool:
        if not self.pool.running():
            self._in_round = 0
        return self._in_round < _ROUND and self.pool.has_room()

    def _being_written_up(self) -> set[int]:
        return {job.stream for job in self.pool.running() if isinstance(job, WriteUp) or job.write_up}

    def _start(self, stream: int, limit: int) -> Read:
        unread = self._unread[stream]
        del self._queues[unread.queue][stream]
        tick, limit = Tick(self.clock(), self.notifier.woke), 1 if unread.deaths else limit
        final, skip = unread.queue == "closing", unread.deaths > _DEATHS
        return Read(stream, unread.entry.size, limit, tick, final, skip)

    def _start_reads(self, queue: Queue, has_room: Callable[[], bool]) -> None:
        while has_room() and (stream := next(iter(self._queues[queue]), None)):
            job, unread = self._start(stream, _CHUNK), self._unread[stream]
            idle = unread.entry.mtime + self.config.daemon.idle_after.total_seconds() <= self.clock()
            row = self.store.stream(stream) if idle and job.size < job.limit and not unread.deaths else None
            if row and not row.revision and self.store.is_alone(row):
                job.final, job.write_up = True, WriteUp(stream, self._batch)
            self._in_round += 1
            self.pool.submit(job)

    def _start_write_ups(self) -> None:
        now = self.clock()
        while self._has_room() and (session := self._write_ups.pop(now)):
            if session in self._being_written_up():
                self._write_ups.set(session, now + 1)
                continue
            row = self.store.stream(session)
            family = self.store.family(row.agent, row.name) if row else []
            # A read that is under way will make the session due again when it is committed.
            if not family or any(self._is_unread(each.id) for each in family):
                continue
            held = [each for each in family if each.held]
            for each in held:
                self._enqueue(each.id, "closing", Entry(each.path, each.size, each.active, each.stamp))
            if not held:
                self._in_round += 1
                self.pool.submit(WriteUp(session, self._batch))

    # Committing them.

    def _commit(self, ended: list[tuple[Job, Done | None]]) -> None:
        if not ended:
            return
        with self.store.transaction():
            for job, done in ended:
                if isinstance(done, Failure) and done.cause == "corrupt":
                    raise Corrupt
                if (row := self.store.stream(job.stream)) is None:
                    self._drop(job.stream)
                elif isinstance(job, Read) and row.id not in self._unread:
                    self._touch_if_unwritten(row)  # Its session was excluded while it was being read.
                elif isinstance(done, Advance):
                    self._advanced(row, done)
                elif isinstance(done, WrittenUp) or isinstance(job, WriteUp):
                    self._write_up_ended(row, done)
                else:
                    self._read_failed(row, done)

    def _advanced(self, row: StreamRow, done: Advance) -> None:
        entry, deaths = self._unread[row.id].entry, self._unread[row.id].deaths
        active = min(entry.mtime, self.clock())
        done.is_news |= entry.stamp != row.stamp
        self.store.advance(row.id, entry, active, self.catalog.fingerprint, done)
        if done.effects.items:
            self.outbox.posted()
        if done.is_news:
            self._touch(row._replace(active=active))
        else:
            self._touch_if_unwritten(row)
        if not (done.more or row.parent):
            self._waits.was_read(row, done.facts.standing)
        if self.clock() - active <= FRESH:
            self._waits.was_active(row, done)
        for allowance in done.allowances:
            signals.leave_allowance(self.config.data_dir, row.agent, allowance)
        if self.clock() - epoch(done.typed_at) <= FRESH:
            self.notifier.user_is_back()
        if done.problem:
            self.health.warn(row.path, done.problem)
        else:
            self.health.clear(row.path)
        if set_aside := deaths > _DEATHS:
            logger().warning(f"{row.path}: a record kept killing the reader, and was set aside")
        if done.more:  # Until the record that kills is found, the next one is read alone too.
            self._read_on(row.id, 0 if set_aside else min(deaths, 1))
        else:
            self._drop(row.id)
        # If a line or a sub-agent has come meanwhile, the session is written up again when that is read.
        if done.written and self.store.is_alone(row) and not self._is_unread(row.id):
            self._write_ups.cancel(row.id)
            self._write_up_ended(row, done.written)

    def _read_failed(self, row: StreamRow, failure: Failure | None) -> None:
        deaths = self._unread[row.id].deaths
        if failure is None:
            self._read_on(row.id, deaths)
        elif failure.cause == "died" and deaths <= _DEATHS:
            self._read_on(row.id, deaths + 1)
        elif failure.cause == "damaged" and row.resumable:
            self.store.invalidate(row.id)
            self._read_on(row.id, deaths)
        elif failure.cause == "excluded":
            # What was stored before the session came to an excluded folder stays, and is written up.
            self.catalog.exclusions.note(row.identity, self.ledger)
            self._unfollow(streams := [row] if row.parent else self.store.family(row.agent, row.name))
            for each in streams:
                (self.store.release if row.revision and each.revision else self.store.remove)(each.id)
            self._touch_if_unwritten(row)
        else:
            # What was read before is still written up. The rest is tried again at each sweep.
            self._drop(row.id)
            self.catalog.retry(row.path)
            if self.catalog.entry_of(row):
                self.health.warn(row.path, failure.message)
            self.store.release(row.id)
            self._touch_if_unwritten(row)

    def _write_up_ended(self, row: StreamRow, done: WrittenUp | Failure | None) -> None:
        if done is None:
            self._touch(row)
        elif isinstance(done, Failure):
            self.health.warn(f"report on {row.name}", done.message)
            for each in self.store.family(row.agent, row.name) if done.cause == "damaged" else ():
                self.store.invalidate(each.id)
                self.catalog.retry(each.path)
            self._touch(row, self.clock() + 60 * RETRY)
        else:
            self.health.clear(f"report on {row.name}")
            self.store.post(row.id, done.effects)
            if done.effects.items:
                self.outbox.posted()
            if done.problem:
                self.health.warn(REPORTS, done.problem)
                self._touch(row, self.clock() + self.outbox.patience(REPORTS))
                return
            if done.has_report:
                self.health.clear(REPORTS)
                self.written += 1
            self.store.wrote_up(row.id, done)
