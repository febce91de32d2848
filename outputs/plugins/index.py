import math
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from debriefd.config import Config
from debriefd.core.files import Busy
from debriefd.outputs.index.parser import IndexParser
from debriefd.outputs.index.writer import IndexEntry, entry_for
from debriefd.outputs.plugins.base import Delivery, Item, Output
from debriefd.processors.outcomes import SessionError
from debriefd.processors.session import Session
from debriefd.store.records import StreamRow

_PARSED_IN_PLACE = 100_000
"""Bytes. Parsing takes about sixty times a file's size in memory, which a process never gives back."""


class ErrorIndex(Output):
    kind = "index"
    title = "error index"
    when = "idle"

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self._parser = IndexParser(config.index_file, config.data_dir)

    def on_write_up(self, session: Session, row: StreamRow) -> Iterable[Item]:
        if self.config.index.enabled and session.main.size >= self.config.index.min_bytes:
            yield Item(session.main.tally.last, entry_for(session, row.root))

    def deliver(self, contents: list[Any], delivery: Delivery) -> None:
        from debriefd.outputs.index.writer import MustParse, append_sessions

        self._parser.check()
        # A session that went idle twice while the index was out of order has two items.
        latest = {(each["agent"], each["session"]): each for each in contents}.values()
        entries = [
            IndexEntry(**each | {"errors": [SessionError.from_stored(e) for e in each["errors"]]})
            for each in latest
        ]
        today = datetime.fromtimestamp(delivery.clock()).astimezone().date()
        limit = math.inf if delivery.patient else _PARSED_IN_PLACE
        try:
            with delivery.ledger.writing(wait=delivery.patient):
                append_sessions(
                    self.config.index_file, delivery.ledger, entries, today=today, parse_limit=limit
                )
        except MustParse:
            self._parser.start()
            raise Busy from None
