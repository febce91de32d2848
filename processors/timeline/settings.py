"""The `[timeline]` section of the config."""

from dataclasses import dataclass

from debriefd.processors.options import option


@dataclass(frozen=True)
class TimelineSettings:
    enabled: bool = option(True, "Write a timeline beside each report.")
