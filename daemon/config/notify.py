"""The `[notify]` section of the config."""

import re
from dataclasses import dataclass
from datetime import timedelta

from debriefd.processors.options import option
from debriefd.processors.rules import RULES

_HOURS = re.compile(r"([01]\d|2[0-3]):[0-5]\d-([01]\d|2[0-3]):[0-5]\d")


@dataclass(frozen=True)
class NotifySettings:
    desktop: bool = option(True, "Show desktop notifications. Without them, notices go to the log.")
    rules: tuple[str, ...] | None = option(
        None,
        "The rules that notify. Default: "
        + ", ".join(id for id, rule in RULES.items() if rule.interrupts)
        + "; `run --json` then prints every other proven warning too.",
    )
    quiet_hours: str = option("", 'Local hours with no notifications, as in "22:00-08:00".')
    urls: tuple[str, ...] = option((), "Apprise URLs to notify as well. Needs the `urls` extra.")
    urls_after: timedelta = option(
        timedelta(minutes=5), "A URL is told of a wait once it has lasted this long."
    )

    def __post_init__(self) -> None:
        if self.quiet_hours and not _HOURS.fullmatch(self.quiet_hours):
            raise ValueError(f'quiet_hours is {self.quiet_hours!r}, but must be like "22:00-08:00"')
        for id in self.rules or ():
            if id not in RULES:
                raise ValueError(f"rules names {id!r}; allowed: {', '.join(RULES)}")
