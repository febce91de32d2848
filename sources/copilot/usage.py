"""Counts Copilot CLI's tokens once, from whichever records a version has them in."""

from dataclasses import replace

from msgspec import Struct

from debriefd.core.events import Usage
from debriefd.core.rows import Table, remember
from debriefd.core.text import count, dig, digest, items, label
from debriefd.sources.base import TOKENS
from debriefd.sources.jsonl import Record
from debriefd.sources.sender import Sender

_FIELDS = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")
_NOTHING = (0, 0, 0, 0)
_WITHOUT_INPUT = "source.usage"
"""The usage of each response since the client last quit, if it has only the output."""

Tokens = tuple[int, ...]
"""Those of `_FIELDS`. The client's input includes what was cached."""


def _tokens(usage: object) -> Tokens:
    return tuple(count(dig(usage, name)) for name in _FIELDS)


def _usage(key: str, turn: int, model: object, tokens: Tokens, out: Sender) -> Usage:
    given, made, read, written = tokens
    fresh = max(given - read - written, 0)
    return Usage(key, *out.at, turn, label(model), fresh, made, read, written, thread=out.thread)


class Meter(Struct):
    """New versions record each request just before its response.

    Older ones put only the output on a response, and the rest in the totals that they write on quitting.
    """

    itemised: bool = False
    forked: bool = False
    """Its totals may include its parent's."""
    held: dict[str, Usage] = {}
    """By thread: a request whose response has not been written yet."""
    totals: dict[str, Tokens] = {}
    """By model, as of the last time that the client quit."""

    def requested(self, usage: Record, key: str, turn: int, out: Sender) -> None:
        self.itemised = True
        self.release(out.thread, out)
        if "compaction" not in label(usage.get("interactionType")):
            remember(self.held, out.thread, _usage(key, turn, usage.get("model"), _tokens(usage), out), 50)

    def responded(self, message: Record, key: str, turn: int, out: Sender) -> None:
        if held := self.held.pop(out.thread, None):
            out.bill(replace(held, time=out.time, line=out.line, offset=out.offset, turn=turn))
        elif not self.itemised and "outputTokens" in message:
            usage = _usage(key, turn, message.get("model"), (0, count(message["outputTokens"]), 0, 0), out)
            usage.exact = False
            out.rows[_WITHOUT_INPUT].put(key, usage)
            out.bill(usage)

    def release(self, thread: str | None, out: Sender) -> None:
        """Bill the request of a thread, or those of all, to which no response came."""
        for name in [name for name in self.held if thread in (None, name)]:
            out.bill(replace(self.held.pop(name), aside=True))

    def compacted(self, used: Record, key: str, turn: int, out: Sender) -> None:
        """The totals leave this out. Only the priced details, where there are any, have what was cached."""
        usage = _usage(key, turn, used.get("model"), _tokens(used), out)
        details = items(dig(used, "copilotUsage", "tokenDetails"))
        priced = {label(each.get("tokenType")): count(each.get("tokenCount")) for each in details}
        if any(amounts := [priced.get(name, 0) for name in TOKENS]):
            usage.input, usage.output, usage.cache_read, usage.cache_write = amounts
        out.bill(replace(usage, aside=True))

    def quit(self, metrics: Record, key: str, turn: int, out: Sender) -> None:
        self.release(None, out)
        if self.itemised or self.forked:
            return
        table: Table[Usage] = out.rows[_WITHOUT_INPUT]
        responses = table.values()
        for name, each in list(metrics.items())[:50]:
            model, total = label(name), _tokens(dig(each, "usage"))
            own = [usage for usage in responses if usage.model in (model, "")]
            before, output = self.totals.get(model, _NOTHING), sum(usage.output for usage in own)
            rise = tuple(now - then for now, then in zip(total, before, strict=True))
            # Totals run on across a resume, unless the responses since then show that they began again.
            runs_on = min(rise) >= 0 and (not output or abs(rise[1] - output) <= abs(total[1] - output))
            remember(self.totals, model, total, 50)
            whole = _usage(digest(f"{key} {model}"), turn, model, rise if runs_on else total, out)
            whole.exact = whole.output >= output  # After a rewind they cover only the later requests.
            _share(whole, own or [replace(whole, output=0)], out)
            responses = [usage for usage in responses if usage.model not in (model, "")]
        for usage in table.values():
            table.remove(usage.key)


def _share(whole: Usage, responses: list[Usage], out: Sender) -> None:
    """Send each response's usage again, with an even share of the input: one vast request would cost more."""
    totals = (whole.input, 0, whole.cache_read, whole.cache_write)
    out.reading.tally.count_tokens(totals)
    for place, usage in enumerate(responses if any(totals) else ()):
        given, _, read, written = ((each + place) // len(responses) for each in totals)
        again = replace(whole, key=usage.key, turn=usage.turn, thread=usage.thread, output=usage.output)
        out.pass_on(replace(again, input=given, cache_read=read, cache_write=written, aside=True))
