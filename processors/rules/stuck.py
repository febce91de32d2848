from dataclasses import dataclass

from debriefd.core import shell
from debriefd.core.events import Call, Result
from debriefd.core.options import option
from debriefd.core.rows import remember
from debriefd.processors.changes import Change, changed_before_failing, edits
from debriefd.processors.checks import is_polling
from debriefd.processors.rules.base import Occurrence, Rule, RuleOptions
from debriefd.processors.wording import quoted, turn_list

_REMEMBERED = 50
_AIDS: tuple[Change, ...] = ("user", "outside", "edit", "run", "wait")


@dataclass(slots=True)
class _Failure:
    key: str
    turn: int
    mark: int
    unaided: int
    """How many failures of its series, ending with it, had no help or change between them."""


class Stuck(Rule):
    id = "D-STUCK-01"
    name = "stuck"
    severity = "WARN"
    interrupts = True
    repeats = True
    why = "An agent that keeps failing seldom finds its own way out, and each try fills its context."
    trigger = "{in_a_row} failed calls in a row, or one call failing the same way {same} times."
    proof = (
        "The user did not speak and nothing was changed in between, not even by a call that then failed, as"
        " `sed -i … && pytest` can; it is not polling or a scheduled check; and the agent had seen the"
        " failures (they are not one response's calls)."
    )
    suggestion = "Tell the agent why {subject} fails or what to try instead, now or in its instructions."
    advice = "Do not retry. Read the error, find its cause and change your approach, or ask the user."

    class Options(RuleOptions):
        in_a_row: int = option(4, "Failed calls in a row.", least=2, most=_REMEMBERED)
        same: int = option(3, "Identical failures of one call.", least=2, most=_REMEMBERED)

    def __init__(self) -> None:
        self.row: list[_Failure] = []
        self.by_call: dict[str, tuple[str, list[_Failure]]] = {}
        self.reported = ""
        """The proven occurrence that the session has not yet recovered from."""

    def on_result(self, result: Result, call: Call) -> None:
        if result.outcome == "ok":
            # Checking on a slow command, or ticking off a list, is neither progress nor a change.
            if call.kind != "todo" and (call.shell or call.role != "poll"):
                self.row, self.reported = [], ""
                self.by_call.pop(call.digest, None)
            return
        if result.outcome != "failed":
            return
        polling = is_polling(call, result)
        output, repeats = self.by_call.pop(call.digest, ("", []))
        # The same output again shows that an unknown step did not help. An edit still may have.
        editing = call.shell and any(map(edits, shell.steps(call.command)))
        repeats = self._extended(repeats if output == result.digest else [], call, polling or editing)
        remember(self.by_call, call.digest, (result.digest, repeats), 30)
        self.row = self._extended(self.row, call, polling or changed_before_failing(call, result))

        subject = self.short(call.text) if call.text else call.tool
        error = quoted(_gist(result.text))
        same = f"{subject} failed the same way {{count}} times, in {{turns}}: {error}"
        row = f"{{count}} calls failed in a row, in {{turns}}; the last, {subject}, with {error}"
        if not self._judge(repeats, self.options.same, same, subject, result):
            self._judge(self.row, self.options.in_a_row, row, subject, result)

    def _extended(self, series: list[_Failure], call: Call, excused: bool) -> list[_Failure]:
        changes = self.scope.changes
        carried = series[-1].unaided if series and not changes.since(series[-1].mark, *_AIDS) else 0
        failure = _Failure(call.key, call.turn, changes.now, 1 if excused else carried + 1)
        return [*series[: _REMEMBERED - 1], failure]

    def _judge(self, failures: list[_Failure], least: int, form: str, subject: str, at: Result) -> bool:
        if len(failures) < least:
            return False
        unaided = failures[-failures[-1].unaided :]
        proven = len(unaided) >= least and len({failure.turn for failure in unaided}) >= min(least, 3)
        shown = unaided if proven else failures
        turns = [failure.turn for failure in shown]
        evidence = form.replace("{count}", str(len(shown)), 1).replace("{turns}", turn_list(turns), 1)
        key = shown[0].key
        if proven:
            key = self.reported = self.reported or key
        self.record(key, Occurrence(evidence, proven, turns, subject), at)
        return proven


def _gist(output: str) -> str:
    """The line of a failure that says most."""
    lines = [line for line in output.replace("tool_use_error>", ">").split("\n") if line.strip()]
    lines = [line.strip("</> ") for line in lines if not line.startswith("Exit code")] or lines
    return next((line for line in lines if "error" in line.lower()), lines[0] if lines else "no output")
