"""Keeps a response's lines together, and counts its tokens once."""

import re
from operator import sub
from zlib import crc32

from msgspec import Struct

from debriefd.core.events import Turn, Usage
from debriefd.core.rows import remember
from debriefd.core.text import count, dig, digest, event_time, items, label, mapping, string
from debriefd.sources.claude.records import SEEN
from debriefd.sources.jsonl import Record
from debriefd.sources.records import priced_name
from debriefd.sources.sender import Sender
from debriefd.sources.tools import input_digest

_FIELDS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_ASIDES = ("advisor_message", "compaction")
"""Iterations whose tokens the response's own usage leaves out."""
_SEARCHES = ("WebSearch", "web_search")
_is_unique = re.compile(r"msg_[\w-]{16,}").fullmatch
"""The provider's own ids. A gateway's may be the same for every response."""

Tokens = tuple[int, ...]
"""Those of `_FIELDS`, and then the part of the last that is cached for an hour."""
_NONE: Tokens = (0, 0, 0, 0, 0)


def _tokens(usage: Record) -> Tokens:
    hour = mapping(usage.get("cache_creation")).get("ephemeral_1h_input_tokens")
    return *[count(usage.get(name)) for name in _FIELDS], count(hour)


def _context(tokens: Tokens) -> int:
    return tokens[0] + tokens[2] + tokens[3]


class Response(Struct):
    key: str
    turn: int
    usage_key: str = ""
    request: str = ""
    time: str = ""
    """Of its first line."""
    latest: tuple[str, int] = ("", 0)
    """The time and number of its last line so far."""
    used: dict[int, Tokens] = {}
    """The largest counts so far: its own under 0, and each aside's under its place from 1."""
    exact: bool = False
    blocks: list[int] = []
    """Checksums of its text and thinking blocks, so that a repeated line adds nothing."""
    calls: dict[str, str] = {}
    """The `digest` of each of its latest calls, by that of its id."""
    replayed: bool = False
    delegated: bool = False
    """It is a sub-agent's, and no part of this file's tally."""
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

    def count_tokens(self, message: Record, out: Sender) -> None:
        """Each line repeats the usage so far, so only one that adds to it gives an event."""
        usage, model = mapping(message.get("usage")), message.get("model")
        ended = not self.exact and bool(message.get("stop_reason"))
        self.exact |= ended
        for block in items(message.get("content")):
            if not self.searched and mapping(block).get("name") in _SEARCHES:
                self.searched = ended = True
        self._count(0, usage, model, ended, out)
        for place, each in enumerate(items(usage["iterations"])[:50], 1) if "iterations" in usage else ():
            if dig(each, "type") in _ASIDES:
                self._count(place, each, each.get("model") or model, ended, out)

    def _count(self, place: int, usage: Record, model: object, ended: bool, out: Sender) -> None:
        before, now = self.used.get(place, _NONE), _tokens(usage)
        now = now if before in (_NONE, now) else tuple(map(max, before, now))
        if now == _NONE or (now == before and not ended):
            return
        self.used[place] = now
        if not self.delegated:
            out.reading.tally.count_tokens(map(sub, now, before))
        fresh, output, read, written, hour = now
        hour = min(hour, written)
        key = digest(f"{self.usage_key} {place}") if place else self.usage_key
        self.tier = "fast" if usage.get("speed") == "fast" else self.tier
        self.in_us |= usage.get("inference_geo") == "us"
        name = priced_name(label(model), tier="" if place else self.tier) + "-us" * self.in_us
        event = out.send(Usage, key, self.turn, name, fresh, output, read, written - hour, hour)
        event.exact, event.aside = self.exact and not self.searched, place > 0 or self.delegated


class Responses(Struct):
    turns: dict[str, int] = {}
    """The number of each thread's last response."""
    recent: dict[str, Response] = {}
    """By the digest of their id."""
    answered: int = 0
    """The line of the last result."""
    prompted: int = 0
    """The line of the last prompt."""
    ids_repeat: bool = False
    delegated: dict[str, Response] = {}
    """Sub-agents' latest responses, as `progress` records show them."""

    def count_delegated(self, record: Record, out: Sender) -> None:
        """Bill a sub-agent's response under the key that it has in its own file, which may be missing."""
        name, request = _name(record, out), string(record.get("requestId"))
        key = _usage_key(name, request, "" if _is_unique(name) else event_time(record.get("timestamp")))
        named = digest(f"{name} {request}")
        response = self.delegated.get(named) or Response(key, self.turns.get("", 0), key, delegated=True)
        remember(self.delegated, named, response, 12)
        response.count_tokens(record["message"], out)

    def heard(self, line: int, is_result: bool) -> None:
        self.answered, self.prompted = (line, self.prompted) if is_result else (self.answered, line)

    def find(self, record: Record, out: Sender) -> Response | None:
        """The response that this line goes on with or repeats. None if it begins one."""
        name = _name(record, out)
        key = digest(name)
        response = self.recent.get(key)
        if response is None:
            turn = out.rows[SEEN].get(key)
            is_old = turn and (_is_unique(name) or not out.time or out.time < out.reading.tally.last)
            return Response(key, turn or 0, replayed=True) if is_old else None
        if out.time > response.latest[0]:
            if self._is_another(response, record, name):
                return None
            response.latest = out.time, out.line
        elif self.ids_repeat and out.time < response.time:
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

    def begin(self, record: Record, out: Sender) -> Response:
        name, request = _name(record, out), string(record.get("requestId"))
        named = digest(name)
        repeats = out.rows[SEEN].get(named) is not None
        self.ids_repeat |= repeats
        key = digest(f"{name} {out.time}") if repeats else named
        used = _usage_key(name, request, "" if _is_unique(name) and not repeats else out.time)
        turn = self.turns[out.thread] = self.turns.pop(out.thread, 0) + 1
        response = Response(key, turn, used, request and digest(request), out.time, (out.time, out.line))
        if len(self.turns) > 50:
            del self.turns[next(name for name in self.turns if name)]
        remember(self.recent, named, response, 12)
        out.rows[SEEN].put(named, response.turn)
        out.send(Turn, key, response.turn)
        return response


def _usage_key(name: str, request: str, time: str) -> str:
    return digest(f"{name} {request} {time}" if time else f"{name} {request}")


def _name(record: Record, out: Sender) -> str:
    named = string(record["message"].get("id")) or string(record.get("requestId"))
    return named or string(record.get("uuid")) or f"line {out.line}"
