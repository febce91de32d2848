from collections.abc import Iterable
from typing import Any

from debriefd.outputs.notifications.alerts import SessionAlert
from debriefd.outputs.plugins.base import Delivery, Effect, Item, Output
from debriefd.processors.base import Facts
from debriefd.processors.outcomes import Alert
from debriefd.store.records import StreamRow


class Notifications(Output):
    """Hands each alert to the notifier, which decides whom to tell."""

    kind = "notify"
    title = "notifications"

    def on_effect(self, effect: Effect, row: StreamRow, facts: Facts) -> Iterable[Item]:
        if isinstance(effect, Alert):
            yield Item(effect.time, SessionAlert.of(effect, row.identity, facts))

    def deliver(self, contents: list[Any], delivery: Delivery) -> None:
        # Version 1 of the store has lists here. They are from before an upgrade, and so are history.
        for each in contents:
            if isinstance(each, dict):
                delivery.notifier.take(SessionAlert.from_stored(each))
