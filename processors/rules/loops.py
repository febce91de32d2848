"""An agent that thinks or talks, and does not act."""

from debriefd.core.events import Call, Event, Notice, Thinking, UserMessage
from debriefd.core.options import option
from debriefd.processors.base import WholeTurn
from debriefd.processors.rules.base import Occurrence, Rule, RuleOptions
from debriefd.processors.wording import turn_list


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
            self.record("session", Occurrence(evidence, interrupt is not None, list(self.turns)), interrupt)

    def unjudged(self) -> str:
        if self.chars or not self.scope.facts.turn:
            return ""
        return f"{self.id} could not be judged: the transcript holds no thinking text."


class BurstThenStall(Rule):
    id = "D-LOOP-02"
    name = "burst, then stall"
    severity = "INFO"
    why = "An agent that gathers a lot at once and then only talks has often lost the thread."
    trigger = "A turn with {calls} or more calls, then one with none, then {stall} or more with none."
    proof = "The user did not speak in between, and no background job woke the agent."
    suggestion = "Ask the agent to sum up what the calls of {subject} found, and to name its next action."

    class Options(RuleOptions):
        calls: int = option(5, "Calls in the burst.", least=1, most=100)
        stall: int = option(3, "Further turns without a call.", least=1)

    def __init__(self) -> None:
        self.burst: tuple[int, int] | None = None
        self.prompted = False

    def on_user(self, message: UserMessage) -> None:
        self.prompted = True

    def on_notice(self, notice: Notice) -> None:
        self.prompted |= notice.kind in ("wake", "command", "interrupt", "api-error")

    def on_whole_turn(self, turn: WholeTurn) -> None:
        if turn.calls:
            self.burst = (turn.number, len(turn.calls)) if len(turn.calls) >= self.options.calls else None
            self.prompted = False
        elif self.burst and self.options.stall < turn.number - self.burst[0] <= self.options.stall + 50:
            start, calls = self.burst
            turns = list(range(start, turn.number + 1))
            evidence = f"{calls} calls in turn {start}, then none in {turn_list(turns[1:])}"
            occurrence = Occurrence(evidence, not self.prompted, turns, f"turn {start}")
            self.record(str(start), occurrence, Event(turn.key, turn.time, 0, None))
