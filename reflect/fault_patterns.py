"""Adds each recurring fault to the error index, once, as a pattern of the sessions that had it."""

from dataclasses import replace
from datetime import date

from debriefd.config import Config
from debriefd.core.errors import Problem
from debriefd.outputs.index.writer import append_sessions, entry_for, root_of
from debriefd.reflect.notes import Notebook
from debriefd.reflect.report.faults import Fault
from debriefd.store.ledger import Ledger

_INDEXED = "index.fault"
"""By fault's key: its sessions need not be read for the index again."""
_LISTED = 10


def index_faults(
    config: Config, ledger: Ledger, notebook: Notebook, faults: list[Fault], today: date
) -> None:
    indexed = ledger.all(_INDEXED)
    for fault in faults if config.index.enabled else ():
        found = fault.recurring
        if found.key in indexed or fault.answer == "wrong":
            continue
        # A listed session counts as analysed, so it goes in with its errors.
        entries = [
            replace(entry_for(session, root_of(session, config)), faults={found.key: found.pattern})
            for _, session in notebook.reread(each.session for each in found.sightings[-_LISTED:])
        ]
        try:
            with ledger.writing():
                append_sessions(config.index_file, ledger, entries, today=today, sample="a fault that recurs")
                ledger.put(_INDEXED, found.key, True)
        except Problem as problem:
            notebook.warnings.append(str(problem))
            return
