"""One session's figures, by the same rules as the summary's."""

from collections import defaultdict
from typing import NamedTuple

from debriefd.config import Config
from debriefd.core.events import Call
from debriefd.guards.record import breaks_of
from debriefd.processors.session import Session
from debriefd.processors.tables import FindingRow, Tables, UsageRow, concluded_rows, marks_of, tabulate
from debriefd.summary.prices import Prices, Spend, total
from debriefd.summary.projects import project_names
from debriefd.summary.wording import Trouble


class Figures(NamedTuple):
    """What a session's report needs from the config and the price list."""

    project: str
    spend: Spend
    turns: dict[int, Spend]
    """A sub-agent's cost is in the turn that launched it, or in turn 0 if that is not known."""
    unpriced: list[str]
    """The models with no price; "" for responses that name none."""
    waits: list[float]
    """The seconds of each wait for the user."""
    trouble: Trouble
    interrupted: list[int]
    """The turn before each interruption."""


def figures_of(config: Config, session: Session, main: Tables | None = None) -> Figures:
    """Never call it in the resident process. A fork's figures include what it copied, as its report does.

    `main` is the main thread's rows, if the caller has them already.
    """
    marks, main = marks_of(session), main or tabulate(session.main)
    launched = {event.key: event.turn for event in session.main.events if type(event) is Call}
    rows: dict[int, tuple[int, UsageRow]] = {}
    for stream in (session.main, *session.children):
        for key, row in _merged((main if stream is session.main else tabulate(stream)).usage).items():
            if key not in rows or (row.output or 0) > (rows[key][1].output or 0):
                rows[key] = row.turn or launched.get(stream.identity.call, 0), row
    turns: dict[int, list[Spend]] = defaultdict(list)
    unpriced = set()
    with Prices(config) as prices:
        for key, (turn, row) in rows.items():
            shared = row._replace(cost=marks[key].cost) if row.cost is None and key in marks else row
            turns[turn].append(spend := prices.of_row(shared))
            if spend.unpriced:
                unpriced.add(row.model or "")
    by_turn = {turn: total(turns[turn]) for turn in sorted(turns)}
    [project] = project_names(config, [(session.main.facts.project, session.main.facts.root)]).values()
    stops = [row.turn or 0 for row in main.findings if row.kind == "interruption"]
    spend, trouble = total(by_turn.values()), _trouble(session, main.findings)
    return Figures(project, spend, by_turn, sorted(unpriced), main.waits, trouble, stops)


def _trouble(session: Session, plain: list[FindingRow]) -> Trouble:
    """From the rows that the summary counts, so that the two agree."""
    rows = {row.key: row for row in (*plain, *concluded_rows(session.main, session.conclusions))}
    found = [(row.label, row.turn) for row in rows.values() if row.label and row.kind != "guard"]
    found += [("guard", each.turn) for each in breaks_of(session)]  # With the sub-agents'.
    first = min((turn for label, turn in found if turn and label != "failure"), default=None)
    return Trouble([label for label, _ in found], first)


def _merged(rows: list[UsageRow]) -> dict[int, UsageRow]:
    """As the store does it: a later row for a response has its tokens, and adds to its time."""
    merged: dict[int, UsageRow] = {}
    for row in rows:
        if first := merged.get(row.key):
            worked, waited = (first.worked or 0) + (row.worked or 0), (first.waited or 0) + (row.waited or 0)
            merged[row.key] = row._replace(time=first.time, turn=first.turn, worked=worked, waited=waited)
        else:
            merged[row.key] = row
    return merged
