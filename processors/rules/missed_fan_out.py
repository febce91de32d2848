import re
from dataclasses import dataclass
from zlib import crc32

from debriefd.core.events import AgentReport, Call, Notice, Result, UserMessage
from debriefd.core.options import option
from debriefd.core.text import full_length
from debriefd.processors.base import Occurrence
from debriefd.processors.rules.base import Rule, RuleOptions
from debriefd.processors.shared.wording import covers, paths_in, quoted, turn_list

_TERM = re.compile(r"\w{4,}")
_REFERS_BACK = re.compile(r"(?i)\b(?:previous|earlier|just|already|findings|now that|based on|found that)\b")


@dataclass(slots=True)
class _Delegation:
    key: str
    turn: int
    paths: tuple[str, ...]
    asked: set[int]
    learnt: set[int] | None = None
    """The report's terms that its prompt lacked; None until the whole report is in."""
    earlier: tuple[int, str] | None = None
    """The turn and a path of the delegation that this one need not have waited for."""


class MissedFanOut(Rule):
    id = "D-PAR-02"
    name = "missed fan-out"
    severity = "WARN"
    urgent = False
    why = "Sub-agents that work on separate parts of a tree can run at the same time."
    trigger = (
        "Two sub-agent calls in different turns within {window} turns, whose prompts name disjoint paths."
    )
    proof = (
        "Each was waited for; nothing was changed and the user did not speak in between; and the later"
        " prompt takes nothing from the earlier report."
    )
    suggestion = "Start sub-agents that cover separate paths ({subject}) in one response."
    advice = "Start sub-agents with independent tasks in one response."

    @dataclass(frozen=True)
    class Options(RuleOptions):
        window: int = option(10, "The most turns between the two calls.", least=1)

    def __init__(self) -> None:
        self.last: _Delegation | None = None
        self.undisturbed = False

    def on_user(self, message: UserMessage) -> None:
        self.undisturbed = False

    def on_notice(self, notice: Notice) -> None:
        self.undisturbed &= notice.kind == "instructions"

    def on_call(self, call: Call) -> None:
        if call.kind != "agent":
            self.undisturbed &= not call.writes
            return
        before = self.last
        paths = paths_in(call.text, self.scope.facts.cwd)
        this = self.last = _Delegation(call.key, call.turn, paths, _terms(call.text) if paths else set())
        if before and 0 < call.turn - before.turn <= self.options.window and _disjoint(before, this):
            self._record(before.turn, before.paths[0], this)
            whole = full_length(call.text) == len(call.text) and not _REFERS_BACK.search(call.text)
            if self.undisturbed and whole and before.learnt is not None and not before.learnt & this.asked:
                this.earlier = (before.turn, before.paths[0])
        self.undisturbed = not (before and before.turn == call.turn)

    def on_result(self, result: Result, call: Call) -> None:
        last = self.last
        if last and last.key == call.key and result.outcome == "ok" and not result.background:
            if result.body is not None and last.paths:
                last.learnt = _terms(result.body) - last.asked
            if last.earlier:
                self._record(*last.earlier, last, result)

    def on_report(self, report: AgentReport) -> None:
        """The bare report, where all of it is here, is a better guide than the wrapped result."""
        last = self.last
        waited = last and last.key == report.key and last.learnt is not None
        if last and waited and full_length(report.text) == len(report.text):
            last.learnt = _terms(report.text) - last.asked

    def _record(self, turn: int, path: str, later: _Delegation, proof: Result | None = None) -> None:
        turns = [turn, later.turn]
        subject = f"{quoted(path)} and {quoted(later.paths[0])}"
        evidence = f"sub-agents for {subject} ran one after the other, in {turn_list(turns)}"
        self.record(Occurrence(evidence, proof is not None, turns, subject), proof, key=later.key)


def _disjoint(one: _Delegation, other: _Delegation) -> bool:
    overlap = any(covers(a, b) or covers(b, a) for a in one.paths for b in other.paths)
    return bool(one.paths and other.paths) and not overlap


def _terms(text: str) -> set[int]:
    """Words that are particular enough to have been carried over: identifiers, numbers and long ones."""
    terms = set(_TERM.findall(text[:20_000]))
    particular = (term for term in terms if len(term) > 8 or not (term.isalpha() and term[1:].islower()))
    return {crc32(term.lower().encode()) for term in particular}
