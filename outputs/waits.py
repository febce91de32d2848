"""A session's wait in a few words, for a notification and for `watch` alike."""

from debriefd.outputs.phrasing import clock, day
from debriefd.processors.states.standing import Need, Wait
from debriefd.sources.text import epoch, iso_time

_NEEDS: dict[Need, str] = {
    "question": "needs your answer",
    "plan": "needs your approval of a plan",
    "permission": "needs your permission",
    "file": "needs your permission",
    "shell": "may need your permission",
    "limit": "stopped on a limit",
    "error": "stopped on an API error",
    "reply": "finished",
}


def wait_in_words(wait: Wait, now: float) -> str:
    """As in "needs your answer, for 2 min" or "finished 2 min ago, after 14 min"."""
    words, lasted = _NEEDS[wait.need], now - epoch(wait.since)
    if lasted >= 60:
        words += (
            f" {span(lasted)} ago" if wait.need in ("limit", "error", "reply") else f", for {span(lasted)}"
        )
    if wait.ran >= 60:
        words += f", after {span(wait.ran)}"
    if wait.resets:
        date = "" if day(wait.resets) == day(iso_time(now)) else f" on {day(wait.resets)}"
        words += f"; resets at {clock(wait.resets)}{date}"
    return words


def span(seconds: float) -> str:
    hours, minutes = divmod(int(seconds // 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"
