"""What only a whole session tells of its responses: their share of the client's total, and any waste."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from debriefd.processors.rules.cache_rewritten import CacheRewritten, context_of, missed_tokens
from debriefd.processors.session import Session, Stream, calls_with_results
from debriefd.processors.tables import usage_key
from debriefd.sources.events import Cost, Usage
from debriefd.sources.text import epoch


class Mark(NamedTuple):
    """What a write-up adds to a response's row."""

    cost: float | None = None
    missed: int | None = None
    failed: bool | None = None


def marks_of(session: Session) -> dict[int, Mark]:
    """By the row's key, for the few responses that have any."""
    costs, missed = _client_costs(session), dict(_missed(session))
    failed = {key for stream in (session.main, *session.children) for key in _failed(stream)}
    return {
        usage_key(key): Mark(costs.get(key), missed.get(key), key in failed or None)
        for key in {*costs, *missed, *failed}
    }


def _responses(stream: Stream) -> list[Usage]:
    return list({event.key: event for event in stream.events if type(event) is Usage}.values())


def _client_costs(session: Session) -> dict[str, float]:
    """Each rise in the client's running total, shared among the responses since the last by their tokens.

    A fork then counts only its own rises, and what follows the last total is priced as usual.
    """
    totals, latest = [], 0.0
    for event in session.main.events:
        if type(event) is Usage:
            latest = max(latest, epoch(event.time))
        elif type(event) is Cost:
            totals.append((max(latest, epoch(event.time)), event.total))
    if not totals:
        return {}
    every = {each.key: each for stream in (*session.children, session.main) for each in _responses(stream)}
    left = sorted(every.values(), key=lambda each: epoch(each.time), reverse=True)
    costs, before = {}, 0.0
    for time, total in totals:
        weights = {}
        while left and epoch(left[-1].time) <= time:
            each = left.pop()
            # The proportions of the usual price list.
            cached = 0.1 * each.cache_read + 1.25 * each.cache_write + 2 * each.cache_write_1h
            weights[each.key] = each.input + 5 * each.output + cached
        rise = total - before if total >= before else total  # A client may start again from nothing.
        if whole := sum(weights.values()):
            costs.update({key: rise * weight / whole for key, weight in weights.items() if rise > 0})
            before = total
    return costs


def _missed(session: Session) -> Iterator[tuple[str, int]]:
    turns = {
        turn for each in session.conclusions.findings if each.id == CacheRewritten.id for turn in each.turns
    }
    own = [each for each in _responses(session.main) if not each.aside and context_of(each)] if turns else []
    for last, usage in pairwise(own):
        if usage.turn in turns and (lost := missed_tokens(last, usage)) > 0:
            yield usage.key, lost


def _failed(stream: Stream) -> Iterator[str]:
    """The responses of which every call failed."""
    outcomes: dict[int, set[str]] = defaultdict(set)
    for call, result in calls_with_results(stream.events):
        outcomes[call.turn].add(result.outcome if result else "")
    return (each.key for each in _responses(stream) if not each.aside and outcomes[each.turn] == {"failed"})
