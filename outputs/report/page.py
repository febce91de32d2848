"""A session on one HTML page: a strip over time, its findings, and the turns that they link to."""

import re
from dataclasses import replace
from typing import Any

from debriefd.core.events import AgentReport, Call, Result, narrative
from debriefd.core.text import epoch, one_line
from debriefd.guards.record import breaks_of
from debriefd.outputs.charts import COLUMNS, Axis, Mark, by_name, columns, stacked
from debriefd.outputs.pages import render_page
from debriefd.outputs.phrasing import clock, duration, plural
from debriefd.outputs.report.conversation import Row, rows_of
from debriefd.outputs.report.text import (
    CLEAN,
    CUT,
    GONE,
    cost_in_words,
    counts_of,
    proven_errors,
    skipped,
    trouble_of,
    unanswered,
    verdict_of,
)
from debriefd.processors.outcomes import Conclusions, Finding
from debriefd.processors.session import Session
from debriefd.processors.wording import relative, turn_list
from debriefd.sources.registry import AGENTS, source_for
from debriefd.summary.figures import Figures
from debriefd.summary.wording import money, name_of

_LANES = {"read": "Read", "search": "Search", "edit": "Edit", "shell": "Shell"}
_LEVELS, _AROUND = 5, 3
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
    main = session.main
    rows = rows_of(main.events, session.conclusions)
    turns = {row.number: row for row in rows if row.kind == "turn"}
    steps = [step for row in turns.values() for step in row.steps]
    used = [(step.call.kind, path) for step in steps for path in step.call.targets]
    files = by_name(((path, kind == "edit") for kind, path in used if kind in ("read", "edit")), others=False)
    axis = Axis(event.time for stream in (main, *session.children) for event in narrative(stream.events))
    agent = main.identity.agent
    folder = main.identity.cwd or main.facts.cwd
    trouble = trouble_of(session)
    return {
        "name": one_line(main.facts.title or f"Session {main.identity.id[:8]}", 110),
        "trouble": trouble,
        "verdict": verdict_of(session, trouble),
        "is_clean": not (trouble.count or unanswered(session)),
        "figures": figures,
        "cost": money(figures.spend),
        "cost_note": cost_in_words(session, figures),
        "breaks": breaks_of(session),
        "errors": [(name_of(error.type).capitalize(), error, turn) for error, turn in proven_errors(session)],
        "session": session,
        "agent": source_for(agent).title if agent in AGENTS else agent,
        "counts": counts_of(session),
        "length": duration(epoch(main.tally.last) - epoch(main.tally.first)),
        "rows": rows,
        "findings": [
            (finding, _name(finding), _runs(finding, turns)) for finding in session.conclusions.findings
        ],
        "corrections": [row for row in rows if row.correction],
        "axis": axis,
        "strip": _strip(session, axis, rows, turns) if axis else None,
        "tools": by_name((step.call.tool, step.outcome == "failed") for step in steps),
        "files": [replace(bar, label=_short(bar.label, folder, 56)) for bar in files],
        "asked": lambda call: _asked(call, folder),
        "short": lambda path: _short(path, folder),
        "duration": duration,
        "name_of": name_of,
        "skipped": skipped(session),
        "clean": CLEAN,
        "gone": GONE,
    }


def _name(finding: Finding) -> str:
    name = name_of(finding.id)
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


def _strip(session: Session, axis: Axis, rows: list[Row], turns: dict[int, Row]) -> dict[str, object]:
    lanes: dict[str, list[Mark]] = {name: [] for name in (*_LANES.values(), "Other")}
    failures, agents = [], []
    for row in turns.values():
        for step in row.steps:
            call = step.call
            mark = Mark(axis.x(call.time), row.anchor, f"{clock(call.time)}, turn {row.number}")
            lanes[_LANES.get(call.kind, "Other")].append(mark)
            if step.outcome == "failed":
                failures.append(mark)
            if call.kind == "agent":
                agents.append(_sub_agent(session, axis, row, call))
    messages = [
        Mark(
            axis.x(row.time), row.anchor, f"{clock(row.time)} {one_line(row.text or row.noticed, 120)}", tone
        )
        for row in rows
        if row.kind == "user" and (tone := "correction" if row.correction else "message")
    ]
    findings = []
    for finding in session.conclusions.findings:
        marks = []
        for run in _runs(finding, turns):
            start, end = (axis.x(turns[number].time) for number in (run[0], run[-1]))
            title = f"{_name(finding)}: {turn_list(run)}"
            marks.append(Mark(start, turns[run[0]].anchor, title, finding.certainty, max(0, end - start)))
        if marks and finding.certainty == "proven":
            findings.append((finding, _name(finding), marks))
    binned = {name: columns(marks) for name, marks in lanes.items() if marks}
    return {
        "slice": 1 / COLUMNS,
        "lanes": binned,
        "tallest": max((column.count for lane in binned.values() for column in lane), default=1),
        "failures": columns(failures),
        "messages": sorted(messages, key=lambda mark: mark.tone == "correction"),
        "agents": stacked(agents, _LEVELS),
        "compactions": [
            Mark(axis.x(row.time), row.anchor, f"{clock(row.time)} {row.notice}")
            for row in rows
            if row.kind == "compaction"
        ],
        "findings": findings,
    }


def _sub_agent(session: Session, axis: Axis, row: Row, call: Call) -> Mark:
    """From its launch to its last sign of life."""
    ends = [e.time for e in session.main.events if e.key == call.key and isinstance(e, Result | AgentReport)]
    title = f"{call.label or 'Sub-agent'}: {one_line(call.text, CUT)}"
    if child := session.child_of(call):
        ends += [event.time for event in narrative(child.events)[-1:]]
        title += f" ({plural(sum(type(event) is Call for event in child.events), 'call')})"
    start = axis.x(call.time)
    return Mark(start, row.anchor, title, width=max([start, *map(axis.x, ends)]) - start)
