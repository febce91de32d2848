"""An error type is a detector whose occurrences are each an entry of the error index."""

from debriefd.core.events import Event
from debriefd.core.text import one_line
from debriefd.processors.base import Detector, Occurrence
from debriefd.processors.outcomes import SessionError
from debriefd.processors.shared.wording import quoted, relative

SIGNAL = 200
"""The longest signal, in characters."""
_PATH = 90


class ErrorType(Detector):
    def record(self, found: Occurrence, at: Event | None, *, key: str = "", time: str = "") -> None:
        """The index needs a position. A known cause is the evidence's first quoted text: see `patterns`."""
        if at is None:
            raise ValueError(f"{self.id} needs the event that shows it")
        signal = one_line(found.evidence, SIGNAL)
        self.scope.emit(SessionError(key or at.moment, self.id, signal, found.certainty, at.line, at.offset))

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
