"""Decides what to read and write up next, and commits what comes of it.

It has no loop and no timers of its own: whoever calls `step` and gives it a clock drives it.
"""

from collections.abc import Callable
from dataclasses import replace

from debriefd.daemon.config import Config
from debriefd.daemon.deadlines import NEVER, Deadlines
from debriefd.daemon.delivery.notifier import FRESH, Notifier
from debriefd.daemon.delivery.outbox import RETRY, Outbox
from debriefd.daemon.delivery.outputs.base import Delivery
from debriefd.daemon.follow.catalog import Catalog
from debriefd.daemon.follow.jobs import (
    Done,
    Failure,
    Job,
    JobRunner,
    Read,
    ReadAndWriteUp,
    ReadAndWrittenUp,
    WriteUp,
)
from debriefd.daemon.follow.pool import Pool
from debriefd.daemon.follow.stages import Signal, Stage, Streams
from debriefd.daemon.follow.waits import Waits
from debriefd.daemon.health import Health
from debriefd.daemon.logs import logger
from debriefd.daemon.storage import retention
from debriefd.daemon.storage.database import Corrupt
from debriefd.daemon.storage.ledger import Ledger
from debriefd.daemon.storage.records import Advance, StreamRow, WrittenUp
from debriefd.daemon.storage.writer import Store
from debriefd.processors.states.standing import Tick
from debriefd.sources.base import Entry
from debriefd.sources.registry import source_for
from debriefd.sources.text import epoch

_CHUNK = 8 << 20
_INLINE = 1 << 20
"""A live session with no more than this unread is read at once, in this process."""
_CROWD = 50
_DEATHS = 3
REPORTS = "reports"


def _has_letters(done: Done | None) -> bool:
    parts = (done.read, done.written) if isinstance(done, ReadAndWrittenUp) else (done,)
    return any(isinstance(part, Advance | WrittenUp) and part.effects.letters for part in parts)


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
        self.outbox = Outbox(config, store, Delivery(ledger, notifier, clock), health)
        self.wary = False
        """The last run ended badly, perhaps on a record: leave what is unread to the workers."""
        self.written = 0
        self._runner = JobRunner(config, store, fingerprint, resident=True)
        self._streams = Streams()
        self._write_ups = Deadlines[int]()
        """When each session with news will count as idle."""
        self._waits = Waits(self.catalog, notifier)
        self._batch = 0
        self._ledger_stamp = 0
        for row in store.unwritten():
            self._touch(row)
        # To purge a session again would cost the search index and the verdicts a rebuild at every start.
        self._purged = {
            name for name in self.catalog.unwanted.forgotten if not store.family(*name.split(":", 1))
        }
        self.obey_ledger()

    @property
    def backlog(self) -> int:
        return len(self._streams) + len(self.catalog.changed)

    @property
    def history(self) -> int:
        """The transcripts that are left to the workers, as against a live session's last lines."""
        return len(self._streams) - self._streams.count(Stage.INLINE)

    @property
    def busy(self) -> bool:
        """Whether there is work that needs no more time to pass."""
        return bool(self.backlog or self.pool.running()) or self._write_ups.next <= self.clock()

    def wait(self) -> float:
        """Seconds until `step` next has something to do, unless a file changes or a worker answers."""
        if self.outbox.more or any(map(self._streams.can_change, self.catalog.changed)):
            return 0
        now, write_up = self.clock(), self._write_ups.next
        due = write_up if write_up > now or self.pool.has_room() else NEVER
        return max(0.0, min(due, self.notifier.next_due, self._waits.next_due) - now)

    def step(self) -> None:
        """After an exception, make a new scheduler: this one may be ahead of the store."""
        self._take_changes()
        for stream, entry in self._waits.due(self._streams.can_change):
            self._streams.move(stream, self._growth(stream, entry), entry)
        for stream in sorted(self._streams.at(Stage.INLINE)):
            self._streams.move(stream, Signal.STARTED)
            job = Read(stream, _INLINE, self._tick())
            self._commit([(job, self._runner.run(job))])
        self._commit(self.pool.collect())
        self._start_reads(Stage.LIVE)
        self._start_write_ups()
        self._start_reads(Stage.CLOSING)
        self._start_reads(Stage.BACKLOG)
        self.outbox.deliver(settled=not self.history, idle=not self.busy)
        self.notifier.step()
        if not self.busy:
            self.wary = False
            self._batch += 1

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

    def _start_reads(self, stage: Stage) -> None:
        while self.pool.has_room() and (stream := next(self._streams.at(stage), None)):
            state = self._streams[stream]
            self._streams.move(stream, Signal.STARTED)
            if not state.deaths and self._can_do_both(stream, state.entry):
                self.pool.submit(ReadAndWriteUp(stream, _CHUNK, state.entry.size, self._batch, self._tick()))
            else:
                limit = 1 if state.deaths else _CHUNK
                self.pool.submit(
                    Read(stream, limit, self._tick(), stage is Stage.CLOSING, state.deaths > _DEATHS)
                )

    def _can_do_both(self, stream: int, entry: Entry) -> bool:
        idle = entry.mtime + self.config.daemon.idle_after.total_seconds() <= self.clock()
        row = self.store.stream(stream) if idle and entry.size < _CHUNK else None
        return bool(row and not row.revision and self._is_alone(row))

    def _is_alone(self, row: StreamRow) -> bool:
        return not row.parent and len(self.store.family(row.agent, row.name)) == 1

    def _being_written_up(self) -> set[int]:
        return {job.stream for job in self.pool.running() if not isinstance(job, Read)}

    def _start_write_ups(self) -> None:
        now = self.clock()
        while self.pool.has_room() and (session := self._write_ups.pop(now)):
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
                self._streams.move(each.id, Signal.WENT_IDLE, _entry_of(each))
            if not held:
                self.pool.submit(WriteUp(session, self._batch))

    def _is_unread(self, stream: int) -> bool:
        return self._streams[stream].stage is not Stage.AT_REST or stream in self.catalog.changed

    def _touch(self, row: StreamRow, not_before: float = 0) -> None:
        """Note activity in a stream, which keeps its whole session awake."""
        if session := self.store.session_of(row):
            active = min(max(row.active, session.active), self.clock())
            due = max(active + self.config.daemon.idle_after.total_seconds(), not_before)
            self._write_ups.set(session.id, max(due, self._write_ups.get(session.id) or 0))

    def _commit(self, ended: list[tuple[Job, Done | None]]) -> None:
        if not ended:
            return
        with self.store.transaction():
            for job, done in ended:
                if isinstance(done, Failure) and done.corrupt:
                    raise Corrupt
                row = self.store.stream(job.stream)
                if row is None:
                    self._streams.move(job.stream, Signal.ENDED)
                elif not isinstance(job, WriteUp) and self._streams[row.id].stage is Stage.AT_REST:
                    self._touch_if_unwritten(row)  # Its session was excluded while it was being read.
                elif isinstance(done, ReadAndWrittenUp):
                    self._both_ended(row, done)
                elif isinstance(done, Advance):
                    self._advanced(row, done, final=not isinstance(job, Read) or job.final)
                elif isinstance(done, WrittenUp) or isinstance(job, WriteUp):
                    self._write_up_ended(row, done)
                else:
                    self._read_failed(row, done)
        if any(_has_letters(done) for _, done in ended):
            self.outbox.posted()

    def _both_ended(self, row: StreamRow, done: ReadAndWrittenUp) -> None:
        self._advanced(row, done.read, final=True)
        # If a line or a sub-agent has come meanwhile, the session is written up again when that is read.
        if self._is_alone(row) and not self._is_unread(row.id):
            self._write_ups.cancel(row.id)
            self._write_up_ended(row, replace(done.written, revisions={row.id: row.revision + 1}))

    def _advanced(self, row: StreamRow, done: Advance, *, final: bool) -> None:
        state = self._streams[row.id]
        active = min(state.entry.mtime, self.clock())
        done.held &= not final
        done.is_news = final or done.restarted or bool(done.events) or state.entry.stamp != row.stamp
        self.store.advance(row.id, state.entry, active, self._runner.fingerprint, done)
        if done.is_news:
            self._touch(row._replace(active=active))
        else:
            self._touch_if_unwritten(row)
        if not (done.more or row.parent):
            self._waits.was_read(row, done.facts.standing)
        if self.clock() - epoch(done.typed_at) <= FRESH:
            self.notifier.user_is_back()
        if done.problem:
            self.health.warn(row.path, done.problem)
        else:
            self.health.clear(row.path)
        if set_aside := state.deaths > _DEATHS:
            logger().warning(f"{row.path}: a record kept killing the reader, and was set aside")
        # Until the record that kills is found, the next one is read alone too.
        deaths = 0 if set_aside else min(state.deaths, 1)
        self._streams.move(row.id, Signal.UNFINISHED if done.more else Signal.ENDED, deaths=deaths)

    def _read_failed(self, row: StreamRow, failure: Failure | None) -> None:
        deaths = self._streams[row.id].deaths
        if failure is None:
            self._streams.move(row.id, Signal.UNFINISHED)
        elif failure.excluded:
            self._exclude(row)
        elif failure.died and deaths <= _DEATHS:
            self._streams.move(row.id, Signal.UNFINISHED, deaths=deaths + 1)
        elif failure.damaged and row.resumable:
            self.store.invalidate(row.id)
            self._streams.move(row.id, Signal.UNFINISHED)
        else:
            self._streams.move(row.id, Signal.ENDED)
            self._unreadable(row, failure.message)

    def _exclude(self, row: StreamRow) -> None:
        """What was stored before the session came to an excluded folder stays, and is written up."""
        self.catalog.unwanted.note(row.identity, self.ledger)
        streams = [row] if row.parent else self.store.family(row.agent, row.name)
        self._unfollow(streams)
        for each in streams:
            if row.revision and each.revision:
                self.store.release(each.id)
            else:
                self.store.remove(each.id)
        self._touch_if_unwritten(row)

    def _unreadable(self, row: StreamRow, problem: str) -> None:
        """What was read before is still written up. The rest is tried again at each sweep."""
        self.catalog.retry(row.path)
        if source_for(row.agent).stat(row.path):
            self.health.warn(row.path, problem)
        self.store.release(row.id)
        self._touch_if_unwritten(row)

    def _touch_if_unwritten(self, row: StreamRow) -> None:
        session = self.store.session_of(row)
        family = self.store.family(session.agent, session.name) if session else []
        if any(map(self.store.is_unwritten, family)):
            self._touch(row)

    def _write_up_ended(self, row: StreamRow, done: WrittenUp | Failure | None) -> None:
        if done is None:
            self._touch(row)
        elif isinstance(done, Failure):
            self.health.warn(f"report on {row.name}", done.message)
            for each in self.store.family(row.agent, row.name) if done.damaged else ():
                self.store.invalidate(each.id)
                self.catalog.retry(each.path)
            self._touch(row, self.clock() + 60 * RETRY)
        else:
            self.health.clear(f"report on {row.name}")
            self.store.post(row.id, done.effects)
            if done.problem:
                self.health.warn(REPORTS, done.problem)
                self._touch(row, self.clock() + self.outbox.patience(REPORTS))
                return
            if done.has_report:
                self.health.clear(REPORTS)
                self.written += 1
            self.store.wrote_up(row.id, done)

    def obey_ledger(self) -> None:
        """Carry out `debriefd forget`, which leaves its request in the ledger."""
        stamp = self.ledger.stamp()
        if stamp == self._ledger_stamp or self._being_written_up():
            return
        self._ledger_stamp = stamp
        forgotten = set(self.ledger.all(retention.FORGOTTEN))
        if names := forgotten - self._purged:
            self._unfollow(retention.purge(self.config, self.store, names))
        self.catalog.unwanted.forgotten = self._purged = forgotten

    def _unfollow(self, rows: list[StreamRow]) -> None:
        for row in rows:
            self.catalog.drop(row.path)
            self._waits.is_over(row)
            self._streams.move(row.id, Signal.ENDED)


def _entry_of(row: StreamRow) -> Entry:
    return Entry(row.path, row.size, row.active, row.stamp)
