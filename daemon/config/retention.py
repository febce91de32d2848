"""The `[retention]` section of the config."""

import re
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from debriefd.processors.durations import FOREVER, parse_duration
from debriefd.processors.options import option


@dataclass(frozen=True)
class RetentionSettings:
    keep: timedelta = option(
        FOREVER, "A session's journal, report and timeline go after this long unchanged, in days or hours."
    )
    max_mb: int = option(
        0, "The oldest sessions go when they all take more than this; 0 is no limit.", least=0
    )

    @staticmethod
    def check_wording(table: dict[str, Any]) -> None:
        """A slip here deletes the only copy of a session, so take nothing that could be one."""
        keep = table.get("keep", "forever")
        in_minutes_or_less = re.fullmatch(r"[\d. ms]+", keep.lower())
        if in_minutes_or_less or parse_duration(keep) < timedelta(hours=1):
            raise ValueError(
                f'keep is {keep!r}, which would delete sessions almost at once ("m" is minutes, and 0 is not'
                ' "no limit"). Write days or hours, such as "180d" or "12h", or "forever"'
            )
