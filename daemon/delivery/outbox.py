"""Delivers what waits in the outbox. A letter is deleted only after its output has taken it.

The outputs know what they have taken (see the ledger), so a letter delivered twice does no harm.
"""

import sqlite3
from collections.abc import Callable
from datetime import datetime
from typing import Any

import orjson

from debriefd.daemon.config import Config
from debriefd.daemon.delivery.notifier import FRESH, Notifier
from debriefd.daemon.errors import Problem, internal_error, reason
from debriefd.daemon.health import Health
from debriefd.daemon.locks import Busy
from debriefd.daemon.storage.ledger import Ledger
from debriefd.daemon.storage.store import Store
from debriefd.processors.outcomes import Correction, SessionError
from debriefd.sources.text import iso_time

RETRY = 10.0
NAMES = {"notify": "notifications", "log": "reflection log", "index": "error index"}
_BATCH = 500


class Outbox:
    def __init__(
        self,
        config: Config,
        store: Store,
        ledger: Ledger,
        notifier: Notifier,
        health: Health,
        clock: Callable[[], float],
    ) -> None:
        self.config, self.store, self.ledger = config, store, ledger
        self.notifier, self.health, self.clock = notifier, health, clock
        self.patient = False
        """Wait for the ledger's lock, instead of trying again later."""
        self.more = False
        """The last delivery left letters that could go at once."""
        self._waiting = set(NAMES)
        self._not_before: dict[str, float] = {}
        self._failing_since: dict[str, float] = {}

    def posted(self) -> None:
        self._waiting = set(NAMES)

    def patience(self, name: str) -> float:
        """Seconds to wait after a failure: longer the longer the output has been failing."""
        now = self.clock()
        if name not in self.health.problems:
            self._failing_since.pop(name, None)
        return min(max(RETRY, (now - self._failing_since.setdefault(name, now)) / 4), 30 * RETRY)

    def deliver(self, *, settled: bool, idle: bool) -> None:
        """History waits until all of it is read, so that a copied moment goes to the session seen first."""
        self.more = False
        self._send("notify", self._notify, "")
        self._send("log", self._log, "" if settled else iso_time(self.clock() - FRESH))
        if idle:
            self._send("index", self._index, "")

    def _send(self, kind: str, output: Callable[[list[Any]], None], since: str) -> None:
        if kind not in self._waiting or self.clock() < self._not_before.get(kind, 0):
            return
        query = "SELECT id, data FROM outbox WHERE kind = ? AND time >= ? ORDER BY stream, id LIMIT ?"
        letters = self.store.db.execute(query, (kind, since, _BATCH)).fetchall()
        try:
            if letters:
                output([orjson.loads(data) for _, data in letters])
        except Busy:
            return
        except (OSError, Problem) as error:
            self._failed(kind, reason(error))
        except sqlite3.Error:
            raise
        except Exception as error:  # One bad output must not stop the others.
            self._failed(kind, internal_error(error))
        else:
            if letters:
                self.health.clear(NAMES[kind])
                with self.store.transaction():
                    self.store.db.executemany("DELETE FROM outbox WHERE id = ?", [(id,) for id, _ in letters])
            if len(letters) < _BATCH and not since:
                self._waiting.discard(kind)
            self.more |= len(letters) == _BATCH

    def _failed(self, kind: str, problem: str) -> None:
        self._not_before[kind] = self.clock() + self.patience(NAMES[kind])
        self.health.warn(
            NAMES[kind], f"{problem}. Its entries are kept, and will be written when that is put right"
        )

    def _notify(self, letters: list[Any]) -> None:
        for keys, notice in letters:
            self.notifier.alert(keys, notice)

    def _log(self, letters: list[Any]) -> None:
        from debriefd.daemon.delivery.reflection_log import LogItem, append_corrections

        items = [LogItem(**each | {"correction": Correction(**each["correction"])}) for each in letters]
        with self.ledger.writing(wait=self.patient):
            append_corrections(self.config, self.ledger, items)

    def _index(self, letters: list[Any]) -> None:
        from debriefd.daemon.delivery.error_index import append_sessions
        from debriefd.daemon.delivery.index_entries import IndexEntry

        # A session that went idle twice while the index was out of order has two letters.
        latest = {(each["agent"], each["session"]): each for each in letters}.values()
        entries = [
            IndexEntry(**each | {"errors": [SessionError.from_stored(e) for e in each["errors"]]})
            for each in latest
        ]
        today = datetime.fromtimestamp(self.clock()).astimezone().date()
        with self.ledger.writing(wait=self.patient):
            append_sessions(self.config.index_file, self.ledger, entries, today=today)
