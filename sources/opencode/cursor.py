"""Reads on in a session whose messages change in place: each is taken once it has settled, in order."""

from collections import deque
from collections.abc import Iterator
from copy import deepcopy
from itertools import islice, takewhile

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


class _Ahead:
    """The rows after the cursor, each loaded at most once."""

    def __init__(self, rows: Iterator[Row]) -> None:
        self._rows = rows
        self._queue: deque[Row] = deque()
        self._loaded: dict[str, Message] = {}

    def row(self, index: int) -> Row | None:
        self._queue.extend(islice(self._rows, max(0, index + 1 - len(self._queue))))
        return self._queue[index] if index < len(self._queue) else None

    def message(self, row: Row) -> Message:
        if row.id not in self._loaded:
            self._loaded[row.id] = row.load()
        return self._loaded[row.id]

    def drop(self) -> None:
        self._loaded.pop(self._queue.popleft().id, None)

    def supersede(self, first: Message) -> bool:
        """Whether what follows the first message shows that the client has moved on from it."""
        index = 1
        while row := self.row(index):
            if first.kind not in ("assistant", "summary") or self.message(row).kind in _SUCCESSORS:
                return True
            index += 1
        return False


def read(transcript: Transcript, cursor: Cursor | None, reading: Reading) -> Cursor:
    cursor = cursor or Cursor(transcript.generation, Parser(transcript.info))
    ahead = _resume(transcript, cursor, reading.final)
    start, size, skip = len(reading.events), 0, reading.skip
    while row := ahead.row(0):
        if size >= reading.limit:
            reading.more = True
            break
        message = Message("", skipped=["crashed the reader"]) if skip else ahead.message(row)
        if (message.torn and not reading.final) or not (message.settled or ahead.supersede(message)):
            reading.held = not reading.final
            if reading.final:
                _preview(ahead, cursor, reading)
            elif begun := message.so_far():
                cursor.previews = cursor.previews or [(digest(row.id), set())]
                sent = cursor.previews[0][1]
                _send(begun, deepcopy(cursor.parser), cursor.taken + 1, sent, reading, over=False)
            break
        sent = cursor.previews[0][1] if cursor.previews else set()
        _send(message, cursor.parser, cursor.taken + 1, sent, reading, over=True)
        cursor.take(row)
        ahead.drop()
        size, skip = size + max(message.size, 1), False
    _entitle(label(transcript.info.title), cursor, reading, start)
    return cursor


def _resume(transcript: Transcript, cursor: Cursor, thorough: bool) -> _Ahead:
    """Raises `Rewritten` if messages were reverted, or one has appeared among those already read."""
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
    ahead = _Ahead(rows)
    for index, (name, _) in enumerate(cursor.previews):
        if not (row := ahead.row(index)) or digest(row.id) != name:
            raise Rewritten
    return ahead


def _preview(ahead: _Ahead, cursor: Cursor, reading: Reading) -> None:
    """Send what there is of the unsettled end, and stay before it: a slow call may yet finish."""
    parser, index = deepcopy(cursor.parser), 0
    while row := ahead.row(index):
        if index == len(cursor.previews):
            cursor.previews.append((digest(row.id), set()))
        sent = cursor.previews[index][1]
        index += 1
        _send(ahead.message(row), parser, cursor.taken + index, sent, reading, over=False)


def _send(message: Message, parser: Parser, line: int, sent: set[str], reading: Reading, over: bool) -> None:
    """Add a message's events and totals to `reading`, less those that are marked in `sent`."""

    def new(mark: str) -> bool:
        fresh = mark not in sent
        sent.add(mark)
        return fresh

    tally = reading.tally
    parser.reading = own = Reading(reading.rows, tally, full=reading.full)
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
