"""The `[reflection]` section of the config."""

import re
from dataclasses import dataclass

from debriefd.processors.options import option


@dataclass(frozen=True)
class ReflectionSettings:
    nightly: bool = option(True, "Write the reflection report each night.")
    at: str = option("04:00", "The local time of the nightly run. A run that was missed follows on waking.")

    def __post_init__(self) -> None:
        if not re.fullmatch(r"([01]?[0-9]|2[0-3]):[0-5][0-9]", self.at):
            raise ValueError(f'at is {self.at!r}, but must be a time of day like "04:00"')
