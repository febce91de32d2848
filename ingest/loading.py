"""Reads a transcript through the processors: a step at a time for the daemon, or whole for a command."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from debriefd.config import Config
from debriefd.core.errors import Problem
from debriefd.core.events import Call, Context, Event, Project, Result
from debriefd.core.rows import Rows
from debriefd.guards.engine.guarding import Following, Guarding
from debriefd.ingest.join import join
from debriefd.processors.base import Child, Facts, Settings
from debriefd.processors.pipeline import Pipeline, PipelineState, new_state
from debriefd.processors.session import Session, Stream
from debriefd.processors.tables import Tabulator
from debriefd.sources.base import Identity, Reading, Source, SourceError, Tally, unreadable
from debriefd.sources.projects import ProjectFacts, read_project
from debriefd.sources.registry import AGENTS, recognise, source_for


@dataclass(slots=True)
class Checkpoint:
    pipeline: PipelineState
    tabulator: Tabulator
    cursor: Any = None
    tally: Tally = field(default_factory=Tally)
    exclude: tuple[str, ...] = ()
    """The patterns that its folders were last checked against."""
    guards: Following | None = None


class StreamReader:
    """A stream's state, open for more. A sub-agent's has no processors: only its facts matter."""

    def __init__(
        self,
        checkpoint: Checkpoint | None,
        rows: Rows,
        settings: Settings,
        *,
        judged: bool,
        child: Child = lambda _: None,
        project: Callable[[str], ProjectFacts] = read_project,
        guarding: Guarding | None = None,
    ) -> None:
        self.checkpoint = checkpoint or Checkpoint(
            new_state(settings) if judged else PipelineState([]), Tabulator(judged)
        )
        self.rows = rows
        self.pipeline = Pipeline(self.checkpoint.pipeline, settings, rows, child)
        self._project, self._child, self._guarding = project, child, guarding or Guarding()

    @property
    def facts(self) -> Facts:
        return self.checkpoint.pipeline.facts

    def read(self, source: Source, path: str, **options: Any) -> Reading:
        """Read once, with `Reading`'s options. After an exception the state is unfit to save."""
        reading = Reading(self.rows, self.checkpoint.tally, **options)
        self.checkpoint.cursor = source.read(path, self.checkpoint.cursor, reading)
        events = reading.events
        if not self.facts.project:
            for index, event in enumerate(events):
                if type(event) is Context and event.cwd:
                    place = (event.key, event.time, event.line, event.offset)
                    events.insert(index + 1, Project(*place, *self._project(event.cwd)))
                    break
        checkpoint = self.checkpoint
        checkpoint.guards = checkpoint.guards or self._guarding.begin(events, checkpoint.tabulator.is_main)
        if checkpoint.guards:
            idle = reading.final and not reading.more
            events[:] = self._guarding.judge(checkpoint.guards, events, self.facts, self._child, idle)
        self.pipeline.feed(events)
        for event in events:
            if type(event) is Result:
                event.body = None
            elif type(event) is Call:
                event.act = None
        return reading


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
        facts = {name: c.facts for c in children for name in (c.identity.id, c.identity.call) if name}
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
