"""What the parsers of JSON lines have in common."""

from dataclasses import dataclass

from debriefd.sources.base import Reading, add
from debriefd.sources.events import Instructions, Skill, Usage
from debriefd.sources.text import PROSE, UNCUT, clip, clip_prose, digest, label

At = tuple[str, int, int]
"""A record's time, line and offset."""

_INSTRUCTIONS = 40_000
"""Characters kept of an instruction file."""


def prose(text: str, reading: Reading) -> str:
    return clip_prose(text, UNCUT if reading.full else PROSE)


def text_of(content: object) -> str:
    """The text of a message or a result, whether it is a string or a list of blocks."""
    if isinstance(content, str):
        return content
    if content is None:
        return ""
    if not isinstance(content, list):
        raise TypeError
    return "\n".join(block["text"] for block in content if block.get("type") == "text")


def instructions_loaded(key: str, path: object, content: object, at: At) -> Instructions:
    text = clip(content, _INSTRUCTIONS) if isinstance(content, str) else None
    return Instructions(key, *at, "instructions", label(path), text)


def bill(usage: Usage, reading: Reading) -> None:
    """Send a usage that no later one replaces, and add it to the tally. One of nothing is dropped."""
    written = usage.cache_write + usage.cache_write_1h
    used = {
        "input": usage.input,
        "output": usage.output,
        "cache_read": usage.cache_read,
        "cache_write": written,
    }
    if any(used.values()):
        reading.events.append(usage)
        for name, amount in used.items():
            add(reading.tally.tokens, name, amount)


@dataclass(slots=True)
class ActiveSkill:
    active: str = ""

    def activate(self, name: str, folder: str, at: At, reading: Reading) -> None:
        if name != self.active:
            self.active = name
            reading.events.append(Skill(digest(name), *at, name, folder))
