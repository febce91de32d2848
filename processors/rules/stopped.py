from datetime import timedelta

from debriefd.core.text import one_line
from debriefd.processors.rules.base import StateRule
from debriefd.processors.standing import Wait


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

    def describe(self, wait: Wait) -> str:
        cause = "a limit" if wait.need == "limit" else "an API error"
        resets = f" that resets at {wait.resets}" if wait.resets and "reset" not in wait.detail else ""
        return ": ".join(filter(None, (f"Stopped on {cause}{resets}", one_line(wait.detail, 200))))
