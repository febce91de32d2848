"""Reads a whole session from its transcript, with no daemon and no store."""

import os
from contextlib import suppress
from pathlib import Path

from debriefd.config import Config
from debriefd.core.errors import Problem
from debriefd.core.events import Event
from debriefd.core.rows import Rows
from debriefd.guards.engine.guarding import Guarding
from debriefd.ingest.join import join
from debriefd.ingest.listing import unreadable
from debriefd.ingest.reader import Checkpoint, StreamReader
from debriefd.processors.base import Facts
from debriefd.processors.pipeline import PipelineState
from debriefd.processors.session import Session, Stream
from debriefd.processors.tables import Tabulator
from debriefd.sources.base import Identity, Source, SourceError
from debriefd.sources.registry import AGENTS, recognise, source_for


def load_session(
    path: str | Path, config: Config, *, full: bool = False, guarding: Guarding | None = None
) -> Session:
    """Read the transcript at `path`, whichever agent's it is, with its sub-agents. Raises `Problem`.

    With `guarding`, it is judged by those guards alone, and nothing is concluded.
    """
    path = os.path.abspath(os.path.expanduser(path))
    try:
        source = recognise(path)
        if source is None:
            raise SourceError(_why_unrecognised(path))
        children = []
        identity = source.identify(path) or Identity(source.agent, Path(path).stem)
        for child in source.children(path, identity):
            with suppress(OSError, SourceError):  # A missing child means unknown.
                if own := source.identify(child):
                    reader = StreamReader(None, Rows(), config.settings, judged=False, guarding=guarding)
                    children.append(_read_whole(reader, source, child, own, full))
        facts: dict[str, Facts] = {
            name: child.facts
            for child in children
            for name in (child.identity.id, child.identity.call)
            if name
        }
        bare = Checkpoint(PipelineState([]), Tabulator(True)) if guarding else None
        reader = StreamReader(bare, Rows(), config.settings, judged=True, child=facts.get, guarding=guarding)
        main = _read_whole(reader, source, path, identity, full)
    except (OSError, SourceError) as error:
        raise Problem(f"cannot read {path}: {unreadable(error)}") from None
    return join(main, children, reader.pipeline.conclude())


def _why_unrecognised(path: str) -> str:
    status = os.stat(path)
    if not os.path.isfile(path):
        return "it is a folder" if os.path.isdir(path) else "not a regular file"
    titles = ", ".join(source_for(agent).title for agent in AGENTS)
    return f"not a transcript that debriefd knows ({titles})" if status.st_size else "the file is empty"


def _read_whole(reader: StreamReader, source: Source, path: str, identity: Identity, full: bool) -> Stream:
    events: list[Event] = []
    more = True
    while more:
        reading = reader.read(source, path, final=True, full=full)
        events += reading.events
        more = reading.more
    entry = source.stat(path)
    return Stream(identity, path, entry.size if entry else 0, events, reader.checkpoint.tally, reader.facts)
