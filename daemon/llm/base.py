"""What the rest of debriefd knows of a model."""

from typing import Any, Protocol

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

    def requests_left(self) -> int:
        """Of today's cap."""
        ...

    def ask(self, instructions: str, data: object, schema: Schema) -> dict[str, Any]:
        """One question, with no tools and no memory of another. Blocks until it is answered.

        `instructions` is ours alone; all text from transcripts and files goes in `data`, which is
        masked and sent as JSON marked as data. The answer fits `schema` (see `schema.py` for the
        keywords), but what it says is untrusted: check whatever it cites.

        Raises `ModelError` on any failure. It counts the request in the ledger, so call it from
        the ledger's thread.
        """
        ...


class Backend(Protocol):
    def __call__(self, system: str, prompt: str, schema: Schema) -> object:
        """The decoded answer, unchecked. Raises `ModelError` or `OSError`; `TimeoutError` at the limit."""
        ...
