"""Delivers what waits in the outbox. A letter is deleted only after its output has taken it.

The outputs know what they have taken (see the ledger), so a letter delivered twice does no harm.
"""

import sqlite3

import orjson

from debriefd.config import Config
from debriefd.core.errors import Problem, internal_error, reason
from debriefd.core.files import Busy
from debriefd.core.logs import Health
from debriefd.core.text import iso_time
from debriefd.outputs.notifications.notifier import FRESH
from debriefd.outputs.plugins import OUTPUTS
from debriefd.outputs.plugins.base import Delivery, Output
from debriefd.store.writer import Store

RETRY = 10.0
_BATCH = 500


class Outbox:
    def __init__(self, config: Config, store: Store, delivery: Delivery, health: Health) -> None:
        self.store, self.delivery, self.health, self.clock = store, delivery, health, delivery.clock
        self.more = False
        """The last delivery left letters that could go at once."""
        self._outputs = [kind(config) for kind in OUTPUTS if kind.deliver is not Output.deliver]
        self._waiting = set(self._outputs)
        self._not_before: dict[Output, float] = {}
        self._failing_since: dict[str, float] = {}

    def posted(self) -> None:
        self._waiting = set(self._outputs)

    def patience(self, name: str) -> float:
        """Seconds to wait after a failure: longer the longer the output has been failing."""
        now = self.clock()
        if name not in self.health.problems:
            self._failing_since.pop(name, None)
        return min(max(RETRY, (now - self._failing_since.setdefault(name, now)) / 4), 30 * RETRY)

    def deliver(self, *, settled: bool, idle: bool) -> None:
        self.more = False
        for output in self._outputs:
            if output in self._waiting and (idle or output.when != "idle"):
                holds_back = output.when == "settled" and not settled
                self._send(output, iso_time(self.clock() - FRESH) if holds_back else "")

    def _send(self, output: Output, since: str) -> None:
        if self.clock() < self._not_before.get(output, 0):
            return
        letters = self.store.letters(output.kind, since, _BATCH)
        try:
            if letters:
                output.deliver([orjson.loads(data) for _, data in letters], self.delivery)
        except Busy:
            return
        except (OSError, Problem) as error:
            self._failed(output, reason(error))
        except sqlite3.Error:
            raise
        except Exception as error:  # One bad output must not stop the others.
            self._failed(output, internal_error(error))
        else:
            if letters:
                self.health.clear(output.title)
                with self.store.transaction():
                    self.store.delivered(id for id, _ in letters)
            if len(letters) < _BATCH and not since:
                self._waiting.discard(output)
            self.more |= len(letters) == _BATCH

    def _failed(self, output: Output, problem: str) -> None:
        self._not_before[output] = self.clock() + self.patience(output.title)
        self.health.warn(
            output.title, f"{problem}. Its entries are kept, and will be written when that is put right"
        )
