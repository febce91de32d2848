"""Lays out the pages' charts. Sizes are shares of the whole, so a chart fits any width."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise
from typing import Literal

from debriefd.core.text import epoch

Unit = Literal["day", "week", "month", "year"]

_MOST_COLUMNS = 60
_FEWEST_DAYS = 14
_MOST_BARS = 8


@dataclass(frozen=True, slots=True)
class Bar:
    label: str
    count: int
    marked: int = 0
    """How many of them are drawn in the accent colour."""


@dataclass(frozen=True, slots=True)
class OverTime:
    unit: Unit
    columns: list[Bar]
    top: int
    """The even number at the top of the scale."""


@dataclass(frozen=True, slots=True)
class Period:
    unit: Unit
    label: str
    first: date
    last: date


def by_name(items: Iterable[tuple[str, bool]], *, others: bool = True) -> list[Bar]:
    """The commonest names, then the others together. Each item is a name, and whether it is marked."""
    items = list(items)
    marked = Counter(name for name, is_marked in items if is_marked)
    bars = [Bar(name, count, marked[name]) for name, count in Counter(n for n, _ in items).most_common()]
    if len(bars) <= _MOST_BARS or not others:
        return bars[:_MOST_BARS]
    rest = bars[_MOST_BARS - 1 :]
    last = Bar(f"{len(rest)} others", sum(bar.count for bar in rest), sum(bar.marked for bar in rest))
    return [*bars[: _MOST_BARS - 1], last]


def over_time(items: Iterable[tuple[date, bool]]) -> OverTime | None:
    items = list(items)
    if not items:
        return None
    last = max(day for day, _ in items)
    first = min(last - timedelta(days=_FEWEST_DAYS - 1), *(day for day, _ in items))
    spans = periods(first, last)
    unit = spans[0].unit
    counts = Counter(_start(day, unit) for day, _ in items)
    marked = Counter(_start(day, unit) for day, is_marked in items if is_marked)
    columns = [
        Bar(each.label, counts[start], marked[start])
        for each in spans
        for start in [_start(each.first, unit)]
    ]
    tallest = max(counts.values())
    step = 2 if tallest <= 10 else 10 if tallest <= 100 else 100
    return OverTime(unit, columns, -(-tallest // step) * step)


def periods(first: date, last: date) -> list[Period]:
    """These days as days, weeks, months or years: the finest of them that fits a chart."""
    fits = (last - first).days / _MOST_COLUMNS
    unit: Unit = "day" if fits < 1 else "week" if fits < 7 else "month" if fits < 30 else "year"
    days: dict[date, list[date]] = {}
    for day in (first + timedelta(days=n) for n in range((last - first).days + 1)):
        days.setdefault(_start(day, unit), []).append(day)
    with_year = first.year != last.year
    return [Period(unit, _label(start, unit, with_year), own[0], own[-1]) for start, own in days.items()]


def _start(day: date, unit: Unit) -> date:
    if unit == "week":
        return day - timedelta(days=day.weekday())
    return day if unit == "day" else day.replace(month=day.month if unit == "month" else 1, day=1)


def _label(start: date, unit: Unit, with_year: bool) -> str:
    day = f"{start.day} {start:%b}" + (f" ’{start:%y}" if with_year else "")
    return {"month": f"{start:%b %Y}", "year": f"{start:%Y}"}.get(unit, day)


# Lays out a session as a strip over time. Positions are shares of its width.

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
