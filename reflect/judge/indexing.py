"""Adds to the error index each judged episode that fits one of its types."""

from collections.abc import Iterable
from datetime import date

from debriefd.config import Config
from debriefd.outputs.index.writer import IndexEntry, append_sessions
from debriefd.processors.outcomes import SessionError
from debriefd.reflect.judge.asking import Asker
from debriefd.reflect.judge.cases import Case
from debriefd.reflect.judge.tracing import TRACING
from debriefd.store.ledger import Ledger
from debriefd.store.verdicts import Origin

_INDEXED = "indexed"


def index_errors(config: Config, ledger: Ledger, asker: Asker, cases: Iterable[Case], today: date) -> None:
    """Each once, whatever type a later verdict gives it. Raises `Problem`, and can then be called again."""
    verdicts, indexed = asker.answers(TRACING), asker.kept.answers(_INDEXED)
    errors: dict[Origin, list[SessionError]] = {}
    for case in cases:
        verdict, said = verdicts.get(case.moment), case.episode
        if verdict and verdict["error"] != "none" and not case.is_bare and case.moment not in indexed:
            signal = f"model: {verdict['mistake']}"
            error = SessionError(said.moment, verdict["error"], signal, "hypothesis", said.line, said.offset)
            errors.setdefault(case.origin, []).append(error)
    if errors:
        entries = [
            IndexEntry(who.agent, who.id, who.folder, who.path, who.size, who.request, found, who.reach)
            for who, found in errors.items()
        ]
        append_sessions(config.index_file, ledger, entries, today=today, sample="corrected by the user")
        asker.kept.put(_INDEXED, "", {error.moment: {} for found in errors.values() for error in found})
