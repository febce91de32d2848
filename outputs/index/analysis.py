"""The result of `analyze`, as Markdown and as JSON."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from debriefd.core.events import Call, Notice, Reply, Result
from debriefd.core.text import one_line, writable
from debriefd.outputs.index.document import IndexEntry, Pattern, position
from debriefd.outputs.phrasing import code, plain, plural, table, with_code
from debriefd.processors.outcomes import SessionError
from debriefd.processors.session import Session

NO_MODEL = "detectors only, no model"
_LONGEST_PATH = 4096


class Summary:
    """One session, as far as its transcript states it. It keeps none of the events."""

    def __init__(self, session: Session, entry: IndexEntry) -> None:
        main, events = session.main, session.main.events
        results = [event for event in events if type(event) is Result]
        self.identity, self.entry, self.errors = main.identity, entry, entry.errors
        self.title, self.request = main.facts.title, main.facts.request
        self.calls = sum(type(event) is Call for event in events)
        self.failures = sum(result.outcome == "failed" for result in results)
        self.final_reply = one_line(next((e.text for e in reversed(events) if type(e) is Reply), ""), 300)
        self.unit = "message" if events and events[-1].offset is None else "line"
        """What the interruptions and rejections are numbered by."""
        self.interruptions = [e.line for e in events if type(e) is Notice and e.kind == "interrupt"]
        self.rejections = [result.line for result in results if result.outcome == "rejected"]
        self.quotes: dict[str, str] = {}
        """What the model cited for each error of its own, by the error's key."""


@dataclass(slots=True)
class Analysis:
    sample: str
    """How the sessions were chosen."""
    seed: int | None = None
    sessions: list[Summary] = field(default_factory=list)
    method: str = NO_MODEL
    patterns: list[Pattern] = field(default_factory=list)
    model_patterns: list[Pattern] = field(default_factory=list)
    model_conclusion: str = ""
    notes: list[str] = field(default_factory=list)
    written: list[str] = field(default_factory=list)
    appended: int = 0


def conclusion(analysis: Analysis) -> str:
    sessions = analysis.sessions
    if not sessions:
        return "No session to analyse."
    errors = [(n, error) for n, session in enumerate(sessions) for error in session.errors]
    proven = [(n, error) for n, error in errors if error.certainty == "proven"]
    said = f"No proven error in {plural(len(sessions), 'session')}."
    if proven:
        types = Counter(error.type for _, error in proven).most_common()
        said = (
            f"{plural(len(proven), 'proven error')} in {len(dict(proven)):,} of"
            f" {plural(len(sessions), 'session')}: {', '.join(f'{kind} ({n})' for kind, n in types)}."
        )
    if rest := len(errors) - len(proven):
        said += f" {rest:,} {'hypothesis' if rest == 1 else 'hypotheses'} to check."
    return said


def analysis_json(analysis: Analysis) -> dict[str, Any]:
    return {
        "conclusion": conclusion(analysis),
        "model_conclusion": analysis.model_conclusion or None,
        "method": analysis.method,
        "sample": analysis.sample,
        "seed": analysis.seed,
        "sessions": [_session_json(session) for session in analysis.sessions],
        "patterns": [
            *(each._asdict() | {"evidence": "proven"} for each in analysis.patterns),
            *(each._asdict() | {"evidence": "hypothesis"} for each in analysis.model_patterns),
        ],
        "notes": analysis.notes,
        "appended": analysis.appended,
        "files_written": analysis.written,
    }


def _session_json(session: Summary) -> dict[str, Any]:
    return {
        "ide": session.entry.agent,
        "path": writable(session.entry.path),
        "size_bytes": session.entry.size,
        "title": session.title,
        "first_request": session.request,
        "tool_calls": session.calls,
        "failed_calls": session.failures,
        "final_reply": session.final_reply,
        "interruptions": session.interruptions,
        "rejections": session.rejections,
        "errors": [
            {
                "type": error.type,
                "signal": error.signal,
                "position": position(error, session.entry),
                "evidence": error.certainty,
                "model_quote": session.quotes.get(error.key),
            }
            for error in session.errors
        ],
    }


def render_analysis(analysis: Analysis) -> str:
    seed = "" if analysis.seed is None else f", seed {analysis.seed}"
    facts = [f"Method: {analysis.method}.", f"Sample: {analysis.sample}{seed}.", *analysis.notes]
    blocks = ["# Session analysis", conclusion(analysis)]
    if analysis.model_conclusion:
        blocks.append(f"The model's view, unchecked: {plain(analysis.model_conclusion, 1000)}")
    blocks.append("\n".join(f"- {with_code(fact)}" for fact in facts))
    if analysis.sessions:
        blocks += [
            *("## Sessions", _sessions(analysis.sessions)),
            *("## Proven errors", _errors(analysis.sessions, "proven") or "None."),
            *("## Recurring patterns", _patterns(analysis.patterns) or "No proven cause recurs."),
            "## Hypotheses",
            *_hypotheses(analysis),
            "## Session details",
            *(_details(number, session) for number, session in enumerate(analysis.sessions, 1)),
        ]
    appended = f": {plural(analysis.appended, 'session')} appended"
    written = "\n".join(f"- {code(path, _LONGEST_PATH)}{appended}" for path in analysis.written)
    return "\n\n".join([*blocks, "## Files written", written or "None."]) + "\n"


def _sessions(sessions: list[Summary]) -> str:
    rows = []
    for number, each in enumerate(sessions, 1):
        proven = sum(error.certainty == "proven" for error in each.errors)
        counts = (each.calls, each.failures, proven, len(each.errors) - proven)
        rows.append((number, each.entry.agent, plain(each.title, 50), f"{each.entry.size:,}", *counts))
    return table(("#", "Agent", "Title", "Bytes", "Calls", "Failed", "Proven", "Hypotheses"), rows)


def _errors(sessions: list[Summary], certainty: str) -> str:
    rows = [
        (number, error.type, _signal(error, session), position(error, session.entry))
        for number, session in enumerate(sessions, 1)
        for error in session.errors
        if error.certainty == certainty
    ]
    return table(("Session", "Type", "Signal", "Position"), rows) if rows else ""


def _signal(error: SessionError, session: Summary) -> str:
    quote = session.quotes.get(error.key)
    return f"{plain(error.signal)}; it cites {code(quote, 200)}" if quote else with_code(error.signal)


def _patterns(patterns: list[Pattern]) -> str:
    return "\n".join(
        f"- {with_code(each.pattern)} (sessions {', '.join(map(str, each.sessions))})" for each in patterns
    )


def _hypotheses(analysis: Analysis) -> list[str]:
    blocks = [_errors(analysis.sessions, "hypothesis")]
    if analysis.model_patterns:
        blocks += ["Causes that the model takes to be shared:", _patterns(analysis.model_patterns)]
    return list(filter(None, blocks)) or ["None."]


def _details(number: int, session: Summary) -> str:
    lines = [
        f"### {number}. {plain(session.title, 80) or 'Untitled'}\n",
        f"- Path: {code(writable(session.entry.path), _LONGEST_PATH)}",
        f"- First request: {code(session.request, 300) or 'none'}",
        f"- Final reply: {code(session.final_reply, 300) or 'none'}",
    ]
    for what, places in (("interrupted", session.interruptions), ("rejected a call", session.rejections)):
        if places:
            more = f" and {len(places) - 10} more" if len(places) > 10 else ""
            unit = session.unit + "s" * (len(places) > 1)
            lines.append(f"- The user {what} at {unit} {', '.join(map(str, places[:10]))}{more}")
    return "\n".join(lines)
