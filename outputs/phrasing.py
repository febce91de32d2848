"""Counts and times as people read them. Times are shown in the local zone."""

from datetime import datetime

from debriefd.sources.text import epoch


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def times(number: int) -> str:
    return {1: "once", 2: "twice"}.get(number, f"{number:,} times")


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
    return when.strftime("%H:%M:%S" if seconds else "%H:%M") if when else ""
