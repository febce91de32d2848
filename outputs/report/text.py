"""The session report, as Markdown and as JSON."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import orjson

from debriefd.core.errors import escape_controls
from debriefd.core.events import Call, Notice, Result, Thinking, Turn, TurnEnd, narrative
from debriefd.core.text import epoch, one_line
from debriefd.outputs.phrasing import code, duration, plain, plural, table, times, with_code
from debriefd.outputs.report.conversation import rows_of
from debriefd.processors.outcomes import Conclusions, Finding
from debriefd.processors.session import Session, calls_with_results
from debriefd.processors.wording import relative, turn_list
from debriefd.summary.session import Figures
from debriefd.summary.wording import name_of

CLEAN = "None — execution shape is clean."
GONE = "The transcript has been deleted. This is what debriefd kept of it."
# Which finding to act on first: wrong results before wasted effort.
_PRIORITY = "D-CLAIM-01 D-STUCK-01 D-ERR-01 D-LOOP-01 D-SUB-01 D-RED-01 D-PAR-02 D-PAR-01".split()
_TOP_READS, _QUOTED, _BREAKS = 3, 5, 10
CUT = 80
"""The most characters shown of a command or a prompt."""


def counts_of(session: Session) -> dict[str, Any]:
    """The `counts` of `report --json`. They cover the main thread."""
    main = session.main
    calls = [event for event in main.events if type(event) is Call]
    results = [event for event in main.events if type(event) is Result]
    per_turn = Counter(call.turn for call in calls)
    reads = _targets(calls, "read")
    return {
        "sessionId": main.identity.id,
        "firstTs": main.tally.first or None,
        "lastTs": main.tally.last or None,
        "cwd": main.identity.cwd or main.facts.cwd or None,
        "gitBranch": main.facts.branch or None,
        "records": main.tally.records,
        "toolCounts": [
            {"tool": tool, "count": count}
            for tool, count in Counter(call.tool for call in calls).most_common()
        ],
        "distinctReads": len(reads),
        "distinctEdits": len(_targets(calls, "edit")),
        "topReads": [{"path": path, "count": count} for path, count in reads.most_common(_TOP_READS)],
        "agentCalls": [
            {"sub": call.label, "prompt": one_line(call.text, CUT)} for call in calls if call.kind == "agent"
        ],
        "bashCmds": [one_line(call.text, CUT) for call in calls if call.shell],
        "turnLens": [per_turn[event.turn] for event in main.events if type(event) is Turn],
        "thinkingChars": sum(event.chars for event in main.events if type(event) is Thinking),
        "errorResults": sum(result.mentions_error for result in results),
        "failedResults": sum(result.outcome == "failed" for result in results),
        "totalResults": len(results),
    }


def _targets(calls: list[Call], kind: str) -> Counter[str]:
    return Counter(path for call in calls if call.kind == kind for path in call.targets)


def report_json(session: Session, figures: Figures) -> dict[str, Any]:
    spend = figures.spend
    # No turn's end is on record in a session that version 1 of the store kept.
    has_ends = figures.waits or any(type(event) is TurnEnd for event in session.main.events)
    return {
        "verdict": figures.verdict,
        "cost": None if spend.cost is None else round(spend.cost, 6),
        "costIsLowerBound": spend.is_lower_bound,
        "workingSeconds": spend.worked,
        "counts": counts_of(session),
        "findings": [asdict(finding) for finding in session.conclusions.findings],
        "guardBreaks": [each.as_json() for each in figures.breaks],
        "skipped": session.skipped,
        "unjudged": session.conclusions.unjudged,
        "waitingSeconds": round(sum(figures.waits)) if has_ends else None,
        "transcriptDeleted": session.gone,
    }


def render_report(
    session: Session, figures: Figures, *, verbose: bool = False, raw_counts: bool = False
) -> str:
    calls = [event for event in session.main.events if type(event) is Call]
    blocks = [
        *_heading(session, figures),
        *_tool_activity(session, calls),
        *_delegation(session, calls),
        *_footprint(session, calls),
        *_diagnostics(session, figures, verbose),
        "### Suggested Next Action",
        _next_action(session, figures),
        *_unread(session),
    ]
    if verbose:
        blocks += ["## Timeline", *_timeline(session)]
    if raw_counts:
        # Every line of indented JSON starts with a space or a brace, so none can close the fence.
        counts = escape_controls(orjson.dumps(counts_of(session), option=orjson.OPT_INDENT_2)).decode()
        blocks += ["## Raw Counts (machine-readable)", f"```json\n{counts}\n```"]
    return "\n\n".join(blocks) + "\n"


def _path(session: Session, path: str) -> str:
    path = relative(path, session.main.identity.cwd or session.main.facts.cwd)
    return code(path if len(path) <= CUT else f"…{path[1 - CUT :]}")


def _heading(session: Session, figures: Figures) -> list[str]:
    tally, facts = session.main.tally, session.main.facts
    window = f"{tally.first} → {tally.last} ({duration(epoch(tally.last) - epoch(tally.first))})"
    branch = f" on {code(facts.branch)}" if facts.branch else ""
    waits = figures.waits
    longest = f" in {len(waits)} waits, the longest {duration(max(waits))}" if waits[1:] else ""
    return [
        f"## Session Report — {plain(session.main.identity.id[:8])}",
        f"**{plain(figures.verdict, 600)}**",
        f"**Window:** {window if tally.first else 'no times recorded'}, {plural(tally.records, 'record')}",
        *([f"**Working:** {duration(figures.spend.worked)}"] if figures.spend.worked else []),
        *([f"**Waiting for you:** {duration(sum(waits))}{longest}"] if waits else []),
        *([f"**Cost:** {plain(figures.cost_note, 600)}"] if figures.spend.responses else []),
        f"**Project:** {plain(figures.project)}{branch}",
        *([f"**Title:** {plain(facts.title)}"] if facts.title else []),
        *([f"> {GONE}"] if session.gone else []),
    ]


def _tool_activity(session: Session, calls: list[Call]) -> list[str]:
    per_turn = Counter(call.turn for call in calls)
    rows = [
        (plain(tool, CUT), count, _notable(session, [each for each in calls if each.tool == tool], per_turn))
        for tool, count in Counter(call.tool for call in calls).most_common()
    ]
    blocks = [f"### Tool Activity ({len(calls)} tool calls)"]
    blocks.append(table(("Tool", "Calls", "Notable"), rows) if rows else "No tools were called.")

    events, tally = session.main.events, session.main.tally
    outcomes = Counter(event.outcome for event in events if type(event) is Result)
    notices = Counter(event.kind for event in narrative(events) if isinstance(event, Notice))
    hooks = ", ".join(f"{plain(name)} {count:,}" for name, count in Counter(tally.hooks).most_common())
    tokens = ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in tally.tokens.items())
    others = {
        "Failed calls": outcomes["failed"],
        "Calls with no recorded end": sum(end is None for _, end in calls_with_results(events)),
        "Hook events": hooks,
        "Interruptions": notices["interrupt"],
        "Rejections": outcomes["rejected"],
        "Compactions": notices["compaction"],
        "Failed model requests": notices["api-error"],
        "Corrections from you": len(session.conclusions.corrections),
        "Tokens": tokens,
    }
    lines = [f"- {name}: {value}" for name, value in others.items() if value]
    return [*blocks, "\n".join(lines)] if lines else blocks


def _notable(session: Session, calls: list[Call], per_turn: Counter[int]) -> str:
    notes = []
    files = Counter(path for call in calls if call.kind in ("read", "edit") for path in call.targets)
    if files:
        notes.append(plural(len(files), "distinct file"))
    asked = files or Counter(call.text for call in calls if call.text and call.kind != "todo")
    for target, repeats in asked.most_common(1):
        if repeats > 1:
            notes.append(f"most repeated {_path(session, target) if files else code(target, 60)} ×{repeats}")
    parallel = sum(per_turn[call.turn] > 1 for call in calls)
    return "; ".join([*notes, f"{parallel} parallel, {len(calls) - parallel} sequential"])


def _delegation(session: Session, calls: list[Call]) -> list[str]:
    rows = []
    for number, call in enumerate((call for call in calls if call.kind == "agent"), 1):
        edited = "unknown"
        if child := session.child_of(call):
            done = [made for made, end in calls_with_results(child.events) if not end or end.outcome == "ok"]
            files = list(_targets(done, "edit"))
            edited = ", ".join(_path(session, path) for path in files[:5]) or "none"
            edited += f" and {len(files) - 5} more" if len(files) > 5 else ""
        rows.append((number, plain(call.label, CUT), plain(call.text, 60), edited))
    body = table(("#", "Type", "Prompt", "Files edited"), rows) if rows else "No sub-agents were used."
    return [f"### Sub-Agent Delegation ({len(rows)} Agent calls)", body]


def _footprint(session: Session, calls: list[Call]) -> list[str]:
    reads, edits = _targets(calls, "read"), _targets(calls, "edit")
    lines = [f"- Distinct files read: {len(reads)}", f"- Distinct files edited: {len(edits)}"]
    if reads:
        most = ", ".join(f"{_path(session, path)} ×{repeats}" for path, repeats in reads.most_common(3))
        lines.append(f"- Most read: {most}")
    return ["### File Footprint", "\n".join(lines)]


def _diagnostics(session: Session, figures: Figures, verbose: bool) -> list[str]:
    """All that the verdict counts. Hypotheses are only named, unless it is `verbose`."""
    conclusions = session.conclusions
    shown = [each for each in conclusions.findings if verbose or each.certainty == "proven"]
    lines = [_finding(finding) for finding in shown]
    for error, turn in figures.errors:
        where = f" in turn {turn}" if turn else ""
        lines.append(f"- **{name_of(error.type).capitalize()}**{where} (proven): {with_code(error.signal)}.")
    for each in figures.breaks[: None if verbose else _BREAKS]:
        how = f"{'refused' if each.refused else 'broken'}{f' in turn {each.turn}' if each.turn else ''}"
        lines.append(f"- **Guard** {code(each.guard)} {how}: {code(each.what, 160)}")
    if not verbose and (more := len(figures.breaks[_BREAKS:])):
        lines.append(f"- {plural(more, 'more break')}, which `--verbose` lists")
    quoted = conclusions.corrections[: None if verbose else _QUOTED]
    lines += (f"- **Correction** after turn {each.turn}: “{plain(each.quote, 160)}”" for each in quoted)
    if more := len(conclusions.corrections) - len(quoted):
        lines.append(f"- {plural(more, 'more correction')}, which `--verbose` quotes")
    if figures.interrupted:
        lines.append(f"- **Interrupted** by you after {turn_list(figures.interrupted)}")
    blocks = ["\n".join(lines)] if lines else []
    if folded := [f"{name_of(each.id)} ({each.id})" for each in conclusions.findings if each not in shown]:
        blocks.append(f"Unproven, and common in healthy sessions (see `--verbose`): {'; '.join(folded)}.")
    blocks = blocks or [plain(figures.unanswered) or CLEAN]
    return ["### Diagnostics", *blocks, *map(plain, conclusions.unjudged)]


def _finding(finding: Finding) -> str:
    standing = f"({finding.severity}, {finding.certainty})"
    line = f"- **{finding.id}** {name_of(finding.id)} {standing}: {with_code(finding.evidence)}."
    return f"{line} {with_code(finding.suggestion)}" if finding.certainty == "proven" else line


def _next_action(session: Session, figures: Figures) -> str:
    """The one most useful step, as Markdown."""
    conclusions = session.conclusions
    proven = [finding for finding in conclusions.findings if finding.certainty == "proven"]
    first = min(proven, key=lambda each: [*_PRIORITY, each.id].index(each.id), default=None)
    corrections = len(conclusions.corrections)
    # One correction yields to a warning, but not to a note.
    if first and (first.id in _PRIORITY[:3] or corrections < (2 if first.severity == "WARN" else 1)):
        return f"{with_code(first.suggestion)} ({first.id})"
    if corrections:
        return (
            f"You corrected the agent {times(corrections)}, last with"
            f" “{plain(conclusions.corrections[-1].quote, 100)}”. Run `debriefd reflect` to see whether"
            " an instruction should change."
        )
    if any(not each.refused for each in figures.breaks):
        return 'Check what the broken guards name. With `mode = "block"`, a guard refuses the next attempt.'
    if figures.breaks or figures.errors or figures.interrupted:
        return "Read the turns that the diagnostics name, in `debriefd report --html`."
    if figures.unanswered:
        return "Send the request again, once the client can reach its model."
    return "Nothing: no problem is proven." if conclusions.findings else "Nothing: no problem was found."


def _unread(session: Session) -> list[str]:
    blocks = []
    for what, name in (("Skipped records", "skipped"), ("Ignored records of unknown type", "unknown")):
        totals: Counter[str] = Counter()
        for stream in (session.main, *session.children):
            totals.update(getattr(stream.tally, name))
        if totals:
            why = ", ".join(f"{plain(reason)}: {count}" for reason, count in totals.most_common(5))
            blocks.append(f"{what}: {totals.total()} ({why})")
    return blocks


def _timeline(session: Session) -> Iterator[str]:
    thinking: Counter[int] = Counter()
    for event in session.main.events:
        if type(event) is Thinking:
            thinking[event.turn] += event.chars
    start = epoch(session.main.tally.first)
    for row in (row for row in rows_of(session.main.events, Conclusions()) if row.steps):
        shape = "✓ parallel" if row.steps[1:] else "⚠ sequential"
        when = f"{row.time} (+{duration(epoch(row.time) - start)})" if row.time else "no time"
        head = f"**Turn {row.number}** · {when} · {thinking[row.number]:,} thinking characters · {shape}"
        calls = (f"- {plain(each.call.tool, CUT)} {code(each.call.text, 60)}".rstrip() for each in row.steps)
        yield "\n".join((head, *calls))
