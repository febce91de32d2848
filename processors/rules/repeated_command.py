from dataclasses import dataclass

from debriefd.core.events import Call, Result
from debriefd.core.options import option
from debriefd.core.rows import remember
from debriefd.processors.base import Occurrence
from debriefd.processors.rules.base import Rule, RuleOptions
from debriefd.processors.shared.checks import is_polling
from debriefd.processors.shared.effects import changed_before_failing, only_asks
from debriefd.processors.shared.wording import quoted, turn_list


@dataclass(slots=True)
class _Runs:
    turns: list[int]
    same: list[int]
    """The last of them that had this output, with nothing changed in between."""
    output: str
    mark: int


class RepeatedCommand(Rule):
    id = "D-RED-02"
    name = "repeated command"
    severity = "INFO"
    why = "A command run again when nothing has changed gives the answer that the agent already has."
    trigger = "The same command, trimmed, twice or more within {window} turns."
    proof = (
        "It gave the same output; nothing that could change it ran and the user did not speak in between;"
        " it only looks or checks, or else it failed; and it is not polling or waiting."
    )
    suggestion = "Tell the agent to reuse the output of {subject} until something changes."

    @dataclass(frozen=True)
    class Options(RuleOptions):
        window: int = option(20, "The most turns between two runs.", least=1)

    def __init__(self) -> None:
        self.recent: dict[str, _Runs] = {}

    def on_result(self, result: Result, call: Call) -> None:
        changes = self.scope.changes
        if not call.shell or call.kind == "edit" or result.outcome not in ("ok", "failed"):
            return
        key = f"{call.digest} {self.scope.facts.cwd}"
        runs = self.recent.pop(key, None)
        if runs is None or call.turn - runs.turns[-1] > self.options.window:
            remember(self.recent, key, _Runs([call.turn], [call.turn], result.digest, changes.now), 40)
            return
        unchanged = runs.output == result.digest and not changes.since(runs.mark) and result.certain
        proven = unchanged and _adds_nothing(call, result)
        runs.turns = [*runs.turns[:49], call.turn]
        runs.same = [*runs.same[:49], call.turn] if proven else [call.turn]
        runs.output, runs.mark = result.digest, changes.now
        self.recent[key] = runs
        turns = runs.same if proven else runs.turns
        how = " with the same output" if proven else ""
        evidence = f"{quoted(call.text)} run {len(turns)} times{how}, in {turn_list(turns)}"
        occurrence = Occurrence(evidence, proven, turns, quoted(call.text))
        self.record(occurrence, result, key=f"{turns[0]} {call.digest} {proven}")


def _adds_nothing(call: Call, result: Result) -> bool:
    """`git reset --hard HEAD~1` does something new each time, whatever it prints."""
    refused = result.outcome == "failed" and not changed_before_failing(call, result)
    return (refused or only_asks(call)) and not is_polling(call, result)
