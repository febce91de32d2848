"""The daemon's units of work. They only read the store, so any process can run them.

What a job returns is committed by the daemon. One that is lost in a crash is simply run again.
"""

import sqlite3
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, NoReturn

from debriefd.config import Config
from debriefd.core.errors import Problem, internal_error, reason
from debriefd.core.events import UserMessage
from debriefd.core.rows import Rows
from debriefd.guards.engine.guarding import Guarding
from debriefd.hooks import signals
from debriefd.ingest.loading import StreamReader
from debriefd.ingest.stored import JustRead, Loaded, child_facts, journaled
from debriefd.outputs.notifications.notifier import FRESH, day_start
from debriefd.outputs.outbox import effects_of
from debriefd.processors.base import Facts
from debriefd.processors.outcomes import Correction
from debriefd.processors.session import Stream
from debriefd.processors.standing import Tick
from debriefd.processors.tables import correction_row
from debriefd.sources.base import Reading, Rewritten, SourceError, Tally
from debriefd.sources.projects import ProjectFacts, read_project
from debriefd.sources.registry import source_for
from debriefd.store import database
from debriefd.store.exclusions import ExcludedFolders, folders_in
from debriefd.store.journal import Damaged, pack_events, pack_state, pack_value, unpack_state
from debriefd.store.reader import SavedRows, StoreReader
from debriefd.store.records import Advance, StreamRow, WrittenUp, facts_of, tally_of
from debriefd.store.retention import is_cold
from debriefd.store.tables import read_used

if TYPE_CHECKING:
    from debriefd.outputs.timeline.facts import TimelineFacts


@dataclass(frozen=True, slots=True)
class WriteUp:
    stream: int
    batch: int
    """Write-ups of one batch share what they learn from git."""


@dataclass(slots=True)
class Read:
    stream: int
    size: int
    limit: int
    tick: Tick
    """The time at which the job was made, which follows the last event."""
    final: bool
    skip: bool
    write_up: WriteUp | None = None
    """An idle session with no sub-agents is written up by its first read, with no store in between."""


@dataclass(frozen=True, slots=True)
class Failure:
    message: str
    cause: Literal["", "died", "damaged", "corrupt", "excluded"] = ""
    """The process that ran the job died; the stream's stored state is damaged; the whole store is corrupt;
    or the session works in an excluded folder, so what was read is not to be stored."""


Job = Read | WriteUp
Done = Advance | WrittenUp | Failure


class _NeedsWorker(Exception):
    pass


class _Excluded(Exception):
    pass


def _leave_to_worker(*_: str) -> NoReturn:
    raise _NeedsWorker


class JobRunner:
    def __init__(
        self, config: Config, store: StoreReader, fingerprint: str, *, resident: bool = False
    ) -> None:
        """A `resident` runner never looks at a project's folder: on macOS that can wait for a dialog."""
        self.config, self.store, self.fingerprint, self._resident = config, store, fingerprint, resident
        self._timelines: dict[int, TimelineFacts] = {}
        self._exclusions = ExcludedFolders(config)

    def run(self, job: Job) -> Done | None:
        """None if it must be run again by a worker."""
        try:
            with self.store.snapshot():
                row = self.store.stream(job.stream)
                if row is None:
                    return Failure("no longer in the store")
                if isinstance(job, WriteUp):
                    return self._write_up(job, row)
                with suppress(Rewritten):
                    return self._read(row, job, resume=row.resumes(self.fingerprint))
                return self._read(row, job, resume=False)
        except _NeedsWorker:
            return None
        except _Excluded:
            return Failure("it is excluded", "excluded")
        except Damaged:
            return Failure("what was stored of it is damaged", "damaged")
        except (OSError, SourceError, Problem, sqlite3.Error) as error:
            return Failure(reason(error), "corrupt" if database.is_corruption(error) else "")
        except Exception as error:  # One bad file must not stop the others.
            return Failure(internal_error(error))

    def _write_up(self, job: WriteUp, row: StreamRow, read: JustRead | None = None) -> WrittenUp:
        # The resident process never needs the outputs.
        from debriefd.ingest.write_up import write_up
        from debriefd.outputs.timeline.facts import TimelineFacts

        self._timelines = {job.batch: self._timelines.get(job.batch) or TimelineFacts(self.config)}
        loaded = Loaded(self.store, row, self.config.settings, self.fingerprint, read)
        return write_up(self.config, loaded, self.store.delivered(row.id), self._timelines[job.batch])

    def _reader(self, row: StreamRow, *, resume: bool) -> StreamReader:
        saved = self.store.checkpoint(row.id) if resume else None
        first = facts_of(row)

        def project(folder: str) -> ProjectFacts:
            if first.project:
                return ProjectFacts(first.project, first.root, first.instructions, first.waives_hooks)
            return _leave_to_worker() if self._resident else read_project(folder)

        return StreamReader(
            unpack_state(saved) if saved else None,
            Rows(SavedRows(self.store, row.id) if saved else None),
            self.config.settings,
            judged=not row.parent,
            child=child_facts(self.store, row),
            project=project,
            guarding=Guarding(may_look=not self._resident),
        )

    def _read(self, row: StreamRow, job: Read, *, resume: bool) -> Advance:
        reader, now = self._reader(row, resume=resume), job.tick.now
        earlier = journaled(self.store, row)
        reading = reader.read(
            source_for(row.agent), row.path, limit=job.limit, final=job.final, skip=job.skip, earlier=earlier
        )
        if not (reading.more or row.parent):
            reader.pipeline.tick(self._told(row, job.tick))
        self._check_folders(row, reader, folders := folders_in(reading.events))
        resumable = reading.more or not (job.write_up and is_cold(reading.tally, now))
        emitted = reader.pipeline.effects
        tables = reader.checkpoint.tabulator.feed(reading.events)
        corrections = [correction_row(each) for each in emitted if isinstance(each, Correction)]
        typed = (event.time for event in reversed(reading.events) if type(event) is UserMessage)
        advance = Advance(
            restarted=not resume,
            replayed=not resume and self._is_replay(row, reading),
            more=reading.more,
            held=reading.held and not job.final,
            checkpoint=pack_state(reader.checkpoint) if resumable else None,
            rows=[
                (name, key, None if value is None else pack_value(value))
                for name, table in (reader.rows.items() if resumable else ())
                for key, value in table.changed.items()
            ],
            events=pack_events(reading.events) if reading.events else None,
            facts=reader.facts,
            tally=reading.tally,
            tables=replace(tables, findings=tables.findings + corrections),
            folders=folders,
            effects=effects_of(row, reader.facts, emitted, self.store.delivered(row.id) if emitted else {}),
            typed_at=next(typed, ""),
            problem=_silence(reader.facts, reading.tally),
            allowances=[each for each in reading.allowances.values() if each.resets > now],
            spent=self._spent(row, now),
            is_news=job.final or not resume or bool(reading.events),
        )
        if job.write_up and not reading.more:
            main = Stream(row.identity, row.path, job.size, reading.events, reading.tally, reader.facts)
            committed = row._replace(revision=row.revision + 1, size=job.size, fingerprint=self.fingerprint)
            with suppress(Exception):  # What was read stands. A write-up of its own will name the fault.
                advance.written = self._write_up(job.write_up, committed, (main, reader.pipeline, tables))
        return advance

    def _told(self, row: StreamRow, tick: Tick) -> Tick:
        """With what the hooks have said."""
        data = self.config.data_dir
        prompted, asked, closed = (signals.read(data, row.agent, row.name, kind) for kind in signals.KINDS)
        told = (prompted.time, asked.time, asked.text, closed.time, bool(asked.sub_agent))
        is_dialog = asked.call == signals.DIALOG
        return Tick(tick.now, tick.woke, *told, is_dialog, lambda: self._helped(row, tick.now))

    def _helped(self, row: StreamRow, now: float) -> float:
        """A teammate can be a session of its own, in the same folder, in which nobody has typed."""
        beside = (each for each in self.store.active_since(now - 86400) if each.cwd == row.cwd)
        teammates = [each for each in beside if not (each == row or each.parent or facts_of(each).request)]
        helpers = (*teammates, *self.store.family(row.agent, row.name)[1:])
        return max((each.active for each in helpers), default=0)

    def _spent(self, row: StreamRow, now: float) -> tuple[float, float]:
        settings = self.config.notify
        if not (settings.session_budget or settings.day_budget) or now - row.active > FRESH:
            return 0, 0
        from debriefd.summary.prices import Prices

        def dollars(streams: list[StreamRow], since: int) -> float:
            own = f"stream IN ({', '.join(str(each.id) for each in streams)})"
            used = read_used(self.store.db, (since, 1 << 40), own)
            return sum(prices.of(each).dollars for _, each in used)

        session, today = self.store.session_of(row) or row, day_start(now)
        with Prices(self.config, _leave_to_worker if self._resident else None) as prices:
            return (
                settings.session_budget and dollars(self.store.family(session.agent, session.name), 0),
                settings.day_budget and dollars(self.store.active_since(today), today),
            )

    def _check_folders(self, row: StreamRow, reader: StreamReader, folders: set[str]) -> None:
        patterns = self.config.daemon.exclude
        if not patterns:
            return
        if reader.checkpoint.exclude != patterns:
            before = facts_of(row)
            folders = folders | {row.cwd, before.cwd, before.root}
        if folders and self._resident:
            raise _NeedsWorker
        if any(map(self._exclusions.excludes, folders)):
            raise _Excluded
        reader.checkpoint.exclude = patterns

    def _is_replay(self, row: StreamRow, reading: Reading) -> bool:
        """Whether other code read this same transcript. What that made of it, and we do not, is no loss."""
        if row.fingerprint in ("", self.fingerprint) or not (entry := source_for(row.agent).stat(row.path)):
            return False
        before, now = tally_of(row), reading.tally
        has_only_grown = entry.size >= row.size and "" < now.first <= before.last
        return entry.stamp == row.stamp or has_only_grown


def _silence(facts: Facts, tally: Tally) -> str:
    unread = sum(tally.skipped.values()) + sum(tally.unknown.values())
    if facts.turn or facts.request or unread < 3:
        return ""
    return f"no conversation was found in it, and {unread} records were not understood; its format may be new"
