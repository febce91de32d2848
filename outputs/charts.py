"""Lays out the pages' charts. Sizes are shares of the whole, so a chart fits any width."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal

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
