"""How a frozen dataclass declares a section of the config file. The reference is generated from these."""

from dataclasses import field
from typing import TypeVar

T = TypeVar("T")


def option(default: T, meaning: str, *, least: float | None = None, most: float | None = None) -> T:
    """A key with its default, what it means and, for a number, its range.

    Its type may be bool, int, float, str, a Literal, timedelta, Path, `Path | None`, a tuple of
    one of these, or a dict from str to one of these. For any other check, raise ValueError in
    `__post_init__`, with a message that starts with the key's name.
    """
    return field(default_factory=lambda: default, metadata={"meaning": meaning, "least": least, "most": most})
