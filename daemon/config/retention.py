"""The `[retention]` section of the config."""

from dataclasses import dataclass
from datetime import timedelta

from debriefd.daemon.config.sections import FOREVER
from debriefd.processors.options import option


@dataclass(frozen=True)
class RetentionSettings:
    keep: timedelta = option(
        FOREVER, "A session's journal, report and timeline go after this long unchanged."
    )
    max_mb: int = option(
        0, "The oldest sessions go when they all take more than this; 0 is no limit.", least=0
    )
