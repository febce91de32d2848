"""Overview: the summary, with what went wrong and what to change first."""

from datetime import date, datetime
from typing import NamedTuple

from flask import Blueprint, Response, g, request

from debriefd.outputs.charts import Period, periods
from debriefd.reflect import text
from debriefd.store.spend import Spend, total
from debriefd.summary.figures import Summary
from debriefd.summary.text import avoidable
from debriefd.web.address import filters, period_in_words, wanted
from debriefd.web.render import render
from debriefd.web.stored import lessons_shown, overview_of

pages = Blueprint("overview", __name__)
_WORST, _FIXES = 6, 4


class Column(NamedTuple):
    period: Period
    spend: Spend
    start: str
    """Its first day, with a time if the page's own period begins within that day."""


@pages.get("/")
def page() -> Response:
    # An address that names no period gets a longer one rather than an empty page.
    for since in ("7d", "30d", "all"):
        given = filters(since)
        overview = overview_of(wanted(given))
        summary = overview.summary(_WORST)
        if summary.sessions or any(map(request.args.get, ("since", "from", "to"))):
            break
    latest, lessons = lessons_shown(g.config)
    fixes = text.to_fix(lessons)
    if "project" in given:
        fixes = [each for each in fixes if overview.filed_as & {*each.projects}]
    return render(
        "overview.html",
        given=given,
        period=period_in_words(given),
        projects=overview.projects,
        summary=summary,
        avoidable=avoidable(summary),
        columns=_columns(summary, given),
        fixes=fixes[:_FIXES],
        open_fixes=len(fixes),
        latest=latest,
        text=text,
    )


def _columns(summary: Summary, given: dict[str, str]) -> list[Column]:
    """One for each day, week or month, also if nothing was spent in it."""
    days = {date.fromisoformat(share.name): share.spend for share in summary.days if share.name}
    if not days:
        return []
    ends = list(days)
    if "since" in given and summary.since:
        ends += [date.fromtimestamp(summary.since), date.fromtimestamp(g.now)]  # noqa: DTZ012
    since = datetime.fromtimestamp(summary.since or 0).isoformat(timespec="minutes")  # noqa: DTZ006
    return [
        Column(
            each,
            total(spend for day, spend in days.items() if each.first <= day <= each.last),
            max(since.removesuffix("T00:00"), str(each.first)),
        )
        for each in periods(min(ends), max(ends))
    ]
