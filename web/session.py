"""Session: the report's parts, cost by turn, and the conversation or the timeline a page at a time."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from shlex import quote
from typing import Any, NamedTuple

import orjson
from flask import Blueprint, Response, abort, g, request

from debriefd.config import Config
from debriefd.core.events import Event, Result
from debriefd.core.files import file_name
from debriefd.core.rows import Rows
from debriefd.core.text import clip_prose, digest, plain
from debriefd.ingest.sessions import Sessions
from debriefd.outputs.phrasing import day
from debriefd.outputs.report.conversation import Row, Step, rows_of
from debriefd.outputs.report.page import changed_files, parts_of
from debriefd.outputs.timeline.facts import TimelineFacts
from debriefd.processors.outcomes import Conclusions
from debriefd.processors.session import Session, Stream
from debriefd.sources.base import Reading, Rewritten, SourceError, Tally
from debriefd.sources.registry import client_for, source_for
from debriefd.store.journal import Damaged
from debriefd.summary.prices import Spend, total
from debriefd.summary.session import Figures
from debriefd.web.address import link, paged
from debriefd.web.render import render
from debriefd.web.stored import Memo

pages = Blueprint("session", __name__)
_ROWS, _EVENTS, _COLUMNS, _FEWEST_FOLDED = 200, 250, 120, 3
_LONGEST_OUTPUT = 200_000
_ABSENT = "This session is not in the store. It has not been read yet, or is excluded, forgotten or removed."
_Whole = dict[tuple[str, str], Event]
"""Events as the transcript has them, by tag and moment."""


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
        session = self.session
        parts = parts_of(session, Figures(self.config, session))
        numbers = [row.number for row in parts["rows"] if row.kind == "turn"]
        threads = {"": (session.main, parts["rows"])}
        threads |= {
            each.identity.id: (each, rows_of(each.events, Conclusions())) for each in session.children
        }
        steps = [step for _, rows in threads.values() for row in rows for step in row.steps]
        return parts | {
            "columns": _columns(numbers, parts["figures"].turns),
            "threads": threads,
            "children": {each.identity.call: each for each in session.children},
            "launches": {step.call.key: step.call for step in steps if step.call.kind == "agent"},
            "changed": changed_files(steps),
            "resume": _resume(session),
        }

    @cached_property
    def page_of(self) -> dict[str, int]:
        """By anchor, in the main thread."""
        return {row.anchor: number // _ROWS + 1 for number, row in enumerate(self.parts["rows"])}

    def place_of(self, moment: str) -> tuple[str, int, list[Event]] | None:
        """The thread and the row that show an event, and the events that unfold with it."""
        for thread, (_, rows) in self.parts["threads"].items() if moment else ():
            # From the end: what the user said on answering a call has the moment of its result.
            for number in reversed(range(len(rows))):
                for events in rows[number].parts():
                    if any(event.moment == moment for event in events):
                        return thread, number, events
        return None

    @cached_property
    def timeline(self) -> bytes:
        return TimelineFacts(self.config).timeline(self.session)


_last_shown: Memo[_Shown] = Memo()


def _load(agent: str, id: str) -> _Shown:
    """It answers with the header alone if the page that asks has `seen` this state of the session."""
    config: Config = g.config
    g.live = next((each for each in g.pulse.active if (each.agent, each.id) == (agent, id)), None)
    with Sessions(config) as sessions, sessions.store.snapshot():
        row = sessions.row(agent, id) or abort(404, _ABSENT)
        state = (config, sessions.store.family(agent, id), source_for(agent).stat(row.path) is None)
        g.version = digest(repr((state, bool(g.live))))
        if request.args.get("seen") == g.version:
            abort(render("live.html"))
        try:
            return _last_shown.get(
                state, lambda: _Shown(config, sessions.load(agent, id) or abort(404, _ABSENT))
            )
        except Damaged:
            abort(500, "The stored copy of this session is damaged. `debriefd report` reads its transcript.")


def _resume(session: Session) -> str:
    who = session.main.identity
    command = client_for(who.agent).resume_command.format(id=quote(who.id), path=quote(session.main.path))
    return "" if session.gone or not command else f"cd {quote(who.cwd)} && " * bool(who.cwd) + command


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
    shown, turn = _load(agent, id), request.args.get("turn", 0, type=int)
    place = shown.place_of(request.args.get("at", ""))
    thread, number, focus = place or (request.args.get("thread", ""), 0, [])
    stream, rows = shown.parts["threads"].get(thread) or abort(404, "This session has no such sub-agent.")
    if whole := _read_whole(stream, focus) if focus else {}:
        rows = [*rows[:number], _unfolded(rows[number], whole), *rows[number + 1 :]]
    # A message that has no answer yet belongs to a turn that is still to come.
    usual = shown.page_of.get(f"turn-{turn}", len(rows)) if turn > 0 and not place else number // _ROWS + 1
    page, is_part = paged(rows, _ROWS, usual), place and "part" in request.args
    g.kept = {"thread": thread, "q": None}
    return render(
        "part.html" if is_part else "conversation.html",
        **shown.parts,
        page=page,
        runs=_runs,
        thread=thread,
        focused=rows[number] if place else None,
        focus={event.moment for event in focus},
        is_whole=len(whole) == len(focus),
        href=_links(shown, agent, id, None if thread else page.number),
    )


def _read_whole(stream: Stream, events: list[Event]) -> _Whole:
    """These stored events as the transcript has them: masked, but not cut. Any that it lacks are left out."""
    wanted, offsets = {(each.tag, each.moment) for each in events}, [each.offset or 0 for each in events]
    source, found = source_for(stream.identity.agent), _Whole()

    def read(cursor: Any, reading: Reading) -> Any:
        cursor = source.read(stream.path, cursor, reading)
        found.update({key: each for each in reading.events if (key := (each.tag, each.moment)) in wanted})
        return cursor if reading.more else None

    with suppress(OSError, SourceError, Rewritten):
        start, length = min(offsets), max(offsets) - min(offsets) + 1
        if start and (header := source.read(stream.path, None, Reading(Rows(), Tally(), 1))):
            read(header, Reading(Rows(), Tally(), length, final=True, full=True, start=start))
        # Some records make sense only after those before them, and not every transcript has positions.
        cursor, rows, tally = None, Rows(), Tally()
        while len(found) < len(wanted):
            if not (cursor := read(cursor, Reading(rows, tally, 1 << 20, final=True, full=True))):
                break
    return found


def _unfolded(row: Row, whole: _Whole) -> Row:
    def longer(event: Any) -> Any:
        own = whole.get((event.tag, event.moment)) if event else None
        if type(own) is Result:  # It is masked again, as colour codes may have stood inside a secret.
            return replace(event, text=clip_prose(plain(own.text), _LONGEST_OUTPUT))
        return own or event

    steps = [Step(*map(longer, (step.call, step.result, step.plan, step.report))) for step in row.steps]
    return replace(row, said=list(map(longer, row.said)), steps=steps)


def _runs(items: Sequence[Row | Step]) -> Iterator[tuple[list[Row | Step], Counter[str]]]:
    """Rows, or a turn's calls, that follow one another. A run that is to be folded has its calls by tool."""

    def sort_of(item: Row | Step) -> tuple[object, ...]:
        return (item.is_routine, item.is_rewound, day(item.time)) if type(item) is Row else (item.is_routine,)

    for (is_routine, *_), group in groupby(items, sort_of):
        run = list(group)
        tools = Counter(step.call.tool for each in run for step in getattr(each, "steps", [each]))
        yield run, tools if is_routine and tools.total() >= _FEWEST_FOLDED else Counter()


@pages.get("/sessions/<agent>/<path:id>/timeline")
def timeline(agent: str, id: str) -> Response:
    shown = _load(agent, id)
    document = orjson.loads(shown.timeline)
    results = {each["call_seq"]: each for each in document["timeline"] if each["type"] == "tool_result"}
    events = [each for each in document["timeline"] if each["type"] != "tool_result"]
    for each in document["notices"]:
        events.append({"seq": each["after_seq"], "type": "notice", "actor": "client"} | each)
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
