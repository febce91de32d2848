"""Lays out a session as a strip over time. Positions are shares of its width."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

from debriefd.sources.text import epoch

PAUSE = 300
"""Seconds without an event after which the strip is cut short, so that a night takes no room."""
COLUMNS = 160

_PAUSE_WIDTH = 0.012
_ALL_PAUSES = 0.2
_TICKS = 6


@dataclass(frozen=True, slots=True)
class Pause:
    start: float
    width: float
    seconds: float


@dataclass(frozen=True, slots=True)
class Mark:
    x: float
    anchor: str
    """The id of the row that it links to."""
    title: str
    tone: str = ""
    width: float = 0


@dataclass(frozen=True, slots=True)
class Column:
    """The marks that fall in one narrow slice of the strip."""

    x: float
    count: int
    first: Mark


class Axis:
    """Working time, with pauses cut short."""

    def __init__(self, times: Iterable[str]) -> None:
        dated = sorted((seconds, time) for time in set(times) if (seconds := epoch(time)) > 0)
        self._seconds = [seconds for seconds, _ in dated]
        self._times = [time for _, time in dated]
        gaps = [later - earlier for earlier, later in pairwise(self._seconds)]
        self.active = sum(gap for gap in gaps if gap <= PAUSE)
        count = sum(gap > PAUSE for gap in gaps)
        narrow = min(_PAUSE_WIDTH, _ALL_PAUSES / max(count, 1)) if self.active else 1 / max(count, 1)
        self.pauses: list[Pause] = []
        self._places = [0.0]
        for gap in gaps:
            if gap > PAUSE:
                self.pauses.append(Pause(self._places[-1], narrow, gap))
            width = narrow if gap > PAUSE else gap / (self.active or 1) * (1 - count * narrow)
            self._places.append(self._places[-1] + width)

    def __bool__(self) -> bool:
        return len(self._seconds) > 1

    def x(self, time: str) -> float:
        """The place of one of the axis's own times."""
        return min(1.0, self._places[max(0, bisect_right(self._seconds, epoch(time)) - 1)])

    def ticks(self) -> list[tuple[float, str]]:
        """Places and their times, at events that are far enough apart for their labels."""
        ticks = [(0.0, self._times[0])]
        for place, time in zip(self._places, self._times, strict=True):
            if place - ticks[-1][0] >= 1 / _TICKS and place <= 1 - 0.9 / _TICKS:
                ticks.append((place, time))
        return [*ticks, (1.0, self._times[-1])]


def columns(marks: Iterable[Mark]) -> list[Column]:
    slices: dict[int, list[Mark]] = {}
    for mark in marks:
        slices.setdefault(min(COLUMNS - 1, int(mark.x * COLUMNS)), []).append(mark)
    return [Column(number / COLUMNS, len(same), same[0]) for number, same in sorted(slices.items())]


def stacked(spans: Iterable[Mark], most: int) -> list[tuple[int, Mark]]:
    """Each span with its level, so that those that overlap lie side by side as far as there is room."""
    ends: list[float] = []
    placed = []
    for span in sorted(spans, key=lambda span: span.x):
        level = next((n for n, end in enumerate(ends) if end < span.x), len(ends))
        if level == len(ends) and level < most:
            ends.append(0)
        elif level == len(ends):
            level = ends.index(min(ends))
        ends[level] = max(ends[level], span.x + max(span.width, 1 / COLUMNS))
        placed.append((level, span))
    return placed
