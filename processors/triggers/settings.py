"""The `[triggers]` section of the config."""

from dataclasses import dataclass

from debriefd.processors.options import option


@dataclass(frozen=True)
class TriggerSettings:
    enabled: bool = option(True, "Look for corrections, and log them.")
