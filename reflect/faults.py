"""From the notes on sessions to the faults that recur, each with the file that its line belongs in."""

import os
from collections.abc import Sequence

from debriefd.config import Config
from debriefd.reflect.causes.types import Cause, Remark
from debriefd.reflect.causes.verdicts import absent_cause
from debriefd.reflect.errors.notes import SessionNotes
from debriefd.reflect.errors.recurrence import Recurring, find_recurring
from debriefd.reflect.instructions import Library
from debriefd.reflect.latest import FAULT_ANSWERS
from debriefd.reflect.report.faults import Fault
from debriefd.reflect.report.rates import Rate, rate_around
from debriefd.store.ledger import Ledger


def find_faults(config: Config, ledger: Ledger, sessions: Sequence[SessionNotes]) -> list[Fault]:
    """Commonest first."""
    library, answers = Library(config), ledger.all(FAULT_ANSWERS)
    faults = []
    for each in find_recurring(sessions):
        said = answers.get(each.key) or {"answer": "", "at": "", "story": ""}
        rate = _rate(each, said["at"], sessions) if said["answer"] == "fixed" else Rate()
        faults.append(Fault(each, _cause(each, library), said["answer"], said["at"], said["story"], rate))
    return faults


def _cause(fault: Recurring, library: Library) -> Cause:
    root = fault.sightings[0].session.root
    remarks = [
        Remark(number, each.stumble.time, fault.project, "", "", who.id, who.agent, root, who.cwd)
        for number, each in enumerate(fault.sightings)
        for who in [each.session]
    ]
    shelf = library.for_project(root, remarks, fault.project)
    loaded = shelf.reader_of(remarks).loads
    for document in shelf.documents:
        if document.path in loaded and any(fault.rule in passage.text for passage in document.passages):
            fix = f"The file {document.path} has the line already. If the fault goes on, mend its cause."
            return Cause("absent", document.path, fix=fix)
    cause = absent_cause(fault.rule, "tools", remarks, shelf)
    if cause.file and os.path.isdir(root):
        return cause
    fix = f"Add this line to the instructions of {fault.project}, which could not be read here."
    return Cause("absent", fix=fix, rule=f"- {fault.rule}")


def _rate(fault: Recurring, fixed: str, sessions: Sequence[SessionNotes]) -> Rate:
    root = fault.sightings[0].session.root
    hits = [(each.session.id, each.stumble.time) for each in fault.sightings]
    return rate_around(fixed, hits, [(each.id, each.started) for each in sessions if each.root == root])
