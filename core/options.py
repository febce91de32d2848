"""How a dataclass declares a section of the config file, and how lengths of time are written there."""

import re
from dataclasses import dataclass, field
from datetime import timedelta
from typing import TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True)
class Section:
    """Each subclass is a frozen dataclass, whose fields are `option`s."""

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True)(cls)


def option(default: T, meaning: str, *, least: float | None = None, most: float | None = None) -> T:
    """A key with its default, what it means and, for a number, its range.

    Its type may be bool, int, float, str, a Literal, timedelta, Path, `Path | None`, a tuple of
    one of these, or a dict from str to one of these. For any other check, raise ValueError in
    `__post_init__`, with a message that starts with the key's name.
    """
    return field(default_factory=lambda: default, metadata={"meaning": meaning, "least": least, "most": most})


# Lengths of time as settings write them.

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
