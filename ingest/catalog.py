"""Which transcripts there are, which stream each is, and which have something new."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from debriefd.config import Config
from debriefd.core.errors import internal_error, reason
from debriefd.core.logs import Health
from debriefd.core.text import epoch, writable
from debriefd.ingest.listing import originals_first
from debriefd.sources.base import Entry, Identity, SourceError
from debriefd.sources.registry import AGENTS, source_for
from debriefd.store.exclusions import Exclusions
from debriefd.store.journal import fingerprint
from debriefd.store.ledger import Ledger
from debriefd.store.records import StreamRow
from debriefd.store.writer import Store

_POLLED_FOR = 3600
"""Seconds after a change during which a transcript is looked at every second, file events or not."""
_MOST_POLLED = 200


class Root(NamedTuple):
    agent: str
    folder: Path


class Sighting(NamedTuple):
    root: Root
    entry: Entry


def roots_of(config: Config) -> list[Root]:
    return [Root(agent, folder) for agent in AGENTS for folder in config.roots_of(agent)]


def _is_prepared(root: Root) -> bool:
    try:
        return source_for(root.agent).prepare(root.folder)
    except Exception:  # The scan will meet it too, and warn.
        return True


class Catalog:
    def __init__(
        self, config: Config, store: Store, ledger: Ledger, health: Health, clock: Callable[[], float]
    ) -> None:
        self.config, self.store, self.health, self.clock = config, store, health, clock
        self.roots, self.fingerprint = roots_of(config), fingerprint(config.settings)
        self.exclusions = Exclusions(config, ledger)
        self.changed: dict[int, Entry] = {}
        """The streams to read, for the scheduler to take."""
        self.gone: set[int] = set()
        """Those whose transcripts a sweep no longer found."""
        self.preparing: list[Root] = []
        """Roots too large to scan at one go. They are left alone until `prepare` has got through them."""
        self._cutoff = clock() - config.daemon.since.total_seconds()
        self._streams: dict[str, int] = {}
        self._stamps: dict[str, str] = {}
        """Of every path looked at, also those that we do not follow."""
        self._recent: dict[str, tuple[Root, float]] = {}
        self._faulty: set[str] = set()
        self._left_old = False
        for row in store.streams():
            if self.exclusions.by_name(row.identity):
                continue
            self._streams[row.path] = row.id
            # Other code's state is rebuilt now if the session is recent, and otherwise when it next changes.
            can_wait = row.expired or (row.active < self._cutoff and not row.stale)
            if row.fingerprint == self.fingerprint or can_wait:
                self._stamps[row.path] = row.stamp

    @property
    def size(self) -> int:
        return len(self._stamps)

    @property
    def is_polling(self) -> bool:
        return bool(self._recent)

    def sweep(self) -> None:
        """Look at everything. File events are only hints, so this is what nothing escapes."""
        faulty, self._faulty = self._faulty, set()
        seen, changed = set(), []
        self.preparing = [root for root in self.roots if not _is_prepared(root)]
        for root in (root for root in self.roots if root not in self.preparing):
            with self._guard(str(root.folder)):
                for entry in source_for(root.agent).scan(root.folder, self._warn):
                    seen.add(entry.path)
                    if self._stamps.get(entry.path) != entry.stamp:
                        changed.append(Sighting(root, entry))
        self._take(changed)
        for path in () if self.preparing else self._stamps.keys() - seen:
            del self._stamps[path]
            if path in self._streams:
                self.gone.add(self._streams[path])
            self.health.clear(path)
        for path in faulty - self._faulty:
            self.health.clear(path)

    def prepare(self) -> None:
        if self.preparing and all(map(_is_prepared, self.preparing)):
            self.sweep()

    def touched(self, root: Root, files: Iterable[str]) -> None:
        entries = {}
        for file in () if root in self.preparing else files:
            with self._guard(str(root.folder)):
                for entry in source_for(root.agent).touched(root.folder, file, self._warn):
                    entries[entry.path] = entry
        self._take([Sighting(root, entry) for entry in entries.values()])

    def poll(self) -> None:
        """Look at the transcripts that changed lately: macOS withholds events for a file held open."""
        found = []
        for path, (root, changed) in list(self._recent.items()):
            entry = source_for(root.agent).stat(path) if self.clock() - changed < _POLLED_FOR else None
            if entry:
                found.append(Sighting(root, entry))
            else:
                del self._recent[path]
        self._take(found)

    def follows(self, path: str) -> bool:
        return path in self._streams

    def entry_of(self, row: StreamRow) -> Entry | None:
        with suppress(OSError, SourceError):
            return source_for(row.agent).stat(row.path)
        return None

    def retry(self, path: str) -> None:
        """Have the next sweep take this transcript as changed."""
        self._stamps[path] = ""
        self._recent.pop(path, None)

    def drop(self, path: str) -> None:
        self.changed.pop(self._streams.pop(path, 0), None)

    @contextmanager
    def _guard(self, path: str) -> Iterator[None]:
        try:
            yield
        except (OSError, SourceError) as error:
            self._warn(path, reason(error))
        except Exception as error:  # One agent's or one file's trouble must not stop the others.
            self._warn(path, internal_error(error))

    def _warn(self, path: str, problem: str) -> None:
        self._faulty.add(path)
        self.health.warn(path, problem)

    def _take(self, sightings: list[Sighting]) -> None:
        unknown = []
        for root, entry in sightings:
            if self._stamps.get(entry.path) == entry.stamp:
                continue
            if entry.path in self._streams:
                self._want(self._streams[entry.path], root, entry)
            elif entry.mtime < self._cutoff:
                self._stamps[entry.path], self._left_old = entry.stamp, True
            elif identity := self._identify(root, entry):
                unknown.append((identity, Sighting(root, entry)))
        if unknown:
            self._register(unknown)

    def _want(self, stream: int, root: Root, entry: Entry) -> None:
        self._stamps[entry.path] = entry.stamp
        self.changed[stream] = entry
        self._recent.pop(entry.path, None)
        if self.clock() - entry.mtime < _POLLED_FOR:
            self._recent[entry.path] = (root, min(entry.mtime, self.clock()))
            if len(self._recent) > _MOST_POLLED:
                del self._recent[next(iter(self._recent))]

    def _identify(self, root: Root, entry: Entry) -> Identity | None:
        """Whose the transcript is, if it says."""
        source = source_for(root.agent)
        with self._guard(name := writable(entry.path)):
            if name != entry.path:
                raise SourceError("its name is not UTF-8")
            if identity := source.identify(entry.path):
                return identity
            if entry.size > 4096 and not source.recognises(entry.path):
                raise SourceError(f"not recognised as a {source.title} transcript")
            self._stamps[entry.path] = entry.stamp
        return None

    def _register(self, found: list[tuple[Identity, Sighting]]) -> None:
        found += [child for identity, sighting in found for child in self._old_children(identity, sighting)]
        found = originals_first(found, lambda each: (each[0], each[1].entry.path))
        taken: list[tuple[int, Sighting, str]] = []
        with self.store.transaction():
            for identity, sighting in found:
                root, entry = sighting
                if self.exclusions.by_name(identity):
                    self.exclusions.note(identity)  # Its sub-agents go with it, and theirs.
                    self._stamps[entry.path] = entry.stamp
                    continue
                known = self.store.stream_of(identity)
                if known is None:
                    taken.append((self.store.add(identity, str(root.folder), entry.path), sighting, ""))
                    continue
                source = source_for(root.agent)
                current = source.stat(known.path) if known.path != entry.path else None
                if current is None or source.supersedes(entry, current):
                    self.store.move(known.id, str(root.folder), entry.path)
                    taken.append((known.id, sighting, known.path))
                else:
                    self._stamps[entry.path] = entry.stamp
        for stream, (root, entry), former in taken:
            self._streams.pop(former, None)
            self._streams[entry.path] = stream
            self._want(stream, root, entry)

    def _old_children(self, identity: Identity, sighting: Sighting) -> Iterable[tuple[Identity, Sighting]]:
        """A session that is taken brings its sub-agents, however long ago they ran."""
        if not self._left_old or identity.parent or epoch(identity.started) >= self._cutoff:
            return
        source = source_for(identity.agent)
        with suppress(OSError, SourceError):
            for path in source.children(sighting.entry.path, identity):
                entry = source.stat(path)
                if entry and entry.mtime < self._cutoff and (child := self._identify(sighting.root, entry)):
                    yield child, Sighting(sighting.root, entry)
