"""Keeps a response's lines together, and counts its tokens once."""

import re
from dataclasses import dataclass, field
from zlib import crc32

from debriefd.sources.base import Reading, add
from debriefd.sources.claude.records import SEEN, At
from debriefd.sources.events import Turn, Usage
from debriefd.sources.jsonl import Record
from debriefd.sources.rows import remember
from debriefd.sources.text import count, digest, label, mapping, string

_TOTALS = ("input", "output", "cache_read", "cache_write")
_ASIDES = ("advisor_message", "compaction")
"""Iterations whose tokens the response's own usage leaves out."""
_is_unique = re.compile(r"msg_[\w-]{16,}").fullmatch
"""The provider's own ids. A gateway's may be the same for every response."""

Tokens = tuple[int, ...]
"""Those of `_TOTALS`, and then the part of the last that is cached for an hour."""
_NONE: Tokens = (0, 0, 0, 0, 0)


def _tokens(usage: Record) -> Tokens:
    return (
        count(usage.get("input_tokens")),
        count(usage.get("output_tokens")),
        count(usage.get("cache_read_input_tokens")),
        count(usage.get("cache_creation_input_tokens")),
        count(mapping(usage.get("cache_creation")).get("ephemeral_1h_input_tokens")),
    )


def _context(tokens: Tokens) -> int:
    return tokens[0] + tokens[2] + tokens[3]


@dataclass(slots=True)
class Response:
    key: str
    turn: int
    usage_key: str = ""
    request: str = ""
    time: str = ""
    """Of its first line."""
    used: dict[int, Tokens] = field(default_factory=dict)
    """The largest counts so far: its own under 0, and each aside's under its place from 1."""
    exact: bool = False
    blocks: list[int] = field(default_factory=list)
    """Checksums of its text and thinking blocks, so that a repeated line adds nothing."""
    calls: list[str] = field(default_factory=list)
    """The digests of its latest calls."""
    replayed: bool = False

    def is_new(self, text: str) -> bool:
        checksum = crc32(text[:200].encode(), len(text))
        if checksum in self.blocks or text.isspace():
            return False
        self.blocks = [*self.blocks[-20:], checksum]
        return True

    def count_tokens(self, message: Record, at: At, reading: Reading) -> None:
        """Each line repeats the usage so far, so only one that adds to it gives an event."""
        usage, model = mapping(message.get("usage")), message.get("model")
        ended = not self.exact and bool(message.get("stop_reason"))
        self.exact |= ended
        self._count(0, usage, model, ended, at, reading)
        if isinstance(iterations := usage.get("iterations"), list):
            for place, each in enumerate(map(mapping, iterations[:50]), 1):
                if each.get("type") in _ASIDES:
                    self._count(place, each, each.get("model") or model, ended, at, reading)

    def _count(self, place: int, usage: Record, model: object, ended: bool, at: At, reading: Reading) -> None:
        before = self.used.get(place, _NONE)
        now = tuple(map(max, before, _tokens(usage)))
        if now == _NONE or (now == before and not ended):
            return
        self.used[place] = now
        for name, old, new in zip(_TOTALS, before, now, strict=False):
            add(reading.tally.tokens, name, new - old)
        fresh, output, read, written, hour = now
        hour = min(hour, written)
        key = digest(f"{self.usage_key} {place}") if place else self.usage_key
        event = Usage(key, *at, self.turn, label(model), fresh, output, read, written - hour, hour)
        event.exact, event.aside = self.exact, place > 0
        reading.events.append(event)


@dataclass(slots=True)
class Responses:
    turns: dict[str, int] = field(default_factory=dict)
    """The number of each thread's last response."""
    recent: dict[str, Response] = field(default_factory=dict)
    """By the digest of their id."""

    def find(self, record: Record, at: At, reading: Reading) -> Response | None:
        """The response that this line goes on with or repeats. None if it begins one."""
        key = digest(_name(record, at))
        if response := self.recent.get(key):
            return response
        turn = reading.rows[SEEN].get(key)
        return Response(key, turn, replayed=True) if turn else None

    def begin(self, record: Record, thread: str, at: At, reading: Reading) -> Response:
        name, request = _name(record, at), string(record.get("requestId"))
        key = digest(name)
        used = f"{name} {request}" if _is_unique(name) else f"{name} {request} {at[0]}"
        response = Response(key, self.turns.pop(thread, 0) + 1, digest(used), digest(request), at[0])
        self.turns[thread] = response.turn
        if len(self.turns) > 50:
            del self.turns[next(name for name in self.turns if name)]
        remember(self.recent, key, response, 12)
        reading.rows[SEEN].put(key, response.turn)
        reading.events.append(Turn(key, *at, response.turn))
        return response


def _name(record: Record, at: At) -> str:
    named = string(record["message"].get("id")) or string(record.get("requestId"))
    return named or string(record.get("uuid")) or f"line {at[1]}"
