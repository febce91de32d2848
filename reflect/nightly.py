"""When the nightly reflection is due. The resident process imports this: keep it light.

Being due is a matter of the wall clock and the last night done, never of a timer. So a night that
was slept through is made up for, and an hour that is skipped or repeated changes nothing.
"""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, timezone
from pathlib import Path

_DAY = timedelta(days=1)


@dataclass(frozen=True)
class Nightly:
    night: date
    """The night that this run stands for: the next `last`."""
    report: Path | None = None
    """None if nothing had changed."""
    new_causes: int = 0
    summary: str = ""
    """The new lessons, on one masked line."""
    warnings: tuple[str, ...] = ()


def night_of(now: datetime, at: str) -> date:
    """The last date on which the local clock has reached `at`."""
    hour, minute = map(int, at.split(":"))
    return now.date() if now.time() >= time(hour, minute) else now.date() - _DAY


def is_due(now: datetime, last: date | None, at: str) -> bool:
    """Whether to run at the local time `now`, given the last night that was done."""
    # Travel can put `last` a day ahead. Further ahead, the clock was wrong when it was noted.
    if last is None or last > now.date() + _DAY:
        last = now.date() - _DAY
    return night_of(now, at) > last


def next_run(now: datetime, last: date | None, at: str) -> datetime:
    """The first time from `now` on at which a run is due."""
    # `astimezone()` gives only today's offset; the system knows when that changes.
    is_local = isinstance(now.tzinfo, timezone) and now.utcoffset() == now.astimezone().utcoffset()
    while not is_due(now, last, at):
        later = (now.timestamp() // 60 + 1) * 60
        now = datetime.fromtimestamp(later, now.tzinfo)
        now = now.astimezone() if is_local else now
    return now
