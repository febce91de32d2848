"""Sessions: sort, filter and search."""

from functools import partial

from flask import Blueprint, Response, abort, g, request

from debriefd.search.query import LONGEST_QUERY, PER_SESSION, Matches, with_matches
from debriefd.store.spend import total
from debriefd.summary.figures import SessionRow
from debriefd.summary.queries import SORTS, Filter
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
    asked = wanted(given)
    if words:
        shown = with_matches(g.config, words, asked, partial(_found, asked, words, sort, only))
    else:
        rows = overview_of(asked).sessions("recent" if sort == _BEST else sort)
        shown = {"page": paged(rows, _ROWS), "spend": total(row.spend for row in rows), "hits": {}}
    return render(
        "sessions.html",
        given=given,
        period=period_in_words(given),
        projects=g.overview.projects,
        sort="recent" if sort == _BEST and not words else sort,
        words=words,
        **shown,
    )


def _found(asked: Filter, words: str, sort: str, only: str, matches: Matches) -> dict[str, object]:
    order = matches.best_first() if sort == _BEST else [*matches.sessions]
    parts, is_one = words.casefold().split(), only in matches.sessions

    def listed(streams: frozenset[int] | None) -> dict[str, SessionRow]:
        rows = overview_of(asked, streams).sessions("recent" if sort == _BEST else sort)
        named = {f"{row.agent}:{row.id}": row for row in rows}
        names = [only] if is_one else [*order, *named] if sort == _BEST else named
        return {
            n: named[n]
            for n in names
            if n in named and (n in matches.sessions or _is_called(named[n], parts))
        }

    # To count every session's trouble is slow, so it is first tried with those that are likely on this page.
    likely = [only] if is_one else paged(order, _WITH_HITS).items
    is_quick = sort in (_BEST, "recent") and not asked.model
    found = listed(frozenset(matches.sessions[name].stream for name in likely) if is_quick else None)
    if is_quick and not {*paged([*found], _WITH_HITS).items} <= {*likely}:
        found = listed(None)
    shown = {
        "page": paged([*found.values()], _WITH_HITS),
        "spend": total(row.spend for row in found.values()),
    }
    if is_one and found:
        own = paged(matches.texts(only), _ROWS)
        return shown | {"hits": {only: matches.hits(only, own.items)}, "hit_page": own}
    names = paged([*found], _WITH_HITS).items
    return shown | {"hits": {name: matches.hits(name, matches.texts(name)[:PER_SESSION]) for name in names}}


def _is_called(row: SessionRow, parts: list[str]) -> bool:
    name = f"{row.title} {row.branch}".casefold()
    return all(part in name or (len(part) >= 6 and row.id.casefold().startswith(part)) for part in parts)
