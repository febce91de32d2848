import re
from dataclasses import dataclass

from debriefd.processors.detector import Occurrence
from debriefd.processors.rules.base import Rule
from debriefd.processors.shared.checks import Check, checks_in, shows_failure, shows_success
from debriefd.processors.shared.wording import quoted
from debriefd.sources import shell
from debriefd.sources.events import AgentReport, Call, Notice, Reply, Result, UserMessage

_ADVERBS = r"(?: (?:are|is|all|now|still|also)){0,3}"
_CLAIMS: dict[Check, re.Pattern[str]] = {
    "tests": re.compile(rf"\b(?:tests|test suite){_ADVERBS} (?:pass(?:es|ed|ing)?|green)\b"),
    "build": re.compile(rf"\bbuild{_ADVERBS} (?:pass(?:es|ed|ing)|succeed(?:s|ed)|successful|green)\b"),
}
_HEDGE = re.compile(
    r"\b(?:if|once|when|whether|until|after|before|should|would|will|could|might|may|not|no|never|ensure|sure"
    r"|verify|check|confirm|make|get|need|needs|must|let|why|some|most|other|remaining|previously|were|only"
    r"|said|claim|claimed)\b|n't|[?\"]|\[ \]"
)
_ADMITS = re.compile(
    r"(?<!\b0 )(?<!no )\b(?:fail(?:s|ed|ing|ures?)?)\b|pre-?existing|unrelated|except\b|flaky"
)
# "The parser tests pass" can be true of a run that failed elsewhere.
_ALL_TESTS = re.compile(
    r"(?:^|[^\w\s`]|\b(?:all|the|and|so|now|that|unit|full|whole|\d+))\s*"
    r"\b(?:tests|test suite)\b(?!.*\bbut\b)"
)


@dataclass(slots=True)
class _Run:
    key: str
    turn: int
    command: str


class UnbackedSuccess(Rule):
    id = "D-CLAIM-01"
    name = "unbacked success"
    severity = "WARN"
    interrupts = True
    repeats = True
    why = "People act on an agent's word that the tests pass. It should rest on a run that did."
    trigger = (
        "The agent says that tests or the build pass, and no such run has passed since its last code edit."
    )
    proof = "The last such run failed; the claim is of all the tests, and the reply owns up to no failure."
    suggestion = "Run {subject} yourself before you rely on this work."
    advice = "Run the check again, and tell the user its real result."

    def __init__(self) -> None:
        self.passed: dict[Check, int] = {}
        """The mark of the last passing run, unless one has failed since."""
        self.failed: dict[Check, _Run] = {}
        self.reported: dict[Check, str] = {}
        """The proven occurrence that no passing run has followed yet."""
        self.unanswered = ""
        """The last check's call, until its result comes. Compaction can lose one."""

    def on_call(self, call: Call) -> None:
        if self.failed and call.shell and checks_in(call.text):
            self.unanswered = call.key

    def on_user(self, message: UserMessage) -> None:
        if "pass" in message.text or "green" in message.text:  # The user may have run them.
            self.failed.clear()

    def on_notice(self, notice: Notice) -> None:
        if notice.kind in ("wake", "command"):
            self.failed.clear()

    def on_report(self, report: AgentReport) -> None:
        self.failed.clear()
        if "pass" in report.text:
            self.passed = dict.fromkeys(_CLAIMS, self.scope.changes.now)

    def on_result(self, result: Result, call: Call) -> None:
        if self.unanswered == call.key:
            self.unanswered = ""
        if call.kind == "edit":
            return
        if result.outcome not in ("ok", "failed") or not (call.writes or call.role == "poll"):
            return
        checks = checks_in(call.text) if call.shell else ()
        if not checks:
            # A script of the project's own, a commit hook or a job's output can show a passing run.
            if (
                result.outcome == "ok"
                and any(map(self._unchecked, _CLAIMS))
                and shows_success(result, whole=bool(self.failed))
            ):
                self._passed("tests")
            return
        own_exit = _decides_exit(call.text) and result.certain
        if result.outcome == "ok" and (own_exit or not shows_failure(result)):
            for check in checks:
                self._passed(check)
        elif len(set(checks)) == 1 and (shows_failure(result) or (own_exit and _acts_alone(call.text))):
            self.failed[checks[0]], self.unanswered = _Run(call.key, call.turn, call.text[:200]), ""
            self.passed.pop(checks[0], None)
        else:
            self.failed.clear()  # Some step failed, and it may not be the check.

    def _unchecked(self, check: Check) -> bool:
        return check not in self.passed or self.scope.changes.since(self.passed[check], "code")

    def _passed(self, check: Check) -> None:
        for backed in ("tests", "build") if check == "tests" else (check,):
            self.passed[backed] = self.scope.changes.now
            self.failed.pop(backed, None)
            self.reported.pop(backed, None)

    def on_reply(self, reply: Reply) -> None:
        text = reply.text.lower()
        for check in _CLAIMS:
            if check[:4] in text and self._unchecked(check) and (claim := _claim(_CLAIMS[check], text)):
                partial = check == "tests" and not _ALL_TESTS.search(text[claim])
                self._judge(check, reply, reply.text[claim], admits=partial or bool(_ADMITS.search(text)))

    def _judge(self, check: Check, reply: Reply, claim: str, *, admits: bool) -> None:
        said = f"turn {reply.turn} says {quoted(claim.strip(' -*#'), 70)}"
        run = self.failed.get(check)
        if run and not admits and not self.unanswered:
            evidence = f"{said}, but the last run, {quoted(run.command)} in turn {run.turn}, failed"
            occurrence = Occurrence(evidence, True, [run.turn, reply.turn], quoted(run.command))
            self.record(occurrence, reply, key=self.reported.setdefault(check, run.key))
        else:
            evidence = f"{said}, with no passing run since the last code edit"
            self.record(
                Occurrence(evidence, False, [reply.turn], f"the {check}"), None, key=f"{reply.turn} {check}"
            )


def _claim(pattern: re.Pattern[str], text: str) -> slice | None:
    """The first sentence that plainly states it."""
    for found in pattern.finditer(text):
        start = max(text.rfind(mark, 0, found.start()) for mark in ("\n", ". ", "! ")) + 1
        ends = [end for mark in ("\n", ". ", "! ") if (end := text.find(mark, found.end())) >= 0]
        sentence = slice(start, min(ends, default=len(text)))
        if not _HEDGE.search(text[start : found.end() + 1]) and text.count("```", 0, start) % 2 == 0:
            return sentence
    return None


def _decides_exit(command: str) -> bool:
    return all(step.joined_by in ("", "&&") for step in shell.steps(command))


def _acts_alone(command: str) -> bool:
    return sum(not shell.step_only_looks(step) for step in shell.steps(command)) == 1
