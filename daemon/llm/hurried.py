"""A model that someone is waiting for, and who gets a result without it once their time is up."""

import signal
import time
from typing import Any

from debriefd.daemon.llm.base import Model, ModelUnavailable, Schema

_USUAL = 15.0
"""Seconds that a request is expected to take, until one has been timed."""


class Hurried:
    """Gives up after `seconds` of requests, or at Ctrl-C in one. Use it from the main thread."""

    def __init__(self, model: Model, seconds: float) -> None:
        self.name, self.context_chars = model.name, model.context_chars
        self._model, self._seconds = model, min(seconds, 86400)
        self._took: list[float] = []

    @property
    def _left(self) -> float:
        return self._seconds - sum(self._took)

    def requests_left(self) -> int:
        """As many as fit in the time, so that a caller who shares them out gets to each of its stages."""
        each = sum(self._took) / len(self._took) if self._took else _USUAL
        return min(self._model.requests_left(), max(2, int(self._left / max(each, 0.001))))

    def ask(self, instructions: str, data: object, schema: Schema) -> dict[str, Any]:
        began, left = time.monotonic(), self._left
        out_of_time = ModelUnavailable("the time to wait for it is up")
        if left <= 0:
            raise out_of_time
        # The alarm acts as Ctrl-C does, which every back end already clears up after.
        handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            try:
                signal.setitimer(signal.ITIMER_REAL, left)
                return self._model.ask(instructions, data, schema)
            finally:
                signal.setitimer(signal.ITIMER_REAL, 0)
        except KeyboardInterrupt:
            is_late = time.monotonic() - began >= left
            raise (out_of_time if is_late else ModelUnavailable("you stopped it")) from None
        finally:
            signal.signal(signal.SIGALRM, handler)
            self._took.append(time.monotonic() - began)
