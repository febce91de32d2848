"""One step of the one pipeline: read on in a stream, and feed what is new to its processors."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from debriefd.core.events import Call, Context, Project, Result
from debriefd.core.rows import Rows
from debriefd.guards.engine.follower import Following
from debriefd.guards.engine.guarding import Guarding
from debriefd.processors.base import Facts
from debriefd.processors.pipeline import Pipeline, PipelineState, new_state
from debriefd.processors.settings import Settings
from debriefd.processors.tables import Tabulator
from debriefd.sources.base import Reading, Source, Tally
from debriefd.sources.projects import ProjectFacts, read_project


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
        child: Callable[[str], Facts | None] = lambda _: None,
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
                    project = self._project(event.cwd)
                    events.insert(
                        index + 1, Project(event.key, event.time, event.line, event.offset, *project)
                    )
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
