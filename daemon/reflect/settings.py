"""The `[reflection]` section of the config."""

from dataclasses import dataclass

from debriefd.processors.options import option


@dataclass(frozen=True)
class ReflectionSettings:
    nightly: bool = option(True, "Write the reflection report each night.")
    at: str = option("04:00", "The local time of the nightly run.")
