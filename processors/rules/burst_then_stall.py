from dataclasses import dataclass

from debriefd.core.events import Event, Notice, UserMessage
from debriefd.core.options import option
from debriefd.processors.base import Occurrence, WholeTurn
from debriefd.processors.rules.base import Rule, RuleOptions
from debriefd.processors.shared.wording import turn_list


class BurstThenStall(Rule):
    id = "D-LOOP-02"
    name = "burst, then stall"
    severity = "INFO"
    why = "An agent that gathers a lot at once and then only talks has often lost the thread."
    trigger = "A turn with {calls} or more calls, then one with none, then {stall} or more with none."
    proof = "The user did not speak in between, and no background job woke the agent."
    suggestion = "Ask the agent to sum up what the calls of {subject} found, and to name its next action."

    @dataclass(frozen=True)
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
            self.record(occurrence, Event(turn.key, turn.time, 0, None), key=str(start))
