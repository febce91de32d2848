"""The settings that decide what processors conclude. A change to them replays the stored sessions."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from debriefd.processors.triggers.settings import TriggerSettings


@dataclass(frozen=True)
class Settings:
    rules: Mapping[str, Any] = field(default_factory=dict)
    """Each rule's `Options` by its id; a rule that is missing has its defaults."""
    triggers: TriggerSettings = field(default_factory=TriggerSettings)
