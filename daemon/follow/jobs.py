"""The daemon's units of work. They only read the store, so any process can run them.

What a job returns is committed by the daemon. One that is lost in a crash is simply run again.
"""

import sqlite3
from contextlib import suppress
from dataclasses import dataclass, field, replace

import orjson

from debriefd.daemon.config import Config
from debriefd.daemon.delivery.effects import Outputs
from debriefd.daemon.errors import Problem, internal_error, reason
from debriefd.daemon.repo.projects import ProjectFacts
from debriefd.daemon.sessions import archive
from debriefd.daemon.sessions.reader import StreamReader
from debriefd.daemon.storage import database
from debriefd.daemon.storage.journal import Damaged, pack_events, pack_state, pack_value, unpack_state
from debriefd.daemon.storage.retention import is_cold
from debriefd.daemon.storage.store import (
    Advance,
    Effects,
    SavedRows,
    StoreReader,
    StreamRow,
    facts_of,
)
from debriefd.processors.base import Facts
from debriefd.processors.join import join
from debriefd.processors.pipeline import Pipeline
from debriefd.processors.session import Stream
from debriefd.sources.base import Reading, Rewritten, SourceError, Tally
from debriefd.sources.events import UserMessage
from debriefd.sources.registry import source_for
from debriefd.sources.rows import Rows

_BLOCK = 5000
"""Events in a repacked block of the journal."""


@dataclass(frozen=True, slots=True)
class Read:
    stream: int
    limit: int
    final: bool = False
    skip: bool = False


@dataclass(frozen=True, slots=True)
class WriteUp:
    stream: int
    batch: int
    """Write-ups of one batch share what they learn from git."""


@dataclass(frozen=True, slots=True)
class ReadAndWriteUp:
    """The first read of an idle session with no sub-agents, and its write-up, with no store in between."""

    stream: int
    limit: int
    size: int
    batch: int
    now: float


@dataclass(slots=True)
class WrittenUp:
    conclusions: bytes
    effects: Effects
    problem: str = ""
    """Why an output is missing. The others were written, and the write-up is due again."""
    has_report: bool = False
    """A session in which the agent never replied has none."""
    revisions: dict[int, int] = field(default_factory=dict)
    repacked: dict[int, list[bytes]] = field(default_factory=dict)


@dataclass(slots=True)
class ReadAndWrittenUp:
    read: Advance
    written: WrittenUp


@dataclass(frozen=True, slots=True)
class Failure:
    message: str
    died: bool = False
    """The process that ran the job ended."""
    damaged: bool = False
    """The stream's stored state is unusable."""
    corrupt: bool = False
    """The store is."""


Job = Read | WriteUp | ReadAndWriteUp
Done = Advance | WrittenUp | ReadAndWrittenUp | Failure


class JobRunner:
    def __init__(self, config: Config, store: StoreReader, fingerprint: str) -> None:
        self.config, self.store, self.fingerprint = config, store, fingerprint
        self._batch, self._outputs = 0, Outputs(config)

    def run(self, job: Job) -> Done:
        try:
            with self.store.snapshot():
                row = self.store.stream(job.stream)
                if row is None:
                    return Failure("no longer in the store")
                if isinstance(job, ReadAndWriteUp):
                    return self._read_and_write_up(row, job)
                return self._read(row, job) if isinstance(job, Read) else self._write_up(row, job)
        except Damaged:
            return Failure("what was stored of it is damaged", damaged=True)
        except (OSError, SourceError, Problem, sqlite3.Error) as error:
            return Failure(reason(error), corrupt=database.is_corruption(error))
        except Exception as error:  # One bad file must not stop the others.
            return Failure(internal_error(error))

    def _reader(self, row: StreamRow, *, resume: bool) -> StreamReader:
        saved = self.store.blob("checkpoints", row.id) if resume else None
        first = facts_of(row)
        return StreamReader(
            unpack_state(saved) if saved else None,
            Rows(SavedRows(self.store.db, row.id) if saved else None),
            self.config.settings,
            judged=not row.parent,
            child=archive.child_facts(self.store, row),
            project=ProjectFacts(first.project, first.root, first.instructions) if first.project else None,
        )

    def _read(self, row: StreamRow, job: Read) -> Advance:
        def read(resume: bool) -> Advance:
            reader = self._reader(row, resume=resume)
            options = {"limit": job.limit, "final": job.final, "skip": job.skip}
            reading = reader.read(source_for(row.agent), row.path, **options)
            return self._advance(row, reader, reading, restarted=not resume)

        try:
            return read(row.resumes(self.fingerprint))
        except Rewritten:
            return read(False)

    def _read_and_write_up(self, row: StreamRow, job: ReadAndWriteUp) -> Advance | ReadAndWrittenUp:
        reader = self._reader(row, resume=False)
        reading = reader.read(source_for(row.agent), row.path, limit=job.limit, final=True)
        resumable = reading.more or not is_cold(reading.tally, job.now)
        read = self._advance(row, reader, reading, restarted=True, resumable=resumable)
        if not reading.more:
            reader.pipeline.effects.clear()
            main = Stream(row.identity, row.path, job.size, reading.events, reading.tally, reader.facts)
            with suppress(Exception):  # What was read stands. A write-up of its own will name the fault.
                return ReadAndWrittenUp(read, self._conclude(row, reader.pipeline, [main], job.batch))
        return read

    def _advance(
        self,
        row: StreamRow,
        reader: StreamReader,
        reading: Reading,
        *,
        restarted: bool,
        resumable: bool = True,
    ) -> Advance:
        typed = (event.time for event in reversed(reading.events) if type(event) is UserMessage)
        return Advance(
            restarted=restarted,
            more=reading.more,
            held=reading.held,
            checkpoint=pack_state(reader.checkpoint) if resumable else None,
            rows=[
                (name, key, None if value is None else pack_value(value))
                for name, table in (reader.rows.items() if resumable else ())
                for key, value in table.changed.items()
            ],
            events=pack_events(reading.events) if reading.events else None,
            facts=orjson.dumps(reader.facts),
            tally=orjson.dumps(reading.tally),
            effects=self._outputs.effects(row, reader.facts, reader.pipeline.effects),
            typed_at=next(typed, ""),
            problem=_silence(reader.facts, reading.tally),
        )

    def _write_up(self, row: StreamRow, job: WriteUp) -> WrittenUp:
        family = self.store.family(row.agent, row.name)
        streams, repacked = [], {}
        for each in family:
            blocks = self.store.journal(each.id)
            streams.append(archive.load_stream(each, blocks))
            events = streams[-1].events
            # A live session leaves a block for every line or two, and small blocks compress badly.
            if len(blocks) > 4 + len(events) // 500:
                repacked[each.id] = [
                    pack_events(events[n : n + _BLOCK]) for n in range(0, len(events), _BLOCK)
                ]
        if row.resumes(self.fingerprint):
            pipeline = self._reader(row, resume=True).pipeline
        else:
            pipeline = archive.replay(self.store, row, streams[0], self.config.settings)
        done = self._conclude(row, pipeline, streams, job.batch)
        return replace(done, revisions={each.id: each.revision for each in family}, repacked=repacked)

    def _conclude(self, row: StreamRow, pipeline: Pipeline, streams: list[Stream], batch: int) -> WrittenUp:
        main, *children = streams
        session = join(main, children, pipeline.conclude())
        effects = self._outputs.effects(row, main.facts, pipeline.effects)
        effects.letters += self._outputs.write_up_letters(session, row)
        done = WrittenUp(orjson.dumps(session.conclusions), effects)
        if any(stream.facts.turn for stream in (session.main, *session.children)):
            done.has_report = True
            if batch != self._batch:
                self._batch, self._outputs = batch, Outputs(self.config)
            done.problem = self._outputs.write_files(
                replace(session, gone=source_for(row.agent).stat(row.path) is None)
            )
        return done


def _silence(facts: Facts, tally: Tally) -> str:
    unread = sum(tally.skipped.values()) + sum(tally.unknown.values())
    if facts.turn or facts.request or unread < 3:
        return ""
    return f"no conversation was found in it, and {unread} records were not understood; its format may be new"
