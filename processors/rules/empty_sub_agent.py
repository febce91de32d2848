import re
from dataclasses import dataclass

from debriefd.core.events import AgentReport, Call
from debriefd.core.options import option
from debriefd.core.rows import Table, remember
from debriefd.processors.base import Occurrence, WholeTurn
from debriefd.processors.outcomes import Alert
from debriefd.processors.rules.base import Rule, RuleOptions
from debriefd.processors.shared.wording import covers, paths_in, quoted

_ASKS_FOR_LITTLE = re.compile(
    r"(?i)\b(?:reply|respond|answer|return|report|say|output|print)\b[^.\n]{0,30}"
    r"\b(?:only|just|exactly|one word|one line|one sentence|single|yes or no|the (?:count|number))\b"
    r"|\bhow many\b"
)
# A number, a file or a piece of code is an answer, however short.
_SUBSTANCE = re.compile(r"\d|\w[./\\_]\w\w|`")


@dataclass(slots=True)
class _Delegation:
    call: str
    turn: int
    prompt: str
    paths: tuple[str, ...]
    asks_for_little: bool
    report: AgentReport | None = None
    reported_in: int = 0


class EmptySubAgent(Rule):
    id = "D-SUB-01"
    name = "empty sub-agent"
    severity = "WARN"
    why = "A sub-agent starts with an empty context, so one that brings nothing back was all cost."
    trigger = (
        "A sub-agent's report is under {chars} characters, and no later edit touches a path that its prompt"
        " named."
    )
    proof = (
        "It is the final report, it names no file or figure, and the prompt did not ask for a short one;"
        " the sub-agent changed nothing; and {turns} turns have passed or the session is idle."
    )
    suggestion = "Do a task like {subject} in the main thread, or tell the sub-agent what to bring back."
    advice = "Do small tasks yourself, and tell a sub-agent what it must report."

    @dataclass(frozen=True)
    class Options(RuleOptions):
        chars: int = option(200, "A report shorter than this is empty.", least=1, most=2000)
        turns: int = option(10, "Turns to wait for an edit that uses the report.", least=1)

    def __init__(self) -> None:
        self.running: dict[str, _Delegation] = {}
        self.waiting: list[_Delegation] = []

    @property
    def _empty(self) -> Table[_Delegation]:
        return self.scope.rows["empty"]

    def on_call(self, call: Call) -> None:
        if call.kind == "agent":
            paths, little = (
                paths_in(call.text, self.scope.facts.cwd),
                bool(_ASKS_FOR_LITTLE.search(call.text)),
            )
            remember(
                self.running, call.key, _Delegation(call.key, call.turn, call.text[:100], paths, little), 30
            )
        elif call.kind == "edit":
            for each in list(self.waiting):
                if any(covers(named, path) for named in each.paths for path in call.targets):
                    self._clear(each.call)

    def on_report(self, report: AgentReport) -> None:
        delegation = self.running.pop(report.key, None)
        if len(report.text) >= self.options.chars:
            if delegation is None:  # A sub-agent can report more than once.
                self._clear(report.key)
        elif delegation:
            delegation.report, delegation.reported_in = report, self.scope.facts.turn
            self.waiting = [*self.waiting[-30:], delegation]
            self._empty.put(report.key, delegation)

    def _clear(self, call: str) -> None:
        self.waiting = [each for each in self.waiting if each.call != call]
        self._empty.remove(call)

    def on_whole_turn(self, turn: WholeTurn) -> None:
        while self.waiting and turn.number >= self.waiting[0].reported_in + self.options.turns:
            self._alert(self.waiting.pop(0), turn.time)

    def on_idle(self) -> None:
        """Only now is a verdict kept: it rests on the sub-agent's own file, which may be read later."""
        for each in self.waiting:
            self._alert(each, "")
        for each in self._empty.values():
            self.record(self._judge(each), None, key=each.call)

    def _alert(self, delegation: _Delegation, time: str) -> None:
        occurrence = self._judge(delegation)
        if occurrence.proven and (report := delegation.report):
            self.scope.emit(Alert(report.moment, time or report.time, self.gather([occurrence])))

    def _judge(self, delegation: _Delegation) -> Occurrence:
        report = delegation.report
        assert report
        child = self.scope.child(report.child) or self.scope.child(delegation.call)
        harmless = report.calls == 0 or (child is not None and child.turn > 0 and child.changes == 0)
        answered = delegation.asks_for_little or _SUBSTANCE.search(report.text)
        proven = harmless and report.completed and not answered
        subject = quoted(delegation.prompt, 60)
        said = f"only {quoted(report.text, 60)}" if report.text else "nothing"
        evidence = f"the sub-agent of turn {delegation.turn} ({subject}) reported {said}"
        return Occurrence(evidence, proven, [delegation.turn], subject)
