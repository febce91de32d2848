"""From the notes on sessions to the faults that recur, each with the file that its line belongs in."""

import os
from collections import Counter
from collections.abc import Sequence

from debriefd.daemon.config import Config
from debriefd.daemon.reflect.instructions import Library
from debriefd.daemon.storage.ledger import Ledger
from debriefd.outputs.reflection.faults import Fault
from debriefd.outputs.reflection.rates import Rate, rate_around
from debriefd.processors.causes.types import Cause, Remark
from debriefd.processors.causes.verdicts import absent_cause
from debriefd.processors.faults.notes import SessionNotes
from debriefd.processors.faults.recurrence import Recurring, find_recurring

FAULT_ANSWERS = "fault-triage"
"""By fault's key: the `answer`, `at` what time, and any `story`."""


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
    if not os.path.isdir(root):
        # The user's global file is no place for what holds in one project.
        fix = f"Add this line to the instructions of {fault.project}, whose folder ({root}) was not found."
        return Cause("absent", fix=fix, rule=f"- {fault.rule}")
    agents = Counter(each.session.agent for each in fault.sightings).elements()
    remarks = [Remark(0, "", fault.project, "", "", agent=agent, root=root) for agent in agents]
    return absent_cause(fault.rule, "tools", remarks, library.for_project(root))


def _rate(fault: Recurring, fixed: str, sessions: Sequence[SessionNotes]) -> Rate:
    root = fault.sightings[0].session.root
    hits = [(each.session.id, each.stumble.time) for each in fault.sightings]
    return rate_around(fixed, hits, [(each.id, each.started) for each in sessions if each.root == root])
