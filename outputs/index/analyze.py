"""Analyses sessions from their transcripts. It never writes the daemon's store, so it needs no daemon."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import NamedTuple

from debriefd.config import Config
from debriefd.core.errors import Problem
from debriefd.core.events import Call, Notice, Reply, Result
from debriefd.core.options import show_duration
from debriefd.core.text import digest, one_line
from debriefd.ingest.listing import Listed, originals_first
from debriefd.ingest.loading import load_session
from debriefd.llm.base import Model
from debriefd.outputs.index.analysis import Analysis, Summary
from debriefd.outputs.index.document import writable
from debriefd.outputs.index.patterns import Pattern, find_patterns
from debriefd.outputs.index.review import Excerpt, excerpt_budget, excerpt_of, review
from debriefd.outputs.index.writer import IndexEntry, append_sessions, entry_for, root_of
from debriefd.outputs.phrasing import plural
from debriefd.outputs.report.text import skipped
from debriefd.processors.session import Session
from debriefd.reflect.clusters import error_clusters
from debriefd.reflect.digest import Digest, summarise
from debriefd.reflect.history import by_project, evidence_in
from debriefd.sources.base import Identity
from debriefd.store.exclusions import Exclusions
from debriefd.store.ledger import Ledger


@dataclass(frozen=True)
class Selection:
    paths: list[str]
    sample: str
    """How they were chosen."""
    seed: int | None = None
    named: bool = False
    """The user named them, so one that cannot be read, or is not `agent`'s, is an error."""
    agent: str | None = None
    notes: list[str] = field(default_factory=list)


class _Read(NamedTuple):
    identity: Identity
    excluded: bool
    summary: Summary
    entry: IndexEntry
    excerpt: Excerpt
    digest: Digest


def settled(config: Config, listed: Sequence[Listed], now: float) -> tuple[list[str], list[str]]:
    """The paths of the sessions that are not still being written, and a note of any that are."""
    idle_after = config.daemon.idle_after
    # A time far ahead is another machine's clock, not a sign of life.
    paths = [each.entry.path for each in listed if abs(now - each.entry.mtime) >= idle_after.total_seconds()]
    active = plural(len(listed) - len(paths), "session")
    note = (
        f"Left out {active} changed in the last {show_duration(idle_after)}; give a path to analyse one now."
    )
    return paths, [note] * (len(paths) < len(listed))


def sampled(selection: Selection, size: int, seed: int) -> Selection:
    """A random sample. Each path's rank depends on the seed alone, so any Python draws the same."""
    drawn = set(sorted(selection.paths, key=lambda path: digest(writable(f"{seed} {path}")))[:size])
    sample = f"{len(drawn)} at random of {len(selection.paths)} ({selection.sample})"
    paths = [path for path in selection.paths if path in drawn]
    return replace(selection, paths=paths, sample=sample, seed=seed)


class Analyser:
    def __init__(self, config: Config, selection: Selection, progress: Callable[[str], None]) -> None:
        self._config = config
        self._selection = selection
        self._progress = progress
        self._read: list[_Read] = []
        self.result = Analysis([], selection.sample, selection.seed, notes=list(selection.notes))

    def analyse(self, model: Model | None) -> None:
        self._load(model.context_chars if model else 0)
        self.result.sessions = [each.summary for each in self._read]
        self._drop_copies()
        if model and self._read:
            review(model, self.result, [each.excerpt for each in self._read], self._progress)
            self._drop_copies()
        self.result.patterns = find_patterns(each.errors for each in self.result.sessions)
        self._add_faults()

    def _add_faults(self) -> None:
        places = {each.digest: at for at, each in enumerate(self._read)}
        evidence = list(evidence_in(sorted(places, key=lambda each: each.started)))
        for own in by_project(evidence, places)[1].values():
            for cluster in error_clusters(own):
                members = sorted(places[each.session] for each in cluster.evidence)
                self.result.patterns.append(Pattern(cluster.pattern, [at + 1 for at in members]))
                for at in members:
                    self._read[at].entry.faults[cluster.id] = cluster.pattern

    def index(self, path: Path, ledger: Ledger, today: date) -> None:
        """Raises `Problem`, and then the result stands all the same."""
        exclusions, result = Exclusions(self._config, ledger), self.result
        entries = [
            replace(each.entry, errors=each.summary.errors)
            for each in self._read
            if not (each.excluded or exclusions.is_forgotten(each.identity))
        ]
        if left_out := len(self._read) - len(entries):
            result.notes.append(f"Not indexed: {plural(left_out, 'session')} excluded or forgotten.")
        result.appended = append_sessions(
            path, ledger, entries, today=today, sample=result.sample, seed=result.seed
        )
        if result.appended:
            result.written.append(writable(str(path)))
        elif entries:
            result.notes.append("The index has all of this already.")

    def _load(self, context_chars: int) -> None:
        selection, notes = self._selection, self.result.notes
        budget = excerpt_budget(len(selection.paths), context_chars) if context_chars else 0
        seen, damaged, exclusions = set(), 0, Exclusions(self._config)
        for number, path in enumerate(selection.paths, 1):
            self._progress(f"Reading session {number} of {len(selection.paths)}")
            try:
                session = load_session(path, self._config)
            except Problem as problem:
                if selection.named:
                    raise
                notes.append(writable(f"Left out: {problem}."))
                continue
            who = session.main.identity
            if selection.agent not in (None, who.agent):
                raise Problem(f"{path} is a {who.agent} session, but --ide is {selection.agent}")
            if (who.agent, who.id) not in seen:
                seen.add((who.agent, who.id))
                damaged += skipped(session)
                is_hidden = exclusions.covers(session)
                shown = excerpt_of(exclusions.for_a_model(session) if budget else [], budget)
                entry = entry_for(session, root_of(session, self._config))
                self._read.append(
                    _Read(
                        who,
                        is_hidden,
                        _summary(session, entry),
                        entry,
                        shown,
                        summarise(session),
                    )
                )
        if damaged:
            notes.append(f"Skipped {plural(damaged, 'unreadable record')}.")

    def _drop_copies(self) -> None:
        """An error in history that forks share belongs to the session begun first."""
        seen: set[str] = set()
        for each in originals_first(self._read, lambda each: (each.identity, each.entry.path)):
            each.summary.errors = [error for error in each.summary.errors if error.key not in seen]
            seen.update(error.key for error in each.summary.errors)


def _summary(session: Session, entry: IndexEntry) -> Summary:
    main, events = session.main, session.main.events
    results = [event for event in events if type(event) is Result]
    return Summary(
        agent=main.identity.agent,
        path=writable(main.path),
        size=main.size,
        reach=entry.reach,
        title=main.facts.title,
        request=main.facts.request,
        calls=sum(type(event) is Call for event in events),
        failures=sum(result.outcome == "failed" for result in results),
        final_reply=one_line(next((e.text for e in reversed(events) if type(e) is Reply), ""), 300),
        interruptions=[e.line for e in events if type(e) is Notice and e.kind == "interrupt"],
        rejections=[result.line for result in results if result.outcome == "rejected"],
        unit="message" if events and events[-1].offset is None else "line",
        errors=entry.errors,
    )
