"""File events, as hints of where to look. Nothing depends on their arriving."""

import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver

from debriefd.core.files import stat_of
from debriefd.core.logs import Health
from debriefd.ingest.catalog import Root
from debriefd.sources.registry import source_for

# Leaving out "opened" and "closed" keeps our own reads from waking us.
_EVENTS: list[type[events.FileSystemEvent]] = [
    *(events.FileCreatedEvent, events.FileModifiedEvent, events.FileMovedEvent),
    *(events.DirCreatedEvent, events.DirMovedEvent, events.DirDeletedEvent, events.EventsLostEvent),
]
_MOST_HINTS = 2000
_RETRY = 300
SUBJECT = "file events"


class _Watch(events.FileSystemEventHandler):
    """One folder. It has an observer of its own, so that its failure is its own too."""

    def __init__(self, hint: Callable[[str | None], object], folder: Path, recursive: bool) -> None:
        self.hint, self.folder, self.recursive = hint, str(folder), recursive
        self.resolved = ""
        """FSEvents reports resolved paths. So the resolved folder is watched, and events are named back."""
        self.inode: int | None = None
        self.observer: BaseObserver | None = None
        self.tried = 0.0

    def dispatch(self, event: events.FileSystemEvent) -> None:
        path = os.fsdecode(event.dest_path or event.src_path)
        if isinstance(event, events.EventsLostEvent | events.DirMovedEvent):
            self.hint(None)
        elif not event.is_directory:
            self.hint(self.folder + path[len(self.resolved) :] if path.startswith(self.resolved) else path)
        elif isinstance(event, events.DirDeletedEvent) and path == self.resolved:
            self.inode = -1  # A new folder can have the inode of the old.

    def start(self) -> None:
        self.resolved, self.observer = os.path.realpath(self.folder), Observer()
        self.observer.schedule(self, self.resolved, recursive=self.recursive, event_filter=_EVENTS)
        self.observer.start()

    def stop(self) -> None:
        if observer := self.observer:
            self.observer = None
            with suppress(OSError, RuntimeError):
                observer.stop()


class Watcher:
    def __init__(self, roots: list[Root], health: Health, wake: Callable[[], object], signals: Path) -> None:
        """A new file in `signals`, which holds no transcripts, only wakes the loop."""
        self._health, self._wake = health, wake
        self._watches = [_Watch(lambda _: wake(), signals, False)]
        for root in roots:
            watched = source_for(root.agent).watched(root.folder)
            self._watches += [_Watch(partial(self._hint, root), *each) for each in watched]
        self._lock = threading.Lock()
        self._hints: dict[Root, set[str]] = {}
        self._lost = False

    @property
    def blind(self) -> bool:
        """Some folder exists but gives no events, so sweeps must be frequent."""
        return any(watch.inode is not None and watch.observer is None for watch in self._watches)

    def _hint(self, root: Root, file: str | None) -> None:
        """Called on the observers' threads. None means that anything may have changed."""
        with self._lock:
            files = self._hints.setdefault(root, set())
            if file is None or len(files) >= _MOST_HINTS:
                self._lost = True
            else:
                files.add(file)
        self._wake()

    def take(self) -> tuple[dict[Root, set[str]], bool]:
        """The files touched since the last call, and whether a sweep is needed instead."""
        with self._lock:
            taken = (self._hints, self._lost)
            self._hints, self._lost = {}, False
        return taken

    def refresh(self, now: float) -> None:
        """Follow folders as they appear, vanish or are replaced."""
        for watch in self._watches:
            inode = status.st_ino if (status := stat_of(watch.folder)) else None
            died = watch.observer is not None and not watch.observer.is_alive()
            retry = inode is not None and watch.observer is None and abs(now - watch.tried) > _RETRY
            if inode != watch.inode or died or retry:
                watch.stop()
                watch.inode, watch.tried = inode, now
                if inode is not None:
                    self._start(watch)
                    self._lost = True
                if not self.blind:
                    self._health.clear(SUBJECT)

    def _start(self, watch: _Watch) -> None:
        try:
            watch.start()
        except (OSError, RuntimeError, SystemError) as error:  # The last two are how FSEvents fails.
            watch.stop()
            why = getattr(error, "strerror", None) or error
            problem = f"cannot watch {watch.folder} ({why}), so it is polled and notices come a little later"
            if sys.platform == "linux" and isinstance(error, OSError):
                problem += ". Raise fs.inotify.max_user_watches or max_user_instances"
            self._health.warn(SUBJECT, problem)

    def close(self) -> None:
        for watch in self._watches:
            watch.stop()
