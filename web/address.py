"""What an address asks for: its filters and its page. Nothing else is remembered, so back and reload work."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import Generic, TypeVar

from flask import abort, g, request, url_for

from debriefd.core.options import parse_duration
from debriefd.core.text import one_line
from debriefd.sources.registry import AGENTS
from debriefd.summary.queries import Filter

T = TypeVar("T")

PERIODS = {"24h": "24 hours", "7d": "7 days", "30d": "30 days", "all": "All time"}
FILTERS = ("since", "from", "to", "project", "agent", "model")


def filters(usual_since: str) -> dict[str, str]:
    """Those that are set, with the period spelled out so that a link to another page keeps it."""
    given = {name: value for name in FILTERS if (value := request.args.get(name))}
    if given.keys() & {"from", "to"}:
        given.pop("since", None)
        return given
    return {"since": usual_since} | given


def wanted(given: dict[str, str]) -> Filter:
    others = {name: given.get(name) for name in ("project", "agent", "model")}
    if others["agent"] not in (None, *AGENTS):
        abort(400, f"The agent must be one of {', '.join(AGENTS)}.")
    if "since" in given:
        try:
            return Filter.last(parse_duration(given["since"]), g.now, **others)
        except ValueError as error:
            abort(400, f"{one_line(str(error), 200)}.")
    first, last = (_day(given[name]) if name in given else Filter() for name in ("from", "to"))
    if first.since and last.until and first.since >= last.until:
        abort(400, "The first day is after the last.")
    return Filter(first.since, last.until, **others)


def _day(text: str) -> Filter:
    """From the time, if it has one, to the end of the day."""
    try:
        start = datetime.fromisoformat(text)
        return Filter(start.timestamp(), datetime.combine(start + timedelta(days=1), time()).timestamp())
    except (ValueError, OverflowError):
        abort(400, f"“{one_line(text, 40)}” is not a day, such as 2026-03-01.")


def period_in_words(given: dict[str, str]) -> str:
    """To end a sentence."""
    if since := given.get("since"):
        return "" if since in ("all", "forever") else f" in the last {PERIODS.get(since, since)}"
    first, last = (
        f"{(day := datetime.fromisoformat(given[name])).day} {day:%b %Y}" if name in given else ""
        for name in ("from", "to")
    )
    hour = f"{datetime.fromisoformat(given['from']):%H:%M}" if "T" in given.get("from", "") else ""
    if first == last:
        return f" on {first}" + f", from {hour}" * bool(hour)
    return f" from {first} {hour}".rstrip() * bool(first) + f" up to {last}" * bool(last)


def link(endpoint: str, *queries: dict[str, object], **values: object) -> str:
    """Later values win, and an empty one is left out."""
    merged = {name: value for query in (*queries, values) for name, value in query.items()}
    return url_for(endpoint, **{name: value for name, value in merged.items() if value})  # type: ignore[arg-type]


def here(**changes: object) -> str:
    """This address with some of its values changed, from its first page."""
    kept: dict[str, object] = {
        name: request.args.get(name) for name in (*FILTERS, "q", "sort", "actor", "type")
    }
    return link(request.endpoint or "", kept, request.view_args or {}, g.get("kept", {}), changes)


def session_address(agent: str, id: str, turn: int | None = None) -> str:
    return link("session.conversation", agent=agent, id=id, turn=turn, _anchor=turn and f"turn-{turn}")


@dataclass(frozen=True)
class Page(Generic[T]):
    items: Sequence[T]
    number: int
    last: int
    start: int
    """How many items come before."""
    total: int


def paged(items: Sequence[T], size: int, usual: int = 1) -> Page[T]:
    """A page past the end is the last."""
    last = max(1, -(-len(items) // size))
    number = min(max(1, request.args.get("page", usual, type=int)), last)
    start = (number - 1) * size
    return Page(items[start : start + size], number, last, start, len(items))
