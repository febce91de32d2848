"""Finds words in the stored sessions. The index is brought up to date first, by whoever asks."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from debriefd.config import Config
from debriefd.core.deadlines import NEVER
from debriefd.core.errors import Problem
from debriefd.core.files import locked
from debriefd.core.text import epoch, masked_again
from debriefd.ingest.sessions import Sessions
from debriefd.search.index import SHARDS, Shard, drop_shard, folder, shard_of
from debriefd.search.kept import Kept, kept_sessions
from debriefd.search.words import Text, phrases_of, snippet, texts_of
from debriefd.store import database
from debriefd.store.journal import Damaged
from debriefd.summary.figures import Found, Hit
from debriefd.summary.projects import find_project
from debriefd.summary.queries import Filter

Progress = Callable[[int, int], None]
"""Takes how many sessions are indexed, and how many there are to index."""
LONGEST_QUERY = 500
_PER_SESSION = 5


def search(
    config: Config, query: str, wanted: Filter, most: int = 30, progress: Progress | None = None
) -> Found:
    """The texts that have every word, in the newest sessions first. Raises `Problem`."""
    if len(query) > LONGEST_QUERY:
        raise Problem(f"the query has {len(query):,} characters, and may have {LONGEST_QUERY}")
    # A command line can hold bytes that are no text.
    query = query.encode(errors="replace").decode().replace("\0", " ")
    phrases = phrases_of(query)
    if not phrases:
        return Found([], False)
    with Sessions(config) as stored, locked(folder(config.data_dir) / "lock", wait=True):
        sessions = kept_sessions(stored)
        matches = _Update(stored, sessions, progress).run(phrases)
        if wanted.project:
            names = {(each.stored.project, each.stored.root): each.project for each in sessions}
            project = find_project(config, names, wanted.project)
            sessions = [each for each in sessions if each.project == project]
        hits = _hits(config, [each for each in sessions if each.name in matches], matches, query, wanted)
        found = list(islice(hits, most + 1))
    return Found(found[:most], len(found) > most)


def update_index(config: Config) -> None:
    """So that the next search has little to do."""
    with Sessions(config) as stored, locked(folder(config.data_dir) / "lock", wait=True):
        _Update(stored, kept_sessions(stored), None).run([])


class _Update:
    def __init__(self, stored: Sessions, sessions: list[Kept], progress: Progress | None) -> None:
        self._data, self._stored, self._progress = stored.config.data_dir, stored, progress
        self._shards: dict[int, dict[str, Kept]] = defaultdict(dict)
        for each in sessions:
            self._shards[shard_of(each.stored.id)][each.name] = each
        self._done, self._total = 0, len(sessions)

    def run(self, phrases: Sequence[str]) -> dict[str, list[int]]:
        """Bring each shard up to date, and give what it has of the phrases."""
        matches: dict[str, list[int]] = {}
        for number in range(SHARDS):
            own = self._shards[number]
            found = self._shard(number, own, phrases) if own else None
            if found is None:
                drop_shard(self._data, number)
                found = self._shard(number, own, phrases) if own else None
            matches |= found or {}
            self._done += len(own)
        return matches

    def _shard(
        self, number: int, own: dict[str, Kept], phrases: Sequence[str]
    ) -> dict[str, list[int]] | None:
        """None if it must be made anew: it is corrupt, or holds a session that is no longer to be kept."""
        try:
            with Shard(self._data, number) as shard:
                versions = shard.versions()
                if not versions.keys() <= own.keys():
                    return None
                if stale := [each for name, each in own.items() if versions.get(name) != each.version]:
                    shard.put((each.name, each.version, self._texts(each)) for each in stale)
                    if not all(self._stored.store.stream(each.stored.stream) for each in stale):
                        drop_shard(self._data, number)  # One was forgotten meanwhile.
                return shard.matches(phrases) if phrases else {}
        except (sqlite3.DatabaseError, database.Corrupt) as error:
            if not database.is_corruption(error):
                raise
            return None

    def _texts(self, session: Kept) -> list[Text]:
        if self._progress:
            self._progress(self._done, self._total)
        with suppress(Damaged):  # The daemon reads it again, which gives it a new version.
            if loaded := self._stored.load(session.stored.agent, session.stored.id):
                return list(texts_of(loaded))
        return []


def _hits(
    config: Config, sessions: list[Kept], matches: dict[str, list[int]], query: str, wanted: Filter
) -> Iterator[Hit]:
    seen = set()
    for session in sessions:
        stored = session.stored
        if wanted.agent not in (None, stored.agent) or (stored.ended or 0) + 1 < (wanted.since or 0):
            continue
        with Shard(config.data_dir, shard_of(stored.id)) as shard:
            texts = shard.texts(session.name)
        own: dict[str, Text] = {}
        for text in (texts[place] for place in matches[session.name] if place < len(texts)):
            # A fork shows nothing again, and a session no command or path twice.
            if text.moment not in seen and (wanted.since or 0) <= epoch(text.time) < (wanted.until or NEVER):
                seen.add(text.moment)
                own.setdefault(text.text, text)
        # What the user said is the likeliest to be looked for.
        best = sorted(own.values(), key=lambda text: (text.in_sub_agent, text.kind != "message"))
        for text in sorted(best[:_PER_SESSION], key=lambda text: (text.turn, text.time)):
            who = (stored.agent, stored.id, session.project, masked_again(stored.title))
            where = (text.turn, text.time, text.kind, text.in_sub_agent)
            yield Hit(*who, *where, *snippet(text.text, query), len(own))
