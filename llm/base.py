"""What the rest of debriefd knows of a model."""

import signal
import time
from typing import Any, Protocol, TypeVar

T = TypeVar("T")
Schema = dict[str, Any]

LONGEST_ANSWER = 8 << 20
"""Bytes that are read of any back end's output."""


class ModelError(Exception):
    """The model gave no usable answer. The message says why, on one masked line."""


class ModelUnavailable(ModelError):
    """Nor will it to the next question: the day's cap is spent, or it keeps failing."""


class ServerFault(ModelError):
    """The failure had nothing to do with the question, so a shorter one would fare no better."""


class RateLimited(ServerFault):
    def __init__(self, message: str, seconds: float | None) -> None:
        super().__init__(message)
        self.seconds = seconds
        """How long the server asked us to wait, if it said."""


class Model(Protocol):
    name: str
    """For a result's statement of its method, as in "claude CLI (haiku)"."""
    context_chars: int
    """How long `data` may be as compact JSON. Callers size their batches to it."""

    def ask(self, instructions: str, data: object, form: type[T]) -> T:
        """One question, with no tools and no memory of another. Blocks until it is answered.

        `instructions` is ours alone; all text from transcripts and files goes in `data`, which is
        masked and sent as JSON marked as data. The answer is a `form`, which is a msgspec
        struct, but what it says is untrusted: check whatever it cites.

        Raises `ModelError` on any failure. It counts the request in the ledger, so call it from
        the ledger's thread.
        """
        ...


# A model that someone is waiting for, and who gets a result without it once their time is up.


class Hurried:
    """Gives up after `seconds` of requests, or at Ctrl-C in one. Use it from the main thread."""

    def __init__(self, model: Model, seconds: float) -> None:
        self.name, self.context_chars = model.name, model.context_chars
        self._model, self._left = model, min(seconds, 86400)

    def ask(self, instructions: str, data: object, form: type[T]) -> T:
        began, left = time.monotonic(), self._left
        out_of_time = ModelUnavailable("the time to wait for it is up")
        if left <= 0:
            raise out_of_time
        # The alarm acts as Ctrl-C does, which every back end already clears up after.
        handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            try:
                signal.setitimer(signal.ITIMER_REAL, left)
                return self._model.ask(instructions, data, form)
            finally:
                signal.setitimer(signal.ITIMER_REAL, 0)
        except KeyboardInterrupt:
            is_late = time.monotonic() - began >= left
            raise (out_of_time if is_late else ModelUnavailable("you stopped it")) from None
        finally:
            signal.signal(signal.SIGALRM, handler)
            self._left -= time.monotonic() - began
