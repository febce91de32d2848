from dataclasses import dataclass

from debriefd.core.events import Call, Notice, Thinking, UserMessage
from debriefd.core.options import option
from debriefd.processors.base import Occurrence
from debriefd.processors.rules.base import Rule, RuleOptions


class ThinkingNotActing(Rule):
    id = "D-LOOP-01"
    name = "thinking, not acting"
    severity = "WARN"
    why = (
        "Long deliberation with few calls often means that the agent is guessing at what one look would show."
    )
    trigger = "Thinking characters ÷ (calls + 1) is over {chars}, with fewer than {calls} calls."
    proof = "The user interrupted it, after that much thinking and before the next call."
    suggestion = "Give the agent one concrete first step, such as a file to read or a command to run."
    advice = "Test your idea with a tool call before you reason further."

    @dataclass(frozen=True)
    class Options(RuleOptions):
        chars: int = option(1200, "Thinking characters a call.", least=1)
        calls: int = option(8, "A session with this many calls is acting.", least=1)

    def __init__(self) -> None:
        self.chars = 0
        self.since_acting = 0
        self.turns: list[int] = []

    def on_thinking(self, thinking: Thinking) -> None:
        self.chars += thinking.chars
        self.since_acting += thinking.chars
        if len(self.turns) < 50:
            self.turns.append(thinking.turn)

    def on_call(self, call: Call) -> None:
        self.since_acting = 0

    def on_user(self, message: UserMessage) -> None:
        self.since_acting = 0

    def on_notice(self, notice: Notice) -> None:
        if notice.kind == "interrupt" and self.since_acting > self.options.chars:
            self._judge(notice)

    def on_idle(self) -> None:
        self._judge(None)

    def _judge(self, interrupt: Notice | None) -> None:
        calls = self.scope.facts.calls
        if calls < self.options.calls and self.chars / (calls + 1) > self.options.chars:
            evidence = f"{self.chars:,} characters of thinking for {calls} tool call{'s' * (calls != 1)}"
            if interrupt:
                evidence += f", and the user interrupted turn {self.scope.facts.turn}"
            self.record(
                Occurrence(evidence, interrupt is not None, list(self.turns)), interrupt, key="session"
            )

    def unjudged(self) -> str:
        if self.chars or not self.scope.facts.turn:
            return ""
        return f"{self.id} could not be judged: the transcript holds no thinking text."
