"""The one way from a transcript's strings to an event's: masked first, then cut short."""

import re
from dataclasses import fields, is_dataclass, replace
from datetime import UTC, datetime
from functools import lru_cache
from hashlib import blake2b
from typing import Any, TypeVar, cast

from debriefd.core.named_secrets import names_a_secret
from debriefd.core.secrets import mask

T = TypeVar("T")

PROSE = 4000
"""Characters kept of a reply, or of a sub-agent's prompt or report."""
TYPED = 40_000
"""Of a user's message, any part of which they may search for."""
COMMAND = 600
VALUE = 160
"""Characters kept of any other value in a tool's input."""
UNCUT = 1 << 62

_NO_TEXT = blake2b(digest_size=6)
_LOOKAHEAD = 400
_CUT = re.compile(r"… \[(\d+) chars\]")
_TERMINAL = re.compile(r"\x1b(?:\[[0-?]{0,40}[ -/]?[@-~]|\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|\(B)")
_names_a_secret = lru_cache(maxsize=512)(names_a_secret)


def clip(text: str, limit: int) -> str:
    """Mask `text` and keep its start. A cut ends in `… [N chars]`, N being the full length."""
    if len(text) <= limit:
        return mask(text)
    window = text[: limit + _LOOKAHEAD]
    # Masking shortens text, which could bring the window's ragged end into view: then mask it all.
    kept = window if mask(window) == window else mask(text)
    return f"{kept[:limit]}… [{len(text)} chars]"


def clip_prose(text: str, limit: int = PROSE) -> str:
    """Like `clip`, but also keep the end, where a message asks its question or makes its claim."""
    if len(text) <= limit:
        return mask(text)
    masked = mask(text)
    if len(masked) <= limit:
        return masked
    tail = limit // 4
    return f"{masked[: limit - tail]}… [{len(text)} chars]\n{masked[-tail:]}"


def plain(output: str) -> str:
    """A tool's output without colour codes and error tags, and with one kind of line end. Not masked."""
    if "\x1b" in output:
        output = _TERMINAL.sub("", output)
    if "\r" in output:
        output = output.replace("\r\n", "\n").replace("\r", "\n")
    return output.replace("<tool_use_error>", "").replace("</tool_use_error>", "")


def full_length(clipped: str) -> int:
    """The length that a string had before `clip` or `clip_prose`."""
    cut = _CUT.search(clipped) if " chars]" in clipped else None
    return max(int(cut[1]), len(clipped)) if cut else len(clipped)


def clip_input(value: Any, limit: int, depth: int = 0) -> Any:
    """Mask and clip every string in a tool's input, and bound its width and depth."""
    if isinstance(value, str):
        return clip(value, limit)
    if value is None or isinstance(value, (bool, float)):
        return value
    if isinstance(value, int):
        return value if abs(value) < 1 << 63 else str(value)[:40]
    width, deepest = (UNCUT, 40) if limit == UNCUT else (20, 4)
    if depth >= deepest:
        return "…"
    if isinstance(value, dict):
        return {
            label(name): "{REDACTED}"
            if isinstance(item, str) and _names_a_secret(name)
            else clip_input(item, limit, depth + 1)
            for name, item in list(value.items())[:width]
        }
    items = [clip_input(item, limit, depth + 1) for item in value[:width]]
    return items if len(value) <= width else [*items, f"… [{len(value)} items]"]


def masked_again(stored: T) -> T:
    """An event, a finding or a list of them under today's mask, which may know more than the one it had."""
    value: Any = stored
    if isinstance(value, str):
        value = mask(value)
    elif isinstance(value, list):
        value = [masked_again(item) for item in value]
    elif isinstance(value, dict):
        value = {
            name: "{REDACTED}" if isinstance(item, str) and _names_a_secret(name) else masked_again(item)
            for name, item in value.items()
        }
    elif is_dataclass(value) and not isinstance(value, type):
        value = replace(value, **{f.name: masked_again(getattr(value, f.name)) for f in fields(value)})
    return cast(T, value)


def writable(text: str) -> str:
    """A file's name can hold bytes that are no text in this locale, which SQLite, JSON and YAML refuse."""
    return text.encode(errors="replace").decode()


@lru_cache(maxsize=2048)
def _short_label(text: str) -> str:
    return mask(writable(text))


def label(value: object) -> str:
    """A name or path, masked. Anything that is not a string is empty."""
    if not isinstance(value, str):
        return ""
    return _short_label(value) if len(value) <= 500 else clip(value, 500)


def string(value: object) -> str:
    return value if isinstance(value, str) else ""


def mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def items(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def dig(value: object, *names: str) -> Any:
    """What these fields lead to in nested objects. None if one is missing, or is not in an object."""
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def count(value: object) -> int:
    """A believable whole number of things, or 0."""
    if type(value) is int:
        return value if 0 <= value < 1 << 48 else 0
    return count(int(value)) if type(value) is float and value.is_integer() else 0


def digest(text: str) -> str:
    """Twelve characters that stand for `text` and give none of it away."""
    total = _NO_TEXT.copy()  # Twice as fast as making one.
    total.update(text.encode())
    return total.hexdigest()


def one_line(text: str, limit: int) -> str:
    """Masked text on one line of at most `limit` characters, free of control characters."""
    flat = " ".join(text[: limit * 8].split())
    if not flat.isprintable():
        flat = "".join(char if char.isprintable() or char in "\u200c\u200d" else "\ufffd" for char in flat)
    return flat if len(flat) <= limit else flat[: limit - 1].rstrip() + "…"


def iso_time(seconds: float) -> str:
    """An event's form of a time given in seconds since the epoch."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


@lru_cache(maxsize=64)
def epoch(time: str) -> float:
    """Seconds since the epoch of an ISO time, taken as UTC if it has no zone; 0 if it is none."""
    try:
        parsed = datetime.fromisoformat(time)
        return (parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError):
        return 0.0


_is_event_time = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", re.ASCII).fullmatch


def event_time(value: object) -> str:
    """A record's ISO time in an event's form; empty if it is none."""
    if not isinstance(value, str):
        return ""
    if _is_event_time(value):
        return value
    seconds = epoch(value)
    return iso_time(seconds) if 0 < seconds < 2e11 else ""
