"""Lengths of time as settings write them."""

import re
from datetime import timedelta

FOREVER = timedelta(days=365_000)
_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_PART = re.compile(r"(\d+(?:\.\d+)?) ?(ms|[dhms]) ?")
DURATION = 'a duration such as "45s", "10m", "1h30m" or "30d", or "all"'


def parse_duration(text: str) -> timedelta:
    text = text.strip().lower()
    if text in ("all", "forever"):
        return FOREVER
    if text != "0" and (not text or _PART.sub("", text)):
        raise ValueError(f"{text!r} is not {DURATION}")
    seconds = sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(text))
    return timedelta(seconds=min(seconds, FOREVER.total_seconds()))


def show_duration(duration: timedelta) -> str:
    if duration >= FOREVER:
        return "forever"
    seconds = duration.total_seconds()
    unit = next((unit for unit, size in _UNITS.items() if seconds >= size and seconds % size == 0), "s")
    return f"{seconds / _UNITS[unit]:g}{unit}"
