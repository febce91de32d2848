"""Analyses sessions from their transcripts. It never writes the daemon's store, so it needs no daemon."""

import os
from collections.abc import Callable
from dataclasses import replace
from datetime import date
from pathlib import Path

from debriefd.config import Config
from debriefd.core.errors import Problem
from debriefd.core.options import show_duration
from debriefd.core.text import digest, writable
from debriefd.ingest.listing import Listed, list_sessions, originals_first
from debriefd.ingest.loading import load_session
from debriefd.llm.base import Model
from debriefd.outputs.index.analysis import Analysis, Summary
from debriefd.outputs.index.document import Pattern, find_patterns
from debriefd.outputs.index.review import excerpt_budget, excerpt_of, review
from debriefd.outputs.index.writer import append_sessions, entry_for, indexed_in, root_of
from debriefd.outputs.phrasing import plural
from debriefd.reflect.clusters import error_clusters
from debriefd.reflect.digest import Digest, summarise
from debriefd.reflect.history import by_project, evidence_in
from debriefd.sources.base import Warn
from debriefd.sources.projects import project_of
from debriefd.store.exclusions import Exclusions
from debriefd.store.ledger import Ledger


def candidates(
    config: Config, agent: str, min_bytes: int, index: Path | None, project: Path | None, warn: Warn
) -> list[Listed]:
    """Largest first, less what `index` holds. Raises `Problem` if that cannot be read."""
    with Ledger.if_any(config.data_dir) as ledger:
        exclusions, is_indexed = Exclusions(config, ledger), indexed_in(index, ledger) if index else None
    found = [
        each
        for each in list_sessions(config, [agent], warn)
        if each.entry.size >= min_bytes
        and each.identity not in exclusions
        and not (is_indexed and is_indexed(agent, each.identity.id, each.entry.path))
    ]
    if project:  # Any worktree of its repository counts.
        roots = {os.path.abspath(project), os.path.realpath(project)}
        roots |= {project_of(name).root for name in roots}
        inside = {
            folder
            for folder in {each.identity.cwd for each in found} - {""}
            if project_of(folder).root in roots or any(map(Path(folder).is_relative_to, roots))
        }
        found = [each for each in found if each.identity.cwd in inside]
    return sorted(found, key=lambda each: (-each.entry.size, each.entry.path))


class Analyser:
    """Choose its `paths`, `analyse` them, and then `index` them. All that it finds is in `result`."""

    def __init__(self, config: Config, sample: str, paths: list[str]) -> None:
        self._config, self.paths, self.result = config, paths, Analysis(sample)
        self._hidden: set[Summary] = set()

    def take_idle(self, listed: list[Listed], now: float) -> None:
        idle = self._config.daemon.idle_after
        # A time far ahead is another machine's clock, not a sign of life.
        self.paths = [e.entry.path for e in listed if abs(now - e.entry.mtime) >= idle.total_seconds()]
        if active := len(listed) - len(self.paths):
            what = f"{plural(active, 'session')} changed in the last {show_duration(idle)}"
            self.result.notes.append(f"Left out {what}; give a path to analyse one now.")
        if not listed:
            self.result.notes.append("No session is listed; see `--all` and `--min-bytes`.")

    def sample(self, size: int, seed: int) -> None:
        """Each path's rank depends on the seed alone, so any Python draws the same."""
        drawn = set(sorted(self.paths, key=lambda path: digest(writable(f"{seed} {path}")))[:size])
        self.result.sample = f"{len(drawn)} at random of {len(self.paths)} ({self.result.sample})"
        self.paths, self.result.seed = [path for path in self.paths if path in drawn], seed

    def analyse(
        self, model: Model | None, progress: Callable[[str], None], *, named: bool, agent: str | None = None
    ) -> None:
        """If the user `named` the paths, one that cannot be read, or is not `agent`'s, is an error."""
        config, result, exclusions = self._config, self.result, Exclusions(self._config)
        budget = excerpt_budget(len(self.paths), model.context_chars) if model else 0
        seen, damaged, excerpts, digests = set(), 0, [], []
        for number, path in enumerate(self.paths, 1):
            progress(f"Reading session {number} of {len(self.paths)}")
            try:
                session = load_session(path, config)
            except Problem as problem:
                if named:
                    raise
                result.notes.append(writable(f"Left out: {problem}."))
                continue
            who = session.main.identity
            if named and agent not in (None, who.agent):
                raise Problem(f"{path} is a {who.agent} session, but --ide is {agent}")
            if (who.agent, who.id) not in seen:
                seen.add((who.agent, who.id))
                damaged += session.skipped
                root = root_of(config, who.agent, session.main.path)
                result.sessions.append(Summary(session, entry_for(session, root)))
                excerpts.append(excerpt_of(exclusions.for_a_model(session) if budget else [], budget))
                digests.append(summarise(session))
                if exclusions.covers(session):
                    self._hidden.add(result.sessions[-1])
        if damaged:
            result.notes.append(f"Skipped {plural(damaged, 'unreadable record')}.")
        self._drop_copies()
        if model and excerpts:
            review(model, result, excerpts, progress)
            self._drop_copies()
        result.patterns = find_patterns(each.errors for each in result.sessions)
        self._add_faults(digests)

    def _drop_copies(self) -> None:
        """An error in history that forks share belongs to the session begun first."""
        seen: set[str] = set()
        for each in originals_first(self.result.sessions, lambda each: (each.identity, each.entry.path)):
            each.errors = [error for error in each.errors if error.key not in seen]
            seen.update(error.key for error in each.errors)

    def _add_faults(self, digests: list[Digest]) -> None:
        places = {each: at for at, each in enumerate(digests)}
        evidence = list(evidence_in(sorted(places, key=lambda each: each.started)))
        for own in by_project(evidence, places)[1].values():
            for cluster in error_clusters(own):
                members = sorted(places[each.session] for each in cluster.evidence)
                self.result.patterns.append(Pattern(cluster.pattern, [at + 1 for at in members]))
                for at in members:
                    self.result.sessions[at].entry.faults[cluster.id] = cluster.pattern

    def index(self, path: Path, ledger: Ledger, today: date) -> None:
        """Raises `Problem`, and then the result stands all the same."""
        exclusions, result = Exclusions(self._config, ledger), self.result
        entries = [
            replace(each.entry, errors=each.errors)
            for each in result.sessions
            if not (each in self._hidden or exclusions.is_forgotten(each.identity))
        ]
        if left_out := len(result.sessions) - len(entries):
            result.notes.append(f"Not indexed: {plural(left_out, 'session')} excluded or forgotten.")
        result.appended = append_sessions(
            path, ledger, entries, today=today, sample=result.sample, seed=result.seed
        )
        if result.appended:
            result.written.append(writable(str(path)))
        elif entries:
            result.notes.append("The index has all of this already.")
