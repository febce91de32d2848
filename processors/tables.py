"""Turns a session into the plain rows from which questions across sessions are answered."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from hashlib import blake2b
from itertools import accumulate, pairwise
from typing import NamedTuple

from debriefd.core.events import Break, Cost, Event, Notice, Result, Turn, Usage, UserMessage
from debriefd.core.text import epoch
from debriefd.processors.attention import AWAY, Attention, wait_ended_by
from debriefd.processors.outcomes import Conclusions, Correction, SessionError
from debriefd.processors.rules.cache_rewritten import CacheRewritten, context_of, missed_tokens
from debriefd.processors.session import Session, Stream, calls_with_results

CONCLUDED = ("rule", "error", "correction")
"""The kinds of finding that each write-up decides anew. The others are plain to see in one event."""
_OUTCOMES = {"failed": "failure", "rejected": "rejection"}


class UsageRow(NamedTuple):
    key: int
    time: int | None
    turn: int | None
    worked: int | None
    waited: int | None
    model: str | None = None
    input: int | None = None
    output: int | None = None
    cache_read: int | None = None
    cache_write: int | None = None
    cache_write_1h: int | None = None
    cost: float | None = None
    exact: bool | None = None

    def updated(self, later: "UsageRow") -> "UsageRow":
        """As in the store: a later row for a response has its tokens, and adds to its time."""
        times = (a if a is None or b is None else a + b for a, b in zip(self[3:5], later[3:5], strict=True))
        return UsageRow._make((*self[:3], *times, *later[5:]))


class FindingRow(NamedTuple):
    key: int
    kind: str
    time: int | None
    turn: int | None
    name: str | None = None
    severity: str | None = None
    certainty: str | None = None

    @property
    def label(self) -> str | None:
        """Its kind, with the name of a rule or an error. None for what proves no fault of the main thread."""
        is_no_fault = self.kind == "rejection" or (self.kind == "failure" and self.turn is None)
        if is_no_fault or self.severity == "INFO" or self.certainty == "hypothesis":
            return None
        return f"{self.kind}:{self.name}" if self.kind in ("rule", "error") else self.kind


@dataclass(slots=True)
class Tables:
    usage: dict[int, UsageRow] = field(default_factory=dict)
    findings: list[FindingRow] = field(default_factory=list)
    waits: list[float] = field(default_factory=list)
    """The seconds of each wait for the user that ended, and was no break."""


@dataclass(slots=True)
class Tabulator:
    """Makes a stream's rows as it is read. It is part of the checkpoint."""

    is_main: bool
    """A sub-agent's time passes within its parent's, and its turns are not the session's."""
    turn: int = 0
    since: int = 0
    """When the last response, or the prompt after it, was written, and later by any wait since."""
    waited: float = 0
    attention: Attention = field(default_factory=Attention)

    def feed(self, events: Iterable[Event], *, has_usage: bool = True) -> Tables:
        """Without usage, each response still gets a row, whose tokens are unknown."""
        tables = Tables()
        for event in events:
            if self.is_main and not event.thread and (wait := wait_ended_by(event, self.attention)):
                if wait <= AWAY:
                    self.waited += wait
                    tables.waits.append(wait)
                self.since = min(self.since + round(wait), max(self.since, int(epoch(event.time))))
            if type(event) is Usage:
                cached = event.cache_read, event.cache_write, event.cache_write_1h
                head = _key(event.key), *self._response(event, event.turn), event.model or None
                row = UsageRow(*head, event.input, event.output, *cached, event.cost, event.exact)
                first = tables.usage.get(row.key)
                tables.usage[row.key] = first.updated(row) if first else row
            elif type(event) is Turn:
                self.turn = self.turn if event.thread else event.turn
                if not has_usage:
                    row = UsageRow(_key(event.moment), *self._response(event, event.turn))
                    tables.usage.setdefault(row.key, row)
            elif type(event) is Result:
                if event.outcome in _OUTCOMES:
                    tables.findings.append(self._finding(_OUTCOMES[event.outcome], event))
            elif type(event) is Break:
                turn = event.turn if self.is_main and not event.thread else None
                key, time = _key("guard", event.guard, event.moment), _seconds(event.time)
                tables.findings.append(FindingRow(key, "guard", time, turn, event.guard, "WARN", "proven"))
            elif event.thread or not self.is_main:
                continue
            elif type(event) is UserMessage and event.via != "queued":
                self._lap(event)
            elif type(event) is Notice and event.kind == "interrupt":
                tables.findings.append(self._finding("interruption", event))
            elif type(event) is Notice and event.kind in ("wake", "command"):
                self._lap(event)
        return tables

    def _lap(self, event: Event) -> int:
        before, self.since = self.since, max(self.since, int(epoch(event.time)))
        return self.since - before if before else 0

    def _response(self, event: Event, turn: int) -> tuple[int | None, int | None, int | None, int | None]:
        if event.thread or not self.is_main:
            return _seconds(event.time), None, None, None
        if not event.time:
            return None, turn, None, None
        if type(event) is Usage and event.aside:  # It may be written long after the response.
            return _seconds(event.time), turn, 0, 0
        waited = round(self.waited)
        self.waited -= waited
        return _seconds(event.time), turn, self._lap(event), waited

    def _finding(self, kind: str, event: Event) -> FindingRow:
        turn = self.turn if self.is_main and not event.thread else None
        return FindingRow(_key(kind, event.moment), kind, _seconds(event.time), turn)


def tabulate(stream: Stream) -> Tables:
    """The rows of a whole stream, less those that are concluded."""
    has_usage = any(type(event) is Usage for event in stream.events)
    return Tabulator(not stream.identity.parent).feed(stream.events, has_usage=has_usage)


def correction_row(each: Correction) -> FindingRow:
    key = _key("correction", each.moment)
    return FindingRow(key, "correction", _seconds(each.time), each.turn, each.trigger)


def concluded_rows(main: Stream, conclusions: Conclusions) -> Iterator[FindingRow]:
    yield from map(correction_row, conclusions.corrections)
    turns = {event.turn: event for event in main.events if type(event) is Turn}
    for found in conclusions.findings:
        # A fork that only inherits a finding has it at the same response.
        last = turns.get(max(found.turns, default=0))
        key = _key(found.id, last.moment if last else main.identity.id)
        time, turn = (last.time, last.turn) if last else (main.tally.last, None)
        yield FindingRow(key, "rule", _seconds(time), turn, found.id, found.severity, found.certainty)
    for error, turn in with_turns(main, conclusions.errors):
        seconds = _seconds(error.moment.rpartition("@")[2])
        severity = "INFO" if restates_finding(error, conclusions) else None
        yield FindingRow(_key(error.key), "error", seconds, turn, error.type, severity, error.certainty)


def restates_finding(error: SessionError, conclusions: Conclusions) -> bool:
    """An error that is drawn from a rule names it. One thing went wrong, and the rule's finding counts it."""
    return any(
        error.signal.endswith(f"({each.id})") and (each.severity, each.certainty) == ("WARN", "proven")
        for each in conclusions.findings
    )


def with_turns(stream: Stream, errors: list[SessionError]) -> list[tuple[SessionError, int | None]]:
    """Each with the last turn that had begun by its line."""
    begun = sorted((each.line, each.turn) for each in (stream.events if errors else ()) if type(each) is Turn)
    lines, turns = [line for line, _ in begun], [None, *accumulate((turn for _, turn in begun), max)]
    return [(error, turns[bisect_right(lines, error.line)]) for error in errors]


def _key(*parts: str) -> int:
    return int.from_bytes(blake2b(" ".join(parts).encode(), digest_size=8).digest(), signed=True)


def _seconds(time: str) -> int | None:
    return int(epoch(time)) or None


# What only a whole session tells of its responses: their share of the client's total, and any waste.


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
        _key(key): Mark(costs.get(key), missed.get(key), key in failed or None)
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
    rewritten = (each for each in session.conclusions.findings if each.id == CacheRewritten.id)
    turns = {turn for each in rewritten for turn in each.turns}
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
