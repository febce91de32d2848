"""Turns a session into the plain rows from which questions across sessions are answered."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from hashlib import blake2b
from itertools import accumulate
from typing import NamedTuple

from debriefd.processors.outcomes import Conclusions, Correction, SessionError
from debriefd.processors.session import Stream
from debriefd.processors.states.attention import Attention
from debriefd.processors.states.waited import AWAY, wait_ended_by
from debriefd.sources.events import Break, Cost, Event, Notice, Result, Turn, Usage, UserMessage
from debriefd.sources.text import epoch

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


class FindingRow(NamedTuple):
    key: int
    kind: str
    time: int | None
    turn: int | None
    name: str | None = None
    severity: str | None = None
    certainty: str | None = None


@dataclass(slots=True)
class Tables:
    usage: list[UsageRow] = field(default_factory=list)
    findings: list[FindingRow] = field(default_factory=list)
    client_cost: float | None = None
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
    client_cost: float | None = None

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
                tokens = (
                    event.input,
                    event.output,
                    event.cache_read,
                    event.cache_write,
                    event.cache_write_1h,
                )
                when = self._response(event, event.turn)
                row = UsageRow(
                    usage_key(event.key), *when, event.model or None, *tokens, event.cost, event.exact
                )
                tables.usage.append(row)
            elif type(event) is Turn:
                self.turn = self.turn if event.thread else event.turn
                if not has_usage:
                    tables.usage.append(UsageRow(_key(event.moment), *self._response(event, event.turn)))
            elif type(event) is Result:
                if event.outcome in _OUTCOMES:
                    tables.findings.append(self._finding(_OUTCOMES[event.outcome], event))
            elif type(event) is Break:
                turn = event.turn if self.is_main and not event.thread else None
                key, time = _key("guard", event.guard, event.moment), _seconds(event.time)
                tables.findings.append(FindingRow(key, "guard", time, turn, event.guard, "WARN", "proven"))
            elif type(event) is Cost:
                self.client_cost = event.total
            elif event.thread or not self.is_main:
                continue
            elif type(event) is UserMessage and event.via != "queued":
                self._lap(event)
            elif type(event) is Notice and event.kind == "interrupt":
                tables.findings.append(self._finding("interruption", event))
            elif type(event) is Notice and event.kind in ("wake", "command"):
                self._lap(event)
        tables.client_cost = self.client_cost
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


def plain_findings(stream: Stream) -> list[FindingRow]:
    """The failures, rejections and interruptions that `tabulate` gives, at a fraction of its cost."""
    tabulator, rows = Tabulator(not stream.identity.parent), []
    for event in stream.events:
        if type(event) is Turn:
            tabulator.turn = tabulator.turn if event.thread else event.turn
        elif (type(event) is Result and event.outcome in _OUTCOMES) or type(event) is Notice:
            rows += tabulator.feed([event]).findings
    return rows


def correction_row(each: Correction) -> FindingRow:
    return FindingRow(
        _key("correction", each.moment), "correction", _seconds(each.time), each.turn, each.trigger
    )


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


def usage_key(response: str) -> int:
    return _key(response)


def _key(*parts: str) -> int:
    return int.from_bytes(blake2b(" ".join(parts).encode(), digest_size=8).digest(), signed=True)


def _seconds(time: str) -> int | None:
    return int(epoch(time)) or None
