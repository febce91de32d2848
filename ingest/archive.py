"""Sessions as the store has them, which is all that is left once a transcript is deleted."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import orjson

from debriefd.core.events import Event
from debriefd.core.rows import Rows
from debriefd.core.text import masked_again
from debriefd.ingest.join import join
from debriefd.ingest.restore import restore
from debriefd.processors.base import Facts
from debriefd.processors.outcomes import Conclusions, Correction, Finding, SessionError
from debriefd.processors.pipeline import Pipeline, learn, new_state
from debriefd.processors.session import Session, Stream
from debriefd.processors.settings import Settings
from debriefd.sources.base import Tally
from debriefd.store.journal import Damaged, unpack_events
from debriefd.store.reader import StoreReader
from debriefd.store.records import StreamRow, facts_of, tally_of


def load_stream(row: StreamRow, blocks: list[bytes]) -> Stream:
    return Stream(row.identity, row.path, row.size, _events(blocks), tally_of(row), facts_of(row))


def _events(blocks: list[bytes]) -> list[Event]:
    return [event for block in blocks for event in unpack_events(block)]


def with_lost_history(store: StoreReader, row: StreamRow, stream: Stream) -> tuple[Stream, list[int]]:
    """The stream with what only its earlier editions have, or else itself; and the editions not needed."""
    spare = []
    for edition in store.editions(row.id):
        before = stream
        with suppress(Damaged):
            stream = _restored(stream, _events(edition.blocks), edition.tally)
        if stream is before:
            spare.append(edition.revision)
    return stream, spare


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


def child_facts(store: StoreReader, parent: StreamRow) -> Callable[[str], Facts | None]:
    def find(name: str) -> Facts | None:
        row = store.child(parent, name)
        return facts_of(row) if row else None

    return find


def replay(store: StoreReader, row: StreamRow, stream: Stream, settings: Settings) -> Pipeline:
    """A pipeline fed from the journal. It lacks the tools' output, so it may prove less."""
    pipeline = Pipeline(new_state(settings), settings, Rows(), child_facts(store, row))
    pipeline.feed(stream.events)
    pipeline.effects.clear()
    return pipeline


def saved_conclusions(store: StoreReader, row: StreamRow) -> Conclusions | None:
    """What the last write-up concluded, unless the session went on after it."""
    return last_conclusions(store, row) if row.written == row.revision else None


def last_conclusions(store: StoreReader, row: StreamRow) -> Conclusions | None:
    data = store.conclusions(row.id)
    if data is None:
        return None
    saved = orjson.loads(data)
    return Conclusions(
        [Finding(**each) for each in saved["findings"]],
        saved["unjudged"],
        [Correction(**each) for each in saved["corrections"]],
        [SessionError.from_stored(each) for each in saved["errors"]],
    )


def conclusions_of_whole(
    store: StoreReader, row: StreamRow, whole: Stream, current: Conclusions, settings: Settings
) -> Conclusions:
    """For a session with lost history. What only the tools' output could prove stays proven."""
    found = replay(store, row, whole, settings).conclude()
    last = last_conclusions(store, row) or Conclusions()
    moments = {event.moment for event in whole.events}
    corrections = {
        each.moment: each for each in (*last.corrections, *found.corrections) if each.moment in moments
    }
    errors = {each.key: each for each in (*last.errors, *current.errors) if each.moment in moments}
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
        main, *children = _kept_streams(store, row)
        conclusions = saved_conclusions(store, row) or replay(store, row, main, settings).conclude()
    for stream in (main, *children):
        stream.events, stream.facts = masked_again(stream.events), masked_again(stream.facts)
    session = join(main, children, masked_again(conclusions))
    session.gone = True
    return session


def kept_events(store: StoreReader, row: StreamRow) -> Session:
    """With no conclusions, and masked only as it was when it was stored."""
    with store.snapshot():
        main, *children = _kept_streams(store, row)
    return join(main, children, Conclusions())


def _kept_streams(store: StoreReader, row: StreamRow) -> list[Stream]:
    family = store.family(row.agent, row.name)
    return [with_lost_history(store, each, load_stream(each, store.journal(each.id)))[0] for each in family]


def completed(store: StoreReader, session: Session, settings: Settings) -> Session:
    """A session just read from its transcript, with whatever that has lost and the store has kept."""
    main = session.main
    with store.snapshot():
        row = store.stream_of(main.identity)
        if row is None or (main.size >= row.size and not store.editions(row.id)):
            return session
        kept, _ = with_lost_history(store, row, load_stream(row, store.journal(row.id)))
        whole = _restored(main, [event for event in kept.events if not event.thread], kept.tally)
        if whole is main:
            return session
        conclusions = conclusions_of_whole(store, row, whole, session.conclusions, settings)
        found = {child.identity.id for child in session.children}
        gone = [each for each in store.family(row.agent, row.name)[1:] if each.name not in found]
        children = [load_stream(each, store.journal(each.id)) for each in gone]
    for child in children:
        child.events = masked_again(child.events)
    return join(whole, session.children + children, masked_again(conclusions))
