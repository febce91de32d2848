"""What a model has read, and which messages it took for corrections. `summary` reads these too."""

import msgspec
from msgspec import Struct

from debriefd.config import Config
from debriefd.core.text import digest
from debriefd.processors.outcomes import Correction
from debriefd.processors.tables import FindingRow, correction_row
from debriefd.store.ledger import Ledger

READ = "model-read"
"""By session id: the mark of each piece of its evidence that a model has read."""
VERDICTS = "model-verdict"
"""By moment: a `Verdict`, for a message that is in the log or that the model would have there."""


class Verdict(Struct, omit_defaults=True):
    session: str
    turn: int
    trigger: str
    """Empty if it is no correction."""
    error: str = ""
    """A type for the error index, until the index has it."""
    mistake: str = ""


def mark_of(moment: str) -> str:
    return digest(moment)[:10]


def marks_read(ledger: Ledger) -> set[str]:
    return {mark for marks in ledger.all(READ).values() for mark in marks}


def judged_rows(config: Config) -> list[tuple[str, FindingRow]]:
    """Each verdict as a row of the store's table of findings, with its session's id."""
    with Ledger.if_any(config.data_dir) as ledger:
        verdicts = msgspec.convert(ledger.all(VERDICTS), dict[str, Verdict]) if ledger else {}
    return [
        (
            each.session,
            correction_row(
                Correction(moment, moment.rpartition("@")[2], 0, each.turn, each.trigger, 1, "", "")
            ),
        )
        for moment, each in verdicts.items()
    ]
