"""The one gate: what the user has excluded, forgotten, or deleted from the log.

Whatever stores, shows or sends a session's text asks here. A query does so through `ingest/sessions.py`.
"""

import os
from collections.abc import Iterable
from contextlib import nullcontext
from functools import cached_property

from debriefd.config import Config, exclude
from debriefd.core.events import Context, Event, Project, UserMessage
from debriefd.core.text import digest
from debriefd.processors.session import Session
from debriefd.sources.base import Identity
from debriefd.sources.projects import project_of
from debriefd.store.ledger import Ledger
from debriefd.store.reader import StoreReader

_EXCLUDED = "excluded"
"""The ledger's kind for sessions that only a read showed to be excluded: a digest of the patterns then."""
_FOLDERS = """SELECT * FROM folders UNION SELECT id, cwd FROM streams
    UNION SELECT stream, root FROM sessions WHERE root NOTNULL"""


class ExcludedFolders:
    """What `daemon.exclude` matches. It looks at projects' folders, which the resident loop must not."""

    def __init__(self, config: Config) -> None:
        self._globs = {pattern: exclude.expand(pattern) for pattern in config.daemon.exclude}
        self._matching: dict[str, list[str]] = {}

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


class Exclusions(ExcludedFolders):
    """As of when this was made. Only `is_forgotten`, `by_name` and `note` are for the resident loop."""

    def __init__(self, config: Config, ledger: Ledger | None = None) -> None:
        """It opens the ledger itself, unless it is given."""
        super().__init__(config)
        self._config, self._patterns = config, digest(repr(sorted(config.daemon.exclude)))
        with nullcontext(ledger) if ledger else Ledger.if_any(config.data_dir) as opened:
            self.forgotten = opened.forgotten() if opened else set()
            """As `AGENT:ID`."""
            noted = opened.all(_EXCLUDED) if opened and config.daemon.exclude else {}
        self._excluded = {name for name, patterns in noted.items() if patterns == self._patterns}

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
        """Whether it is forgotten, or it or a sub-agent ever worked in an excluded folder."""
        streams = (session.main, *session.children) if self._globs else ()
        folders = (folder for stream in streams for folder in folders_in(stream.events))
        return session.main.identity in self or any(map(self.excludes, folders))

    def hidden_streams(self, store: StoreReader) -> set[int]:
        """What `covers` would say of every stored session, as the streams of those that it covers."""
        worked_in = store.db.execute(_FOLDERS).fetchall() if self._globs else ()
        found = {stream for stream, folder in worked_in if self.excludes(folder)}
        if names := self.forgotten | self._excluded:
            found.update(store.streams_named(names))
        members = dict(store.db.execute("SELECT stream, session FROM members")) if found else {}
        sessions = {members.get(stream) for stream in found}
        return found | {stream for stream, session in members.items() if session in sessions}

    def for_a_model(self, session: Session) -> list[Event]:
        """The events of its main thread that may be sent to one."""
        events = [] if self.covers(session) else session.main.events
        return [each for each in events if type(each) is not UserMessage or each.moment not in self.deleted]

    @cached_property
    def deleted(self) -> set[str]:
        """The moments of the messages whose entries were taken out of the log. No model is sent these."""
        from debriefd.outputs.log.writer import deleted_moments

        with Ledger.if_any(self._config.data_dir) as ledger:
            return deleted_moments(self._config, ledger) if ledger else set()


def _names(who: Identity) -> tuple[str, str]:
    return f"{who.agent}:{who.id}", f"{who.agent}:{who.parent}"


def folders_in(events: Iterable[Event]) -> set[str]:
    return {e.cwd if isinstance(e, Context) else e.root for e in events if isinstance(e, (Context, Project))}
