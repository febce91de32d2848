from dataclasses import replace

from debriefd.core import shell
from debriefd.core.events import Call, Result
from debriefd.core.options import option
from debriefd.core.rows import remember
from debriefd.processors.changes import edits
from debriefd.processors.checks import checks_in, is_polling
from debriefd.processors.rules.base import Occurrence, Rule, RuleOptions
from debriefd.processors.wording import turn_list


class ErrorRate(Rule):
    id = "D-ERR-01"
    name = "error rate"
    severity = "WARN"
    why = "When many calls fail, the agent is usually wrong about a path, a tool or a flag."
    trigger = "Over {percent}% of results failed, or match `error|failed` in any case."
    proof = (
        "Over {percent}% of at least {results} results really failed. Rejections, cancellations, searches"
        " that found nothing, polls, and a check that fails after an edit are not failures."
    )
    suggestion = "Find what the failures share, starting with {subject}, and put the fix in the instructions."
    advice = "Check your assumptions about paths, tools and flags before the next call."

    class Options(RuleOptions):
        percent: int = option(20, "The share of results.", least=1, most=100)
        results: int = option(10, "The fewest results that can prove it.", least=1)

    def __init__(self) -> None:
        self.results = self.suspect = self.failed = self.uncertain = 0
        self.all_failed = 0
        """With the expected ones, as the report counts them."""
        self.turns: list[int] = []
        self.examples: list[str] = []
        self.varied = False
        self.last_run = 0
        """The mark of the last command that may have changed something."""
        self.last_command = self.last_failure = ""
        self.failed_at: dict[str, int] = {}
        """The mark of each recent failure, by its call's digest."""
        self.alerted: Occurrence | None = None

    def on_result(self, result: Result, call: Call) -> None:
        self.results += 1
        self.uncertain += call.shell and not result.certain and not result.background
        failed = result.outcome == "failed"
        self.suspect += failed or result.mentions_error
        if failed and not self._expected(call, result):
            self.failed += 1
            self.varied |= self.last_failure not in ("", call.digest)
            self.last_failure = call.digest
            if len(self.turns) < 200:
                self.turns.append(call.turn)
            example = self.short(call.text) if call.text else call.tool
            if len(self.examples) < 3 and example not in self.examples:
                self.examples.append(example)
        if failed:
            self.all_failed += 1
            remember(self.failed_at, call.digest, self.scope.changes.now, 20)
        if call.kind == "shell" and call.writes:
            self.last_run, self.last_command = self.scope.changes.now, call.command
        # One call failing over and over is D-STUCK-01's news, and one alarm is enough.
        if self.alerted is None and self.varied and self._is_proven():
            self.alerted = self._failures()
            self.alert(self.alerted, result)

    def _expected(self, call: Call, result: Result) -> bool:
        changes, before = self.scope.changes, self.failed_at.get(call.digest)
        if is_polling(call, result) or (before and changes.since(before, "outside", "wait")):
            return True
        if not call.shell or not (call.command == self.last_command or checks_in(call.command)):
            return False
        steps = (*shell.steps(self.last_command), *shell.steps(call.command))
        return changes.since(self.last_run, "edit") or any(map(edits, steps))

    def _over(self, count: int) -> bool:
        return bool(count * 100 > self.results * self.options.percent)

    def _is_proven(self) -> bool:
        return self.results >= self.options.results and self._over(self.failed)

    def _failures(self) -> Occurrence:
        evidence = f"{self.all_failed} of {self.results} calls failed"
        evidence += f", {self.failed} of them unexpectedly" * (self.failed < self.all_failed)
        evidence += f" ({self.failed / self.results:.0%}), in {turn_list(self.turns)}: "
        evidence += ", ".join(self.examples)
        return Occurrence(evidence, self._is_proven(), list(self.turns), self.examples[0])

    def on_idle(self) -> None:
        """A rate is the whole session's, so unlike other proofs it can lapse."""
        if self._over(self.failed):
            self.record("rate", self._failures())
        elif self.alerted:
            evidence = f"{self.alerted.evidence}; by the end it was {self.all_failed} of {self.results}"
            self.record("rate", replace(self.alerted, evidence=evidence, proven=False))
        elif self._over(self.suspect):
            evidence = f"{self.suspect} of {self.results} results failed or mention an error"
            evidence += f"; {self.all_failed} really failed"
            subject = self.examples[0] if self.examples else "the results that mention one"
            self.record("rate", Occurrence(evidence, False, self.turns, subject))

    def unjudged(self) -> str:
        if not self.uncertain:
            return ""
        return (
            f"{self.id}, D-STUCK-01 and D-CLAIM-01 could not be fully judged: the transcript has no exit code"
            f" for {self.uncertain} command{'s' * (self.uncertain != 1)}."
        )
