"""A session on one HTML page: a strip over time, its findings, and the turns that they link to."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

from debriefd.core.events import Call, narrative
from debriefd.core.text import epoch, one_line
from debriefd.outputs.pages import by_name, render_page
from debriefd.outputs.phrasing import clock, plural
from debriefd.outputs.report.conversation import Row, Step, rows_of
from debriefd.outputs.report.text import CLEAN, CUT, GONE, counts_of
from debriefd.processors.outcomes import Conclusions, Finding
from debriefd.processors.session import Session
from debriefd.processors.wording import relative, turn_list
from debriefd.sources.registry import AGENTS, source_for
from debriefd.summary import wording
from debriefd.summary.session import Figures

_LANES = {"read": "Read", "search": "Search", "edit": "Edit", "shell": "Shell"}
_LEVELS, _AROUND, _COLUMNS, _TICKS = 5, 3, 160, 6
_PAUSE = 300
"""Seconds without an event after which the strip is cut short, so that a night takes no room."""
_PAUSE_WIDTH, _ALL_PAUSES = 0.012, 0.2
_PARTIAL_NAME = re.compile(r"^[^/\\]*+(?=[/\\])")


def render_session_page(session: Session, figures: Figures) -> str:
    return render_page("session.html", **parts_of(session, figures), href="#{}".format)


def render_excerpt(session: Session, turns: set[int]) -> str:
    """Only these turns, what stands around each, and the request before it. Turn 0 is the start."""
    main = session.main
    rows = rows_of(main.events, Conclusions(corrections=session.conclusions.corrections))
    kept, request = set(), 0
    for place, row in enumerate(rows):
        request = place if row.kind in ("user", "plan") else request
        if (row.number in turns and row.number) or (place == 0 and 0 in turns):
            kept |= {request, *range(max(place - _AROUND, 0), place + _AROUND + 1)}
    folder = main.identity.cwd or main.facts.cwd
    return render_page(
        "excerpt.html",
        session=session,
        rows=[row if place in kept else None for place, row in enumerate(rows)],
        asked=lambda call: _asked(call, folder),
    )


def parts_of(session: Session, figures: Figures) -> dict[str, Any]:
    """What session_parts.html needs, but for `href`, which gives an anchor's address."""
    main, agent = session.main, session.main.identity.agent
    rows, folder = rows_of(main.events, session.conclusions), main.identity.cwd or main.facts.cwd
    turns = {row.number: row for row in rows if row.kind == "turn"}
    steps = [step for row in turns.values() for step in row.steps]
    used = [(step.call.kind, path) for step in steps for path in step.call.targets]
    files = by_name(((path, kind == "edit") for kind, path in used if kind in ("read", "edit")), others=False)
    axis = Axis(event.time for stream in (main, *session.children) for event in narrative(stream.events))
    return {
        "session": session,
        "figures": figures,
        "wording": wording,
        "name": one_line(main.facts.title or f"Session {main.identity.id[:8]}", 110),
        "agent": source_for(agent).title if agent in AGENTS else agent,
        "counts": counts_of(session),
        "changed": changed_files(steps),
        "delegated": [step for step in steps if step.call.kind == "agent"],
        "clean": CLEAN,
        "gone": GONE,
        "length": epoch(main.tally.last) - epoch(main.tally.first),
        "rows": rows,
        "findings": [(each, _name(each), _runs(each, turns)) for each in session.conclusions.findings],
        "corrections": [row for row in rows if row.correction],
        "axis": axis,
        "strip": _strip(session, axis, rows, turns) if axis else None,
        "tools": by_name((step.call.tool, step.outcome == "failed") for step in steps),
        "files": [replace(bar, label=_short(bar.label, folder, 56)) for bar in files],
        "asked": lambda call: _asked(call, folder),
        "short": lambda path: _short(path, folder),
    }


def changed_files(steps: list[Step]) -> dict[str, list[tuple[str, int, int]]]:
    """By file, each edit's moment and the lines that it added and removed."""
    files: dict[str, list[tuple[str, int, int]]] = {}
    for step in sorted(steps, key=lambda step: step.call.time):
        for path, (added, removed) in step.lines.items():
            files.setdefault(path, []).append((step.call.moment, added, removed))
    return files


def _name(finding: Finding) -> str:
    name = wording.name_of(finding.id)
    return name[:1].upper() + name[1:]


def _runs(finding: Finding, turns: dict[int, Row]) -> list[list[int]]:
    """A finding's turns, with those that follow one another together."""
    runs: list[list[int]] = []
    for number in sorted(turns.keys() & finding.turns):
        if runs and runs[-1][-1] == number - 1:
            runs[-1].append(number)
        else:
            runs.append([number])
    return runs


def _short(path: str, folder: str, limit: int = CUT) -> str:
    """Its end, from the start of a folder's name if there is one."""
    path = relative(path, folder)
    return path if len(path) <= limit else "…" + _PARTIAL_NAME.sub("", path[1 - limit :])


def _asked(call: Call, folder: str) -> str:
    is_path = call.kind in ("read", "edit") and not call.shell
    paths = ", ".join(_short(path, folder) for path in call.targets[:5]) if is_path else ""
    return one_line(paths or call.detail or call.text, 2 * CUT)


# The strip over time. Positions are shares of its width.


class Pause(NamedTuple):
    start: float
    width: float
    seconds: float


class Mark(NamedTuple):
    x: float
    anchor: str
    """The id of the row that it links to."""
    title: str
    tone: str = ""
    width: float = 0


class Axis:
    """Working time, with pauses cut short."""

    def __init__(self, times: Iterable[str]) -> None:
        dated = sorted((seconds, time) for time in set(times) if (seconds := epoch(time)) > 0)
        self._seconds = [seconds for seconds, _ in dated]
        self._times = [time for _, time in dated]
        gaps = [later - earlier for earlier, later in pairwise(self._seconds)]
        self.active = sum(gap for gap in gaps if gap <= _PAUSE)
        count = sum(gap > _PAUSE for gap in gaps)
        narrow = min(_PAUSE_WIDTH, _ALL_PAUSES / max(count, 1)) if self.active else 1 / max(count, 1)
        self.pauses: list[Pause] = []
        self._places = [0.0]
        for gap in gaps:
            if gap > _PAUSE:
                self.pauses.append(Pause(self._places[-1], narrow, gap))
            width = narrow if gap > _PAUSE else gap / (self.active or 1) * (1 - count * narrow)
            self._places.append(self._places[-1] + width)

    def __bool__(self) -> bool:
        return len(self._seconds) > 1

    def x(self, time: str) -> float:
        """The place of one of the axis's own times."""
        return min(1.0, self._places[max(0, bisect_right(self._seconds, epoch(time)) - 1)])

    def ticks(self) -> list[tuple[float, str]]:
        """Places and their times, at events that are far enough apart for their labels."""
        ticks = [(0.0, self._times[0])]
        for place, time in zip(self._places, self._times, strict=True):
            if place - ticks[-1][0] >= 1 / _TICKS and place <= 1 - 0.9 / _TICKS:
                ticks.append((place, time))
        return [*ticks, (1.0, self._times[-1])]


def _columns(marks: Iterable[Mark]) -> list[tuple[float, int, Mark]]:
    """For each narrow slice of the strip that has marks: its place, how many, and the first."""
    slices: dict[int, list[Mark]] = {}
    for mark in marks:
        slices.setdefault(min(_COLUMNS - 1, int(mark.x * _COLUMNS)), []).append(mark)
    return [(number / _COLUMNS, len(same), same[0]) for number, same in sorted(slices.items())]


def stacked(spans: Iterable[Mark], most: int) -> list[tuple[int, Mark]]:
    """Each span with its level, so that those that overlap lie side by side as far as there is room."""
    ends, placed = [-1.0] * most, []
    for span in sorted(spans, key=lambda span: span.x):
        level = next((n for n, end in enumerate(ends) if end < span.x), ends.index(min(ends)))
        ends[level] = max(ends[level], span.x + max(span.width, 1 / _COLUMNS))
        placed.append((level, span))
    return placed


def _strip(session: Session, axis: Axis, rows: list[Row], turns: dict[int, Row]) -> dict[str, object]:
    lanes: dict[str, list[Mark]] = {name: [] for name in (*_LANES.values(), "Other", "Failed")}
    agents, findings = [], []
    for row, step in ((each, step) for each in turns.values() for step in each.steps):
        mark = Mark(axis.x(step.call.time), row.anchor, f"{clock(step.call.time)}, turn {row.number}")
        lanes[_LANES.get(step.call.kind, "Other")].append(mark)
        if step.outcome == "failed":
            lanes["Failed"].append(mark)
        if step.call.kind == "agent":
            agents.append(_sub_agent(session, axis, row, step))
    for finding in (each for each in session.conclusions.findings if each.certainty == "proven"):
        marks = []
        for run in _runs(finding, turns):
            start, end = (axis.x(turns[number].time) for number in (run[0], run[-1]))
            title = f"{_name(finding)}: {turn_list(run)}"
            marks.append(Mark(start, turns[run[0]].anchor, title, "proven", max(0, end - start)))
        findings += [(finding, _name(finding), marks)] if marks else []

    def mark_of(row: Row) -> Mark:
        title = f"{clock(row.time)} {one_line(row.text or row.notice or row.noticed, 120)}"
        return Mark(axis.x(row.time), row.anchor, title, "correction" if row.correction else "message")

    messages = sorted((row for row in rows if row.kind == "user"), key=lambda row: bool(row.correction))
    binned = {name: _columns(marks) for name, marks in lanes.items() if marks}
    return {
        "slice": 1 / _COLUMNS,
        "lanes": binned,
        "tallest": max((count for lane in binned.values() for _, count, _ in lane), default=1),
        "messages": list(map(mark_of, messages)),
        "agents": stacked(agents, _LEVELS),
        "compactions": [mark_of(row) for row in rows if row.kind == "compaction"],
        "findings": findings,
    }


def _sub_agent(session: Session, axis: Axis, row: Row, step: Step) -> Mark:
    """From its launch to its last sign of life."""
    call, ends = step.call, [event.time for event in step.events]
    title = f"{call.label or 'Sub-agent'}: {one_line(call.text, CUT)}"
    if child := session.child_of(call):
        ends += [event.time for event in narrative(child.events)[-1:]]
        title += f" ({plural(sum(type(event) is Call for event in child.events), 'call')})"
    start = axis.x(call.time)
    return Mark(start, row.anchor, title, width=max(map(axis.x, ends)) - start)
