"""Counts tokens from a running total that repeats, restarts, and in a fork is inherited."""

from dataclasses import dataclass
from typing import NamedTuple

from debriefd.sources.jsonl import Record
from debriefd.sources.text import count, mapping

_FIELDS = ("input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens")


class Tokens(NamedTuple):
    """Named as in a tally, and ordered as in a `Usage`."""

    input: int
    output: int
    cache_read: int
    cache_write: int


@dataclass(slots=True)
class TokenCounter:
    total: list[int] | None = None

    def advance(self, info: Record) -> Tokens | None:
        """What a `token_count` adds. None if it only repeats the last one."""
        total, before = _amounts(info.get("total_token_usage")), self.total
        if total == before or not any(total):
            return None
        self.total, used = total, _amounts(info.get("last_token_usage"))
        if before and total != used:
            # The rise also covers an interrupted request, which has no record of its own.
            rise = [now - then for now, then in zip(total, before, strict=True)]
            used = rise if min(rise) >= 0 else used
        given, made, read, written = used
        return Tokens(max(given - read - written, 0), made, read, written)


def _amounts(usage: object) -> list[int]:
    fields = mapping(usage)
    return [count(fields.get(name)) for name in _FIELDS]
