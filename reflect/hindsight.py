"""What the sessions themselves add to the log: recurring faults, what led to each correction, and rates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from debriefd.config import Config
from debriefd.core.text import digest, epoch
from debriefd.guards.offers import with_guards
from debriefd.outputs.index.recurring import RecurringPattern, recurring_patterns
from debriefd.outputs.log.entries import UNKNOWN, LogEntry
from debriefd.reflect.catchup import Progress
from debriefd.reflect.errors.notes import SessionNotes
from debriefd.reflect.fault_patterns import index_faults
from debriefd.reflect.faults import find_faults
from debriefd.reflect.notes import Notebook
from debriefd.reflect.report.faults import Fault
from debriefd.reflect.report.rates import Rate, rate_around
from debriefd.reflect.report.topics import Scene, Topic
from debriefd.store.ledger import Ledger


@dataclass(frozen=True)
class Hindsight:
    notebook: Notebook
    sessions: list[SessionNotes]
    faults: list[Fault]
    patterns: list[RecurringPattern]

    @property
    def keys(self) -> list[str]:
        """A digest of each fault and error pattern. One that the latest report lacks is news."""
        faults = [fault.key for fault in self.faults if fault.awaits_answer]
        return [*faults, *(digest(each.pattern) for each in self.patterns)]


def look_back(config: Config, ledger: Ledger, now: datetime, progress: Progress | None = None) -> Hindsight:
    notebook = Notebook(config)
    notebook.catch_up(ledger, now.timestamp(), progress)
    sessions = notebook.sessions(ledger)
    faults = find_faults(config, ledger, sessions)
    index_faults(config, ledger, notebook, faults, now.date())
    return Hindsight(notebook, sessions, faults, recurring_patterns(config))


def in_context(topics: Sequence[Topic], sessions: Sequence[SessionNotes]) -> list[Topic]:
    """The topics with their scenes, guards and rates."""
    by_id = {each.id: each for each in sessions}
    placed = []
    corrected = {by_id[each].root for topic in topics for each in topic.sessions if each in by_id}
    for topic in with_guards(topics, corrected):
        known = [(entry, by_id[entry.session]) for entry in topic.entries if entry.session in by_id]
        scenes = {entry.key: scene for entry, notes in known if (scene := _scene(entry, notes))}
        topic = replace(topic, scenes=scenes)
        fix, guarded = topic.fixed or topic.cause.added, topic.guard.added if topic.guard else ""
        if fix or guarded:
            roots = {notes.root for _, notes in known}
            names = {entry.context for entry in topic.entries if entry.session not in by_id}
            starts = [(s.id, s.started) for s in sessions if s.root in roots or s.project in names]
            hits = [(e.key if e.session == UNKNOWN else e.session, e.timestamp) for e in topic.entries]
            rates = [rate_around(time, hits, starts) if time else Rate() for time in (fix, guarded)]
            topic = replace(topic, rate=rates[0], guarded=rates[1])
        placed.append(topic)
    return placed


def _scene(entry: LogEntry, notes: SessionNotes) -> Scene | None:
    """Other programs log a message's time to the second."""
    time = epoch(entry.timestamp)
    lead = min(notes.leads, key=lambda each: abs(epoch(each.time) - time), default=None)
    return Scene(notes, lead.turn, lead.did) if lead and abs(epoch(lead.time) - time) < 1 else None
