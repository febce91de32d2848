"""Says when a session must be looked at although its transcript has not changed.

That is at a deadline that one of its rules has set, or when a hook has left word of it.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from debriefd.core.deadlines import NEVER, Deadlines
from debriefd.core.files import make_folder
from debriefd.hooks import signals
from debriefd.ingest.catalog import Catalog
from debriefd.outputs.notifications.notifier import Notifier
from debriefd.processors.standing import Standing
from debriefd.sources.base import Entry, Identity
from debriefd.sources.registry import AGENTS, client_for
from debriefd.store.records import Advance, StreamRow, facts_of

_SHOWN = 1.5
"""Seconds within which a client shows the request that its hook has reported."""


class Presence:
    """Learns without hooks that a session has been closed, from what its client keeps while it runs.

    Only a session that was seen open on this machine, and then no longer, counts as closed. So one of a
    client that keeps no such sign, or one that is synced from elsewhere, is never silenced.
    """

    def __init__(self, data: Path) -> None:
        self._data = data
        self._open: dict[str, dict[str, bool]] = {agent: {} for agent in AGENTS}

    def look(self, now: float) -> None:
        """Leave the signals that a hook would."""
        for agent, before in self._open.items():
            with suppress(OSError, ValueError):  # Caught while it was being written: look again later.
                present = client_for(agent).open_sessions()
                for session in before.keys() - present.keys():
                    signals.leave(self._data, agent, session, "closed")
                    signals.clear(self._data, agent, session, "asked")
                for session in present.keys() - before.keys():
                    signals.clear(self._data, agent, session, "closed")
                for session, is_free in present.items():
                    # No hook tells of a refusal, nor of an approval until the call has ended.
                    if is_free and 0 < signals.read(self._data, agent, session, "asked").time < now - _SHOWN:
                        signals.clear(self._data, agent, session, "asked")
                self._open[agent] = present


_RECENT = 86400
_LOOK = 3
"""Seconds between looks at which sessions are open."""
_UNKNOWN = 30
"""Seconds for which a hook's word can be ahead of its session's first line."""
_COARSE = 2
"""Seconds within which two changes can leave a folder with the same time."""


class Waits:
    def __init__(self, catalog: Catalog, notifier: Notifier) -> None:
        self._catalog, self._notifier = catalog, notifier
        self._data, self._store, self._clock = catalog.config.data_dir, catalog.store, catalog.clock
        self._deadlines = Deadlines[int]()
        make_folder(signals.folder(self._data))
        self._stamp = 0.0
        self._signals: set[signals.Listed] = set()
        self._unknown = Deadlines[tuple[str, str]]()
        self._presence, self._looked = Presence(self._data), 0.0
        self.look_at_all()

    @property
    def next_due(self) -> float:
        return self._deadlines.next

    def look_at_all(self) -> None:
        """After a start or a sleep, what was to be told later is worked out anew."""
        for row in self._store.active_since(self._clock() - _RECENT):
            self._look_at(row)
        # What is on the desktop may have ended while no daemon ran.
        for subject in {subject for waits in self._notifier.shown.values() for subject in waits}:
            if session := self._store.stream_of(Identity(*subject.split(":", 1))):
                self._deadlines.set(session.id, self._clock())
            else:
                self._notifier.moved(subject, "")

    def _look_at(self, row: StreamRow | None) -> None:
        if row and not row.parent and facts_of(row).standing.is_watched:
            self._deadlines.set(row.id, self._clock())

    def due(self, can_be_read: Callable[[int], bool]) -> Iterator[tuple[int, Entry]]:
        """The streams to read on in, so that a missed file event never passes for a wait."""
        now = self._clock()
        for agent, name in self._signalled(now):
            session = self._store.stream_of(Identity(agent, name))
            if session and self._catalog.follows(session.path):
                self._deadlines.set(session.id, now)
            else:
                self._is_not_followed(agent, name)
        while self._catalog.gone:
            self._look_at(self._store.stream(self._catalog.gone.pop()))
        while stream := self._deadlines.pop(now):
            if not can_be_read(stream):
                self._deadlines.set(stream, now + 0.2)
            elif row := self._store.stream(stream):
                # One that is shed has long been silent, and would have to be read from its start.
                is_open = self._catalog.follows(row.path) and (row.resumable or not row.stamp)
                if is_open and (entry := self._catalog.entry_of(row)):
                    yield stream, entry
                else:
                    self.is_over(row)

    def was_read(self, row: StreamRow, standing: Standing) -> None:
        wait = standing.wait
        is_on = wait and not (wait.need == "agent" and standing.state == "working")
        self._notifier.moved(f"{row.agent}:{row.name}", wait.moment if wait and is_on else "")
        if (self._deadlines.get(row.id) or NEVER) <= self._clock() + 1:
            return  # It is for a hook's word, which the read may have missed.
        if standing.due:
            self._deadlines.set(row.id, standing.due)
        else:
            self._deadlines.cancel(row.id)

    def was_active(self, row: StreamRow, done: Advance) -> None:
        """A sub-agent's line can end its session's wait, and any response can pass a budget."""
        settings = self._catalog.config.notify
        has_budget = settings.session_budget or settings.day_budget
        if not (row.parent or has_budget) or not (session := self._store.session_of(row)):
            return
        standing = (facts := facts_of(session)).standing
        self._notifier.spent(session.identity, facts, *done.spent)
        was_silent = standing.state == "waiting" and standing.wait and standing.wait.need == "agent"
        # What a read has added is priced by the next one.
        if (has_budget and done.tables.usage) or (row.parent and was_silent):
            soon = min(self._deadlines.get(session.id) or NEVER, self._clock() + _LOOK)
            self._deadlines.set(session.id, soon)

    def is_over(self, row: StreamRow) -> None:
        self.was_read(row, Standing())

    def _signalled(self, now: float) -> Iterator[tuple[str, str]]:
        """The agent and id of each session whose hooks have said something new."""
        if abs(now - self._looked) >= _LOOK or self._deadlines.next <= now:
            self._looked = now
            self._presence.look(now)
        while session := self._unknown.pop(now):
            yield session
        with suppress(OSError):
            stamp = signals.folder(self._data).stat().st_mtime
            if stamp != self._stamp:
                self._stamp = stamp if abs(now - stamp) > _COARSE else 0
                for agent, allowance in signals.allowances(self._data, now):
                    self._notifier.allowed(agent, allowance)
                before, self._signals = self._signals, signals.listing(self._data)
                yield from {(each.agent, each.session) for each in before ^ self._signals}

    def _is_not_followed(self, agent: str, session: str) -> None:
        """Its request holds a command, which is not kept if the session is excluded or forgotten."""
        if asked := signals.read(self._data, agent, session, "asked").time:
            if abs(self._clock() - asked) < _UNKNOWN:
                self._unknown.set((agent, session), asked + _UNKNOWN + 1)
            else:
                signals.clear(self._data, agent, session, "asked")
