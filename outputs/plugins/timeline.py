from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from debriefd.outputs.plugins.base import Output
from debriefd.processors.session import Session
from debriefd.store.write_ups import report_paths

if TYPE_CHECKING:
    from debriefd.outputs.timeline.facts import TimelineFacts


class Timeline(Output):
    kind = "timeline"
    title = "timeline"

    @cached_property
    def _facts(self) -> "TimelineFacts":
        """What git says is kept while this output is, which is for one batch of write-ups."""
        from debriefd.outputs.timeline.facts import TimelineFacts

        return TimelineFacts(self.config)

    def file(self, session: Session) -> tuple[Path, bytes] | None:
        if not self.config.timeline.enabled:
            return None
        who = session.main.identity
        _, path = report_paths(self.config, who.agent, who.id)
        return path, self._facts.timeline(session)
