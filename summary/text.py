"""The summary and the list of sessions, for a terminal."""

import os
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, timedelta
from itertools import pairwise
from time import localtime, strftime
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size

from debriefd.core.text import one_line
from debriefd.outputs.phrasing import plural, span
from debriefd.store.spend import Spend, total
from debriefd.summary.figures import Fix, SessionRow, Share, Summary
from debriefd.summary.wording import NO_TROUBLE, PRICE_NOTE, amount, money, reasons, why_inexact

# Plain tables that fit a terminal, whatever script their text is in.

_GAP = "  "
_NARROWEST = 12


def _width(text: str) -> int:
    return len(text) if text.isascii() else cell_len(text)


def fitted(text: str, width: int) -> str:
    text = one_line(text, 1000)
    return text if cell_len(text) <= width else set_cell_size(text, max(width - 1, 0)).rstrip() + "…"


def columns(rows: Sequence[Sequence[str]], layout: str, width: int) -> list[str]:
    """`layout` has a character for each column: `<` or `>` aligns it, and `~` is left and may be cut."""
    cells = [[one_line(cell, 1000) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    flexible = [n for n, kind in enumerate(layout) if kind == "~" and widths]
    for _ in range(sum(widths) + len(_GAP) * (len(widths) - 1) - width if flexible else 0):
        widest = max(flexible, key=widths.__getitem__)
        widths[widest] -= widths[widest] > _NARROWEST

    def padded(cell: str, size: int, kind: str) -> str:
        cell = fitted(cell, size) if _width(cell) > size else cell
        padding = " " * (size - _width(cell))
        return padding + cell if kind == ">" else cell + padding

    return [_GAP.join(map(padded, row, widths, layout)).rstrip() for row in cells]


_TOP = 3
"""Of the worst sessions, of the dearest, and of the fixes."""
_PROJECTS, _MODELS, _DAYS = 4, 2, 8
_FIGURES = ("Sessions", "Working", "Waiting", "Tokens", "Cost")
_SHORT_ID = 8

Block = list[str]
"""Lines, of which the first is the heading."""


def short_ids(ids: Iterable[str]) -> dict[str, str]:
    """Enough of each to tell it from the rest. Ids that begin with a clock share their first characters."""
    lengths = dict.fromkeys(sorted(ids), _SHORT_ID)
    for pair in pairwise(list(lengths)):
        if pair[0][:_SHORT_ID] == pair[1][:_SHORT_ID]:
            for id in pair:
                lengths[id] = max(lengths[id], len(os.path.commonprefix(pair)) + 1)  # noqa: RUF071
    return {id: id[:length] for id, length in lengths.items()}


def render_summary(
    summary: Summary,
    fixes: Sequence[Fix] | None,
    scope: str,
    ids: Mapping[str, str],
    width: int,
    shortfall: str = "",
) -> list[Block]:
    """`fixes` is None if there has been no reflection. `shortfall` says what its model has yet to read."""
    spend = summary.spend
    cost = "cost unknown" if spend.cost is None else money(spend)
    opening = [
        fitted(f"{scope}: {plural(summary.sessions, 'session')}, {cost}", width),
        f"{span(spend.worked)} working, {span(spend.waited)} waiting for you",
        *_wrapped(
            f"Tokens: {amount(spend.input)} in, {amount(spend.output)} out,"
            f" {amount(spend.cache_read)} cache read, {amount(spend.cache_write)} cache write",
            width,
        ),
    ]
    unpriced = [share.name for share in summary.models if share.spend.unpriced]
    notes = " ".join([PRICE_NOTE, *why_inexact(spend, unpriced)])
    blocks = (
        opening,
        _worst(summary, ids, width),
        _fixes(summary, fixes, width),
        ["The lessons are not complete", *_wrapped(shortfall, width, "  ")] if shortfall else [],
        _dearest(summary, ids, width),
        _avoidable(summary, ids, width),
        *_tables(summary, width),
        ["", *_wrapped(notes, width)],
    )
    return [block for block in blocks if block]


def _wrapped(text: str, width: int, indent: str = "") -> list[str]:
    return textwrap.wrap(
        one_line(text, 1000), width, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )


def _worst(summary: Summary, ids: Mapping[str, str], width: int) -> Block:
    worst = summary.worst[:_TOP]
    if not worst:
        return [NO_TROUBLE]
    of = f", of {summary.troubled:,} with trouble" if summary.troubled > len(worst) else ""
    rows = [(ids[row.id], row.project, row.title, money(row.spend)) for row in worst]
    lines = [f"Went worst{of} (debriefd report --session ID)"]
    for row, line in zip(worst, columns(rows, "<~~>", width - 2), strict=True):
        lines += [f"  {line}", *_wrapped(", ".join(reasons(row.trouble)), width, " " * 4)]
    return lines


def _fixes(summary: Summary, fixes: Sequence[Fix] | None, width: int) -> Block:
    if fixes is None:
        return ["To find what to change, run `debriefd reflect`."] if summary.trouble.corrections else []
    of = f", of {len(fixes):,} open" if len(fixes) > _TOP else ""
    rows = [(fix.id, fix.project, f"{fix.subject} ({fix.seen})") for fix in fixes[:_TOP]]
    lines = [f"  {line}" for line in columns(rows, "<~~", width - 2)]
    return [f"To fix{of} (debriefd triage)", *lines] if lines else []


class Avoidable(NamedTuple):
    spend: Spend
    what: str
    remedy: str
    most: SessionRow | None


def avoidable(summary: Summary) -> list[Avoidable]:
    caches, calls = summary.rewritten_caches, summary.failed_calls
    found = (
        Avoidable(
            caches,
            f"extra, for {plural(caches.responses, 'rewritten cache')} ({amount(caches.tokens)} tokens)",
            "Compact or start afresh before a break, and keep to one model in a session.",
            summary.most_rewritten,
        ),
        Avoidable(
            calls,
            f"for {plural(calls.responses, 'response')} in which every call failed",
            "`debriefd reflect` finds the failures that recur, and a line that prevents each.",
            summary.most_failed,
        ),
    )
    return [each for each in found if each.spend.responses]


def _avoidable(summary: Summary, ids: Mapping[str, str], width: int) -> Block:
    lines = []
    for spend, what, remedy, most in avoidable(summary):
        lines += _wrapped(
            f"{money(spend)} {what}" + (f", most in {ids[most.id]}" if most else ""), width, "  "
        )
        lines += _wrapped(remedy, width, " " * 4)
    return ["Avoidable cost", *lines] if lines else []


def _dearest(summary: Summary, ids: Mapping[str, str], width: int) -> Block:
    rows = [(ids[row.id], row.project, row.title, money(row.spend)) for row in summary.dearest[:_TOP]]
    lines = [f"  {line}" for line in columns(rows, "<~~>", width - 2)]
    return ["Cost most (debriefd list --sort cost)", *lines] if lines[1:] else []


def _tables(summary: Summary, width: int) -> list[Block]:
    """One set of columns serves them all."""
    unit, periods = _periods(summary.days)
    tables = {
        "Project": _top(summary.projects, _PROJECTS, "project"),
        "Model": _top(summary.models, _MODELS, "model"),
        unit: periods,
    }
    rows: list[Sequence[str]] = []
    for name, shares in tables.items():
        rows.append((name, *([""] * len(_FIGURES) if rows else _FIGURES)))
        rows += map(_cells, shares)
    lines = iter(columns(rows, "~>>>>>", width))
    return [[next(lines) for _ in range(len(shares) + 1)] for shares in tables.values()]


def _cells(share: Share) -> tuple[str, ...]:
    spend, sessions = share.spend, f"{share.sessions:,}" if share.sessions else ""
    times = span(spend.worked), span(spend.waited)
    return share.name or "unknown", sessions, *times, amount(spend.tokens), money(spend)


def _top(shares: list[Share], most: int, noun: str) -> list[Share]:
    if len(shares) <= most + 1:
        return shares
    return [*shares[:most], _joined(plural(len(shares) - most, f"other {noun}"), shares[most:])]


def _joined(name: str, shares: list[Share]) -> Share:
    """A session can be in several, so their sessions cannot be added up."""
    return Share(name, 0 if shares[1:] else shares[0].sessions, total(each.spend for each in shares))


def _periods(days: list[Share]) -> tuple[str, list[Share]]:
    """By day, week or month: the finest that fits. What is still over is one row."""
    units: dict[str, Callable[[date], str]] = {
        "Day": lambda day: f"{day:%a} {day}",
        "Week of": lambda day: str(day - timedelta(days=day.weekday())),
        "Month": lambda day: f"{day:%Y-%m}",
    }
    for unit, name_of in units.items():
        groups: dict[str, list[Share]] = defaultdict(list)
        for share in days:
            groups[share.name and name_of(date.fromisoformat(share.name))].append(share)
        periods = [_joined(name, shares) for name, shares in groups.items()]
        periods = periods if unit == "Day" else [each._replace(sessions=0) for each in periods]
        if len(periods) <= _DAYS:
            return unit, periods
    return "Month", [_joined("earlier", periods[: 1 - _DAYS]), *periods[1 - _DAYS :]]


def render_list(sessions: Sequence[SessionRow], ids: Mapping[str, str], width: int) -> Block:
    heading = ("Session", "Last active", "Project", "Wrong", "Cost", "Title")
    rows = [
        (
            *(ids[row.id], _when(row.ended), fitted(row.project, width // 6)),
            *(str(row.trouble.count or "-") if row.turns else "no answer", money(row.spend), row.title),
        )
        for row in sessions
    ]
    return columns([heading, *rows], "<<<>>~", width)


def _when(seconds: int | None) -> str:
    if not seconds:
        return "unknown"
    then = localtime(seconds)
    return strftime("%b %d %H:%M" if then.tm_year == localtime().tm_year else "%Y-%m-%d", then)
