from dataclasses import dataclass
from datetime import timedelta

from debriefd.core.options import option
from debriefd.processors.rules.base import RuleOptions, StateRule
from debriefd.processors.rules.finished import Finished
from debriefd.processors.standing import Wait

_SENTENCES = {
    "question": "A question has had no answer",
    "plan": "A plan awaits approval",
    "permission": "Permission is asked for",
    "file": "A file tool awaits permission",
    "shell": "A command shows no progress, and may await permission",
    "agent": "The turn has ended, and its sub-agent is silent",
}


class Waiting(StateRule):
    id = "D-WAIT-01"
    name = "waiting"
    severity = "WARN"
    why = "The agent has asked for something, and does nothing until it has it."
    trigger = (
        "A question, a plan, a file tool or a recorded request for permission has had no answer for {after},"
        " or a shell call no result and no progress for {shell_after}. With the hooks, a request for"
        " permission is told after {asked_after}. A reply that ends on a question is told after"
        " {reply_after}, and a turn that waits for a sub-agent once that has been silent for {agent_after}."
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
        reply_after: timedelta = option(
            timedelta(minutes=5),
            "For a question at the end of a reply, which takes time to read. A long run's can come sooner.",
        )
        agent_after: timedelta = option(
            timedelta(minutes=15), "For a sub-agent or a teammate that is silent."
        )
        asked_after: timedelta = option(
            timedelta(seconds=2),
            "For a request that a hook has reported. Another hook may answer it within this time.",
        )

    def delay(self, wait: Wait) -> timedelta | None:
        options: Waiting.Options = self.options
        if wait.announced:
            return options.asked_after
        if wait.need == "agent":
            return options.agent_after
        if wait.in_reply:
            finished: Finished.Options = self.scope.settings.rules[Finished.id]
            is_long = wait.ran >= finished.run.total_seconds()
            return min(options.reply_after, finished.after) if is_long else options.reply_after
        if wait.need == "shell":
            return max(options.shell_after, timedelta(seconds=wait.allowed))
        return options.after if wait.need in _SENTENCES else None

    def describe(self, wait: Wait) -> str:
        return ": ".join(filter(None, (_SENTENCES[wait.need], wait.detail)))
