"""One thread of a session as rows to read: what was asked, what was said and done, and what cut in."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from debriefd.core import events as e
from debriefd.core.text import plain
from debriefd.processors.outcomes import Conclusions, Correction, Finding

_NOTICES = {
    "compaction": "Context compacted",
    "interrupt": "Interrupted by you",
    "rewind": "You went back. The agent no longer sees what is marked as rewound",
    "command": "You ran a shell command",
    "wake": "The client set the agent going again",
    "api-error": "The request failed",
}
_KINDS = {e.UserMessage: "user", e.Brief: "brief", e.Plan: "plan", e.Feedback: "feedback", e.Rewind: "rewind"}


@dataclass(slots=True)
class Step:
    """A call, with all that came of it."""

    call: e.Call
    result: e.Result | None = None
    plan: e.Plan | None = None
    report: e.AgentReport | None = None

    @property
    def events(self) -> list[e.Event]:
        return [each for each in (self.call, self.result, self.plan, self.report) if each]

    @property
    def outcome(self) -> str:
        return self.result.outcome if self.result else "open"

    @property
    def why(self) -> list[str]:
        """The lines that say what went wrong."""
        if not self.result or self.result.error_lines:
            return self.result.error_lines if self.result else []
        said = (self.result.reason or self.result.text) if self.outcome in ("failed", "cancelled") else ""
        return plain(said[:300]).strip().splitlines()[:3]

    @property
    def lines(self) -> dict[str, list[int]]:
        """How many it added to each file and removed."""
        if not self.result or self.outcome != "ok" or self.call.kind != "edit":
            return {}
        return self.result.lines or dict.fromkeys(self.call.targets, [0, 0]) | self.call.lines  # noqa: RUF024

    @property
    def is_routine(self) -> bool:
        call = self.call
        looks = call.kind in ("read", "search", "todo") or call.role == "poll"
        looks |= call.kind in ("shell", "other") and not (call.writes or call.role)
        return looks and self.outcome == "ok" and not self.why


@dataclass(slots=True)
class Row:
    kind: str
    """`turn`, `user`, `brief`, `plan`, `feedback`, `rewind`, or a notice's kind."""
    anchor: str
    time: str
    is_rewound: bool
    said: list[e.Event] = field(default_factory=list)
    """The events that its text comes from."""
    number: int = 0
    """A turn's."""
    notices: list[e.Event] = field(default_factory=list)
    """The slash command that the user typed, or the client's notice each time that it came."""
    steps: list[Step] = field(default_factory=list)
    correction: Correction | None = None
    findings: list[Finding] = field(default_factory=list)
    """The proven ones."""

    @property
    def text(self) -> str:
        return "\n\n".join(getattr(each, "text", "") for each in self.said).strip()

    @property
    def noticed(self) -> str:
        return getattr(self.notices[-1], "text", "") if self.notices else ""

    @property
    def notice(self) -> str:
        return _NOTICES.get(self.kind, "")

    @property
    def is_routine(self) -> bool:
        """The agent only looked around or kept its list, and all of it worked."""
        return (
            self.kind == "turn" and not (self.text or self.findings) and all(s.is_routine for s in self.steps)
        )

    def parts(self) -> Iterator[list[e.Event]]:
        """The events of each thing in it that unfolds."""
        yield self.said
        yield self.notices
        yield from (step.events for step in self.steps)


def rows_of(events: list[e.Event], conclusions: Conclusions) -> list[Row]:
    corrections = {each.moment: each for each in conclusions.corrections}
    undone, rows = e.rewound(events), list[Row]()
    turns: dict[int, Row] = {}
    steps = {event.key: Step(event) for event in events if type(event) is e.Call}
    seen: Counter[str] = Counter()

    def add(kind: str, event: e.Event, number: int = 0) -> Row:
        seen[kind] += 1
        anchor = f"{'message' if kind == 'user' else kind}-{number or seen[kind]}"
        rows.append(Row(kind, anchor, event.time, event.moment in undone, number=number))
        return rows[-1]

    for event in events:
        kind = event.kind if isinstance(event, e.Notice) else _KINDS.get(type(event), "")
        step, last = steps.get(event.key), rows[-1] if rows else None
        if isinstance(event, (e.Turn, e.Reply, e.Call)):
            row = turns[event.turn] = turns.get(event.turn) or add("turn", event, event.turn)
            row.said += [event] * (type(event) is e.Reply)
            row.steps += [step] if step and step.call is event else []
        elif step and type(event) is e.Result:
            step.result = event
        elif step and type(event) is e.AgentReport:
            step.report = event
        elif type(event) is e.Plan and not event.approved:
            if step:  # Otherwise a reply has it.
                step.plan = event
        elif type(event) is e.Notice and kind == "command" and event.text:
            add("user", event).notices = [event]
        elif type(event) is e.UserMessage:
            is_argument = event.via == "command" and last and last.noticed[:1] == "/" and not last.said
            row = rows[-1] if is_argument else add(kind, event)
            row.said, row.correction = [event], corrections.pop(event.moment, None)
        elif kind in _NOTICES:
            (last if last and last.kind == kind else add(kind, event)).notices.append(event)
        elif type(event) in _KINDS:
            if last and last.kind == "wake" and last.time == event.time and kind in ("plan", "feedback"):
                rows.pop()  # This spells it out.
            add(kind, event).said = [event]
    for finding in conclusions.findings:
        for number in turns.keys() & finding.turns if finding.certainty == "proven" else ():
            turns[number].findings.append(finding)
    return rows
