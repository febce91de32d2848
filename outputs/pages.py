"""Fills the HTML templates, and lays out their charts in shares of the whole, which fit any width.

Every value is escaped, and a page may neither run nor fetch anything.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from debriefd.core.errors import without_controls
from debriefd.core.text import one_line
from debriefd.outputs.phrasing import clock, day, duration, plural

TEMPLATES = Path(__file__).with_name("templates")
_MOST_COLUMNS, _FEWEST_DAYS, _MOST_BARS = 60, 14, 8
Unit = Literal["day", "week", "month", "year"]


@cache
def environment() -> Environment:
    made = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        auto_reload=False,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    made.filters |= {
        "clock": clock,
        "day": day,
        "duration": duration,
        "line": one_line,
        "number": "{:,}".format,
        "percent": lambda share: f"{share * 100:.2f}%",
        "plural": plural,
    }
    return made


def render_page(template: str, **values: object) -> str:
    return without_controls(environment().get_template(template).render(values))


@dataclass(frozen=True, slots=True)
class Bar:
    label: str
    count: int
    marked: int = 0
    """How many of them are drawn in the accent colour."""


class OverTime(NamedTuple):
    unit: Unit
    columns: list[Bar]
    top: int
    """The even number at the top of the scale."""


class Period(NamedTuple):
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


def over_time(items: list[tuple[date, bool]]) -> OverTime | None:
    if not items:
        return None
    last = max(items)[0]
    spans, columns = periods(min(last - timedelta(days=_FEWEST_DAYS - 1), min(items)[0]), last), []
    for each in spans:
        own = [is_marked for day, is_marked in items if each.first <= day <= each.last]
        columns.append(Bar(each.label, len(own), sum(own)))
    tallest = max(column.count for column in columns)
    step = 2 if tallest <= 10 else 10 if tallest <= 100 else 100
    return OverTime(spans[0].unit, columns, -(-tallest // step) * step)


def periods(first: date, last: date) -> list[Period]:
    """These days as days, weeks, months or years: the finest of them that fits a chart."""
    fits = (last - first).days / _MOST_COLUMNS
    unit: Unit = "day" if fits < 1 else "week" if fits < 7 else "month" if fits < 30 else "year"
    days: dict[date, list[date]] = {}
    for each in (first + timedelta(days=n) for n in range((last - first).days + 1)):
        days.setdefault(_start(each, unit), []).append(each)
    with_year = first.year != last.year
    return [Period(unit, _label(start, unit, with_year), own[0], own[-1]) for start, own in days.items()]


def _start(day: date, unit: Unit) -> date:
    if unit == "week":
        return day - timedelta(days=day.weekday())
    return day if unit == "day" else day.replace(month=day.month if unit == "month" else 1, day=1)


def _label(start: date, unit: Unit, with_year: bool) -> str:
    day = f"{start.day} {start:%b}" + (f" ’{start:%y}" if with_year else "")
    return {"month": f"{start:%b %Y}", "year": f"{start:%Y}"}.get(unit, day)
