"""Keeps a response's lines together, and counts its tokens once."""

import re
from dataclasses import dataclass, field, replace
from zlib import crc32

from debriefd.core.events import Turn, Usage
from debriefd.core.rows import remember
from debriefd.core.text import count, digest, event_time, items, label, mapping, string
from debriefd.sources.base import Reading, Tally, add
from debriefd.sources.claude.records import SEEN
from debriefd.sources.jsonl import Record
from debriefd.sources.records import At, priced_name
from debriefd.sources.tools import input_digest

_TOTALS = ("input", "output", "cache_read", "cache_write")
_ASIDES = ("advisor_message", "compaction")
"""Iterations whose tokens the response's own usage leaves out."""
_SEARCHES = ("WebSearch", "web_search")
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
    latest: At = ("", 0, 0)
    """Its last line so far."""
    used: dict[int, Tokens] = field(default_factory=dict)
    """The largest counts so far: its own under 0, and each aside's under its place from 1."""
    exact: bool = False
    blocks: list[int] = field(default_factory=list)
    """Checksums of its text and thinking blocks, so that a repeated line adds nothing."""
    calls: dict[str, str] = field(default_factory=dict)
    """The `digest` of each of its latest calls, by that of its id."""
    replayed: bool = False
    tier: str = ""
    in_us: bool = False
    searched: bool = False
    """It asked for a web search, whose fee and tokens no record shows."""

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
        if not self.searched and any(
            block.get("name") in _SEARCHES for block in map(mapping, items(message.get("content")))
        ):
            self.searched = ended = True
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
        self.tier = "fast" if usage.get("speed") == "fast" else self.tier
        self.in_us |= usage.get("inference_geo") == "us"
        name = priced_name(label(model), tier="" if place else self.tier) + "-us" * self.in_us
        event = Usage(key, *at, self.turn, name, fresh, output, read, written - hour, hour)
        event.exact, event.aside = self.exact and not self.searched, place > 0
        reading.events.append(event)


@dataclass(slots=True)
class Responses:
    turns: dict[str, int] = field(default_factory=dict)
    """The number of each thread's last response."""
    recent: dict[str, Response] = field(default_factory=dict)
    """By the digest of their id."""
    answered: int = 0
    """The line of the last result."""
    prompted: int = 0
    """The line of the last prompt."""
    ids_repeat: bool = False
    delegated: dict[str, Response] = field(default_factory=dict)
    """Sub-agents' latest responses, as `progress` records show them."""

    def count_delegated(self, record: Record, at: At, reading: Reading) -> None:
        """Bill a sub-agent's response under the key that it has in its own file, which may be missing."""
        name, request = _name(record, at), string(record.get("requestId"))
        key = _usage_key(name, request, "" if _is_unique(name) else event_time(record.get("timestamp")))
        named = digest(f"{name} {request}")
        response = self.delegated.get(named) or Response(key, self.turns.get("", 0), key)
        remember(self.delegated, named, response, 12)
        apart = replace(reading, tally=Tally(), events=[])
        response.count_tokens(record["message"], at, apart)
        reading.events += [replace(each, aside=True) for each in apart.events if type(each) is Usage]

    def heard(self, at: At, is_result: bool) -> None:
        if is_result:
            self.answered = at[1]
        else:
            self.prompted = at[1]

    def find(self, record: Record, at: At, reading: Reading) -> Response | None:
        """The response that this line goes on with or repeats. None if it begins one."""
        name = _name(record, at)
        key = digest(name)
        response = self.recent.get(key)
        if response is None:
            turn = reading.rows[SEEN].get(key)
            is_old = turn and (_is_unique(name) or not at[0] or at[0] < reading.tally.last)
            return Response(key, turn or 0, replayed=True) if is_old else None
        if at[0] > response.latest[0]:
            if self._is_another(response, record, name):
                return None
            response.latest = at
        elif self.ids_repeat and at[0] < response.time:
            return Response(key, response.turn, replayed=True)
        return response

    def _is_another(self, response: Response, record: Record, name: str) -> bool:
        """Whether a line with this response's id is of a later one. A result between them proves nothing."""
        request, line = string(record.get("requestId")), response.latest[1]
        if request and response.request and digest(request) != response.request:
            return True
        if max(self.answered, self.prompted) < line:
            return False
        message = record["message"]
        before, now = _context(response.used.get(0, _NONE)), _context(_tokens(mapping(message.get("usage"))))
        if before and now and before != now:
            return True
        if _is_unique(name) and not self.ids_repeat:
            return False
        if self.prompted > line or (self.ids_repeat and not now):
            return True
        # After a result, the same response can only go on with further calls.
        block = mapping(next(iter(message["content"]), None))
        asked = input_digest(string(block.get("name")), mapping(block.get("input")))
        repeats = asked in response.calls.values() or digest(string(block.get("id"))) in response.calls
        return block.get("type") != "tool_use" or repeats

    def begin(self, record: Record, thread: str, at: At, reading: Reading) -> Response:
        name, request = _name(record, at), string(record.get("requestId"))
        named = digest(name)
        repeats = reading.rows[SEEN].get(named) is not None
        self.ids_repeat |= repeats
        key = digest(f"{name} {at[0]}") if repeats else named
        used = _usage_key(name, request, "" if _is_unique(name) and not repeats else at[0])
        response = Response(key, self.turns.pop(thread, 0) + 1, used, request and digest(request), at[0], at)
        self.turns[thread] = response.turn
        if len(self.turns) > 50:
            del self.turns[next(name for name in self.turns if name)]
        remember(self.recent, named, response, 12)
        reading.rows[SEEN].put(named, response.turn)
        reading.events.append(Turn(key, *at, response.turn))
        return response


def _usage_key(name: str, request: str, time: str) -> str:
    return digest(f"{name} {request} {time}" if time else f"{name} {request}")


def _name(record: Record, at: At) -> str:
    named = string(record["message"].get("id")) or string(record.get("requestId"))
    return named or string(record.get("uuid")) or f"line {at[1]}"
