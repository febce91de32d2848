"""Reads on in a session whose messages change in place: each is taken once it has settled, in order."""

from collections.abc import Iterator
from copy import copy, deepcopy
from functools import cache
from itertools import chain, islice, takewhile, tee

from msgspec import Struct

from debriefd.core.events import Context, Title, Usage
from debriefd.core.text import digest, label
from debriefd.sources.base import Reading, Rewritten, add
from debriefd.sources.opencode.messages import START, Message, Row, Transcript, time_of
from debriefd.sources.opencode.parser import Parser

_WITNESSES = 12
_UNTITLED = ("New session - ", "Child session - ")
_SUCCESSORS = ("assistant", "summary", "idle")
"""The client begins none of these while a response is under way. The user can queue a message, though."""


class Cursor(Struct):
    generation: str
    parser: Parser
    taken: int = 0
    """How many messages have been read for good."""
    recent: list[tuple[int, str]] = []
    """The order of the last few of them, and a digest of each one's id."""
    ties: int = 0
    """How many messages before `recent` have the same order as its first."""
    previews: list[tuple[str, set[str]]] = []
    """The unsettled messages that have been shown in part: each one's digest, and what was sent of it."""
    began: tuple[str, int] | None = None
    """The time and number of the first readable message, where titles are placed."""
    title: str = ""

    def take(self, row: Row) -> None:
        self.taken += 1
        self.recent.append((row.order, digest(row.id)))
        if len(self.recent) > _WITNESSES:
            dropped, _ = self.recent.pop(0)
            self.ties = self.ties + 1 if dropped == self.recent[0][0] else 0
        del self.previews[:1]


def read(transcript: Transcript, cursor: Cursor | None, reading: Reading) -> Cursor:
    cursor = cursor or Cursor(transcript.generation, Parser(transcript.info))
    ahead = _resume(transcript, cursor, reading.final)
    start, size, skip = len(reading.events), 0, reading.skip
    for row in ahead:
        if size >= reading.limit:
            reading.more = True
            break
        message = Message("", skipped=["crashed the reader"]) if skip else row.load()
        is_over = message.settled or _is_superseded(message, copy(ahead))
        if not is_over or (message.torn and not reading.final):
            reading.held = not reading.final
            if reading.final:
                _preview(chain([row], ahead), cursor, reading)
            elif begun := message.so_far():
                cursor.previews = cursor.previews or [(digest(row.id), set())]
                sent = cursor.previews[0][1]
                _send(begun, deepcopy(cursor.parser), cursor.taken + 1, sent, reading, over=False)
            break
        sent = cursor.previews[0][1] if cursor.previews else set()
        _send(message, cursor.parser, cursor.taken + 1, sent, reading, over=True)
        cursor.take(row)
        size, skip = size + max(message.size, 1), False
    _entitle(label(transcript.info.title), cursor, reading, start)
    return cursor


def _is_superseded(message: Message, later: Iterator[Row]) -> bool:
    """Whether what follows shows that the client has moved on from it."""
    is_response = message.kind in ("assistant", "summary")
    return any(not is_response or row.load().kind in _SUCCESSORS for row in later)


def _resume(transcript: Transcript, cursor: Cursor, thorough: bool) -> Iterator[Row]:
    """The rows after the cursor. A `copy` of them looks ahead, and each is loaded at most once.

    Raises `Rewritten` if messages were reverted, or one has appeared among those already read.
    """
    if cursor.generation != transcript.generation:
        raise Rewritten
    since = cursor.recent[0][0] if cursor.recent else START
    # Counting them all grows with the session, so it waits for a final read.
    if thorough and cursor.recent:
        earlier = sum(1 for _ in takewhile(lambda row: row.order < since, transcript.rows(START)))
        if earlier + cursor.ties + len(cursor.recent) != cursor.taken:
            raise Rewritten
    rows = islice(transcript.rows(since), cursor.ties, None)
    if [(row.order, digest(row.id)) for row in islice(rows, len(cursor.recent))] != cursor.recent:
        raise Rewritten
    ahead, shown = tee(row._replace(load=cache(row.load)) for row in rows)
    previewed = [name for name, _ in cursor.previews]
    if [digest(row.id) for row in islice(shown, len(previewed))] != previewed:
        raise Rewritten
    return ahead


def _preview(ahead: Iterator[Row], cursor: Cursor, reading: Reading) -> None:
    """Send what there is of the unsettled end, and stay before it: a slow call may yet finish."""
    parser = deepcopy(cursor.parser)
    for index, row in enumerate(ahead):
        if index == len(cursor.previews):
            cursor.previews.append((digest(row.id), set()))
        _send(row.load(), parser, cursor.taken + index + 1, cursor.previews[index][1], reading, over=False)


def _send(message: Message, parser: Parser, line: int, sent: set[str], reading: Reading, over: bool) -> None:
    """Add a message's events and totals to `reading`, less those that are marked in `sent`."""

    def new(mark: str) -> bool:
        fresh = mark not in sent
        sent.add(mark)
        return fresh

    tally = reading.tally
    parser.begin(own := Reading(reading.rows, tally, full=reading.full))
    parser.parse(message, line, over)
    for event in own.events:
        # A prompt's key depends on its text, of which a preview may have seen only a part.
        if new(f"{event.tag} {event.key if message.kind == 'assistant' else ''}"):
            reading.events.append(event)
            if type(event) is Usage:
                tally.count_tokens(message.tokens)
    tally.records += bool(message.kind) and new("record")
    tally.saw(time_of(message.created))
    last_call = max((tool.ended or tool.started for tool in message.tools), default=0)
    tally.saw(time_of(message.completed or last_call))
    for number, reason in enumerate(message.skipped):
        add(tally.skipped, reason, new(f"skipped {number}"))
    for number, kind in enumerate(message.unknown):
        add(tally.unknown, label(kind)[:60] or "(no type)", new(f"unknown {number}"))


def _entitle(title: str, cursor: Cursor, reading: Reading, start: int) -> None:
    events = reading.events
    if cursor.began is None and len(events) > start and type(first := events[start]) is Context:
        cursor.began, start = (first.time, first.line), start + 1
    if cursor.began and title and title != cursor.title and not title.startswith(_UNTITLED):
        cursor.title = title
        events.insert(start, Title(digest(title), *cursor.began, None, title))
