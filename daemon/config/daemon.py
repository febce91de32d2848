"""The `[daemon]` section of the config."""

from dataclasses import dataclass
from datetime import timedelta

from debriefd.daemon.config.exclude import expand
from debriefd.processors.options import option


@dataclass(frozen=True)
class DaemonSettings:
    idle_after: timedelta = option(
        timedelta(minutes=10), "A session is written up after this long unchanged."
    )
    since: timedelta = option(timedelta(days=30), "Transcripts not modified for this long are left unread.")
    exclude: tuple[str, ...] = option(
        (), "Globs. A session that works in a folder that matches one, or below it, is not stored."
    )
    workers: int = option(0, "Processes that read a backlog; 0 is one a core, up to 4.", least=0, most=64)

    def __post_init__(self) -> None:
        for pattern in self.exclude:
            expand(pattern)
