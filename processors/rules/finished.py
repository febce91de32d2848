from dataclasses import dataclass
from datetime import timedelta

from debriefd.core.options import option
from debriefd.processors.rules.base import RuleOptions, StateRule
from debriefd.processors.standing import Wait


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

    @dataclass(frozen=True)
    class Options(RuleOptions):
        after: timedelta = option(timedelta(minutes=3), "How long nothing must follow.")
        run: timedelta = option(timedelta(minutes=5), "How long the agent must have worked by itself.")
        job_after: timedelta = option(
            timedelta(minutes=20), "In place of `after`, while a command still runs."
        )

    def delay(self, wait: Wait) -> timedelta | None:
        options: Finished.Options = self.options
        delays = {"reply": options.after, "job": options.job_after}
        return delays.get(wait.need) if wait.ran >= options.run.total_seconds() else None

    def describe(self, wait: Wait) -> str:
        return ": ".join(filter(None, ("A long run has ended", wait.detail)))
