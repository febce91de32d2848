"""Finds words in the stored sessions. Those that no write-up has indexed, as live ones, are indexed first."""

import sqlite3
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import NamedTuple, TypeVar

from debriefd.config import Config
from debriefd.core.deadlines import NEVER
from debriefd.core.errors import Problem
from debriefd.core.text import epoch, masked_again
from debriefd.ingest.sessions import Sessions
from debriefd.search import index
from debriefd.search.index import KIND_BITS, SESSION_BITS, Index, Text
from debriefd.search.words import Span, expression, phrases_of, snippet
from debriefd.sources.base import Identity
from debriefd.store import database
from debriefd.store.journal import Damaged
from debriefd.store.tables import StoredSession, read_versions
from debriefd.summary.projects import find_project, project_names
from debriefd.summary.queries import Filter

T = TypeVar("T")
Progress = Callable[[int, int], None]
"""Takes how many sessions are indexed, and how many there are to index."""
LONGEST_QUERY = 500
_PER_SESSION, _BATCH = 5, 25


class Hit(NamedTuple):
    agent: str
    session: str
    project: str
    title: str
    found: Text
    snippet: str
    marks: list[Span]
    """Where the snippet has the words."""
    of: int
    """How many hits its session has, shown or not."""


def search(
    config: Config, query: str, wanted: Filter, most: int, show: Progress | None = None, sort: str = "best"
) -> list[Hit]:
    """The first texts that have every word, with the `best` or the `recent` first. Raises `Problem`."""

    def first_hits(matches: Matches) -> list[Hit]:
        names = matches.best_first() if sort == "best" else matches.sessions
        return [*islice((hit for name in names for hit in matches.first_hits(name)), most)]

    return with_matches(config, query, wanted, first_hits, show)


def with_matches(
    config: Config, query: str, wanted: Filter, use: Callable[["Matches"], T], show: Progress | None = None
) -> T:
    """What `use` makes of the matches. If the index proves damaged, all is done again on a new one."""
    if len(query) > LONGEST_QUERY:
        raise Problem(f"the query has {len(query):,} characters, and may have {LONGEST_QUERY}")
    if not index.has_fts5():
        raise Problem(f"{index.NO_FTS5}. Install debriefd with another Python")

    def attempt() -> T:
        with Sessions(config) as sessions:
            kept = _update(sessions, show)
            with index.opened(config.data_dir) as opened:
                return use(Matches(config, opened, kept, query, wanted))

    with suppress(database.Corrupt):
        return attempt()
    return attempt()


def update_index(config: Config) -> None:
    """So that the next search has little to do. It is the search that reports a failure."""
    with suppress(Problem, OSError, sqlite3.Error, database.Corrupt), Sessions(config) as sessions:
        _update(sessions, None)


def _update(sessions: Sessions, progress: Progress | None) -> dict[str, StoredSession]:
    """Have the index hold the sessions that may be shown and no others, and give them by name."""
    data, store = sessions.config.data_dir, sessions.store

    def is_kept(name: str) -> bool:
        """Asked of the store as it is now: a write-up or a `forget` may be under way."""
        row = store.stream_of(Identity(*name.split(":", 1)))
        return bool(row and not row.expired and row.id not in sessions.hidden)

    def texts(name: str) -> list[Text]:
        with suppress(Damaged):  # The daemon reads it again, which gives it a new version.
            return list(index.texts_of(session)) if (session := sessions.load(*name.split(":", 1))) else []
        return []

    with store.snapshot():
        kept = {f"{each.agent}:{each.id}": each for each in sessions.listed() if each.is_session}
        versions = read_versions(store.db)
    with index.opened(data) as opened:
        held = opened.sessions()
    if gone := [name for name in held.keys() - kept.keys() if not is_kept(name)]:
        index.remove(data, gone)
    with index.opened(data) as opened:
        held = opened.sessions() if gone else held
        stale = [name for name, e in kept.items() if name not in held or held[name][1] != versions[e.stream]]
        for done in range(0, len(stale), _BATCH):
            if progress and len(stale) > _BATCH:
                progress(done, len(stale))
            read = [(name, versions[kept[name].stream], texts(name)) for name in stale[done : done + _BATCH]]
            opened.put(each for each in read if is_kept(each[0]))
    return kept


class Matches:
    """Every session that has the words. Only those whose hits are asked for need be unpacked."""

    def __init__(
        self, config: Config, opened: Index, kept: dict[str, StoredSession], query: str, wanted: Filter
    ) -> None:
        self._index, self._query = opened, query
        self._since, self._until = wanted.since or 0, wanted.until or NEVER
        self._projects = project_names(config, ((each.project, each.root) for each in kept.values()))
        project = wanted.project and find_project(config, self._projects, wanted.project)
        phrases = phrases_of(query)
        self._found = opened.matching(expression(phrases)) if phrases else []
        in_a_row = expression([[word for words in phrases for word in words]]) if len(phrases) > 1 else ""
        self._in_a_row = opened.matching(in_a_row) if in_a_row else []
        self._ids = {name: id for name, (id, _) in opened.sessions().items()}
        self._ranks = {
            id >> SESSION_BITS: (ids is self._found, id % (1 << SESSION_BITS) >> KIND_BITS)
            for ids in (self._found, self._in_a_row)
            for id in reversed(ids)
        }
        """By a session's id: whether it lacks the words in a row, and the best kind of text that has them."""
        self.texts = lru_cache(maxsize=1)(self._texts)
        self._shown_in: dict[tuple[str, str], str] = {}
        self.sessions = {
            name: each
            for name, each in sorted(kept.items(), key=lambda item: -(item[1].ended or 0))
            if self._ids.get(name) in self._ranks and wanted.agent in (None, each.agent)
            if not wanted.project or self._projects[each.project, each.root] == project
            if (each.ended or 0) + 1 >= self._since and (each.started or 0) < self._until
        }
        """By `AGENT:ID`, newest first."""
        # Only its texts can say whether a fork has hits of its own, or a session any within the period.
        starts = Counter(each.started for each in self.sessions.values())
        for name, each in list(self.sessions.items()):
            is_within = self._since <= (each.started or 0) and (each.ended or 0) + 1 < self._until
            if (starts[each.started] > 1 or not is_within) and not self._texts(name):
                del self.sessions[name]

    def _own(self, name: str, ids: list[int]) -> list[int]:
        first = self._ids[name] << SESSION_BITS
        return ids[bisect_left(ids, first) : bisect_left(ids, first + (1 << SESSION_BITS))]

    def best_first(self) -> list[str]:
        """Of two that match as well, the newer is first."""
        return sorted(self.sessions, key=lambda name: self._ranks[self._ids[name]])

    def _texts(self, name: str) -> list[Text]:
        """Best first. A fork shows nothing again, and a session nothing twice but an error."""
        texts, in_a_row = self._index.texts(name), set(self._own(name, self._in_a_row))
        ids = [id for id in self._own(name, self._found) if id in texts]
        ids.sort(key=lambda id: (id not in in_a_row, texts[id].in_sub_agent, not texts[id].worked))
        own: dict[object, Text] = {}
        for text in map(texts.__getitem__, ids):
            is_in_period = text.kind == "title" or self._since <= epoch(text.time) < self._until
            if is_in_period and self._shown_in.setdefault((text.moment, text.text), name) == name:
                own.setdefault(text if text.kind in ("title", "error") else text.text, text)
        # The title stands above the hits, so it is one itself only if there is no other.
        return [text for text in own.values() if text.kind != "title"] or list(own.values())

    def first_hits(self, name: str) -> list[Hit]:
        return self.hits(name, self.texts(name)[:_PER_SESSION])

    def hits(self, name: str, texts: Sequence[Text]) -> list[Hit]:
        """Some of a session's `texts` as they are shown, in the order in which they happened."""
        if not texts:
            return []
        each, count = self.sessions[name], len(self.texts(name))
        who = (each.agent, each.id, self._projects[each.project, each.root], masked_again(each.title))
        masked = (each._replace(worked=masked_again(each.worked)) for each in texts)
        ordered = sorted(masked, key=lambda text: (text.turn, text.time))
        return [Hit(*who, text, *snippet(text.text, self._query), count) for text in ordered]
