"""The daemon's units of work. They only read the store, so any process can run them.

What a job returns is committed by the daemon. One that is lost in a crash is simply run again.
"""

import os
import sqlite3
import traceback
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import orjson

from debriefd.daemon import archive, database
from debriefd.daemon.analysis.entries import entry_for
from debriefd.daemon.config import Config
from debriefd.daemon.errors import Problem, reason
from debriefd.daemon.journal import Damaged, pack_events, pack_state, pack_value, unpack_state
from debriefd.daemon.projects import ProjectFacts
from debriefd.daemon.reader import Reader
from debriefd.daemon.store import Advance, Effects, Letter, SavedRows, StoreReader, StreamRow
from debriefd.outputs.files import file_name, write_whole
from debriefd.processors.base import Facts
from debriefd.processors.join import join
from debriefd.processors.outcomes import Alert, Correction
from debriefd.processors.rules import RULES
from debriefd.processors.session import Session
from debriefd.sources.base import Reading, Rewritten, SourceError, Tally
from debriefd.sources.events import UserMessage
from debriefd.sources.registry import source_for
from debriefd.sources.rows import Rows

if TYPE_CHECKING:
    from debriefd.daemon.audit import Auditor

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


@dataclass(slots=True)
class WrittenUp:
    conclusions: bytes
    revisions: dict[int, int]
    effects: Effects
    repacked: dict[int, list[bytes]] = field(default_factory=dict)
    problem: str = ""
    """Why an output is missing. The others were written, and the write-up is due again."""


@dataclass(frozen=True, slots=True)
class Failure:
    message: str
    died: bool = False
    """The process that ran the job ended."""
    damaged: bool = False
    """The stream's stored state is unusable."""
    corrupt: bool = False
    """The store is."""


Job = Read | WriteUp
Done = Advance | WrittenUp | Failure


def report_paths(config: Config, agent: str, session: str) -> tuple[Path, Path]:
    """Where a session's report and its timeline are written."""
    folder, name = config.reports_dir / agent, file_name(session)
    return folder / f"{name}.md", folder / f"{name}.timeline.json"


def internal_error(error: BaseException) -> str:
    """Names a bug by its place alone: an exception's message could quote a transcript."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"internal error ({type(error).__name__} at {os.path.basename(frame.filename)}:{frame.lineno})"


class Runner:
    def __init__(self, config: Config, store: StoreReader, fingerprint: str) -> None:
        self.config, self.store, self.fingerprint = config, store, fingerprint
        self._batch = 0

    def run(self, job: Job) -> Done:
        try:
            with self.store.snapshot():
                row = self.store.stream(job.stream)
                if row is None:
                    return Failure("no longer in the store")
                return self._read(row, job) if isinstance(job, Read) else self._write_up(row, job)
        except Damaged:
            return Failure("what was stored of it is damaged", damaged=True)
        except (OSError, SourceError, Problem, sqlite3.Error) as error:
            return Failure(reason(error), corrupt=database.is_corruption(error))
        except Exception as error:  # One bad file must not stop the others.
            return Failure(internal_error(error))

    def _reader(self, row: StreamRow, *, resume: bool) -> Reader:
        saved = self.store.blob("checkpoints", row.id) if resume else None
        first = archive.facts_of(row)
        return Reader(
            unpack_state(saved) if saved else None,
            Rows(SavedRows(self.store.db, row.id) if saved else None),
            self.config.settings,
            judged=not row.parent,
            child=archive.child_facts(self.store, row),
            project=ProjectFacts(first.project, first.root, first.instructions) if first.project else None,
        )

    def _read(self, row: StreamRow, job: Read) -> Advance:
        def read(resume: bool) -> tuple[Reader, Reading]:
            reader = self._reader(row, resume=resume)
            options = {"limit": job.limit, "final": job.final, "skip": job.skip}
            return reader, reader.read(source_for(row.agent), row.path, **options)

        resume = row.resumes(self.fingerprint)
        try:
            reader, reading = read(resume)
        except Rewritten:
            resume = False
            reader, reading = read(resume)
        typed = (event.time for event in reversed(reading.events) if type(event) is UserMessage)
        return Advance(
            restarted=not resume,
            more=reading.more,
            held=reading.held,
            checkpoint=pack_state(reader.checkpoint),
            rows=[
                (name, key, None if value is None else pack_value(value))
                for name, table in reader.rows.items()
                for key, value in table.changed.items()
            ],
            events=pack_events(reading.events) if reading.events else None,
            facts=orjson.dumps(reader.facts),
            tally=orjson.dumps(reading.tally),
            effects=self._effects(row, reader.facts, reader.pipeline.effects),
            typed_at=next(typed, ""),
            problem=_silence(reader.facts, reading.tally),
        )

    def _effects(self, row: StreamRow, facts: Facts, outcomes: list[Alert | Correction]) -> Effects:
        effects = Effects()
        for outcome in outcomes:
            about = {"agent": row.agent, "session": row.name}
            if isinstance(outcome, Correction):
                item = about | {"root": facts.root, "correction": outcome}
                effects.letters.append(Letter("log", outcome.time, orjson.dumps(item)))
                continue
            rule = RULES[outcome.finding.id]
            key = f"{rule.id} {outcome.moment}" if rule.repeats else rule.id
            place = {"project": facts.project, "branch": facts.branch, "title": facts.title}
            notice = asdict(outcome.finding) | about | place | {"time": outcome.time}
            effects.alerts.append((key, outcome.time, orjson.dumps(notice | {"advice": rule.advice})))
            if rule.id in self.config.notify.rules:
                keys = [f"{rule.id} {outcome.moment}", f"{key} {row.agent}:{row.name}"]
                effects.letters.append(Letter("notify", outcome.time, orjson.dumps([keys, notice])))
        return effects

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
        main, *children = streams
        if row.resumes(self.fingerprint):
            pipeline = self._reader(row, resume=True).pipeline
        else:
            pipeline = archive.replay(self.store, row, main, self.config.settings)
        session = join(main, children, pipeline.conclude())
        effects = self._effects(row, main.facts, pipeline.effects)
        if self.config.index.enabled and row.size >= self.config.index.min_bytes:
            entry = entry_for(session, row.root)
            effects.letters.append(Letter("index", main.tally.last, orjson.dumps(entry)))
        revisions = {each.id: each.revision for each in family}
        done = WrittenUp(orjson.dumps(session.conclusions), revisions, effects, repacked)
        if any(stream.facts.turn for stream in (session.main, *session.children)):
            if job.batch != self._batch:
                self._batch = job.batch
                vars(self).pop("_auditor", None)
            done.problem = self._write_files(
                replace(session, gone=source_for(row.agent).stat(row.path) is None)
            )
        return done

    @cached_property
    def _auditor(self) -> "Auditor":
        from debriefd.daemon.audit import Auditor

        return Auditor(self.config)

    def _write_files(self, session: Session) -> str:
        from debriefd.outputs.report import render_report

        report, timeline = report_paths(self.config, session.main.identity.agent, session.main.identity.id)
        outputs: dict[Path, Callable[[], bytes]] = {
            report: lambda: render_report(session, raw_counts=True).encode()
        }
        if self.config.timeline.enabled:
            outputs[timeline] = lambda: self._auditor.timeline(session)
        problem = ""
        for path, render in outputs.items():
            try:
                write_whole(path, render())
            except OSError as error:
                problem = f"cannot write to {path.parent}: {error.strerror}"
            except Exception as error:  # One bad output must not stop the others.
                problem = f"{path}: {internal_error(error)}"
        return problem


def _silence(facts: Facts, tally: Tally) -> str:
    unread = sum(tally.skipped.values()) + sum(tally.unknown.values())
    if facts.turn or facts.request or unread < 3:
        return ""
    return f"no conversation was found in it, and {unread} records were not understood; its format may be new"
