"""What the detectors share."""

from typing import ClassVar

from debriefd.processors.base import Processor
from debriefd.processors.outcomes import Certainty, SessionError
from debriefd.processors.rules.base import quoted, relative
from debriefd.sources.events import Event
from debriefd.sources.text import one_line

SIGNAL = 200
"""The longest signal, in characters."""
_PATH = 90


class Detector(Processor):
    id: ClassVar[str]
    """The error type."""
    meaning: ClassVar[str]

    def found(self, event: Event, signal: str, *, proven: bool) -> None:
        """Report an error at `event`. A known cause is the signal's first quoted text: see `patterns`."""
        certainty: Certainty = "proven" if proven else "hypothesis"
        self.scope.emit(
            SessionError(event.moment, self.id, one_line(signal, SIGNAL), certainty, event.line, event.offset)
        )

    def named(self, path: str) -> str:
        """A path, quoted as it is in every worktree of its project and in no other project."""
        facts = self.scope.facts
        top = facts.root if facts.cwd.startswith(facts.root) and "worktree" not in facts.cwd else facts.cwd
        name = relative(path, top or facts.cwd).replace("\\", "/")
        if facts.project and name[:1] not in "/~$" and name[1:2] != ":":
            name = f"{facts.project}/{name}"
        return quoted(name if len(name) <= _PATH else f"…{name[1 - _PATH :]}", _PATH)


def file_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]
