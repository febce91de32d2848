"""Cost, tokens, time and trouble in words and as JSON, the same wherever they are shown."""

from collections.abc import Sequence
from typing import Any

from debriefd.core.text import iso_time
from debriefd.outputs.phrasing import plural
from debriefd.processors.rules import RULES
from debriefd.processors.taxonomy import ERROR_TYPES
from debriefd.store.spend import Spend
from debriefd.summary.figures import Fix, SessionRow, Share, Summary, Trouble

# Cost, tokens, time and trouble in words, the same wherever they are shown.

PRICE_NOTE = "Cost is at the API's prices, which a subscriber does not pay."
NO_TROUBLE = "Nothing is shown to have gone wrong."


def money(spend: Spend) -> str:
    """`$1.20`, `≥$1.20` for a lower bound, or `unknown`."""
    if spend.cost is None:
        return "unknown"
    if 0 < spend.cost < 0.005:
        return f"≥${spend.cost:.4f}" if spend.is_lower_bound else "<$0.01"
    return f"{'≥' * spend.is_lower_bound}${spend.cost:,.{0 if spend.cost >= 1000 else 2}f}"


def amount(tokens: int) -> str:
    for size, unit in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if tokens >= size * 0.9995:
            return f"{tokens / size:.{0 if tokens >= 99.95 * size else 1}f}{unit}"
    return str(tokens)


def name_of(id: str) -> str:
    """Of a rule or a type of error."""
    known = RULES.get(id) or ERROR_TYPES.get(id)
    return known.name if known else id


def reasons(trouble: Trouble) -> list[str]:
    counted = (
        (trouble.corrections, "correction"),
        (trouble.interruptions, "interruption"),
        (trouble.guard_breaks, "guard break"),
    )
    proven = sorted({**trouble.findings, **trouble.errors}.items(), key=lambda each: (-each[1], each[0]))
    return [
        *(plural(count, noun) for count, noun in counted if count),
        *(name_of(id) + f" ×{count}" * (count > 1) for id, count in proven),
    ]


def verdict(trouble: Trouble) -> str:
    """The sentence that leads a session's report and its page."""
    return f"What went wrong: {'; '.join(reasons(trouble))}." if trouble.count else NO_TROUBLE


def why_inexact(spend: Spend, unpriced_models: list[str]) -> list[str]:
    """A sentence for each reason why the cost is unknown, or a lower bound."""
    notes = []
    if spend.inexact:
        notes.append(f"Only the least cost of {plural(spend.inexact, 'response')} is known.")
    if spend.unpriced:
        models = ", ".join(model or "an unnamed model" for model in unpriced_models)
        notes.append(f"No price is known for {models}; see [prices] in the config.")
    return notes


# The JSON of `summary` and `list`.


def summary_json(summary: Summary, fixes: Sequence[Fix]) -> dict[str, Any]:
    caches, calls = summary.rewritten_caches, summary.failed_calls
    return {
        "since": _time(summary.since),
        "totals": {"sessions": summary.sessions, **_spend(summary.spend), **_trouble(summary.trouble)},
        "projects": [_share("project", each) for each in summary.projects],
        "models": [_share("model", each) for each in summary.models],
        "days": [_share("day", each) for each in summary.days],
        "worst": [session_json(row) for row in summary.worst],
        "dearest": [session_json(row) for row in summary.dearest],
        "avoidable": {
            "rewritten_caches": {"responses": caches.responses, "tokens": caches.tokens, **_cost(caches)},
            "failed_calls": {"responses": calls.responses, "tokens": calls.tokens, **_cost(calls)},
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
        "started": _time(row.started),
        "ended": _time(row.ended),
        "turns": row.turns,
        **_spend(row.spend),
        **_trouble(row.trouble),
        "reasons": reasons(row.trouble),
    }


def _time(seconds: int | None) -> str | None:
    return iso_time(seconds) if seconds else None


def _share(what: str, share: Share) -> dict[str, Any]:
    trouble = _trouble(share.trouble) if share.trouble else {}
    return {what: share.name or None, "sessions": share.sessions, **_spend(share.spend), **trouble}


def _trouble(trouble: Trouble) -> dict[str, Any]:
    return {
        "corrections": trouble.corrections,
        "interruptions": trouble.interruptions,
        "guard_breaks": trouble.guard_breaks,
        "errors": dict(trouble.errors),
        "findings": dict(trouble.findings),
        "failed_calls": trouble.failed_calls,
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
