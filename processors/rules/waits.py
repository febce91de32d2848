"""The rules that tell of a session's state, and not of a fault of the agent's."""

from datetime import timedelta
from typing import ClassVar

from debriefd.core.options import option
from debriefd.core.text import epoch, iso_time, one_line
from debriefd.processors.outcomes import Alert, Finding
from debriefd.processors.rules.base import Rule, RuleOptions
from debriefd.processors.standing import Tick, Wait

_SENTENCES = {
    "question": "A question has had no answer",
    "plan": "A plan awaits approval",
    "permission": "Permission is asked for",
    "file": "A file tool awaits permission",
    "shell": "A command shows no progress, and may await permission",
    "agent": "The turn has ended, and its sub-agent is silent",
    "limit": "Stopped on a limit",
    "error": "Stopped on an API error",
    "reply": "A long run has ended",
    "job": "A long run has ended",
}
_AFTER_WAKING = timedelta(minutes=2)


class StateRule(Rule):
    """It keeps no occurrence, so it reaches no report. It alerts at every tick of a wait that is due:
    the notifier knows what has been told."""

    interrupts = True
    repeats = True
    lasts: ClassVar[timedelta] = timedelta(hours=1)
    """A wait that has been due for longer is history."""

    def delay(self, wait: Wait) -> timedelta | None:
        """How long the wait must last before this rule tells of it, if it ever does."""
        raise NotImplementedError

    def on_tick(self, tick: Tick) -> None:
        facts = self.scope.facts
        standing = facts.standing
        wait = standing.wait
        if wait is None or (delay := self.delay(wait)) is None:
            return
        since = epoch(wait.since)
        # Nobody was waiting while the machine slept, and whoever woke it is in front of it.
        if since < tick.woke:
            due = tick.woke + max(delay, _AFTER_WAKING).total_seconds()
        else:
            due = since + delay.total_seconds() if delay else 0
        if tick.now < due:
            standing.due, standing.is_watched = due, True
            return
        if standing.state == "working":
            standing.state, standing.since = "finished" if wait.need == "job" else "waiting", wait.since
        if abs(tick.now - since) <= (delay + self.lasts).total_seconds():
            standing.is_watched = True
            resets = f" that resets at {wait.resets}" if wait.resets and "reset" not in wait.detail else ""
            evidence = f"{_SENTENCES[wait.need]}{resets}: {one_line(wait.detail, 200)}".removesuffix(": ")
            turns = [facts.turn] if facts.turn else []
            finding = Finding(self.id, self.severity, "proven", turns, evidence, self.suggestion)
            self.scope.emit(Alert(wait.moment, iso_time(tick.now), finding, wait))


class Stopped(StateRule):
    id = "D-STOP-01"
    name = "stopped"
    severity = "WARN"
    why = "The agent will do nothing more until someone comes back to it."
    trigger = (
        "The turn died on a usage or rate limit, or on another API error a minute or more after you typed."
    )
    proof = (
        "The client has given up retrying. It is told at once, and not again until the session has gone on."
    )
    suggestion = "Send the prompt again once the cause is gone."

    def delay(self, wait: Wait) -> timedelta | None:
        return timedelta(0) if wait.need in ("limit", "error") else None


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

    class Options(RuleOptions):
        # Any sooner, and a third of the alerts reach someone who is about to answer.
        after: timedelta = option(timedelta(minutes=3), "For a question, a plan or a file tool.")
        shell_after: timedelta = option(timedelta(minutes=5), "For a shell call that shows no progress.")
        reply_after: timedelta = option(
            timedelta(minutes=5),
            "For a question at the end of a reply, which takes time to read. A long run's can come sooner.",
        )
        agent_after: timedelta = option(timedelta(minutes=15), "For a silent sub-agent or teammate.")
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
        return options.after if wait.need in ("question", "plan", "permission", "file") else None


class Finished(StateRule):
    id = "D-DONE-01"
    name = "finished"
    severity = "INFO"
    why = "After a long run, its user is probably looking elsewhere."
    trigger = (
        "The agent worked by itself for {run} or more, ended its turn, and nothing followed for {after}."
    )
    proof = (
        "It was not interrupted, it asks nothing, no message is queued, and nothing will wake it."
        " A server in the background will not, and any other command there is given {job_after}."
    )
    suggestion = "Read what it did."
    urgent = False
    lasts = timedelta(minutes=30)

    class Options(RuleOptions):
        after: timedelta = option(timedelta(minutes=3), "How long nothing must follow.")
        run: timedelta = option(timedelta(minutes=5), "How long the agent must have worked by itself.")
        job_after: timedelta = option(timedelta(minutes=20), "In place of `after`, if a command still runs.")

    def delay(self, wait: Wait) -> timedelta | None:
        options: Finished.Options = self.options
        delays = {"reply": options.after, "job": options.job_after}
        return delays.get(wait.need) if wait.ran >= options.run.total_seconds() else None
