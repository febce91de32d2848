"""How long a session was kept waiting by its user."""

from debriefd.processors.states.attention import Attention
from debriefd.sources.events import Event, Notice, Result, UserMessage
from debriefd.sources.text import epoch

_SURE = 120
"""Seconds after which a file tool with no result is taken to be waiting."""
AWAY = 3600
"""Seconds after which a wait is a break, and is not counted."""


def wait_ended_by(event: Event, attention: Attention) -> float:
    """Its seconds, or 0. Call it for every event. A slow command cannot be told from a wait, and is none."""
    is_reply = isinstance(event, UserMessage | Result) or (type(event) is Notice and event.kind != "wake")
    may_end = attention.requests or (is_reply and (attention.end or _is_slow(attention, event)))
    wait = attention.wait(worded=False) if may_end else None
    attention.on_event(event)
    if wait and wait != attention.wait(worded=False) and wait.need != "shell":
        seconds = epoch(event.time) - epoch(wait.since)
        if seconds > (_SURE if wait.need == "file" else 0):
            return seconds
    return 0


def _is_slow(attention: Attention, event: Event) -> bool:
    """Most results come at once, and need no closer look."""
    return bool(attention.open) and epoch(event.time) - epoch(attention.moved) >= 1
