"""One session's figures, by the same rules as the summary's."""

from collections import defaultdict
from time import localtime, strftime

from debriefd.config import Config
from debriefd.core.events import Call
from debriefd.processors.session import Session
from debriefd.processors.tables import UsageRow, marks_of, tabulate
from debriefd.store.spend import LONGEST_STEP, RatesOf, Spend, Used, priced, total
from debriefd.summary.figures import Figures
from debriefd.summary.prices import RememberedList, prices
from debriefd.summary.projects import project_names


def figures_of(config: Config, session: Session) -> Figures:
    """Never call it in the resident process. A fork's figures include what it copied, as its report does."""
    listed = RememberedList(config.data_dir)
    rates, marks = prices(config, listed), marks_of(session)
    launched = {event.key: event.turn for event in session.main.events if type(event) is Call}
    rows: dict[int, tuple[int, UsageRow]] = {}
    main = tabulate(session.main)
    for stream in (session.main, *session.children):
        for key, row in _merged((main if stream is session.main else tabulate(stream)).usage).items():
            turn = row.turn or launched.get(stream.identity.call, 0)
            if key not in rows or (row.output or 0) > (rows[key][1].output or 0):
                rows[key] = turn, row
    turns: dict[int, list[Spend]] = defaultdict(list)
    unpriced = set()
    for key, (turn, row) in rows.items():
        shared = row._replace(cost=marks[key].cost) if row.cost is None and key in marks else row
        turns[turn].append(spend := spend_of(shared, rates))
        if spend.unpriced:
            unpriced.add(row.model or "")
    listed.save()
    by_turn = {turn: total(turns[turn]) for turn in sorted(turns)}
    place = session.main.facts.project, session.main.facts.root
    project = project_names(config, [place])[place]
    return Figures(project, total(by_turn.values()), by_turn, sorted(unpriced), main.waits)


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


def spend_of(row: UsageRow, rates: RatesOf) -> Spend:
    """Of one row of the usage table."""
    cached = (row.cache_read or 0, row.cache_write or 0, row.cache_write_1h or 0)
    day = strftime("%Y-%m-%d", localtime(row.time)) if row.time else ""
    used = Used(
        *(row.model or "", day, (row.input or 0) + sum(cached), 1, row.input, row.output or 0, *cached),
        *(row.cost, int(row.exact == 0), min(row.worked or 0, LONGEST_STEP), row.waited or 0),
    )
    return priced(used, rates)
