import re
from dataclasses import dataclass

from debriefd.core.events import Call, Notice, Reply, Result, UserMessage
from debriefd.core.options import option
from debriefd.processors.base import Occurrence, WholeTurn
from debriefd.processors.rules.base import Rule, RuleOptions
from debriefd.processors.shared.prose import Words, words_in
from debriefd.processors.shared.wording import quoted, turn_list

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

    @dataclass(frozen=True)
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
        self.record(Occurrence(evidence, proven, turns, subject), call, key=str(turns[0]), time=time)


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
