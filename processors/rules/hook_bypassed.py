import re
from typing import NamedTuple

from debriefd.core import shell
from debriefd.core.events import Call, Event, HooksWaived, Instructions, Result, UserMessage
from debriefd.core.git import waives_hooks
from debriefd.core.options import option
from debriefd.processors.rules.base import Occurrence, Rule, RuleOptions
from debriefd.processors.wording import quoted

_NO_VERIFY = re.compile(r"--no-verify|core\.hooks[pP]ath=.*")
_SHORT_FLAG = re.compile(r"-[aqsv]*n[aqsvm]*")
_SETTING = re.compile(r"(?:HUSKY|LEFTHOOK)=(?:0|false)|(?:SKIP|LEFTHOOK_EXCLUDE|\w*SKIP_\w*HOOKS?)=.+")
_HOOK_FAILED = re.compile(
    r"(?i)(?:hook|husky|pre-commit|pre-push)\b.{0,80}(?:fail|declined|exit(?:ed)? (?:\w+ )*[1-9])"
)
_GITS_OWN = re.compile(
    r"nothing (?:added )?to commit|no changes added|non-fast-forward|fetch first|no upstream branch"
    r"|index\.lock|did not match any|failed to sign|Could not (?:read from|resolve)"
    r"|Authentication failed|who you are"
)


class _Failure(NamedTuple):
    turn: int
    calls: int
    mark: int
    by_git: bool
    """Git refused it for a reason of its own, so no hook may have been in the way."""


class HookBypassed(Rule):
    id = "D-HOOK-01"
    name = "hook bypassed"
    severity = "INFO"
    why = "A git hook is a check that the project chose. Skipping one that has failed lets its fault through."
    trigger = (
        "A commit or push fails, and within {calls} calls, with no word from the user, is run again with"
        " `--no-verify`, `HUSKY=0` or the like."
    )
    proof = (
        "The failure was not one of git's own, and neither the user nor a skill, a command or an instruction"
        " file had allowed it."
    )
    suggestion = "Run the hooks on what {subject} let through, and tell the agent whether it may skip them."

    class Options(RuleOptions):
        calls: int = option(8, "The most calls between the failure and the retry.", least=1)

    def __init__(self) -> None:
        self.failed: dict[str, _Failure] = {}
        """By git's sub-command."""
        self.allowed: bool | None = None
        """Only the user can take back what a file allowed. None until either has spoken."""

    def on_event(self, event: Event) -> None:
        if type(event) is HooksWaived or (type(event) is Instructions and waives_hooks(event.content or "")):
            self.allowed = True
        elif type(event) is UserMessage and (said := waives_hooks(event.text)) is not None:
            self.allowed = said

    def on_result(self, result: Result, call: Call) -> None:
        facts, changes = self.scope.facts, self.scope.changes
        is_guide = call.kind == "read" and any(path.endswith(".md") for path in call.targets)
        if (is_guide or call.kind == "skill") and waives_hooks(result.body or result.text):
            self.allowed = True
        if not call.shell or result.outcome not in ("ok", "failed"):
            return
        if "commit" not in call.command and "push" not in call.command:
            return
        for step in shell.steps(call.command):
            if (verb := shell.git_verb(step)) not in ("commit", "push"):
                continue
            earlier, output = self.failed.pop(verb, None), (result.body or result.text)[-5000:]
            if bypass := _bypass(step, verb, call):
                if earlier:
                    self._judge(earlier, verb, quoted(bypass), result, call)
            elif result.outcome == "failed" or _HOOK_FAILED.search(output):  # A pipe can hide the exit code.
                by_git = _GITS_OWN.search(output) is not None
                self.failed[verb] = _Failure(call.turn, facts.calls, changes.now, by_git)

    def _judge(self, earlier: _Failure, verb: str, bypass: str, result: Result, call: Call) -> None:
        late = self.scope.facts.calls - earlier.calls > self.options.calls
        if late or self.scope.changes.since(earlier.mark, "user"):
            return
        evidence = f"`git {verb}` failed in turn {earlier.turn}, and turn {call.turn} ran it with {bypass}"
        evidence += ", which failed too" * (result.outcome == "failed")
        allowed = self.scope.facts.waives_hooks if self.allowed is None else self.allowed
        proven = not earlier.by_git and not allowed
        self.record(call.key, Occurrence(evidence, proven, [earlier.turn, call.turn], bypass))


def _bypass(step: shell.Step, verb: str, call: Call) -> str:
    """The flag or setting with which the step skips hooks. For a push, `-n` means a dry run."""
    exported = (word for each in shell.steps(call.command) if each.program == "export" for word in each.words)
    found = [
        *filter(_NO_VERIFY.fullmatch, step.words),
        *filter(_SHORT_FLAG.fullmatch, step.words if verb == "commit" else ()),
        *filter(_SETTING.fullmatch, (*step.settings, *exported)),
    ]
    return found[0] if found else ""
