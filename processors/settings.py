"""The settings that decide what processors conclude. A change to them replays the stored sessions."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from debriefd.core.options import option

# The `[triggers]` section of the config.

TRIGGERS = ("frustration", "repeat", "prohibition", "correction", "pushback")
"""Where several fit a message, it gets the first."""


@dataclass(frozen=True)
class TriggerSettings:
    enabled: bool = option(True, "Look for corrections, and log them.")
    threshold: float = option(
        0.5,
        "The score from which a message is logged. Raise it for fewer false alarms, lower it to miss less."
        " At 1, only your own phrases count.",
        least=0,
        most=1,
    )
    phrases: dict[str, tuple[str, ...]] = option(
        {},
        "Your own phrases, in any language, by type of trigger, such as"
        ' `{ prohibition = ["lass das"] }`. A message in which you type one is always logged.',
    )

    def __post_init__(self) -> None:
        for trigger, phrases in self.phrases.items():
            if trigger not in TRIGGERS:
                raise ValueError(f"phrases has the unknown type {trigger!r}; allowed: {', '.join(TRIGGERS)}")
            if not all(phrase.strip() for phrase in phrases):
                raise ValueError(f"phrases.{trigger} has an empty phrase, which would match every message")


@dataclass(frozen=True)
class Settings:
    rules: Mapping[str, Any] = field(default_factory=dict)
    """Each rule's `Options` by its id; a rule that is missing has its defaults."""
    triggers: TriggerSettings = field(default_factory=TriggerSettings)
