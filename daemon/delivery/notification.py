"""A notification, and those that the desktop still shows."""

from dataclasses import dataclass, replace
from itertools import count
from typing import Protocol

from debriefd.outputs.notifications.alerts import SessionAlert
from debriefd.outputs.notifications.wording import Destination, Message

_MOST_SHOWN = 20
"""Sessions that were abandoned never move on, so the oldest message makes room."""


class Carrier(Protocol):
    def show(self, message: Message, to: Destination) -> None: ...

    def withdraw(self, tag: int) -> None:
        """Take the message with this tag off the desktop."""


@dataclass(frozen=True, slots=True)
class Notification:
    alert: SessionAlert
    to: tuple[Destination, ...]
    echoed: bool
    """`run --json` prints it."""
    keys: tuple[str, ...]
    """It is told only if none of these has been."""
    due: float
    expires: float

    def is_cancelled_by(self, session: str, wait: str) -> bool:
        """Whether it tells of a wait that is over, now that the session is in the given one, or in none."""
        return bool(self.alert.wait) and self.alert.subject == session and self.alert.moment != wait


class Shown:
    """Shows messages, and withdraws those whose waits are over. It outlasts a fault of the store."""

    def __init__(self, carrier: Carrier) -> None:
        self._carrier = carrier
        self._waits: dict[int, list[Notification]] = {}
        """By tag: the waits that a message on the desktop tells of, and that are not over."""
        self._tags = count(1)

    def show(self, message: Message, to: Destination, told: list[Notification]) -> None:
        if to == "desktop" and told and all(each.alert.wait for each in told):
            message = replace(message, tag=next(self._tags))
            self._waits[message.tag] = told
            if len(self._waits) > _MOST_SHOWN:
                self._withdraw(next(iter(self._waits)))
        self._carrier.show(message, to)

    def moved(self, session: str, wait: str) -> None:
        for tag, told in list(self._waits.items()):
            self._waits[tag] = [each for each in told if not each.is_cancelled_by(session, wait)]
            if not self._waits[tag]:
                self._withdraw(tag)

    def _withdraw(self, tag: int) -> None:
        del self._waits[tag]
        self._carrier.withdraw(tag)
