import re
from typing import NamedTuple

from debriefd.core.events import AgentReport, Call
from debriefd.core.options import option
from debriefd.core.rows import Table, remember
from debriefd.processors.base import WholeTurn
from debriefd.processors.prose import covers, paths_in
from debriefd.processors.rules.base import Occurrence, Rule, RuleOptions
from debriefd.processors.wording import quoted

_ASKS_FOR_LITTLE = re.compile(
    r"(?i)\b(?:reply|respond|answer|return|report|say|output|print)\b[^.\n]{0,30}"
    r"\b(?:only|just|exactly|one word|one line|one sentence|single|yes or no|the (?:count|number))\b"
    r"|\bhow many\b"
)
# A number, a file or a piece of code is an answer, however short.
_SUBSTANCE = re.compile(r"\d|\w[./\\_]\w\w|`")


class _Delegation(NamedTuple):
    turn: int
    prompt: str
    paths: tuple[str, ...]
    asks_for_little: bool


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

    class Options(RuleOptions):
        chars: int = option(200, "A report shorter than this is empty.", least=1, most=2000)
        turns: int = option(10, "Turns to wait for an edit that uses the report.", least=1)

    def __init__(self) -> None:
        self.running: dict[str, _Delegation] = {}
        self.waiting: dict[str, int] = {}
        """The turn in which each recent short report came, until its time for an edit is up."""

    @property
    def _empty(self) -> Table[tuple[_Delegation, AgentReport]]:
        return self.scope.rows["empty"]

    def on_call(self, call: Call) -> None:
        if call.kind == "agent":
            paths, little = paths_in(call.text, self.scope.facts.cwd), _ASKS_FOR_LITTLE.search(call.text)
            remember(self.running, call.key, _Delegation(call.turn, call.text[:100], paths, bool(little)), 30)
        elif call.kind == "edit":
            for delegation, report in filter(None, map(self._empty.get, list(self.waiting))):
                if any(covers(named, path) for named in delegation.paths for path in call.targets):
                    self._clear(report.key)

    def on_report(self, report: AgentReport) -> None:
        delegation = self.running.pop(report.key, None)
        if len(report.text) >= self.options.chars:
            if delegation is None:  # A sub-agent can report more than once.
                self._clear(report.key)
        elif delegation:
            remember(self.waiting, report.key, self.scope.facts.turn, 31)
            self._empty.put(report.key, (delegation, report))

    def _clear(self, call: str) -> None:
        self.waiting.pop(call, None)
        self._empty.remove(call)

    def on_whole_turn(self, turn: WholeTurn) -> None:
        for call in [call for call, came in self.waiting.items() if turn.number >= came + self.options.turns]:
            del self.waiting[call]
            if (empty := self._empty.get(call)) and (found := self._judge(*empty)).proven:
                self.alert(found, empty[1], turn.time)

    def on_idle(self) -> None:
        """Only now is a verdict kept: it rests on the sub-agent's own file, which may be read later."""
        for delegation, report in self._empty.values():
            is_news = report.key in self.waiting
            self.record(report.key, self._judge(delegation, report), report if is_news else None)

    def _judge(self, delegation: _Delegation, report: AgentReport) -> Occurrence:
        child = self.scope.child(report.child) or self.scope.child(report.key)
        harmless = report.calls == 0 or (child is not None and child.turn > 0 and child.changes == 0)
        answered = delegation.asks_for_little or _SUBSTANCE.search(report.text)
        proven = harmless and report.completed and not answered
        subject = quoted(delegation.prompt, 60)
        said = f"only {quoted(report.text, 60)}" if report.text else "nothing"
        evidence = f"the sub-agent of turn {delegation.turn} ({subject}) reported {said}"
        return Occurrence(evidence, proven, [delegation.turn], subject)
