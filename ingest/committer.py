"""Commits what a job has come to, and puts what follows from it on the agenda."""

from dataclasses import replace

from debriefd.core.logs import logger
from debriefd.core.text import epoch
from debriefd.hooks import signals
from debriefd.ingest.agenda import Agenda, Signal, Stage
from debriefd.ingest.jobs import Done, Failure, Job, Read, ReadAndWrittenUp, WriteUp
from debriefd.ingest.waits import Waits
from debriefd.outputs.notifications.notifier import FRESH
from debriefd.outputs.outbox import RETRY, Outbox
from debriefd.sources.registry import source_for
from debriefd.store.database import Corrupt
from debriefd.store.records import Advance, StreamRow, WrittenUp

DEATHS = 3
"""Workers that may die on one record before it is set aside."""
REPORTS = "reports"


def _has_items(done: Done | None) -> bool:
    parts = (done.read, done.written) if isinstance(done, ReadAndWrittenUp) else (done,)
    return any(isinstance(part, Advance | WrittenUp) and part.effects.items for part in parts)


class Committer:
    def __init__(self, agenda: Agenda, waits: Waits, outbox: Outbox, fingerprint: str) -> None:
        self.catalog, self.store, self.clock = agenda.catalog, agenda.store, agenda.clock
        self.outbox, self.health = outbox, outbox.health
        self.ledger, self.notifier = outbox.ledger, outbox.notifier
        self.written = 0
        self._agenda, self._streams, self._waits = agenda, agenda.streams, waits
        self._fingerprint = fingerprint

    def commit(self, ended: list[tuple[Job, Done | None]]) -> None:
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
                    self._agenda.touch_if_unwritten(row)  # Its session was excluded while it was being read.
                elif isinstance(done, ReadAndWrittenUp):
                    self._both_ended(row, done)
                elif isinstance(done, Advance):
                    self._advanced(row, done, final=not isinstance(job, Read) or job.final)
                elif isinstance(done, WrittenUp) or isinstance(job, WriteUp):
                    self._write_up_ended(row, done)
                else:
                    self._read_failed(row, done)
        if any(_has_items(done) for _, done in ended):
            self.outbox.posted()

    def _both_ended(self, row: StreamRow, done: ReadAndWrittenUp) -> None:
        self._advanced(row, done.read, final=True)
        # If a line or a sub-agent has come meanwhile, the session is written up again when that is read.
        if self.store.is_alone(row) and not self._agenda.is_unread(row.id):
            self._agenda.write_ups.cancel(row.id)
            self._write_up_ended(row, replace(done.written, revisions={row.id: row.revision + 1}))

    def _advanced(self, row: StreamRow, done: Advance, *, final: bool) -> None:
        state = self._streams[row.id]
        active = min(state.entry.mtime, self.clock())
        done.held &= not final
        done.is_news = final or done.restarted or bool(done.events) or state.entry.stamp != row.stamp
        self.store.advance(row.id, state.entry, active, self._fingerprint, done)
        if done.is_news:
            self._agenda.touch(row._replace(active=active))
        else:
            self._agenda.touch_if_unwritten(row)
        if not (done.more or row.parent):
            self._waits.was_read(row, done.facts.standing)
        if self.clock() - active <= FRESH:
            self._waits.was_active(row, done)
        for allowance in done.allowances:
            signals.leave_allowance(self.catalog.config.data_dir, row.agent, allowance)
        if self.clock() - epoch(done.typed_at) <= FRESH:
            self.notifier.user_is_back()
        if done.problem:
            self.health.warn(row.path, done.problem)
        else:
            self.health.clear(row.path)
        if set_aside := state.deaths > DEATHS:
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
        elif failure.died and deaths <= DEATHS:
            self._streams.move(row.id, Signal.UNFINISHED, deaths=deaths + 1)
        elif failure.damaged and row.resumable:
            self.store.invalidate(row.id)
            self._streams.move(row.id, Signal.UNFINISHED)
        else:
            self._streams.move(row.id, Signal.ENDED)
            self._unreadable(row, failure.message)

    def _exclude(self, row: StreamRow) -> None:
        """What was stored before the session came to an excluded folder stays, and is written up."""
        self.catalog.exclusions.note(row.identity, self.ledger)
        streams = [row] if row.parent else self.store.family(row.agent, row.name)
        self.unfollow(streams)
        for each in streams:
            if row.revision and each.revision:
                self.store.release(each.id)
            else:
                self.store.remove(each.id)
        self._agenda.touch_if_unwritten(row)

    def _unreadable(self, row: StreamRow, problem: str) -> None:
        """What was read before is still written up. The rest is tried again at each sweep."""
        self.catalog.retry(row.path)
        if source_for(row.agent).stat(row.path):
            self.health.warn(row.path, problem)
        self.store.release(row.id)
        self._agenda.touch_if_unwritten(row)

    def _write_up_ended(self, row: StreamRow, done: WrittenUp | Failure | None) -> None:
        if done is None:
            self._agenda.touch(row)
        elif isinstance(done, Failure):
            self.health.warn(f"report on {row.name}", done.message)
            for each in self.store.family(row.agent, row.name) if done.damaged else ():
                self.store.invalidate(each.id)
                self.catalog.retry(each.path)
            self._agenda.touch(row, self.clock() + 60 * RETRY)
        else:
            self.health.clear(f"report on {row.name}")
            self.store.post(row.id, done.effects)
            if done.problem:
                self.health.warn(REPORTS, done.problem)
                self._agenda.touch(row, self.clock() + self.outbox.patience(REPORTS))
                return
            if done.has_report:
                self.health.clear(REPORTS)
                self.written += 1
            self.store.wrote_up(row.id, done)

    def unfollow(self, rows: list[StreamRow]) -> None:
        for row in rows:
            self.catalog.drop(row.path)
            self._waits.is_over(row)
            self._streams.move(row.id, Signal.ENDED)
