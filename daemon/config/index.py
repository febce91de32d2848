"""The `[index]` section of the config."""

from dataclasses import dataclass

from debriefd.processors.options import option


@dataclass(frozen=True)
class IndexSettings:
    enabled: bool = option(True, "Append each session to the error index when it goes idle.")
    min_bytes: int = option(102400, "Smaller sessions are not indexed.", least=0)
