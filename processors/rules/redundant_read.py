from dataclasses import dataclass
from typing import NamedTuple

from debriefd.core.events import UNCHANGED, Call, Notice, Result, Rewind
from debriefd.core.options import option
from debriefd.core.rows import Table
from debriefd.core.text import digest
from debriefd.processors.base import Occurrence
from debriefd.processors.rules.base import Rule, RuleOptions
from debriefd.processors.shared.wording import turn_list

_REMEMBERED = 30


class _Read(NamedTuple):
    turn: int
    content: str
    line: int
    mark: int


class RedundantRead(Rule):
    id = "D-RED-01"
    name = "redundant read"
    severity = "WARN"
    why = "A file that has not changed is still in the context. Reading it again spends tokens on nothing."
    trigger = "One path is read {reads} or more times, with no edit or write to it in between."
    proof = (
        "The same content came back each time; no compaction or rewind took it from the context; the agent"
        " was not waiting for it to change; and it is not a `SKILL.md`, which some agents are told to open"
        " each time they use the skill."
    )
    suggestion = "Tell the agent to work from the copy of {subject} that it has already read."
    advice = "The file has not changed: use the copy that is already in your context."

    @dataclass(frozen=True)
    class Options(RuleOptions):
        reads: int = option(3, "Reads of one path.", least=2, most=_REMEMBERED)

    def __init__(self) -> None:
        self.cleared = -1
        """The mark up to which every read has left the context, or may have."""
        self.lost: list[tuple[int, int]] = []
        """The ranges of lines that have left it since."""

    def on_notice(self, notice: Notice) -> None:
        if notice.kind == "compaction":
            self.cleared, self.lost = self.scope.changes.now, []

    def on_rewind(self, rewind: Rewind) -> None:
        # A rewind that replaces the file uses its lines again, and may not say how far it went.
        if rewind.to_line and len(self.lost) < _REMEMBERED:
            self.lost.append((rewind.to_line, self.scope.changes.now))
        else:
            self.cleared, self.lost = self.scope.changes.now, []

    def _still_serves(self, read: _Read) -> bool:
        """After a wait or a wake-up, and until the user speaks, a read is a check on whether it changed."""
        woken = self.scope.changes.latest("outside", "wait", "job")
        watching = woken > max(read.mark, self.scope.changes.latest("user"))
        is_lost = read.mark <= self.cleared or any(
            read.line >= first and read.mark <= at for first, at in self.lost
        )
        return not watching and not is_lost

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
            content = earlier[-1].content if result.digest == UNCHANGED else result.digest
            this = _Read(call.turn, content, call.line, self.scope.changes.now)
            reads = [*earlier[1 - _REMEMBERED :], this]
            table.put(key, reads)
            if len(reads) < self.options.reads:
                continue
            same = [read for read in reads if read.content == content and self._still_serves(read)]
            proven = len(same) >= self.options.reads and result.size > 0 and not path.endswith("SKILL.md")
            turns = [read.turn for read in (same if proven else reads)]
            how = "the same content each time" if proven else "no edit in between"
            evidence = f"{self.short(path)} read {len(turns)} times with {how}, in {turn_list(turns)}"
            occurrence = Occurrence(evidence, proven, turns, self.short(path))
            self.record(occurrence, result, key=f"{key} {proven}")
