"""A session on one HTML page: a strip over time, its findings, and the turns that they link to."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

from debriefd.core.events import AgentReport, Call, Notice, Reply, Result, Turn, UserMessage, narrative
from debriefd.core.text import epoch, one_line
from debriefd.guards.record import breaks_of
from debriefd.outputs.charts import COLUMNS, Axis, Mark, by_name, columns, stacked
from debriefd.outputs.pages import render_page
from debriefd.outputs.phrasing import clock, duration, plural
from debriefd.outputs.report.text import (
    CLEAN,
    CUT,
    GONE,
    cost_in_words,
    counts_of,
    proven_errors,
    skipped,
    trouble_of,
)
from debriefd.processors.outcomes import Correction, Finding
from debriefd.processors.session import Session, calls_with_results
from debriefd.processors.shared.wording import relative, turn_list
from debriefd.sources.registry import AGENTS, source_for
from debriefd.summary.figures import Figures
from debriefd.summary.wording import money, name_of, verdict

_LANES = {"read": "Read", "search": "Search", "edit": "Edit", "shell": "Shell"}
_NOTICES = {"compaction": "Context compacted", "interrupt": "Interrupted by you"}
_LEVELS = 5
_PARTIAL_NAME = re.compile(r"^[^/\\]*+(?=[/\\])")


@dataclass(slots=True)
class Row:
    """One line of the list of turns."""

    kind: str
    """`turn`, `user`, or a notice's kind."""
    anchor: str
    time: str
    text: str = ""
    number: int = 0
    calls: list[tuple[Call, Result | None]] = field(default_factory=list)
    correction: Correction | None = None
    findings: list[Finding] = field(default_factory=list)


def render_session_page(session: Session, figures: Figures) -> str:
    return render_page("session.html", **parts_of(session, figures), href="#{}".format)


def parts_of(session: Session, figures: Figures) -> dict[str, Any]:
    """What session_parts.html needs, but for `href`, which gives an anchor's address."""
    main = session.main
    rows = _rows(session)
    turns = {row.number: row for row in rows if row.kind == "turn"}
    calls = [(row, call, result) for row in turns.values() for call, result in row.calls]
    used = [(call.kind, path) for _, call, _ in calls for path in call.targets]
    files = by_name(((path, kind == "edit") for kind, path in used if kind in ("read", "edit")), others=False)
    axis = Axis(event.time for stream in (main, *session.children) for event in narrative(stream.events))
    agent = main.identity.agent
    folder = main.identity.cwd or main.facts.cwd
    trouble = trouble_of(session)
    return {
        "name": one_line(main.facts.title or f"Session {main.identity.id[:8]}", 110),
        "trouble": trouble,
        "verdict": verdict(trouble),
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
        "tools": by_name((call.tool, _failed(result)) for _, call, result in calls),
        "files": [replace(bar, label=_short(bar.label, folder, 56)) for bar in files],
        "asked": lambda call: _asked(call, folder),
        "duration": duration,
        "name_of": name_of,
        "skipped": skipped(session),
        "clean": CLEAN,
        "gone": GONE,
    }


def _rows(session: Session) -> list[Row]:
    corrections = {correction.moment: correction for correction in session.conclusions.corrections}
    results = {call.key: result for call, result in calls_with_results(session.main.events)}
    rows: list[Row] = []
    turns: dict[int, Row] = {}
    seen: Counter[str] = Counter()
    for event in session.main.events:
        if isinstance(event, Turn | Reply | Call):
            if event.turn not in turns:
                turns[event.turn] = Row("turn", f"turn-{event.turn}", event.time, number=event.turn)
                rows.append(turns[event.turn])
            if type(event) is Call:
                turns[event.turn].calls.append((event, results[event.key]))
            elif type(event) is Reply:
                turns[event.turn].text = f"{turns[event.turn].text}\n\n{event.text}".lstrip()
        elif type(event) is UserMessage:
            seen["user"] += 1
            correction = corrections.pop(event.moment, None)
            rows.append(Row("user", f"message-{seen['user']}", event.time, event.text, correction=correction))
        elif isinstance(event, Notice) and event.kind in _NOTICES:
            seen[event.kind] += 1
            rows.append(Row(event.kind, f"{event.kind}-{seen[event.kind]}", event.time, _NOTICES[event.kind]))
    for finding in session.conclusions.findings:
        for number in finding.turns:
            if number in turns:
                turns[number].findings.append(finding)
    return rows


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


def _failed(result: Result | None) -> bool:
    return result is not None and result.outcome == "failed"


def _short(path: str, folder: str, limit: int = CUT) -> str:
    """Its end, from the start of a folder's name if there is one."""
    path = relative(path, folder)
    return path if len(path) <= limit else "…" + _PARTIAL_NAME.sub("", path[1 - limit :])


def _asked(call: Call, folder: str) -> str:
    is_path = call.kind in ("read", "edit") and not call.shell
    return one_line(_short(call.text, folder) if is_path else call.text, CUT)


def _strip(session: Session, axis: Axis, rows: list[Row], turns: dict[int, Row]) -> dict[str, object]:
    lanes: dict[str, list[Mark]] = {name: [] for name in (*_LANES.values(), "Other")}
    failures, agents = [], []
    for row in turns.values():
        for call, result in row.calls:
            mark = Mark(axis.x(call.time), row.anchor, f"{clock(call.time)}, turn {row.number}")
            lanes[_LANES.get(call.kind, "Other")].append(mark)
            if _failed(result):
                failures.append(mark)
            if call.kind == "agent":
                agents.append(_sub_agent(session, axis, row, call))
    messages = [
        Mark(axis.x(row.time), row.anchor, f"{clock(row.time)} {one_line(row.text, 120)}", tone)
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
            Mark(axis.x(row.time), row.anchor, f"{clock(row.time)} {row.text}")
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
