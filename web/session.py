"""Session: the report's parts, cost by turn, and the conversation or the timeline a page at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import orjson
from flask import Blueprint, Response, abort, g, request

from debriefd.config import Config
from debriefd.core.files import file_name
from debriefd.ingest.sessions import Sessions
from debriefd.outputs.report.page import Row, parts_of
from debriefd.outputs.timeline.facts import TimelineFacts
from debriefd.processors.session import Session
from debriefd.sources.registry import source_for
from debriefd.store.journal import Damaged
from debriefd.store.spend import Spend, total
from debriefd.summary.session import figures_of
from debriefd.web.address import link, paged
from debriefd.web.render import render
from debriefd.web.stored import Memo

pages = Blueprint("session", __name__)
_ROWS, _EVENTS, _COLUMNS = 200, 250, 120
_ABSENT = "This session is not in the store. It has not been read yet, or is excluded, forgotten or removed."


class Column(NamedTuple):
    """Turns that follow one another, in the chart of their cost."""

    first: int
    last: int
    spend: Spend
    dearest: int


@dataclass
class _Shown:
    config: Config
    session: Session

    @cached_property
    def parts(self) -> dict[str, Any]:
        parts = parts_of(self.session, figures_of(self.config, self.session))
        numbers = [row.number for row in parts["rows"] if row.kind == "turn"]
        return parts | {"columns": _columns(numbers, parts["figures"].turns)}

    @cached_property
    def page_of(self) -> dict[str, int]:
        """By anchor."""
        rows: list[Row] = self.parts["rows"]
        return {row.anchor: number // _ROWS + 1 for number, row in enumerate(rows)}

    @cached_property
    def timeline(self) -> bytes:
        return TimelineFacts(self.config).timeline(self.session)


_last_shown: Memo[_Shown] = Memo()


def _load(agent: str, id: str) -> _Shown:
    config: Config = g.config
    with Sessions(config) as sessions, sessions.store.snapshot():
        row = sessions.row(agent, id) or abort(404, _ABSENT)
        state = (config, sessions.store.family(agent, id), source_for(agent).stat(row.path) is None)
        try:
            return _last_shown.get(
                state, lambda: _Shown(config, sessions.load(agent, id) or abort(404, _ABSENT))
            )
        except Damaged:
            abort(500, "The stored copy of this session is damaged. `debriefd report` reads its transcript.")


def _columns(turns: list[int], spends: dict[int, Spend]) -> list[Column]:
    size = -(-len(turns) // _COLUMNS) or 1
    columns = []
    for start in range(0, len(turns), size):
        own = {turn: spends.get(turn, Spend()) for turn in turns[start : start + size]}
        dearest = max(own, key=lambda turn: (own[turn].dollars, own[turn].tokens))
        columns.append(Column(min(own), max(own), total(own.values()), dearest))
    return columns


def _links(shown: _Shown, agent: str, id: str, current: int | None) -> Callable[[str], str]:
    """The address of an anchor, which may be on another page of the conversation."""
    start = link("session.conversation", agent=agent, id=id)

    def href(anchor: str) -> str:
        page = shown.page_of.get(anchor, current)
        return f"#{anchor}" if page == current else f"{start}?page={page}#{anchor}"

    return href


@pages.get("/sessions/<agent>/<path:id>")
def conversation(agent: str, id: str) -> Response:
    shown = _load(agent, id)
    rows, turn = shown.parts["rows"], request.args.get("turn", 0, type=int)
    # A message that has no answer yet belongs to a turn that is still to come.
    page = paged(rows, _ROWS, shown.page_of.get(f"turn-{turn}", len(rows)) if turn > 0 else 1)
    return render("conversation.html", **shown.parts, page=page, href=_links(shown, agent, id, page.number))


@pages.get("/sessions/<agent>/<path:id>/timeline")
def timeline(agent: str, id: str) -> Response:
    shown = _load(agent, id)
    document = orjson.loads(shown.timeline)
    results = {each["call_seq"]: each for each in document["timeline"] if each["type"] == "tool_result"}
    events = [each for each in document["timeline"] if each["type"] != "tool_result"]
    events += [
        {"seq": each["after_seq"], "type": "notice", "actor": "client"} | each for each in document["notices"]
    ]
    events.sort(key=lambda each: each["seq"])
    choices = {name: sorted({each[name] for each in events}) for name in ("actor", "type")}
    for name in choices:
        if chosen := request.args.get(name):
            events = [each for each in events if each[name] == chosen]
    return render(
        "timeline.html",
        **shown.parts,
        page=paged(events, _EVENTS),
        results=results,
        choices=choices,
        href=_links(shown, agent, id, None),
    )


@pages.get("/sessions/<agent>/<path:id>/timeline.json")
def timeline_file(agent: str, id: str) -> Response:
    response = Response(_load(agent, id).timeline, mimetype="application/json")
    response.headers.set("Content-Disposition", "attachment", filename=f"{file_name(id)}.timeline.json")
    return response
