"""Writes a session up from what the store has of it."""

from collections.abc import Callable
from dataclasses import replace

import orjson

from debriefd.config import Config
from debriefd.ingest import archive, settled
from debriefd.ingest.join import join
from debriefd.outputs.effects import Outputs
from debriefd.processors.outcomes import Conclusions
from debriefd.processors.pipeline import Pipeline
from debriefd.processors.session import Session, Stream
from debriefd.processors.tables import concluded_rows, marks_of, tabulate
from debriefd.sources.registry import source_for
from debriefd.store.journal import pack_events
from debriefd.store.reader import StoreReader
from debriefd.store.records import Rebuilt, StreamRow, WrittenUp

_BLOCK = 5000
"""Events in a repacked block of the journal."""


class Writer:
    """Serves one batch of write-ups, which share what their outputs learn from git."""

    def __init__(self, config: Config, store: StoreReader, batch: int) -> None:
        self._config, self._store, self.batch = config, store, batch
        self.outputs = Outputs(config)

    def stored(self, row: StreamRow, resume: Callable[[], Pipeline] | None) -> WrittenUp:
        """`resume` gives the session's pipeline, if its checkpoint is of use."""
        family = self._store.family(row.agent, row.name)
        done = WrittenUp(revisions={each.id: each.revision for each in family})
        current, whole = zip(*(self._load(each, done) for each in family), strict=True)
        # Conclusions drawn with the tools' output at hand are better than any from the journal alone.
        conclusions = None if resume else archive.saved_conclusions(self._store, row)
        if conclusions is None:
            pipeline = (
                resume() if resume else archive.replay(self._store, row, current[0], self._config.settings)
            )
            conclusions = self._conclude(row, pipeline, done)
        has_news = any(each.written < each.revision for each in family)
        session = join(replace(current[0]), [replace(each) for each in current[1:]], conclusions)
        if has_news:
            self._post(row, session, done)
        if any(was is not now for was, now in zip(whole, current, strict=True)):
            if whole[0] is not current[0]:
                conclusions = archive.conclusions_of_whole(
                    self._store, row, whole[0], conclusions, self._config.settings
                )
            session = join(whole[0], list(whole[1:]), conclusions)
        return self._finish(row, session, done, write_files=has_news)

    def just_read(self, row: StreamRow, pipeline: Pipeline, main: Stream) -> WrittenUp:
        """A session with no sub-agents, none of which is in the store yet."""
        done = WrittenUp()
        session = join(main, [], self._conclude(row, pipeline, done))
        self._post(row, session, done)
        return self._finish(row, session, done, write_files=True)

    def _load(self, row: StreamRow, done: WrittenUp) -> tuple[Stream, Stream]:
        """A stream as its transcript last was, and with all that it ever held."""
        blocks = self._store.journal(row.id)
        current = archive.load_stream(row, blocks)
        whole, done.spare_editions[row.id] = archive.with_lost_history(self._store, row, current)
        # A live session leaves a block for every line or two, and small blocks compress badly.
        if len(blocks) > 4 + len(current.events) // 500:
            starts = range(0, len(current.events), _BLOCK)
            done.repacked[row.id] = [pack_events(current.events[n : n + _BLOCK]) for n in starts]
        upgraded = self._store.upgraded(row.id)
        if whole is not current or (upgraded and not upgraded.tabulated):
            done.rebuilt[row.id] = Rebuilt(whole.facts, whole.tally, tabulate(whole))
        return current, whole

    def _conclude(self, row: StreamRow, pipeline: Pipeline, done: WrittenUp) -> Conclusions:
        conclusions = pipeline.conclude()
        effects = self.outputs.effects(row, pipeline.state.facts, pipeline.effects)
        done.effects = settled.new_effects(self._store.upgraded(row.id), effects)
        return conclusions

    def _post(self, row: StreamRow, session: Session, done: WrittenUp) -> None:
        if news := settled.new_errors(self._store.upgraded(row.id), session, self._config):
            done.effects.letters += self.outputs.write_up_letters(news, row)

    def _finish(self, row: StreamRow, session: Session, done: WrittenUp, *, write_files: bool) -> WrittenUp:
        done.conclusions = orjson.dumps(session.conclusions)
        done.findings = list(concluded_rows(session.main, session.conclusions))
        done.marks = marks_of(session)
        if write_files and any(stream.facts.turn for stream in (session.main, *session.children)):
            done.has_report = True
            gone = source_for(row.agent).stat(row.path) is None
            done.problem = self.outputs.write_files(replace(session, gone=gone))
        return done
