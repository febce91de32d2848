"""Asking again for an answer that the agent already has."""

from dataclasses import dataclass
from typing import NamedTuple

from debriefd.core.events import UNCHANGED, Call, Notice, Result, Rewind
from debriefd.core.options import option
from debriefd.core.rows import Table, remember
from debriefd.core.text import digest
from debriefd.processors.changes import changed_before_failing, only_asks
from debriefd.processors.checks import is_polling
from debriefd.processors.rules.base import Occurrence, Rule, RuleOptions
from debriefd.processors.wording import quoted, turn_list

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
            self.record(f"{key} {proven}", occurrence, result)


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
        self.record(f"{turns[0]} {call.digest} {proven}", occurrence, result)


def _adds_nothing(call: Call, result: Result) -> bool:
    """`git reset --hard HEAD~1` does something new each time, whatever it prints."""
    refused = result.outcome == "failed" and not changed_before_failing(call, result)
    return (refused or only_asks(call)) and not is_polling(call, result)
