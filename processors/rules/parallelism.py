"""Work that was done one piece after another, and could have been done at once."""

import re
from dataclasses import dataclass
from zlib import crc32

from debriefd.core.events import AgentReport, Call, Notice, Reply, Result, UserMessage
from debriefd.core.options import option
from debriefd.core.text import full_length
from debriefd.processors.base import WholeTurn
from debriefd.processors.prose import Words, covers, paths_in, words_in
from debriefd.processors.rules.base import Occurrence, Rule, RuleOptions
from debriefd.processors.wording import quoted, turn_list

_LONGEST = 12
# More than "Now the tests:", so the agent is acting on what it has just read.
_REASONS = re.compile(r"[.!?]\s|`")
# Files whose name says nothing: code refers to them by their folder.
_NAMELESS = frozenset({"index", "__init__", "mod", "main", "lib", "page", "route", "layout"})


@dataclass(slots=True)
class _Step:
    turn: int
    target: str
    shown: str
    output: Words | None = None
    """None unless it was a read that succeeded."""


class MissedParallelism(Rule):
    id = "D-PAR-01"
    name = "missed parallelism"
    severity = "WARN"
    urgent = False
    why = "Each turn is a round trip to the model. Reads that do not depend on each other fit in one."
    trigger = (
        "{turns} or more turns in a row, each with exactly one call, of the same tool, on different targets."
    )
    proof = (
        "They only read files; none failed; the user did not speak in between; no later file is named in"
        " an earlier one's result; and the agent drew no conclusion between them."
    )
    suggestion = "Ask for independent reads in one response: the {subject} could have been read together."
    advice = "When you know that you need several files, read them in one response."

    class Options(RuleOptions):
        turns: int = option(3, "Single-call turns in a row.", least=2, most=_LONGEST)

    def __init__(self) -> None:
        self.tool = ""
        self.steps: list[_Step] = []
        self.independent = 0
        """How many of the last steps might have been made together."""
        self.read: tuple[str, Words] | None = None
        self.reasoned_in = 0
        self.last: dict[bool, tuple[list[int], list[str]]] = {}
        """The turns and first targets of the last occurrence, proven and not: an overlap extends it."""

    def on_user(self, message: UserMessage) -> None:
        self.independent, self.read = 0, None

    def on_notice(self, notice: Notice) -> None:
        if notice.kind != "instructions":
            self.independent, self.read = 0, None

    def on_reply(self, reply: Reply) -> None:
        if self.independent and (len(reply.text) > 200 or _REASONS.search(reply.text.strip())):
            self.reasoned_in = reply.turn

    def on_result(self, result: Result, call: Call) -> None:
        if call.kind == "read" and result.outcome == "ok" and call.targets and not call.role:
            self.read = (call.key, Words(result.body))

    def on_whole_turn(self, turn: WholeTurn) -> None:
        read, self.read = self.read, None
        if len(turn.calls) != 1 or turn.calls[0].kind in ("todo", "agent") or turn.calls[0].role:
            self.steps = []
            return
        call = turn.calls[0]
        on_file = call.kind in ("read", "edit") and call.targets
        target = call.targets[0] if on_file else call.digest
        if call.tool != self.tool:
            self.tool, self.steps = call.tool, []
        del self.steps[: 1 - _LONGEST]
        for index, step in enumerate(self.steps):
            if step.target == target:
                del self.steps[: index + 1]
                break
        output = read[1] if read and read[0] == call.key else None
        self.steps.append(_Step(turn.number, target, target if on_file else call.text[:200], output))
        if self.reasoned_in == turn.number:
            self.independent = 0
        self.independent = min(self.independent + 1, len(self.steps)) if output is not None else 0
        if len(self.steps) >= self.options.turns:
            self._judge(call, turn.time)

    def _judge(self, call: Call, time: str) -> None:
        least = self.options.turns
        while self.independent >= least and _any_follows(self.steps[-self.independent :]):
            self.independent -= 1
        proven = self.independent >= least
        steps = self.steps[-self.independent :] if proven else self.steps
        turns = [step.turn for step in steps]
        show = self.short if call.kind in ("read", "edit") else lambda text: quoted(text, 40)
        names = [show(step.shown) for step in steps[:3]]
        earlier, first_names = self.last.get(proven, ([], []))
        if turns[0] in earlier and len(earlier) < 100:
            turns, names = sorted({*earlier, *turns}), first_names
        self.last[proven] = (turns, names)
        shown = ", ".join(names) + (f" and {len(turns) - 3} more" if len(turns) > 3 else "")
        evidence = f"{len(turns)} {self.tool} calls, one a turn, in {turn_list(turns)}: {shown}"
        subject = f"{len(turns)} files of {turn_list(turns)}"
        self.record(str(turns[0]), Occurrence(evidence, proven, turns, subject), call, time)


def _any_follows(steps: list[_Step]) -> bool:
    """Whether a step's file is named in an earlier step's output."""
    names = [_name(step.target) for step in steps]
    return any(
        earlier.output is None or all(word in earlier.output for word in name)
        for index, earlier in enumerate(steps)
        for name in names[index + 1 :]
    )


def _name(path: str) -> set[str]:
    *folders, file = re.split(r"[/\\]", path)
    stem = file.lstrip(".").partition(".")[0]
    return words_in(folders[-1] if stem in _NAMELESS and folders else stem)


_TERM = re.compile(r"\w{4,}")
_REFERS_BACK = re.compile(r"(?i)\b(?:previous|earlier|just|already|findings|now that|based on|found that)\b")


@dataclass(slots=True)
class _Delegation:
    key: str
    turn: int
    paths: tuple[str, ...]
    asked: set[int]
    learnt: set[int] | None = None
    """The report's terms that its prompt lacked; None until the whole report is in."""
    earlier: tuple[int, str] | None = None
    """The turn and a path of the delegation that this one need not have waited for."""


class MissedFanOut(Rule):
    id = "D-PAR-02"
    name = "missed fan-out"
    severity = "WARN"
    urgent = False
    why = "Sub-agents that work on separate parts of a tree can run at the same time."
    trigger = (
        "Two sub-agent calls in different turns within {window} turns, whose prompts name disjoint paths."
    )
    proof = (
        "Each was waited for; nothing was changed and the user did not speak in between; and the later"
        " prompt takes nothing from the earlier report."
    )
    suggestion = "Start sub-agents that cover separate paths ({subject}) in one response."
    advice = "Start sub-agents with independent tasks in one response."

    class Options(RuleOptions):
        window: int = option(10, "The most turns between the two calls.", least=1)

    def __init__(self) -> None:
        self.last: _Delegation | None = None
        self.undisturbed = False

    def on_user(self, message: UserMessage) -> None:
        self.undisturbed = False

    def on_notice(self, notice: Notice) -> None:
        self.undisturbed &= notice.kind == "instructions"

    def on_call(self, call: Call) -> None:
        if call.kind != "agent":
            self.undisturbed &= not call.writes
            return
        before = self.last
        paths = paths_in(call.text, self.scope.facts.cwd)
        this = self.last = _Delegation(call.key, call.turn, paths, _terms(call.text) if paths else set())
        if before and 0 < call.turn - before.turn <= self.options.window and _disjoint(before, this):
            self._record(before.turn, before.paths[0], this)
            whole = full_length(call.text) == len(call.text) and not _REFERS_BACK.search(call.text)
            if self.undisturbed and whole and before.learnt is not None and not before.learnt & this.asked:
                this.earlier = (before.turn, before.paths[0])
        self.undisturbed = not (before and before.turn == call.turn)

    def on_result(self, result: Result, call: Call) -> None:
        last = self.last
        if last and last.key == call.key and result.outcome == "ok" and not result.background:
            if result.body is not None and last.paths:
                last.learnt = _terms(result.body) - last.asked
            if last.earlier:
                self._record(*last.earlier, last, result)

    def on_report(self, report: AgentReport) -> None:
        """The bare report, where all of it is here, is a better guide than the wrapped result."""
        last = self.last
        waited = last and last.key == report.key and last.learnt is not None
        if last and waited and full_length(report.text) == len(report.text):
            last.learnt = _terms(report.text) - last.asked

    def _record(self, turn: int, path: str, later: _Delegation, proof: Result | None = None) -> None:
        turns = [turn, later.turn]
        subject = f"{quoted(path)} and {quoted(later.paths[0])}"
        evidence = f"sub-agents for {subject} ran one after the other, in {turn_list(turns)}"
        self.record(later.key, Occurrence(evidence, proof is not None, turns, subject), proof)


def _disjoint(one: _Delegation, other: _Delegation) -> bool:
    overlap = any(covers(a, b) or covers(b, a) for a in one.paths for b in other.paths)
    return bool(one.paths and other.paths) and not overlap


def _terms(text: str) -> set[int]:
    """Words that are particular enough to have been carried over: identifiers, numbers and long ones."""
    terms = set(_TERM.findall(text[:20_000]))
    particular = (term for term in terms if len(term) > 8 or not (term.isalpha() and term[1:].islower()))
    return {crc32(term.lower().encode()) for term in particular}
