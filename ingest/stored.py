"""A session as the store has it, live or idle, which is all that is left once its transcript is deleted."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import msgspec

from debriefd.core.events import Event
from debriefd.core.rows import Rows
from debriefd.core.text import masked_again
from debriefd.ingest.join import join, restore
from debriefd.processors.base import Child, Facts, Settings
from debriefd.processors.outcomes import Alert, Conclusions, Correction
from debriefd.processors.pipeline import Pipeline, learn, new_state
from debriefd.processors.session import Session, Stream
from debriefd.processors.tables import Tables
from debriefd.sources.base import Tally
from debriefd.sources.registry import source_for
from debriefd.store.journal import Damaged, fingerprint, unpack_events, unpack_state
from debriefd.store.reader import SavedRows, StoreReader
from debriefd.store.records import StreamRow, facts_of, tally_of

_LONG = 500_000
"""Bytes of journal from which the memory of its events matters more than the time to unpack them."""
JustRead = tuple[Stream, Pipeline, Tables]
"""A session with no sub-agents whose first read is not yet committed, and so needs nothing from the store."""


class Part(NamedTuple):
    """One of a session's streams."""

    row: StreamRow
    blocks: int
    current: Stream
    """As its transcript last was."""
    whole: Stream
    """With all that it ever held. The same object, if it has lost nothing."""
    spare: list[int]
    """The revisions of the snapshots that add nothing."""


class Loaded:
    """Make it within `store.snapshot()`. Raises `Damaged`."""

    def __init__(
        self, store: StoreReader, row: StreamRow, settings: Settings, code: str, read: JustRead | None = None
    ) -> None:
        """`code` is our fingerprint."""
        self._store, self._row, self._settings, self._fingerprint = store, row, settings, code
        family = store.family(row.agent, row.name)
        self.parts = [Part(row, 1, read[0], read[0], [])] if read else [_part(store, each) for each in family]
        self.tables = read[2] if read and read[2].usage else None
        self.emitted: list[Alert | Correction] = []
        """What only its being idle decides."""
        self.conclusions = self._conclude(read[1] if read else None)
        """Of its transcript as it last was."""

    def _conclude(self, pipeline: Pipeline | None) -> Conclusions:
        """The checkpoint and a write-up both saw the tools' output. The journal lacks it, and proves less."""
        store, row = self._store, self._row
        if not pipeline and (saved := row.resumes(self._fingerprint) and store.checkpoint(row.id)):
            state, rows = unpack_state(saved).pipeline, Rows(SavedRows(store, row.id))
            pipeline = Pipeline(state, self._settings, rows, child_facts(store, row))
        if pipeline:
            pipeline.effects = self.emitted
            return pipeline.conclude()
        last = last_conclusions(store, row) if row.written == row.revision else None
        return last or _replayed(store, row, self.parts[0].current, self._settings, emitted=self.emitted)

    def whole(self) -> Session:
        """With the history that its transcripts have lost, and under today's mask."""
        own, conclusions = self.parts[0], self.conclusions
        if own.whole is not own.current:
            conclusions = _replayed(self._store, own.row, own.whole, self._settings, conclusions)
        main, *children = (
            replace(part.whole) if part.row.fingerprint == self._fingerprint else _masked(part.whole)
            for part in self.parts
        )
        return join(main, children, masked_again(conclusions))


def _part(store: StoreReader, row: StreamRow) -> Part:
    blocks, spare = store.journal(row.id), []
    current = whole = Stream(row.identity, row.path, row.size, _events(blocks), tally_of(row), facts_of(row))
    for revision, tally, earlier in store.snapshots(row.id):
        before = whole
        with suppress(Damaged):
            whole = _restored(whole, _events(earlier), tally)
        if whole is before:
            spare.append(revision)
    return Part(row, len(blocks), current, whole, spare)


def journaled(store: StoreReader, row: StreamRow) -> Iterator[Event]:
    """A stream's stored events, as far as they can be read. None is loaded before it is asked for."""
    with suppress(Damaged):
        for block in store.journal(row.id):
            yield from unpack_events(block)


def _events(blocks: list[bytes]) -> list[Event]:
    is_long = sum(map(len, blocks)) > _LONG
    return [event for block in blocks for event in unpack_events(block, compact=is_long)]


def _masked(stream: Stream) -> Stream:
    return replace(stream, events=masked_again(stream.events), facts=masked_again(stream.facts))


def _restored(stream: Stream, earlier: list[Event], then: Tally) -> Stream:
    events = restore(earlier, stream.events)
    if events is stream.events:
        return stream
    events, facts, now = masked_again(events), Facts(), stream.tally
    for event in events:
        if not event.thread:
            learn(facts, event)
    # The two overlap by an unknown amount, so the totals are lower bounds.
    tokens = {
        name: max(now.tokens.get(name, 0), then.tokens.get(name, 0)) for name in now.tokens | then.tokens
    }
    tally = replace(now, records=max(now.records, then.records), tokens=tokens)
    for time in filter(None, (then.first, then.last)):
        tally.saw(time)
    return replace(stream, events=events, tally=tally, facts=facts)


def child_facts(store: StoreReader, parent: StreamRow) -> Child:
    def find(name: str) -> Facts | None:
        row = store.child(parent, name)
        return facts_of(row) if row else None

    return find


def last_conclusions(store: StoreReader, row: StreamRow) -> Conclusions | None:
    """Those of the last write-up. None also if they are damaged, as the journal gives most of them again."""
    with suppress(msgspec.MsgspecError, TypeError, RecursionError):
        return msgspec.json.decode(store.conclusions(row.id) or b"", type=Conclusions)
    return None


def _replayed(
    store: StoreReader,
    row: StreamRow,
    whole: Stream,
    settings: Settings,
    current: Conclusions | None = None,
    emitted: list[Alert | Correction] | None = None,
) -> Conclusions:
    """What its events prove, with what only the tools' output could at the last write-up."""
    pipeline = Pipeline(new_state(settings), settings, Rows(), child_facts(store, row))
    pipeline.feed(whole.events)
    pipeline.effects = [] if emitted is None else emitted
    found = pipeline.conclude()
    last = last_conclusions(store, row) or Conclusions()
    moments = {event.moment for event in whole.events}
    corrections = {
        each.moment: each for each in (*last.corrections, *found.corrections) if each.moment in moments
    }
    errors = {each.key: each for each in (*last.errors, *(current or found).errors) if each.moment in moments}
    findings = {each.id: each for each in last.findings if each.certainty == "proven"}
    for each in found.findings:
        if each.certainty == "proven" or each.id not in findings:
            findings[each.id] = each
    return Conclusions(
        sorted(findings.values(), key=lambda each: (each.certainty != "proven", each.severity != "WARN")),
        found.unjudged,
        sorted(corrections.values(), key=lambda each: each.time),
        list(errors.values()),
    )


def kept_session(store: StoreReader, row: StreamRow, settings: Settings) -> Session:
    with store.snapshot():
        session = Loaded(store, row, settings, fingerprint(settings)).whole()
    return replace(session, gone=source_for(row.agent).stat(row.path) is None)


def completed(store: StoreReader, session: Session, settings: Settings) -> Session:
    """A session just read from its transcript, with whatever that has lost and the store has kept."""
    main = session.main
    with store.snapshot():
        row = store.stream_of(main.identity)
        if row is None or (main.size >= row.size and not store.snapshots(row.id)):
            return session
        kept = _part(store, row).whole
        whole = _restored(main, [event for event in kept.events if not event.thread], kept.tally)
        if whole is main:
            return session
        conclusions = _replayed(store, row, whole, settings, session.conclusions)
        there = {child.identity.id for child in session.children}
        gone = [each for each in store.family(row.agent, row.name)[1:] if each.name not in there]
        children = [_masked(_part(store, each).whole) for each in gone]
    return join(whole, session.children + children, masked_again(conclusions))
