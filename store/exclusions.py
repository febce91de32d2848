"""Is this session excluded or forgotten? Whatever stores, logs or indexes a session asks here."""

import os
from collections.abc import Iterable, Iterator
from functools import cached_property

from debriefd.config import Config, exclude
from debriefd.core.events import Context, Event, Project
from debriefd.core.text import digest
from debriefd.ingest.listing import list_sessions
from debriefd.processors.session import Session
from debriefd.sources.base import Identity
from debriefd.sources.projects import project_of
from debriefd.store.ledger import Ledger
from debriefd.store.retention import FORGOTTEN

_EXCLUDED = "excluded"
"""The ledger's kind for sessions that only a read showed to be excluded: a digest of the patterns then."""


class Exclusions:
    """What the user has asked us to keep nothing of, as of when this was made.

    Only `is_forgotten`, `by_name` and `note` are for the resident loop: the rest looks at projects' folders.
    """

    def __init__(self, config: Config, ledger: Ledger | None = None) -> None:
        self.forgotten = set(ledger.all(FORGOTTEN)) if ledger else set()
        """As `AGENT:ID`."""
        self._patterns = digest(repr(sorted(config.daemon.exclude)))
        noted = ledger.all(_EXCLUDED) if ledger and config.daemon.exclude else {}
        self._excluded = {name for name, patterns in noted.items() if patterns == self._patterns}
        self._globs = {pattern: exclude.expand(pattern) for pattern in config.daemon.exclude}
        self._matching: dict[str, list[str]] = {}

    def is_forgotten(self, who: Identity) -> bool:
        return not self.forgotten.isdisjoint(_names(who))

    def by_name(self, who: Identity) -> bool:
        """Whether it is known to be unwanted, or the very name of the folder that it began in is excluded.

        A name in another letter case is left to `excludes`, since only the disk can say if that counts.
        """
        is_known = self.is_forgotten(who) or not self._excluded.isdisjoint(_names(who))
        return is_known or any(exclude.matches(glob, who.cwd) for glob in self._globs.values())

    def note(self, who: Identity, ledger: Ledger | None = None) -> None:
        """Count it and its sub-agents as excluded: with a ledger, until the patterns change."""
        self._excluded.add(name := f"{who.agent}:{who.id}")
        if ledger:
            ledger.put(_EXCLUDED, name, self._patterns)

    def __contains__(self, who: Identity) -> bool:
        """As far as is known before its transcript is read. Afterwards, ask `covers`."""
        return self.by_name(who) or self.excludes(who.cwd)

    def covers(self, session: Session) -> bool:
        """Whether it is forgotten, or ever worked in an excluded folder."""
        folders = folders_in(session.main.events) if self._globs else ()
        return session.main.identity in self or any(map(self.excludes, folders))

    def excludes(self, folder: str) -> bool:
        return bool(self.patterns_for(folder))

    def patterns_for(self, folder: str) -> list[str]:
        """The patterns that match a folder or its repository, with links followed or not."""
        if not folder or not self._globs:
            return []
        if folder not in self._matching:
            names = {folder, project_of(folder).root}
            names |= {os.path.realpath(name) for name in names if os.path.isabs(name) and "\0" not in name}
            self._matching[folder] = [
                pattern
                for pattern, globs in self._spellings.items()
                if any(exclude.matches_on_disk(glob, name) for glob in globs for name in names)
            ]
        return self._matching[folder]

    @cached_property
    def _spellings(self) -> dict[str, set[str]]:
        return {pattern: exclude.spellings(glob) for pattern, glob in self._globs.items()}


def _names(who: Identity) -> tuple[str, str]:
    return f"{who.agent}:{who.id}", f"{who.agent}:{who.parent}"


def folders_in(events: Iterable[Event]) -> Iterator[str]:
    for event in events:
        if type(event) is Context:
            yield event.cwd
        elif type(event) is Project:
            yield event.root


def pattern_matches(config: Config) -> dict[str, list[str]]:
    """For each pattern of `daemon.exclude`, the folder of each session that began where it matches."""
    exclusions = Exclusions(config)
    found: dict[str, list[str]] = {pattern: [] for pattern in config.daemon.exclude}
    for each in list_sessions(config) if found else ():
        for pattern in exclusions.patterns_for(each.identity.cwd):
            found[pattern].append(each.identity.cwd)
    return found
