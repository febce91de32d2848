from collections.abc import Iterable
from typing import Any

from debriefd.outputs.plugins.base import Delivery, Effect, Item, Output
from debriefd.processors.base import Facts
from debriefd.processors.outcomes import Correction
from debriefd.store.records import StreamRow


class ReflectionLog(Output):
    kind = "log"
    title = "reflection log"
    when = "settled"

    def on_effect(self, effect: Effect, row: StreamRow, facts: Facts) -> Iterable[Item]:
        if isinstance(effect, Correction):
            origin = {"agent": row.agent, "session": row.name, "root": facts.root, "cwd": row.cwd}
            yield Item(effect.time, origin | {"correction": effect})

    def deliver(self, contents: list[Any], delivery: Delivery) -> None:
        from debriefd.outputs.log.writer import LogItem, append_corrections

        items = [LogItem(**each | {"correction": Correction(**each["correction"])}) for each in contents]
        with delivery.ledger.writing(wait=delivery.patient):
            append_corrections(self.config, delivery.ledger, items)
