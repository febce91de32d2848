"""One session's figures, by the same rules as the summary's, and what its report and its page both say."""

from collections import defaultdict

from debriefd.config import Config
from debriefd.core.events import Call, Event, Notice, Plan, Turn, UserMessage, narrative
from debriefd.core.text import one_line
from debriefd.guards.record import breaks_of
from debriefd.processors import tables
from debriefd.processors.session import Session
from debriefd.processors.tables import Tables, UsageRow
from debriefd.summary.prices import Prices, Spend, total
from debriefd.summary.projects import project_names
from debriefd.summary.wording import NO_TROUBLE, Trouble, money, reasons, why_inexact


class Figures:
    """Never make them in the resident process. A fork's include what it copied, as its report does."""

    def __init__(self, config: Config, session: Session, own: Tables | None = None) -> None:
        """`own` is the main thread's rows, if the caller has them already."""
        main, concluded, own = session.main, session.conclusions, own or tables.tabulate(session.main)
        [self.project] = project_names(config, [(main.facts.project, main.facts.root)]).values()
        self.waits, self.breaks = own.waits, breaks_of(session)
        self.turns, self.unpriced = _spend_by_turn(config, session, own.usage)
        self.spend = spend = total(self.turns.values())
        basis = " at the API's prices, which a subscriber does not pay" * (spend.cost is not None)
        included = ", with sub-agents," * bool(session.children and basis)
        self.cost_note = " ".join([f"{money(spend)}{included}{basis}.", *why_inexact(spend, self.unpriced)])

        self.interrupted = [row.turn or 0 for row in own.findings if row.kind == "interruption"]
        """The turn before each interruption."""
        proven = [each for each in concluded.errors if each.certainty == "proven"]
        proven = [each for each in proven if not tables.restates_finding(each, concluded)]
        self.errors = tables.with_turns(main, proven)
        # The rows that the summary counts, so that the two agree. The sub-agents' breaks count too.
        rows = {row.key: row for row in (*own.findings, *tables.concluded_rows(main, concluded))}
        found = [(row.label, row.turn) for row in rows.values() if row.label and row.kind != "guard"]
        found += [("guard", each.turn) for each in self.breaks]
        first = min((turn for label, turn in found if turn and label != "failure"), default=None)
        self.trouble = Trouble([label for label, _ in found], first)
        self.unanswered = _unanswered(main.events)
        wrong = f"What went wrong: {'; '.join(reasons(self.trouble))}. " * bool(self.trouble.count)
        self.verdict = f"{wrong}{self.unanswered}".strip() or NO_TROUBLE


def _spend_by_turn(
    config: Config, session: Session, own: dict[int, UsageRow]
) -> tuple[dict[int, Spend], list[str]]:
    """With the models that have no price. A sub-agent's is in the turn that launched it, or in turn 0."""
    launched = {event.key: event.turn for event in session.main.events if type(event) is Call}
    marks, rows = tables.marks_of(session), dict[int, UsageRow]()
    for stream in (session.main, *session.children):
        for key, row in (own if stream is session.main else tables.tabulate(stream).usage).items():
            if key not in rows or (row.output or 0) > (rows[key].output or 0):
                cost = marks[key].cost if row.cost is None and key in marks else row.cost
                rows[key] = row._replace(turn=row.turn or launched.get(stream.identity.call), cost=cost)
    turns, unpriced = defaultdict[int, list[Spend]](list), set()
    with Prices(config) as prices:
        for row in rows.values():
            turns[row.turn or 0].append(spend := prices.of_row(row))
            if spend.unpriced:
                unpriced.add(row.model or "")
    return {turn: total(turns[turn]) for turn in sorted(turns)}, sorted(unpriced)


def _unanswered(events: list[Event]) -> str:
    """A sentence, if the last request to the model failed or the agent has never answered."""
    for event in reversed(narrative(events)):
        if type(event) is Turn:
            return ""
        if isinstance(event, Notice) and event.kind == "api-error":
            return f"The last request got no answer: {one_line(event.text, 200).rstrip('.') or 'it failed'}."
    return "The agent has not answered." * any(isinstance(event, UserMessage | Plan) for event in events)
