"""Counts, times, waits and a transcript's text as people read them. Times are shown in the local zone."""

import os
import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import partial

from debriefd.core.text import epoch, iso_time, one_line
from debriefd.processors.standing import Need, Wait
from debriefd.sources.hooks import Allowance
from debriefd.sources.registry import source_for


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def times(number: int) -> str:
    return {1: "once", 2: "twice"}.get(number, f"{number:,} times")


def from_home(file: str) -> str:
    home = os.path.expanduser("~").rstrip("/")
    return f"~{file[len(home) :]}" if home and file.startswith(f"{home}/") else file


def local(time: str) -> datetime | None:
    """None if the text is no believable ISO time."""
    seconds = epoch(time)
    if not 0 < seconds < 4e9:
        return None
    # A time with no zone, such as a bare date, is shown as it was written.
    parsed = datetime.fromisoformat(time)
    return parsed.astimezone() if parsed.tzinfo else parsed


def day(time: str) -> str:
    when = local(time)
    return f"{when.day} {when:%b %Y}" if when else "an unknown date"


def clock(time: str, *, seconds: bool = False) -> str:
    when = local(time)
    return when.time().isoformat("seconds" if seconds else "minutes") if when else ""


# A session's wait in a few words, for a notification and for `watch` alike.

_NEEDS: dict[Need, str] = {
    "question": "needs your answer",
    "plan": "needs your approval of a plan",
    "permission": "needs your permission",
    "file": "needs your permission",
    "shell": "may need your permission",
    "limit": "stopped on a limit",
    "error": "stopped on an API error",
    "reply": "finished",
    "job": "finished",
    "agent": "waits for a silent sub-agent",
}


def wait_in_words(wait: Wait, now: float) -> str:
    """As in "needs your answer, for 2m" or "finished 2m ago, after 14m"."""
    words, lasted = _NEEDS[wait.need], now - epoch(wait.since)
    if lasted >= 60:
        is_over = wait.need in ("limit", "error", "reply", "job")
        words += f" {span(lasted)} ago" if is_over else f", for {span(lasted)}"
    if wait.ran >= 60 and wait.need in ("reply", "job"):
        words += f", after {span(wait.ran)}" + "; a command still runs" * (wait.need == "job")
    return f"{words}; {_resets(wait.resets, now)}" if wait.resets else words


def _resets(time: str, now: float) -> str:
    return f"resets at {clock(time)}" + ("" if day(time) == day(iso_time(now)) else f" on {day(time)}")


def allowance_in_words(agent: str, allowance: Allowance, now: float) -> str:
    """The agent's name, and as in "8% of the weekly limit left, as of 5m ago; resets at 14:00"."""
    age = f", as of {span(now - allowance.time)} ago" * (now - allowance.time >= 60)
    left = f"{max(0, 100 - allowance.used):.0f}% of the {allowance.window} limit left"
    return f"{source_for(agent).title}: {left}{age}; {_resets(iso_time(allowance.resets), now)}"


def duration(seconds: float, *, coarse: bool = False) -> str:
    """As "42s", "5m 03s" or "1h 05m". A coarse one has no seconds beside its minutes."""
    minutes, rest = divmod(max(0, round(seconds)), 60)
    hours, minutes = divmod(minutes + (coarse and minutes > 0 and rest >= 30), 60)
    if hours or not minutes:
        return f"{hours:,}h {minutes:02}m" if hours else f"{rest}s"
    return f"{minutes}m" if coarse else f"{minutes}m {rest:02}s"


span = partial(duration, coarse=True)


# Puts a transcript's text into Markdown as text, never as markup.

_MARKUP = re.compile(r"[\\`*\[\]<>|~&#]|(?<![^\W_])_|_(?![^\W_])")


def plain(text: str, limit: int = 300) -> str:
    return _MARKUP.sub(r"\\\g<0>", one_line(text, limit))


def code(text: str, limit: int = 80) -> str:
    """A code span, in which nothing is markup. Backticks become quotes."""
    return f"`{flat}`" if (flat := one_line(text, limit).replace("`", "'")) else ""


def with_code(text: str) -> str:
    """A finding's sentence, whose own backticks stand around what it quotes."""
    parts = one_line(text, 2000).split("`")
    if len(parts) % 2 == 0:
        return plain(text, 2000)
    return "".join(f"`{part}`" if n % 2 else _MARKUP.sub(r"\\\g<0>", part) for n, part in enumerate(parts))


def table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Cells are Markdown already, but a bar ends a cell even inside a code span."""
    lines = [heading, ["---"] * len(heading), *rows]
    return "\n".join(
        "| " + " | ".join(re.sub(r"(?<!\\)\|", r"\|", str(c)) for c in row) + " |" for row in lines
    )
