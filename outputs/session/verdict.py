"""What a session's report and its page both say first."""

from debriefd.outputs.overview.wording import money, why_inexact
from debriefd.processors.guards.record import breaks_of
from debriefd.processors.outcomes import SessionError
from debriefd.processors.overview import Figures
from debriefd.processors.session import Session
from debriefd.processors.tables import concluded_rows, plain_findings, restates_finding, with_turns
from debriefd.processors.trouble import Trouble, is_shown


def trouble_of(session: Session) -> Trouble:
    """From the rows that the summary counts, so that the two agree."""
    rows = plain_findings(session.main)
    rows += concluded_rows(session.main, session.conclusions)
    trouble = Trouble()
    for row in {row.key: row for row in rows}.values():
        if is_shown(row.kind, row.severity, row.certainty):
            trouble.add(row.kind, row.name, turn=row.turn)
    for each in breaks_of(session):
        trouble.add("guard", each.guard, turn=each.turn)
    return trouble


def proven_errors(session: Session) -> list[tuple[SessionError, int | None]]:
    """Each with its turn."""
    errors = [error for error in session.conclusions.errors if error.certainty == "proven"]
    own = [error for error in errors if not restates_finding(error, session.conclusions)]
    return with_turns(session.main, own)


def interrupted_after(session: Session) -> list[int]:
    """The turn before each interruption."""
    return [row.turn or 0 for row in plain_findings(session.main) if row.kind == "interruption"]


def cost_in_words(session: Session, figures: Figures) -> str:
    spend = figures.spend
    basis = " at the API's prices, which a subscriber does not pay" if spend.cost is not None else ""
    included = ", with sub-agents," if session.children and basis else ""
    return " ".join([f"{money(spend)}{included}{basis}.", *why_inexact(spend, figures.unpriced)])
