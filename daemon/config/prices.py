"""A model's table under `[prices]` in the config."""

import math
from dataclasses import dataclass

from debriefd.processors.options import option


@dataclass(frozen=True)
class Price:
    input: float | None = option(None, "US dollars for a million input tokens. Required.", least=0)
    output: float | None = option(None, "For a million output tokens. Required.", least=0)
    cache_read: float | None = option(None, "For a million read from the cache. Default: `input`.", least=0)
    cache_write: float | None = option(None, "For a million written to it. Default: `input`.", least=0)
    cache_write_1h: float | None = option(
        None, "For a million written to it for an hour. Default: `cache_write`.", least=0
    )

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value == math.inf or (value is None and name in ("input", "output")):
                raise ValueError(f"{name} must be given, as US dollars for a million tokens")
