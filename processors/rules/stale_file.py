from debriefd.core.events import Call, Result
from debriefd.core.options import option
from debriefd.core.rows import Table
from debriefd.core.text import digest
from debriefd.processors.rules.base import Occurrence, Rule, RuleOptions


class StaleFile(Rule):
    id = "D-PATH-01"
    name = "stale file"
    severity = "INFO"
    why = "Going back to a file long after editing it can mean that the agent has lost track of its change."
    trigger = "A path is read, edited, and read again more than {turns} turns later with no edit in between."
    proof = "None: this is always a hypothesis."
    suggestion = "Check that the later work on {subject} agrees with the earlier edit."

    class Options(RuleOptions):
        turns: int = option(15, "Turns between the edit and the read.", least=1)

    def on_result(self, result: Result, call: Call) -> None:
        if result.outcome != "ok" or (call.kind != "read" and call.kind != "edit"):
            return
        # For each path that was read: the turn of an edit since, or 0.
        table: Table[int] = self.scope.rows["edits"]
        for path in call.targets:
            key = digest(path)
            edited = table.get(key)
            if call.kind == "edit":
                if edited is not None:
                    table.put(key, call.turn)
            elif edited is None:
                table.put(key, 0)
            elif edited and call.turn > edited + self.options.turns:
                table.put(key, 0)
                evidence = f"{self.short(path)} edited in turn {edited} and read again in turn {call.turn}"
                found = Occurrence(evidence, False, [edited, call.turn], self.short(path))
                self.record(f"{key} {edited}", found)
