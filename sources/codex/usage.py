"""Counts tokens from a running total that repeats, restarts, and in a fork is inherited."""

from dataclasses import dataclass

from debriefd.sources.jsonl import Record
from debriefd.sources.text import count, mapping

_FIELDS = ("input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens")


@dataclass(slots=True)
class Usage:
    total: list[int] | None = None

    def advance(self, info: Record) -> dict[str, int] | None:
        """What a `token_count` adds, under a tally's names. None if it only repeats the last one."""
        total, before = _amounts(info.get("total_token_usage")), self.total
        if total == before or not any(total):
            return None
        self.total, used = total, _amounts(info.get("last_token_usage"))
        if before and total != used:
            # The rise also covers an interrupted request, which has no record of its own.
            rise = [now - then for now, then in zip(total, before, strict=True)]
            used = rise if min(rise) >= 0 else used
        given, made, read, written = used
        return {
            "input": max(given - read - written, 0),
            "output": made,
            "cache_read": read,
            "cache_write": written,
        }


def _amounts(usage: object) -> list[int]:
    fields = mapping(usage)
    return [count(fields.get(name)) for name in _FIELDS]
