"""The contract between the daemon and an output."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

from debriefd.config import Config
from debriefd.outputs.notifications.notifier import Notifier
from debriefd.processors.base import Facts
from debriefd.processors.outcomes import Alert, Correction
from debriefd.processors.session import Session
from debriefd.store.ledger import Ledger
from debriefd.store.records import StreamRow

Effect = Alert | Correction


class Item(NamedTuple):
    """Something to deliver. It waits in the outbox as JSON."""

    time: str
    content: object


@dataclass(slots=True)
class Delivery:
    """What the daemon lends an output that delivers."""

    ledger: Ledger
    notifier: Notifier
    clock: Callable[[], float]
    patient: bool = False
    """Wait for the ledger's lock, instead of trying again later."""


class Output:
    """Override what you need.

    An output with a file for each session has only `file`. One that adds to something shared makes
    items, which are committed with the read that they came from, and later takes them in `deliver`.
    All but `deliver` run in a job, which can be lost and run again. Import what is large where it is
    used: the resident process loads every output.
    """

    kind: ClassVar[str]
    """Marks its items in the outbox, so it is for good."""
    title: ClassVar[str]
    when: ClassVar[Literal["now", "settled", "idle"]] = "now"
    """`settled` holds history back until all of it is read, so that a copied moment goes to the
    session seen first. `idle` waits until there is no other work."""

    def __init__(self, config: Config) -> None:
        self.config = config

    def on_effect(self, effect: Effect, row: StreamRow, facts: Facts) -> Iterable[Item]:
        return ()

    def on_write_up(self, session: Session, row: StreamRow) -> Iterable[Item]:
        return ()

    def file(self, session: Session) -> tuple[Path, bytes] | None:
        """What to write when the session is idle, in place of what was written before."""
        return None

    def deliver(self, contents: list[Any], delivery: Delivery) -> None:
        """Take the items for good, or raise. After a crash they come again, and must not be doubled."""
