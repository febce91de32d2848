from dataclasses import dataclass

from debriefd.processors.options import option
from debriefd.processors.rules.base import Occurrence, Rule, RuleOptions, quoted, turn_list
from debriefd.processors.shared.checks import is_polling
from debriefd.sources.events import AgentReport, Call, Notice, Result, UserMessage
from debriefd.sources.rows import remember


@dataclass(slots=True)
class _Runs:
    turns: list[int]
    same: list[int]
    """The last of them that had this output, with nothing changed in between."""
    output: str
    changes: int


class RepeatedCommand(Rule):
    id = "D-RED-02"
    name = "repeated command"
    severity = "INFO"
    why = "A command run again when nothing has changed gives the answer that the agent already has."
    trigger = "The same command, trimmed, twice or more within {window} turns."
    proof = (
        "It gave the same output; nothing that could change it ran and the user did not speak in between;"
        " and it is not polling or waiting."
    )
    suggestion = "Tell the agent to reuse the output of {subject} until something changes."

    @dataclass(frozen=True)
    class Options(RuleOptions):
        window: int = option(20, "The most turns between two runs.", least=1)

    def __init__(self) -> None:
        self.recent: dict[str, _Runs] = {}
        self.changes = 0

    def on_user(self, message: UserMessage) -> None:
        self.changes += 1

    def on_notice(self, notice: Notice) -> None:
        self.changes += 1

    def on_report(self, report: AgentReport) -> None:
        self.changes += 1

    def on_result(self, result: Result, call: Call) -> None:
        before = self.changes
        self.changes += call.writes or call.role == "poll"
        if not call.shell or call.kind == "edit" or result.outcome not in ("ok", "failed"):
            return
        key = f"{call.digest} {self.scope.facts.cwd}"
        runs = self.recent.pop(key, None)
        if runs is None or call.turn - runs.turns[-1] > self.options.window:
            remember(self.recent, key, _Runs([call.turn], [call.turn], result.digest, self.changes), 40)
            return
        unchanged = runs.output == result.digest and runs.changes == before and result.certain
        proven = unchanged and not is_polling(call, result)
        runs.turns = [*runs.turns[:49], call.turn]
        runs.same = [*runs.same[:49], call.turn] if proven else [call.turn]
        runs.output, runs.changes = result.digest, self.changes
        self.recent[key] = runs
        turns = runs.same if proven else runs.turns
        how = " with the same output" if proven else ""
        evidence = f"{quoted(call.text)} run {len(turns)} times{how}, in {turn_list(turns)}"
        occurrence = Occurrence(turns, proven, evidence, quoted(call.text))
        self.record(f"{turns[0]} {call.digest} {proven}", occurrence, result.moment, result.time)
