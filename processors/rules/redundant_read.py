from dataclasses import dataclass

from debriefd.processors.detector import Occurrence
from debriefd.processors.options import option
from debriefd.processors.rules.base import Rule, RuleOptions
from debriefd.processors.shared.wording import turn_list
from debriefd.sources.events import UNCHANGED, Call, Result
from debriefd.sources.rows import Table
from debriefd.sources.text import digest

_REMEMBERED = 30
_Read = tuple[int, str, int]
"""Its turn, its content's digest, and its mark."""


class RedundantRead(Rule):
    id = "D-RED-01"
    name = "redundant read"
    severity = "WARN"
    why = "A file that has not changed is still in the context. Reading it again spends tokens on nothing."
    trigger = "One path is read {reads} or more times, with no edit or write to it in between."
    proof = (
        "The same content came back each time, with no compaction in between; and it is not a `SKILL.md`,"
        " which some agents are told to open each time they use the skill."
    )
    suggestion = "Tell the agent to work from the copy of {subject} that it has already read."
    advice = "The file has not changed: use the copy that is already in your context."

    @dataclass(frozen=True)
    class Options(RuleOptions):
        reads: int = option(3, "Reads of one path.", least=2, most=_REMEMBERED)

    def on_result(self, result: Result, call: Call) -> None:
        if result.outcome != "ok" or call.role or (call.kind != "read" and call.kind != "edit"):
            return
        table: Table[list[_Read]] = self.scope.rows["reads"]
        for path in call.targets:
            key = digest(path)
            if call.kind == "edit":
                table.remove(key)
                continue
            earlier = table.get(key) or []
            if result.digest == UNCHANGED and not earlier:
                continue
            this = (
                call.turn,
                earlier[-1][1] if result.digest == UNCHANGED else result.digest,
                self.scope.changes.now,
            )
            reads = [*earlier[1 - _REMEMBERED :], this]
            table.put(key, reads)
            if len(reads) < self.options.reads:
                continue
            same = [
                read
                for read in reads
                if read[1] == this[1] and not self.scope.changes.since(read[2], "context")
            ]
            proven = len(same) >= self.options.reads and result.size > 0 and not path.endswith("SKILL.md")
            turns = [read[0] for read in (same if proven else reads)]
            how = "the same content each time" if proven else "no edit in between"
            evidence = f"{self.short(path)} read {len(turns)} times with {how}, in {turn_list(turns)}"
            occurrence = Occurrence(evidence, proven, turns, self.short(path))
            self.record(occurrence, result, key=f"{key} {proven}")
