"""Sessions as the store has them, which is all that is left once a transcript is deleted."""

from collections.abc import Callable

import orjson

from debriefd.daemon.storage.journal import unpack_events
from debriefd.daemon.storage.records import StreamRow, facts_of, tally_of
from debriefd.daemon.storage.store import StoreReader
from debriefd.processors.base import Facts
from debriefd.processors.join import join
from debriefd.processors.outcomes import Conclusions, Correction, Finding, SessionError
from debriefd.processors.pipeline import Pipeline, new_state
from debriefd.processors.session import Session, Stream
from debriefd.processors.settings import Settings
from debriefd.sources.rows import Rows
from debriefd.sources.text import masked_again


def load_stream(row: StreamRow, blocks: list[bytes]) -> Stream:
    events = [event for block in blocks for event in unpack_events(block)]
    return Stream(row.identity, row.path, row.size, events, tally_of(row), facts_of(row))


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
    data = store.conclusions(row.id)
    if data is None or row.written != row.revision:
        return None
    saved = orjson.loads(data)
    return Conclusions(
        [Finding(**each) for each in saved["findings"]],
        saved["unjudged"],
        [Correction(**each) for each in saved["corrections"]],
        [SessionError.from_stored(each) for each in saved["errors"]],
    )


def kept_session(store: StoreReader, row: StreamRow, settings: Settings) -> Session:
    with store.snapshot():
        main, *children = (
            load_stream(each, store.journal(each.id)) for each in store.family(row.agent, row.name)
        )
        conclusions = saved_conclusions(store, row) or replay(store, row, main, settings).conclude()
    for stream in (main, *children):
        stream.events, stream.facts = masked_again(stream.events), masked_again(stream.facts)
    session = join(main, children, masked_again(conclusions))
    session.gone = True
    return session
