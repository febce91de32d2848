"""Decides what to read and write up next, and commits what comes of it.

It has no loop and no timers of its own: whoever calls `step` and gives it a clock drives it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from debriefd.daemon.config import Config
from debriefd.daemon.delivery.notifier import FRESH, Notifier
from debriefd.daemon.delivery.outbox import RETRY, Outbox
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
    WrittenUp,
)
from debriefd.daemon.follow.pool import Pool
from debriefd.daemon.health import Health
from debriefd.daemon.logs import logger
from debriefd.daemon.storage import retention
from debriefd.daemon.storage.database import Corrupt
from debriefd.daemon.storage.ledger import Ledger
from debriefd.daemon.storage.store import Advance, Store, StreamRow
from debriefd.sources.base import Entry
from debriefd.sources.registry import source_for
from debriefd.sources.text import epoch

_CHUNK = 8 << 20
_INLINE = 1 << 20
"""A live session with no more than this unread is read at once, in this process."""
_CROWD = 50
_DEATHS = 3
REPORTS = "reports"


@dataclass(frozen=True, slots=True)
class _Want:
    entry: Entry
    final: bool = False
    live: bool = False
    bulky: bool = True
    """Reading it here could hold up the others, or kill us."""
    deaths: int = 0
    """Workers that died on it since it last moved on."""
    careful: bool = False
    """Read one record at a time, to find the one that kills."""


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
        self.catalog = Catalog(config, store, health, fingerprint, clock)
        self.outbox = Outbox(config, store, ledger, notifier, health, clock)
        self.wary = False
        """The last run ended badly, perhaps on a record: leave what is unread to the workers."""
        self.written = 0
        self._runner = JobRunner(config, store, fingerprint)
        self._live: dict[int, _Want] = {}
        self._backlog: dict[int, _Want] = {}
        self._reading: dict[int, _Want] = {}
        self._writing: set[int] = set()
        self._due: dict[int, float] = {}
        """When each session with news will count as idle."""
        self._next_due = 0.0
        self._batch = 0
        self._ledger_stamp = 0
        for row in list(store.streams("written < revision")):
            self._touch(row)
        self.obey_ledger()

    @property
    def backlog(self) -> int:
        return len(self._live) + len(self._backlog) + len(self._reading) + len(self.catalog.changed)

    @property
    def history(self) -> int:
        """The transcripts that are left to the workers, as against a live session's last lines."""
        return len(self._backlog) + len(self._reading) + sum(want.bulky for want in self._live.values())

    @property
    def busy(self) -> bool:
        """Whether there is work that needs no more time to pass."""
        return bool(self.backlog or self._writing) or self._next_due <= self.clock()

    def wait(self) -> float:
        """Seconds until `step` next has something to do, unless a file changes or a worker answers."""
        if (
            self.catalog.changed
            or self.outbox.more
            or any(self._is_inline(id, want) for id, want in self._live.items())
        ):
            return 0
        due = self._next_due if self._next_due > self.clock() or self.pool.has_room() else float("inf")
        return max(0.0, min(due, self.notifier.next_due) - self.clock())

    def step(self) -> None:
        """After an exception, make a new scheduler: this one may be ahead of the store."""
        self._take_changes()
        for stream in sorted(id for id, want in self._live.items() if self._is_inline(id, want)):
            want = self._reading[stream] = self._live.pop(stream)
            job = Read(stream, _INLINE, want.final)
            self._commit([(job, self._runner.run(job))])
        self._commit(self.pool.collect())
        self._start_reads(self._live)
        self._start_write_ups()
        self._start_reads(self._backlog)
        self.outbox.deliver(settled=not self.history, idle=not self.busy)
        self.notifier.step()
        if not self.busy:
            self.wary = False
            self._batch += 1

    def _take_changes(self) -> None:
        changed, self.catalog.changed = self.catalog.changed, {}
        # So many changes at once are a copied folder or a first start, whatever their times say.
        crowd = len(changed) > _CROWD
        for stream, entry in sorted(changed.items(), key=lambda item: -item[1].mtime):
            earlier = self._live.pop(stream, None) or self._backlog.pop(stream, None)
            row = self.store.stream(stream)
            unread = entry.size - row.size if row and row.resumes(self._runner.fingerprint) else entry.size
            want = replace(earlier, entry=entry, final=False) if earlier else _Want(entry)
            live = self.clock() - entry.mtime <= FRESH and not crowd
            bulky = (
                want.careful
                or self.wary
                or not live
                or unread > _INLINE
                or bool(row and row.revision and not row.stamp)
            )
            self._queue(stream, replace(want, live=live, bulky=bulky))

    def _queue(self, stream: int, want: _Want) -> None:
        (self._live if want.live else self._backlog)[stream] = want

    def _is_inline(self, stream: int, want: _Want) -> bool:
        return not want.bulky and stream not in self._reading

    def _start_reads(self, wants: dict[int, _Want]) -> None:
        while self.pool.has_room():
            stream = next((id for id, want in wants.items() if want.bulky and id not in self._reading), 0)
            if not stream:
                break
            want = self._reading[stream] = wants.pop(stream)
            if self._can_do_both(stream, want):
                self._reading[stream] = replace(want, final=True)
                self._writing.add(stream)
                self.pool.submit(ReadAndWriteUp(stream, _CHUNK, want.entry.size, self._batch, self.clock()))
            else:
                limit = 1 if want.careful else _CHUNK
                self.pool.submit(Read(stream, limit, want.final, want.deaths > _DEATHS))

    def _can_do_both(self, stream: int, want: _Want) -> bool:
        idle = want.entry.mtime + self.config.daemon.idle_after.total_seconds() <= self.clock()
        row = self.store.stream(stream) if idle and not want.careful and want.entry.size < _CHUNK else None
        return bool(row and not row.revision and self._is_alone(row))

    def _is_alone(self, row: StreamRow) -> bool:
        return not row.parent and len(self.store.family(row.agent, row.name)) == 1

    def _start_write_ups(self) -> None:
        now = self.clock()
        if self._next_due > now or not self.pool.has_room():
            return
        for session in [id for id, due in self._due.items() if due <= now]:
            if not self.pool.has_room():
                return
            row = self.store.stream(session)
            family = self.store.family(row.agent, row.name) if row else []
            if session in self._writing:
                self._due[session] = now + 1
                continue
            # A read that is under way will make the session due again when it is committed.
            del self._due[session]
            if not family or any(self._is_unread(each.id) for each in family):
                continue
            held = [each for each in family if each.held]
            for each in held:
                self._queue(each.id, _Want(Entry(each.path, each.size, each.active, each.stamp), final=True))
            if not held:
                self._writing.add(session)
                self.pool.submit(WriteUp(session, self._batch))
        self._next_due = min(self._due.values(), default=float("inf"))

    def _is_unread(self, stream: int) -> bool:
        return stream in self._live or stream in self._backlog or stream in self._reading

    def _touch(self, row: StreamRow, not_before: float = 0) -> None:
        """Note activity in a stream, which keeps its whole session awake."""
        if session := self.store.session_of(row):
            active = max(row.active, session.active)
            due = max(active + self.config.daemon.idle_after.total_seconds(), not_before)
            self._due[session.id] = max(due, self._due.get(session.id, 0))
            self._next_due = min(self._next_due, self._due[session.id])

    def _commit(self, ended: list[tuple[Job, Done | None]]) -> None:
        if not ended:
            return
        with self.store.transaction():
            for job, done in ended:
                if isinstance(done, Failure) and done.corrupt:
                    raise Corrupt
                row = self.store.stream(job.stream)
                if not isinstance(job, Read):
                    self._writing.discard(job.stream)
                if isinstance(job, WriteUp):
                    if row and not isinstance(done, Advance | ReadAndWrittenUp):
                        self._write_up_ended(row, done)
                    continue
                want = self._reading.pop(job.stream)
                if row and isinstance(done, ReadAndWrittenUp):
                    self._both_ended(row, want, done)
                elif row and not isinstance(done, WrittenUp | ReadAndWrittenUp):
                    self._read_ended(row, want, done)
        if any(_has_letters(done) for _, done in ended):
            self.outbox.posted()

    def _both_ended(self, row: StreamRow, want: _Want, done: ReadAndWrittenUp) -> None:
        self._read_ended(row, want, done.read)
        # If a line or a sub-agent has come meanwhile, the session is written up again when that is read.
        if self._is_alone(row) and not self._is_unread(row.id):
            del self._due[row.id]
            self._write_up_ended(row, replace(done.written, revisions={row.id: row.revision + 1}))

    def _read_ended(self, row: StreamRow, want: _Want, done: Advance | Failure | None) -> None:
        newer = self._live.pop(row.id, None) or self._backlog.pop(row.id, None)
        again = replace(want, entry=newer.entry, live=newer.live, final=False) if newer else want
        if isinstance(done, Advance):
            active = min(want.entry.mtime, self.clock())
            done.held &= not want.final
            self.store.advance(row.id, want.entry, active, self._runner.fingerprint, done)
            self._touch(row._replace(active=active))
            if self.clock() - epoch(done.typed_at) <= FRESH:
                self.notifier.user_is_back()
            if done.problem:
                self.health.warn(row.path, done.problem)
            else:
                self.health.clear(row.path)
            if want.deaths > _DEATHS:
                logger().warning(f"{row.path}: a record kept killing the reader, and was set aside")
            if done.more:
                self._queue(
                    row.id,
                    replace(again, bulky=True, deaths=0, careful=want.careful and want.deaths <= _DEATHS),
                )
            elif newer:
                self._queue(row.id, newer)
        elif done is None:
            self._queue(row.id, replace(again, bulky=True))
        elif done.died and want.deaths <= _DEATHS:
            # A death on a whole chunk says nothing of which record, so it is not counted against one.
            self._queue(
                row.id, replace(again, bulky=True, careful=True, deaths=(want.deaths or 1) + want.careful)
            )
        elif done.damaged and row.resumable:
            self.store.invalidate(row.id)
            self._queue(row.id, replace(again, bulky=True))
        else:
            self._unreadable(row, done.message)

    def _unreadable(self, row: StreamRow, problem: str) -> None:
        """What was read before is still written up. The rest is tried again at each sweep."""
        self.catalog.retry(row.path)
        if source_for(row.agent).stat(row.path):
            self.health.warn(row.path, problem)
        self.store.release(row.id)
        session = self.store.session_of(row)
        if session and any(
            each.written < each.revision for each in self.store.family(session.agent, session.name)
        ):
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
            self.health.clear(REPORTS)
            self.written += done.has_report
            self.store.wrote_up(row.id, done.conclusions, done.revisions)
            for stream, blocks in done.repacked.items():
                if (current := self.store.stream(stream)) and current.revision == done.revisions[stream]:
                    self.store.repack(stream, blocks)

    def obey_ledger(self) -> None:
        """Carry out `debriefd forget`, which leaves its request in the ledger."""
        stamp = self.ledger.stamp()
        if stamp == self._ledger_stamp or self._writing:
            return
        self._ledger_stamp = stamp
        forgotten = set(self.ledger.all(retention.FORGOTTEN))
        for name in forgotten - self.catalog.forgotten:
            for row in retention.purge(self.config, self.store, *name.split(":", 1)):
                self.catalog.drop(row.path)
                self._live.pop(row.id, None)
                self._backlog.pop(row.id, None)
        self.catalog.forgotten = forgotten
