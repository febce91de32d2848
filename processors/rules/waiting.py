from dataclasses import dataclass
from datetime import timedelta

from debriefd.core.options import option
from debriefd.processors.rules.base import RuleOptions, StateRule
from debriefd.processors.standing import Wait

_SENTENCES = {
    "question": "A question has had no answer",
    "plan": "A plan awaits approval",
    "permission": "Permission is asked for",
    "file": "A file tool awaits permission",
    "shell": "A command shows no progress, and may await permission",
}


class Waiting(StateRule):
    id = "D-WAIT-01"
    name = "waiting"
    severity = "WARN"
    why = "The agent has asked for something, and does nothing until it has it."
    trigger = (
        "A question, a plan, a file tool or a recorded request for permission has had no answer for {after},"
        " or a shell call no result and no progress for {shell_after}. With the hooks, a request for"
        " permission is told after {asked_after}."
    )
    proof = (
        "No other call is at work. A shell call does not count if permissions are bypassed, if it waits on"
        " purpose, if it may be running within the time limit that the agent gave it, or if"
        " the hooks are in place and have said nothing."
    )
    suggestion = "Answer it in the agent's window."

    @dataclass(frozen=True)
    class Options(RuleOptions):
        after: timedelta = option(timedelta(minutes=2), "For a question, a plan or a file tool.")
        shell_after: timedelta = option(timedelta(minutes=5), "For a shell call that shows no progress.")
        asked_after: timedelta = option(
            timedelta(seconds=2),
            "For a request that a hook has reported. Another hook may answer it within this time.",
        )

    def delay(self, wait: Wait) -> timedelta | None:
        options: Waiting.Options = self.options
        if wait.announced:
            return options.asked_after
        if wait.need == "shell":
            return max(options.shell_after, timedelta(seconds=wait.allowed))
        return options.after if wait.need in _SENTENCES else None

    def describe(self, wait: Wait) -> str:
        return ": ".join(filter(None, (_SENTENCES[wait.need], wait.detail)))
