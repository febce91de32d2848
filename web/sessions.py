"""Sessions: sort, filter and search."""

from flask import Blueprint, Response, abort, g, request

from debriefd.search.query import LONGEST_QUERY, PER_SESSION, Matches, with_matches
from debriefd.store.spend import total
from debriefd.summary.figures import SessionRow
from debriefd.summary.queries import SORTS
from debriefd.web.address import filters, paged, period_in_words, wanted
from debriefd.web.render import render
from debriefd.web.stored import overview_of

pages = Blueprint("sessions", __name__)
_ROWS, _ROWS_WITH_HITS = 50, 25
_BEST = "best"


@pages.get("/sessions")
@pages.get("/hits/<path:only>")
def page(only: str = "") -> Response:
    """With `only`, which is `AGENT:ID`, it has every hit of that session."""
    given, sort = filters("all"), request.args.get("sort") or "recent"
    words = request.args.get("q", "").strip()
    if sort not in (*SORTS, _BEST):
        abort(400, f"The sort must be one of {', '.join(SORTS)} or {_BEST}.")
    if len(words) > LONGEST_QUERY:
        abort(400, f"A search may have {LONGEST_QUERY} characters.")
    overview = overview_of(wanted(given))
    rows = overview.sessions("recent" if sort == _BEST else sort)

    def show(rows: list[SessionRow], **values: object) -> Response:
        return render(
            "sessions.html",
            given=given,
            period=period_in_words(given),
            projects=overview.projects,
            sort="recent" if sort == _BEST and not words else sort,
            words=words,
            spend=total(row.spend for row in rows),
            **values,
        )

    def show_matches(matches: Matches) -> Response:
        named, parts = {f"{row.agent}:{row.id}": row for row in rows}, words.casefold().split()
        if only in named and only in matches.sessions:
            own = paged(matches.texts(only), _ROWS)
            hits = {only: matches.hits(only, own.items)}
            return show([named[only]], page=paged([named[only]], 1), hits=hits, hit_page=own)
        order = [*matches.best_first(), *named] if sort == _BEST else named
        found = {
            name: row
            for name in order
            if (row := named.get(name)) and (name in matches.sessions or _is_called(row, parts))
        }
        listed = paged([*found.values()], _ROWS_WITH_HITS)
        names = (f"{row.agent}:{row.id}" for row in listed.items)
        hits = {name: matches.hits(name, matches.texts(name)[:PER_SESSION]) for name in names}
        return show([*found.values()], page=listed, hits=hits)

    if words:
        return with_matches(g.config, words, wanted(given), show_matches)
    return show(rows, page=paged(rows, _ROWS), hits={})


def _is_called(row: SessionRow, parts: list[str]) -> bool:
    name = f"{row.title} {row.branch}".casefold()
    return all(part in name or (len(part) >= 6 and row.id.casefold().startswith(part)) for part in parts)
