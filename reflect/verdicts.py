"""What a model has read, and which messages it took for corrections. Every view of a session counts these."""

from collections.abc import Mapping
from dataclasses import replace

import msgspec
from msgspec import Struct

from debriefd.config import Config
from debriefd.core.events import UserMessage
from debriefd.core.text import digest
from debriefd.processors.outcomes import Correction
from debriefd.processors.session import Session
from debriefd.processors.tables import FindingRow, correction_row
from debriefd.store.ledger import Ledger

READ = "model-read"
"""By session id: the mark of each piece of its evidence that a model has read."""
VERDICTS = "model-verdict"
"""By moment: a `Verdict`, for a message that is in the log or that the model would have there."""
REFUTED = "model-refuted"
"""By `refuted_key`: a model took back its line for that error."""


class Verdict(Struct, omit_defaults=True):
    session: str
    turn: int
    trigger: str
    """Empty if it is no correction."""
    error: str = ""
    """A type for the error index, until the index has it."""
    mistake: str = ""
    unworded: bool = False
    """The model saw a lesson in it, but its line did not hold up. The user's own words may serve."""


def mark_of(moment: str) -> str:
    return digest(moment)[:10]


def refuted_key(project: str, error: str) -> str:
    return digest(project + error)


def marks_read(ledger: Ledger) -> set[str]:
    return {mark for marks in ledger.all(READ).values() for mark in marks}


def verdicts_of(config: Config) -> dict[str, Verdict]:
    with Ledger.if_any(config.data_dir) as ledger:
        return msgspec.convert(ledger.all(VERDICTS), dict[str, Verdict]) if ledger else {}


def judged(session: Session, verdicts: Mapping[str, Verdict]) -> Session:
    """With the corrections that a model found, and without those that it rejected."""
    if not verdicts:
        return session
    from debriefd.processors.triggers.detector import quote_of

    found = {each.moment: each for each in session.conclusions.corrections}
    for event in session.main.events:
        if type(event) is UserMessage and (verdict := verdicts.get(event.moment)):
            said = (verdict.turn, verdict.trigger, 1, quote_of(event.text), session.main.facts.project)
            found.setdefault(event.moment, Correction(event.moment, event.time, event.line, *said))
    kept = [each for moment, each in found.items() if moment not in verdicts or verdicts[moment].trigger]
    corrections = sorted(kept, key=lambda each: each.time)
    return replace(session, conclusions=replace(session.conclusions, corrections=corrections))


def judged_rows(verdicts: Mapping[str, Verdict]) -> list[tuple[str, FindingRow]]:
    """Each verdict as a row of the store's table of findings, with its session's id."""
    return [(each.session, correction_row(_correction(moment, each))) for moment, each in verdicts.items()]


def _correction(moment: str, verdict: Verdict) -> Correction:
    return Correction(moment, moment.rpartition("@")[2], 0, verdict.turn, verdict.trigger, 1, "", "")
