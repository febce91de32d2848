"""Sessions: sort, filter and search."""

from functools import partial

from flask import Blueprint, Response, abort, g, request

from debriefd.search.query import LONGEST_QUERY, PER_SESSION, Matches, with_matches
from debriefd.store.spend import total
from debriefd.summary.figures import SessionRow
from debriefd.summary.queries import SORTS
from debriefd.web.address import filters, paged, period_in_words, wanted
from debriefd.web.render import render
from debriefd.web.stored import overview_of

pages = Blueprint("sessions", __name__)
_ROWS, _WITH_HITS = 50, 25
_BEST = "best"


@pages.get("/sessions")
@pages.get("/hits/<path:only>")
def page(only: str = "") -> Response:
    """With `only`, which is `AGENT:ID`, it has every hit of that session."""
    given, words = filters("all"), request.args.get("q", "").strip()
    sort = request.args.get("sort") or _BEST
    if sort not in (*SORTS, _BEST):
        abort(400, f"The sort must be one of {', '.join(SORTS)} or {_BEST}.")
    if len(words) > LONGEST_QUERY:
        abort(400, f"A search may have {LONGEST_QUERY} characters.")
    overview = overview_of(wanted(given))
    rows = overview.sessions("recent" if sort == _BEST else sort)
    if words:
        shown = with_matches(g.config, words, wanted(given), partial(_found, rows, words, sort, only))
    else:
        shown = {"page": paged(rows, _ROWS), "spend": total(row.spend for row in rows), "hits": {}}
    return render(
        "sessions.html",
        given=given,
        period=period_in_words(given),
        projects=overview.projects,
        sort="recent" if sort == _BEST and not words else sort,
        words=words,
        **shown,
    )


def _found(rows: list[SessionRow], words: str, sort: str, only: str, matches: Matches) -> dict[str, object]:
    named, parts = {f"{row.agent}:{row.id}": row for row in rows}, words.casefold().split()
    if only in named and only in matches.sessions:
        own, row = paged(matches.texts(only), _ROWS), named[only]
        hits = {only: matches.hits(only, own.items)}
        return {"page": paged([row], 1), "spend": row.spend, "hits": hits, "hit_page": own}
    order = dict.fromkeys([*matches.best_first(), *named]) if sort == _BEST else named
    names = [n for n in order if n in named and (n in matches.sessions or _is_called(named[n], parts))]
    found = [named[name] for name in names]
    hits = {n: matches.hits(n, matches.texts(n)[:PER_SESSION]) for n in paged(names, _WITH_HITS).items}
    return {"page": paged(found, _WITH_HITS), "spend": total(row.spend for row in found), "hits": hits}


def _is_called(row: SessionRow, parts: list[str]) -> bool:
    name = f"{row.title} {row.branch}".casefold()
    return all(part in name or (len(part) >= 6 and row.id.casefold().startswith(part)) for part in parts)
