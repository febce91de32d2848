"""What is sent out once: notifications, the log's entries and the index's.

An item is committed with the read that it came from, and deleted only after its output has taken it.
The outputs know what they have taken (see the ledger), so an item that is delivered twice does no harm.
"""

import math
import sqlite3
from collections.abc import Callable, Iterable
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING

import msgspec
import orjson

from debriefd.core.errors import Problem, internal_error, reason
from debriefd.core.files import Busy
from debriefd.core.logs import Health
from debriefd.core.text import iso_time
from debriefd.outputs.notifications.notifier import FRESH, Notifier
from debriefd.outputs.notifications.wording import SessionAlert, rule_in_words
from debriefd.processors.base import Facts
from debriefd.processors.outcomes import Alert, Correction
from debriefd.store.records import Effects, OutboxItem, StreamRow
from debriefd.store.writer import Store

if TYPE_CHECKING:
    from debriefd.ingest.pool import Worker

TITLES = {"notify": "notifications", "log": "reflection log", "index": "error index"}
"""Each kind of item, and what its output is called when it fails. The kinds are stored."""
RETRY = 10.0
_BATCH = 500
_PARSED_IN_PLACE = 100_000
"""Bytes of index. Parsing takes about sixty times as much memory, which a process never gives back."""


def effects_of(
    row: StreamRow, facts: Facts, emitted: Iterable[Alert | Correction], delivered: dict[str, str]
) -> Effects:
    """What the processors' outcomes lead to. `delivered` is the store's, for this stream."""
    effects = Effects()
    for each in emitted:
        content: object
        if isinstance(each, Correction):
            origin = {"agent": row.agent, "session": row.name, "root": facts.root, "cwd": row.cwd}
            kind, content = "log", origin | {"correction": each}
        else:
            place = (row.agent, row.name, facts.project, facts.branch, facts.title)
            alert = SessionAlert(each.finding, each.moment, each.time, *place, each.wait)
            kind, content = "notify", alert
            if not each.wait:
                shown = alert.as_json() | {"advice": alert.rule.advice, "words": rule_in_words(alert.rule.id)}
                effects.alerts.append((alert.key, alert.time, orjson.dumps(shown)))
        if kind not in delivered or each.time > delivered[kind]:
            effects.items.append(OutboxItem(kind, each.time, orjson.dumps(content)))
    return effects


class Outbox:
    def __init__(self, store: Store, notifier: Notifier, health: Health) -> None:
        self.store, self.notifier, self.health = store, notifier, health
        self.config, self.ledger, self.clock = notifier.config, notifier.ledger, notifier.clock
        self.patient = False
        """Wait for the ledger's lock, instead of trying again later."""
        self.more = False
        """The last delivery left items that could go at once."""
        self._waiting = set(TITLES)
        self._not_before: dict[str, float] = {}
        self._failing_since: dict[str, float] = {}
        self._parser: Worker | None = None

    def posted(self) -> None:
        self._waiting = set(TITLES)

    def patience(self, name: str) -> float:
        """Seconds to wait after a failure: longer the longer the output has been failing."""
        now = self.clock()
        if name not in self.health.problems:
            self._failing_since.pop(name, None)
        return min(max(RETRY, (now - self._failing_since.setdefault(name, now)) / 4), 30 * RETRY)

    def deliver(self, *, has_backlog: bool, idle: bool) -> None:
        self.more = False
        self._send("notify", self._notify)
        # History waits until all of it is read, so that a copied moment goes to the session seen first.
        self._send("log", self._log, since=iso_time(self.clock() - FRESH) if has_backlog else "")
        if idle:
            self._send("index", self._index)

    def _send(self, kind: str, take: Callable[[list[bytes]], None], since: str = "") -> None:
        if kind not in self._waiting or self.clock() < self._not_before.get(kind, 0):
            return
        items = self.store.outbox(kind, since, _BATCH)
        try:
            if items:
                take([data for _, data in items])
        except Busy:
            return
        except (OSError, Problem) as error:
            self._failed(kind, reason(error))
        except sqlite3.Error:
            raise
        except Exception as error:  # One bad output must not stop the others.
            self._failed(kind, internal_error(error))
        else:
            if items:
                self.health.clear(TITLES[kind])
                with self.store.transaction():
                    self.store.remove_items(id for id, _ in items)
            if len(items) < _BATCH and not since:
                self._waiting.discard(kind)
            self.more |= len(items) == _BATCH

    def _failed(self, kind: str, problem: str) -> None:
        self._not_before[kind] = self.clock() + self.patience(TITLES[kind])
        kept = "Its entries are kept, and will be written when that is put right"
        self.health.warn(TITLES[kind], f"{problem}. {kept}")

    def _notify(self, items: list[bytes]) -> None:
        self.notifier.take(msgspec.json.decode(data, type=SessionAlert) for data in items)

    # The two writers are large, and a resident daemon may never need them.

    def _log(self, items: list[bytes]) -> None:
        from debriefd.outputs.log.writer import LogItem, append_corrections

        due = [msgspec.json.decode(data, type=LogItem) for data in items]
        with self.ledger.writing(wait=self.patient):
            append_corrections(self.config, self.ledger, due)

    def _index(self, items: list[bytes]) -> None:
        from debriefd.ingest.pool import Worker
        from debriefd.outputs.index.document import IndexEntry
        from debriefd.outputs.index.writer import MustParse, append_sessions, note_contents

        if parser := self._parser:
            if not (ended := parser.collect()):
                raise Busy
            parser.close()
            self._parser = None
            if problem := ended[0][1]:
                raise Problem(problem if isinstance(problem, str) else problem.message)
        entries = (msgspec.json.decode(data, type=IndexEntry) for data in items)
        # A session that went idle twice while the index was out of order has two items.
        latest = list({(each.agent, each.session): each for each in entries}.values())
        today = datetime.fromtimestamp(self.clock()).astimezone().date()
        limit = math.inf if self.patient else _PARSED_IN_PLACE
        try:
            with self.ledger.writing(wait=self.patient):
                append_sessions(self.config.index_file, self.ledger, latest, today=today, parse_limit=limit)
        except MustParse:
            self._parser = Worker(self.config, "")
            self._parser.submit(partial(note_contents, self.config.index_file, self.config.data_dir))
            raise Busy from None
