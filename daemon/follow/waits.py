"""Says when a session must be looked at although its transcript has not changed.

That is at a deadline that one of its rules has set, or when a hook has left word of it.
"""

from collections.abc import Iterator
from contextlib import suppress

from debriefd.daemon.config import Config
from debriefd.daemon.deadlines import Deadlines
from debriefd.daemon.delivery.notifier import Notifier
from debriefd.daemon.follow.presence import Presence
from debriefd.daemon.storage import signals
from debriefd.daemon.storage.records import StreamRow, facts_of
from debriefd.daemon.storage.store import StoreReader
from debriefd.outputs.files import make_folder
from debriefd.processors.states.standing import Standing

_RECENT = 86400
_LOOK = 3
"""Seconds between looks at which sessions are open."""
_UNKNOWN = 30
"""Seconds for which a hook's word can be ahead of its session's first line."""


class Waits:
    def __init__(self, config: Config, store: StoreReader, notifier: Notifier) -> None:
        self.deadlines = Deadlines[int]()
        self._data, self._store, self._notifier = config.data_dir, store, notifier
        make_folder(signals.folder(self._data))
        self._stamp = 0
        self._signals: set[signals.Listed] = set()
        self._unknown = Deadlines[tuple[str, str]]()
        self._presence, self._looked = Presence(self._data), 0.0
        self.look_at_all()

    def look_at_all(self) -> None:
        """After a start or a sleep, what was to be told later is worked out anew."""
        now = self._notifier.clock()
        for row in self._store.active_since(now - _RECENT):
            if not row.parent and facts_of(row).standing.is_watched:
                self.deadlines.set(row.id, now)

    def was_read(self, row: StreamRow, standing: Standing) -> None:
        self._notifier.moved(f"{row.agent}:{row.name}", standing.wait.moment if standing.wait else "")
        if standing.due:
            self.deadlines.set(row.id, standing.due)
        elif (self.deadlines.get(row.id) or 0) > self._notifier.clock() + 1:
            self.deadlines.cancel(
                row.id
            )  # A nearer one is for a hook's word, which the read may have missed.

    def signalled(self) -> Iterator[tuple[str, str]]:
        """The agent and id of each session whose hooks have said something new."""
        now = self._notifier.clock()
        if abs(now - self._looked) >= _LOOK or self.deadlines.next <= now:
            self._looked = now
            self._presence.look(now)
        while session := self._unknown.pop(now):
            yield session
        with suppress(OSError):
            stamp = signals.folder(self._data).stat().st_mtime_ns
            if stamp != self._stamp:
                before, self._stamp, self._signals = self._signals, stamp, signals.listing(self._data)
                yield from {(each.agent, each.session) for each in before ^ self._signals}

    def is_not_followed(self, agent: str, session: str) -> None:
        """Its request holds a command, which is not kept if the session is excluded or forgotten."""
        if asked := signals.read(self._data, agent, session, "asked").time:
            if abs(self._notifier.clock() - asked) < _UNKNOWN:
                self._unknown.set((agent, session), asked + _UNKNOWN + 1)
            else:
                signals.clear(self._data, agent, session, "asked")
