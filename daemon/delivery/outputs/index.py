from collections.abc import Iterable
from datetime import datetime
from typing import Any

from debriefd.daemon.delivery.index_entries import IndexEntry, entry_for
from debriefd.daemon.delivery.outputs.base import Delivery, Item, Output
from debriefd.daemon.storage.records import StreamRow
from debriefd.processors.outcomes import SessionError
from debriefd.processors.session import Session


class ErrorIndex(Output):
    kind = "index"
    title = "error index"
    when = "idle"

    def on_write_up(self, session: Session, row: StreamRow) -> Iterable[Item]:
        if self.config.index.enabled and session.main.size >= self.config.index.min_bytes:
            yield Item(session.main.tally.last, entry_for(session, row.root))

    def deliver(self, contents: list[Any], delivery: Delivery) -> None:
        from debriefd.daemon.delivery.error_index import append_sessions

        # A session that went idle twice while the index was out of order has two items.
        latest = {(each["agent"], each["session"]): each for each in contents}.values()
        entries = [
            IndexEntry(**each | {"errors": [SessionError.from_stored(e) for e in each["errors"]]})
            for each in latest
        ]
        today = datetime.fromtimestamp(delivery.clock()).astimezone().date()
        with delivery.ledger.writing(wait=delivery.patient):
            append_sessions(self.config.index_file, delivery.ledger, entries, today=today)
