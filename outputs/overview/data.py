"""The JSON of `summary` and `list`."""

from collections.abc import Sequence
from typing import Any

from debriefd.outputs.overview.wording import reasons
from debriefd.processors.overview import Fix, SessionRow, Share, Summary
from debriefd.processors.spend import Spend
from debriefd.processors.trouble import Trouble
from debriefd.sources.text import iso_time


def summary_json(summary: Summary, fixes: Sequence[Fix]) -> dict[str, Any]:
    caches, calls = summary.rewritten_caches, summary.failed_calls
    return {
        "since": _time(summary.since),
        "totals": {"sessions": summary.sessions, **_spend(summary.spend), **_trouble(summary.trouble)},
        "projects": [_share("project", each) for each in summary.projects],
        "models": [_share("model", each) for each in summary.models],
        "days": [_share("day", each) for each in summary.days],
        "worst": [session_json(row) for row in summary.worst],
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
