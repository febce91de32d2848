"""What reflection finds: log entries on one subject, with their cause. Users know these as findings."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from debriefd.core.text import epoch
from debriefd.guards.engine.guard import Guard
from debriefd.outputs.log.entries import UNKNOWN, LogEntry
from debriefd.reflect.causes.types import NO_CAUSE, Cause
from debriefd.reflect.errors.notes import SessionNotes
from debriefd.reflect.report.rates import Rate

Recurrence = Literal["across-sessions", "within-session", "none"]


@dataclass(frozen=True)
class Scene:
    """What the agent had done when it was corrected."""

    session: SessionNotes
    turn: int
    did: str


@dataclass(frozen=True)
class Topic:
    context: str
    subject: str
    entries: tuple[LogEntry, ...]
    """In the log's order."""
    cause: Cause = NO_CAUSE
    fixed: str = ""
    """When the user last said that it was fixed."""
    wrong: bool = False
    """The user said that these are not corrections."""
    judged: bool = False
    """A model gave its verdict."""
    scenes: Mapping[str, Scene] = field(default_factory=dict)
    """By entry's key."""
    rate: Rate = field(default_factory=Rate)
    """Around the time when it was fixed, or else when its rule was added."""
    guard: Guard | None = None
    """The one that the user has added for it."""
    offer: Guard | None = None
    """If there is none, one that is certain to fit."""
    guarded: Rate = field(default_factory=Rate)
    """Around the time when its guard was added."""

    @property
    def id(self) -> str:
        """The start of its first entry's key: it lasts as the topic grows, and leads to it if regrouped."""
        return self.entries[0].key[:8]

    @property
    def open(self) -> list[LogEntry]:
        """Entries that were reported as having no cause are open again once a model finds one."""
        unasked = self.judged and self.cause.verdict != "none" and not self.answered
        return [entry for entry in self.entries if entry.open or (unasked and entry.report)]

    @property
    def answered(self) -> bool:
        return bool(self.fixed) or any(entry.story or entry.declined for entry in self.entries)

    @property
    def verdict(self) -> str:
        return self.cause.verdict if self.open else "tracked"

    @property
    def awaits_answer(self) -> bool:
        return self.verdict not in ("none", "tracked")

    @property
    def sessions(self) -> list[str]:
        """Of each entry whose session is known."""
        return [entry.session for entry in self.entries if entry.session != UNKNOWN]

    @property
    def recurrence(self) -> Recurrence:
        if len(set(self.sessions)) > 1:
            return "across-sessions"
        return "within-session" if len(self.sessions) > 1 else "none"

    @property
    def newest_first(self) -> list[LogEntry]:
        return sorted(self.entries, key=lambda entry: epoch(entry.timestamp))[::-1]

    def count_since(self, time: str) -> int:
        return sum(epoch(entry.timestamp) > epoch(time) for entry in self.entries)

    @property
    def came_back(self) -> int:
        """How often it has recurred since it was said to be fixed."""
        return self.count_since(self.fixed) if self.fixed else 0

    @property
    def mended(self) -> bool:
        """Its rule has been added, and it has not recurred since."""
        return bool(self.cause.added) and not self.count_since(self.cause.added)

    @property
    def weight(self) -> tuple[float, ...]:
        """Greater for what matters more. A session that needs the same correction counts for most."""
        spread = 2 * len(set(self.sessions)) + len(self.entries)
        last = epoch(self.newest_first[0].timestamp)
        return (bool(self.open), self.awaits_answer, bool(self.came_back), not self.mended, spread, last)

    def as_json(self) -> dict[str, Any]:
        cause = self.cause if self.awaits_answer else NO_CAUSE
        fix = cause.fix if cause.rule in cause.fix else f"{cause.fix}\n\n{cause.rule}"
        return {
            "id": self.id,
            "context": self.context,
            "entries": [
                {"timestamp": e.timestamp, "session": e.session, "quote": e.quote} for e in self.entries
            ],
            "recurrence": self.recurrence,
            "verdict": self.verdict,
            "file": cause.file or None,
            "line": cause.line,
            "fix": fix or None,
            "guard": self.guard.id if self.guard else None,
        }
