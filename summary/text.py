"""The summary and the list of sessions, for a terminal and as JSON."""

import os
import textwrap
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, timedelta
from itertools import pairwise
from time import localtime, strftime
from typing import Any

from rich.cells import cell_len, set_cell_size

from debriefd.core.text import iso_time, one_line
from debriefd.outputs.phrasing import plural, span
from debriefd.summary.prices import Spend, total
from debriefd.summary.queries import SessionRow, Share, Summary
from debriefd.summary.wording import NO_TROUBLE, PRICE_NOTE, Fix, Trouble, amount, money, reasons, why_inexact

_GAP = "  "
_NARROWEST = 12


def fitted(text: str, width: int) -> str:
    text = one_line(text, 1000)
    return text if cell_len(text) <= width else set_cell_size(text, max(width - 1, 0)).rstrip() + "…"


def columns(rows: Sequence[Sequence[str]], layout: str, width: int) -> list[str]:
    """`layout` has a character for each column: `<` or `>` aligns it, and `~` is left and may be cut."""
    cells = [[one_line(cell, 1000) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    flexible = [n for n, kind in enumerate(layout) if kind == "~" and widths]
    for _ in range(sum(widths) + len(_GAP) * (len(widths) - 1) - width if flexible else 0):
        widest = max(flexible, key=widths.__getitem__)
        widths[widest] -= widths[widest] > _NARROWEST

    def padded(cell: str, size: int, kind: str) -> str:
        cell = fitted(cell, size) if cell_len(cell) > size else cell
        padding = " " * (size - cell_len(cell))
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
    summary: Summary, fixes: Sequence[Fix] | None, scope: str, width: int, shortfall: str = ""
) -> list[Block]:
    """`fixes` is None if there has been no reflection. `shortfall` says what its model has yet to read."""
    spend, ids = summary.spend, short_ids(summary.ids)

    def wrapped(text: str, depth: int = 0) -> list[str]:
        lines = textwrap.wrap(one_line(text, 1000), width - depth, break_on_hyphens=False)
        return [" " * depth + line for line in lines]

    def listed(rows: Sequence[SessionRow]) -> list[str]:
        cells = [(ids[row.id], row.project, row.title, money(row.spend)) for row in rows[:_TOP]]
        return [f"  {line}" for line in columns(cells, "<~~>", width - 2)]

    cost = "cost unknown" if spend.cost is None else money(spend)
    tokens = map(amount, (spend.input, spend.output, spend.cache_read, spend.cache_write))
    opening = [
        fitted(f"{scope}: {plural(len(summary.rows), 'session')}, {cost}", width),
        f"{span(spend.worked)} working, {span(spend.waited)} waiting for you",
        *wrapped("Tokens: {} in, {} out, {} cache read, {} cache write".format(*tokens)),
    ]
    of = f", of {len(summary.troubled):,} with trouble" * (len(summary.troubled) > _TOP)
    worst = [f"Went worst{of} (debriefd report --session ID)" if summary.worst else NO_TROUBLE]
    for row, line in zip(summary.worst, listed(summary.worst), strict=False):
        worst += [line, *wrapped(", ".join(reasons(row.trouble)), 4)]
    avoidable = []
    for own, most, what, remedy in (each for each in summary.avoidable.values() if each.spend.responses):
        avoidable += wrapped(f"{money(own)} {what}" + (f", most in {ids[most.id]}" if most else ""), 2)
        avoidable += wrapped(remedy, 4)
    unpriced = [share.name for share in summary.by_model if share.spend.unpriced]
    blocks = (
        *(opening, worst, _fixes(summary, fixes, width)),
        ["The lessons are not complete", *wrapped(shortfall, 2)] if shortfall else [],
        ["Cost most (debriefd list --sort cost)", *listed(summary.dearest)] if summary.dearest[1:] else [],
        ["Avoidable cost", *avoidable] if avoidable else [],
        *_tables(summary, width),
        ["", *wrapped(" ".join([PRICE_NOTE, *why_inexact(spend, unpriced)]))],
    )
    return [block for block in blocks if block]


def _fixes(summary: Summary, fixes: Sequence[Fix] | None, width: int) -> Block:
    if fixes is None:
        return ["To find what to change, run `debriefd reflect`."] * ("correction" in summary.trouble.labels)
    of = f", of {len(fixes):,} open" if len(fixes) > _TOP else ""
    rows = [(fix.id, fix.project, f"{fix.subject} ({fix.seen})") for fix in fixes[:_TOP]]
    lines = [f"  {line}" for line in columns(rows, "<~~", width - 2)]
    return [f"To fix{of} (debriefd triage)", *lines] if lines else []


def _tables(summary: Summary, width: int) -> list[Block]:
    """One set of columns serves them all."""
    unit, periods = _periods(summary.by_day)
    tables = {
        "Project": _top(summary.by_project, _PROJECTS, "project"),
        "Model": _top(summary.by_model, _MODELS, "model"),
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


def summary_json(summary: Summary, fixes: Sequence[Fix]) -> dict[str, Any]:
    return {
        "since": iso_time(summary.since) if summary.since else None,
        "totals": {"sessions": len(summary.rows), **_spend(summary.spend), **_trouble(summary.trouble)},
        "projects": [_share("project", each) for each in summary.by_project],
        "models": [_share("model", each) for each in summary.by_model],
        "days": [_share("day", each) for each in summary.by_day],
        "worst": [session_json(row) for row in summary.worst],
        "dearest": [session_json(row) for row in summary.dearest],
        "avoidable": {
            name: {"responses": spend.responses, "tokens": spend.tokens, **_cost(spend)}
            for name, (spend, *_) in summary.avoidable.items()
        },
        "fixes": [fix._asdict() | {"file": fix.file or None} for fix in fixes],
    }


def session_json(row: SessionRow) -> dict[str, Any]:
    return {
        "session": row.id,
        "agent": row.agent,
        "project": row.project,
        "branch": row.branch or None,
        "title": row.title or None,
        "started": iso_time(row.started) if row.started else None,
        "ended": iso_time(row.ended) if row.ended else None,
        "turns": row.turns,
        **_spend(row.spend),
        **_trouble(row.trouble),
        "reasons": reasons(row.trouble),
    }


def _share(what: str, share: Share) -> dict[str, Any]:
    trouble = _trouble(share.trouble) if share.trouble else {}
    return {what: share.name or None, "sessions": share.sessions, **_spend(share.spend), **trouble}


def _trouble(trouble: Trouble) -> dict[str, Any]:
    counts = Counter(sorted(trouble.labels))

    def named(start: str) -> dict[str, int]:
        return {each.removeprefix(start): count for each, count in counts.items() if each.startswith(start)}

    return {
        "corrections": counts["correction"],
        "interruptions": counts["interruption"],
        "guard_breaks": counts["guard"],
        "errors": named("error:"),
        "findings": named("rule:"),
        "failed_calls": counts["failure"],
    }


def _spend(spend: Spend) -> dict[str, Any]:
    return {
        "responses": spend.responses,
        "working_seconds": spend.worked,
        "waiting_seconds": spend.waited,
        "tokens": {name: getattr(spend, name) for name in ("input", "output", "cache_read", "cache_write")},
        **_cost(spend),
    }


def _cost(spend: Spend) -> dict[str, Any]:
    return {
        "cost": None if spend.cost is None else round(spend.cost, 6),
        "cost_is_lower_bound": spend.is_lower_bound,
        "unpriced_responses": spend.unpriced,
    }
