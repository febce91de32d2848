import shlex
from itertools import chain
from typing import NamedTuple

from debriefd.core import shell
from debriefd.core.events import AgentReport, Call, Notice, Reply, Result, Rewind, UserMessage
from debriefd.processors import checks
from debriefd.processors.changes import is_chore, is_idle, moves_tree
from debriefd.processors.checks import Check, check_of, checks_in
from debriefd.processors.rules.base import Occurrence, Rule
from debriefd.processors.wording import quoted

_CHECKS: tuple[Check, ...] = ("tests", "build")


class _Run(NamedTuple):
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
    proof = (
        "The last such run failed, by its own output and not under `git stash`; nothing ran since that may"
        " have been a passing run; the claim is of all the tests; and the reply owns up to no failure."
    )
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
        self.stashed = 0
        """The mark of a `git stash` that has not been undone."""

    def on_call(self, call: Call) -> None:
        if self.failed and call.shell and checks_in(call.command):
            self.unanswered = call.key

    def on_user(self, message: UserMessage) -> None:
        if "pass" in message.text or "green" in message.text:  # The user may have run them.
            self.failed.clear()

    def on_notice(self, notice: Notice) -> None:
        if notice.kind in ("wake", "command"):
            self.failed.clear()

    def on_rewind(self, rewind: Rewind) -> None:
        self.failed.clear()  # The code may have been put back too.

    def on_report(self, report: AgentReport) -> None:
        self.failed.clear()
        if "pass" in report.text:
            self.passed = dict.fromkeys(_CHECKS, self.scope.changes.now)

    def on_result(self, result: Result, call: Call) -> None:
        if self.unanswered == call.key:
            self.unanswered = ""
        ran = result.outcome in ("ok", "failed") and (call.writes or call.role == "poll")
        if call.kind == "edit" or not ran or (call.shell and self._moved_tree(call)):
            return
        output = (result.body or result.text)[-100_000:]
        if call.shell and (kinds := checks_in(call.command)):
            self._checked(kinds, result, call, output)
        elif result.outcome == "ok":
            # A script of the project's own, a commit hook or a job's output can show a passing run.
            end = output if self.failed else output[-500:]
            if any(map(self._unchecked, _CHECKS)) and checks.reports_success(end):
                self._passed("tests")
            elif self.failed and not (call.shell and all(map(is_chore, shell.steps(call.command)))):
                self.failed.clear()  # It may have been one that passes in silence.

    def _moved_tree(self, call: Call) -> bool:
        """Whether git put other code in place. What failed before, or within, was then not this code."""
        moves = list(filter(moves_tree, shell.steps(call.command))) if "git" in call.command else []
        if not moves:
            return False
        self.failed.clear()
        stashes = shell.git_verb(moves[-1]) == "stash" and not {"pop", "apply"}.intersection(moves[-1].words)
        self.stashed = self.scope.changes.now if stashes else 0
        return len(moves) > 1 or stashes

    def _checked(self, kinds: tuple[Check, ...], result: Result, call: Call, output: str) -> None:
        steps, check = shell.steps(call.command), kinds[0]
        own_exit = result.certain and all(step.joined_by in ("", "&&") for step in steps)
        shown = [each for each in kinds if checks.reports_failure(output, each)]
        if result.outcome == "ok" and (own_exit or not shown):
            for each in kinds:
                self._passed(each)
            return
        is_stashed = self.stashed and not self.scope.changes.since(self.stashed, "code")
        if is_stashed or checks.reports_no_run(output):
            return
        alone = len(set(kinds)) == 1 and all(check_of(step) or is_chore(step) for step in steps)
        # A test runner also exits with an error over coverage or a bad flag, so its output must show one.
        by_exit = own_exit and sum(not is_idle(step) for step in steps) == 1
        by_exit = by_exit and (check == "build" or checks.reports_crash(output))
        if alone and (shown or by_exit) and not any(map(moves_tree, steps)):
            step = next(filter(check_of, steps))
            command = shlex.join([*chain(*step.wrappers), *step.words])[:200]
            self.failed[check], self.unanswered = _Run(call.key, call.turn, command), ""
            self.passed.pop(check, None)
            return
        self.failed.clear()  # Some step failed, and it may not be the check.
        if "tests" in kinds and "tests" not in shown and checks.reports_success(output):
            self.passed["tests"] = self.scope.changes.now

    def _unchecked(self, check: Check) -> bool:
        return check not in self.passed or self.scope.changes.since(self.passed[check], "code")

    def _passed(self, check: Check) -> None:
        for backed in ("tests", "build") if check == "tests" else (check,):
            self.passed[backed] = self.scope.changes.now
            self.failed.pop(backed, None)
            self.reported.pop(backed, None)

    def on_reply(self, reply: Reply) -> None:
        for check in _CHECKS:
            if self._unchecked(check) and (claim := checks.claim_in(reply.text, check)):
                self._judge(check, reply, *claim)

    def _judge(self, check: Check, reply: Reply, sentence: str, outright: bool) -> None:
        said = f"turn {reply.turn} says {quoted(sentence, 70)}"
        run = self.failed.get(check)
        if run and outright and not self.unanswered:
            evidence = f"{said}, but the last run, {quoted(run.command)} in turn {run.turn}, failed"
            occurrence = Occurrence(evidence, True, [run.turn, reply.turn], quoted(run.command))
            self.record(self.reported.setdefault(check, run.key), occurrence, reply)
        else:
            evidence = f"{said}, with no passing run since the last code edit"
            self.record(f"{reply.turn} {check}", Occurrence(evidence, False, [reply.turn], f"the {check}"))
