"""Sessions: sort, filter and search."""

from collections import defaultdict

from flask import Blueprint, Response, abort, g, request

from debriefd.search.query import LONGEST_QUERY, search
from debriefd.store.spend import total
from debriefd.summary.figures import Found, Hit, SessionRow
from debriefd.summary.queries import SORTS
from debriefd.web.address import filters, paged, period_in_words, wanted
from debriefd.web.render import render
from debriefd.web.stored import overview_of

pages = Blueprint("sessions", __name__)
_ROWS, _HITS = 50, 150


@pages.get("/sessions")
def page() -> Response:
    given, sort = filters("all"), request.args.get("sort") or "recent"
    words = request.args.get("q", "").strip()
    if sort not in SORTS:
        abort(400, f"The sort must be one of {', '.join(SORTS)}.")
    if len(words) > LONGEST_QUERY:
        abort(400, f"A search may have {LONGEST_QUERY} characters.")
    overview = overview_of(wanted(given))
    rows = overview.sessions(sort)
    found = search(g.config, words, wanted(given), _HITS) if words else Found([], False)
    hits: dict[tuple[str, str], list[Hit]] = defaultdict(list)
    for hit in found.hits:
        hits[hit.agent, hit.session].append(hit)
    if parts := words.casefold().split():
        rows = [row for row in rows if (row.agent, row.id) in hits or _is_called(row, parts)]
    return render(
        "sessions.html",
        given=given,
        period=period_in_words(given),
        projects=overview.projects,
        sort=sort,
        words=words,
        hits=dict(hits),
        has_more=found.has_more,
        page=paged(rows, _ROWS),
        spend=total(row.spend for row in rows),
    )


def _is_called(row: SessionRow, parts: list[str]) -> bool:
    name = f"{row.title} {row.branch}".casefold()
    return all(part in name or (len(part) >= 6 and row.id.casefold().startswith(part)) for part in parts)
