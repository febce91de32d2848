"""Writes an idle session up: its files, and all that later readers need of it. Only workers do."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import orjson

from debriefd.config import Config
from debriefd.core.errors import internal_error
from debriefd.core.files import write_whole
from debriefd.ingest.join import join
from debriefd.ingest.stored import Loaded
from debriefd.outputs.index.writer import entry_for
from debriefd.outputs.outbox import effects_of
from debriefd.outputs.report.text import render_report
from debriefd.outputs.timeline.facts import TimelineFacts
from debriefd.processors.pipeline import Pipeline
from debriefd.processors.session import Session, Stream
from debriefd.processors.tables import concluded_rows, marks_of, tabulate
from debriefd.reflect.digest import digest_of
from debriefd.search import index as search_index
from debriefd.sources.registry import source_for
from debriefd.store.exclusions import ExcludedFolders, folders_in
from debriefd.store.journal import pack_bytes, pack_events
from debriefd.store.reader import StoreReader
from debriefd.store.records import Effects, OutboxItem, Rebuilt, StreamRow, WrittenUp
from debriefd.store.tables import version_of
from debriefd.store.write_ups import report_paths
from debriefd.summary.session import figures_of

_BLOCK = 5000
"""Events in a repacked block of the journal."""


class Writer:
    """Serves one batch of write-ups, which share what their timelines learn from git."""

    def __init__(self, config: Config, store: StoreReader, batch: int) -> None:
        self._config, self._store, self.batch = config, store, batch
        self._timelines, self._excluded = TimelineFacts(config), ExcludedFolders(config)

    def stored(self, row: StreamRow, fingerprint: str) -> WrittenUp:
        loaded = Loaded(self._store, row, self._config.settings, fingerprint)
        done = WrittenUp(
            effects_of(row, loaded.parts[0].current.facts, loaded.emitted, self._store.delivered(row.id))
        )
        for own, blocks, current, whole, spare in loaded.parts:
            done.revisions[own.id], done.spare_snapshots[own.id] = own.revision, spare
            # A live session leaves a block for every line or two, and small blocks compress badly.
            if blocks > 4 + len(current.events) // 500:
                starts = range(0, len(current.events), _BLOCK)
                done.repacked[own.id] = [pack_events(current.events[n : n + _BLOCK]) for n in starts]
            if whole is not current or own.stale:
                rows, folders = tabulate(whole), folders_in(whole.events)
                done.rebuilt[own.id] = Rebuilt(whole.facts, whole.tally, rows, folders)
        has_news = any(part.row.written < part.row.revision for part in loaded.parts)
        worked_in = (folder for part in loaded.parts for folder in folders_in(part.whole.events))
        if is_excluded := self._config.daemon.exclude and any(map(self._excluded.excludes, worked_in)):
            has_news, done.effects = False, Effects()  # It was read before its project was excluded.
        if has_news:
            self._index(row, Session(loaded.parts[0].current, [], loaded.conclusions), done)
        session = loaded.whole()
        if not is_excluded:
            search_index.add(self._config.data_dir, session, version_of([part.row for part in loaded.parts]))
        return self._finish(row, session, done, write_files=has_news)

    def just_read(self, row: StreamRow, pipeline: Pipeline, main: Stream) -> WrittenUp:
        """A session with no sub-agents, none of which is in the store yet."""
        session = join(main, [], pipeline.conclude())
        row = row._replace(revision=row.revision + 1, size=main.size)  # As it will be committed.
        done = WrittenUp(effects_of(row, main.facts, pipeline.effects, {}), revisions={row.id: row.revision})
        self._index(row, session, done)
        search_index.add(self._config.data_dir, session, version_of([row]))
        return self._finish(row, session, done, write_files=True)

    def _index(self, row: StreamRow, session: Session, done: WrittenUp) -> None:
        if not self._config.index.enabled or session.main.size < self._config.index.min_bytes:
            return
        entry, until = entry_for(session, row.root), self._store.delivered(row.id).get("index")
        if until is not None:
            entry = replace(entry, errors=[e for e in entry.errors if e.moment.rpartition("@")[2] > until])
        if until is None or entry.errors:
            done.effects.items.append(OutboxItem("index", session.main.tally.last, orjson.dumps(entry)))

    def _finish(self, row: StreamRow, session: Session, done: WrittenUp, *, write_files: bool) -> WrittenUp:
        done.conclusions = orjson.dumps(session.conclusions)
        done.findings = list(concluded_rows(session.main, session.conclusions))
        done.marks = marks_of(session)
        done.digest = pack_bytes(digest_of(session))
        if write_files and any(stream.facts.turn for stream in (session.main, *session.children)):
            session = replace(session, gone=source_for(row.agent).stat(row.path) is None)
            report, timeline = report_paths(self._config, row.agent, row.name)
            if self._config.timeline.enabled:  # First, so that its peak does not come on top of the prices.
                is_long = sum(len(stream.events) for stream in (session.main, *session.children)) > _BLOCK
                render = self._timelines.pieces if is_long else self._timelines.timeline
                done.problem = _write("timeline", timeline, render, session)
            problem = _write("report", report, self._report, session)
            done.has_report, done.problem = True, done.problem or problem
        return done

    def _report(self, session: Session) -> bytes:
        return render_report(session, figures_of(self._config, session), raw_counts=True).encode()


def _write(
    title: str, path: Path, render: Callable[[Session], bytes | Iterator[bytes]], session: Session
) -> str:
    """Gives why the file is missing, if it is."""
    try:
        write_whole(path, render(session))
    except OSError as error:
        return f"cannot write to {path.parent}: {error.strerror}"
    except Exception as error:  # One bad output must not stop the others.
        return f"the {title} of {session.main.identity.id}: {internal_error(error)}"
    return ""
