"""The two pages that take filters: Overview, which is the summary, and Sessions, to sort and search."""

from datetime import date, datetime
from typing import NamedTuple, TypeVar, cast

from flask import Blueprint, Response, abort, g, request

from debriefd.ingest.sessions import Sessions
from debriefd.ingest.sync import count_unread
from debriefd.outputs.pages import Period, periods
from debriefd.reflect import text
from debriefd.search.query import LONGEST_QUERY, Matches, with_matches
from debriefd.store.schema import SLOT, store_path
from debriefd.summary.prices import Spend, total
from debriefd.summary.queries import SORTS, Overview, SessionRow, Summary
from debriefd.web.address import filters, paged, period_in_words, wanted
from debriefd.web.render import render
from debriefd.web.stored import Memo, lessons_shown, stamp_of

T = TypeVar("T", bound=Overview)
pages, list_pages = Blueprint("overview", __name__), Blueprint("sessions", __name__)
_ROWS, _WITH_HITS = 50, 25
_BEST = "best"
_overview: Memo[Overview] = Memo()
_unread: Memo[int] = Memo()


class Column(NamedTuple):
    period: Period
    spend: Spend
    start: str
    """Its first day, with a time if the page's own period begins within that day."""


def _read(kind: type[T], given: dict[str, str]) -> T:
    """It is kept, so that sorting, paging and searching cost no query. The filters' controls get it too."""
    asked, store = wanted(given), store_path(g.config.data_dir)
    # A commit is written a moment before it can be read, so the files' stamps are trusted for a minute only.
    state = (g.config, stamp_of(store, store.with_name(f"{store.name}-wal")), g.now // 60)
    key = (kind, asked.window, asked.project, asked.agent, asked.model, state)
    g.overview = _overview.get(key, lambda: kind(g.config, asked, left_out="failure"))
    g.given, g.period, g.unread = given, period_in_words(given), _count_unread(g.overview.since)
    return cast(T, g.overview)


def _count_unread(since: int) -> int:
    """The transcripts that a period lacks. Listing them is slow, so the count is kept until more is read."""

    def count() -> int:
        with Sessions(g.config) as sessions:
            return count_unread(g.config, sessions.store, since, g.now)

    if g.now - since <= max(g.catch_up.reach, g.config.daemon.since).total_seconds() + SLOT:
        return 0
    reading = (g.catch_up.reach, len(g.overview.ids), g.pulse.is_behind)
    return _unread.get((g.config, since, reading, g.now // SLOT), count)


@pages.get("/")
def page() -> Response:
    # An address that names no period gets a longer one rather than an empty page.
    for since in ("7d", "30d", "all"):
        summary = _read(Summary, filters(since))
        if summary.rows or any(map(request.args.get, ("since", "from", "to"))):
            break
    latest, lessons = lessons_shown(g.config)
    fixes = [e for e in text.to_fix(lessons) if "project" not in g.given or summary.filed_as & {*e.projects}]
    return render("overview.html", summary=summary, columns=_columns(summary), fixes=fixes, latest=latest)


def _columns(summary: Summary) -> list[Column]:
    """One for each day, week or month, also if nothing was spent in it."""
    days = {date.fromisoformat(share.name): share.spend for share in summary.by_day if share.name}
    if not days:
        return []
    ends = list(days)
    if "since" in g.given and summary.since:
        ends += [date.fromtimestamp(summary.since), date.fromtimestamp(g.now)]  # noqa: DTZ012
    since = datetime.fromtimestamp(summary.since).isoformat(timespec="minutes")  # noqa: DTZ006
    return [
        Column(
            each,
            total(spend for day, spend in days.items() if each.first <= day <= each.last),
            max(since.removesuffix("T00:00"), str(each.first)),
        )
        for each in periods(min(ends), max(ends))
    ]


@list_pages.get("/sessions", endpoint="page")
@list_pages.get("/hits/<path:only>", endpoint="page")
def list_page(only: str = "") -> Response:
    """With `only`, which is `AGENT:ID`, it has every hit of that session."""
    words, sort = request.args.get("q", "").strip(), request.args.get("sort") or _BEST
    if sort not in (*SORTS, _BEST):
        abort(400, f"The sort must be one of {', '.join(SORTS)} or {_BEST}.")
    if len(words) > LONGEST_QUERY:
        abort(400, f"A search may have {LONGEST_QUERY} characters.")
    rows = _read(Overview, filters("all")).sessions("recent" if sort == _BEST else sort)

    def listed(rows: list[SessionRow], size: int, **shown: object) -> Response:
        spend = total(row.spend for row in rows)
        return render("sessions.html", page=paged(rows, size), spend=spend, words=words, **shown)

    def found(matches: Matches) -> Response:
        named, parts = {f"{row.agent}:{row.id}": row for row in rows}, words.casefold().split()
        if only in matches.sessions and only in named:
            own = paged(matches.texts(only), _ROWS)
            hits = {only: matches.hits(only, own.items)}
            return listed([named[only]], 1, sort=sort, hits=hits, hit_page=own)
        names = [name for name, row in named.items() if name in matches.sessions or _is_called(row, parts)]
        if sort == _BEST:
            names = [name for name in dict.fromkeys((*matches.best_first(), *names)) if name in named]
        shown = matches.sessions.keys() & paged(names, _WITH_HITS).items
        hits = {name: matches.first_hits(name) for name in names if name in shown}
        return listed([named[name] for name in names], _WITH_HITS, sort=sort, hits=hits)

    if words:
        return with_matches(g.config, words, wanted(g.given), found)
    return listed(rows, _ROWS, sort="recent" if sort == _BEST else sort, hits={})


def _is_called(row: SessionRow, parts: list[str]) -> bool:
    name = f"{row.title} {row.branch}".casefold()
    return all(part in name or (len(part) >= 6 and row.id.casefold().startswith(part)) for part in parts)
