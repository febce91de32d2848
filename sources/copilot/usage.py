"""Counts Copilot CLI's tokens once, from whichever records a version has them in."""

from dataclasses import dataclass, field, replace

from debriefd.core.events import Usage
from debriefd.core.rows import Table, remember
from debriefd.core.text import count, digest, label, mapping
from debriefd.sources.base import Reading, add
from debriefd.sources.jsonl import Record
from debriefd.sources.records import At, bill

_FIELDS = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")
_DETAILS = ("input", "output", "cache_read", "cache_write")
_NOTHING = (0, 0, 0, 0)
_WITHOUT_INPUT = "source.usage"
"""The usage of each response since the client last quit, if it has only the output."""

Tokens = tuple[int, ...]
"""Those of `_FIELDS`. The client's input includes what was cached."""


def _tokens(usage: Record) -> Tokens:
    return tuple(count(usage.get(name)) for name in _FIELDS)


def _usage(key: str, at: At, turn: int, model: object, tokens: Tokens) -> Usage:
    given, made, read, written = tokens
    return Usage(key, *at, turn, label(model), max(given - read - written, 0), made, read, written)


@dataclass(slots=True)
class Meter:
    """New versions record each request just before its response.

    Older ones put only the output on a response, and the rest in the totals that they write on quitting.
    """

    itemised: bool = False
    forked: bool = False
    """Its totals may include its parent's."""
    held: dict[str, Usage] = field(default_factory=dict)
    """By thread: a request whose response has not been written yet."""
    totals: dict[str, Tokens] = field(default_factory=dict)
    """By model, as of the last time that the client quit."""

    def requested(self, usage: Record, key: str, thread: str, turn: int, at: At, reading: Reading) -> None:
        self.itemised = True
        self.release(thread, reading)
        if "compaction" not in label(usage.get("interactionType")):
            made = _usage(key, at, turn, usage.get("model"), _tokens(usage))
            remember(self.held, thread, replace(made, thread=thread), 50)

    def responded(self, message: Record, key: str, thread: str, turn: int, at: At, reading: Reading) -> None:
        if held := self.held.pop(thread, None):
            bill(replace(held, time=at[0], line=at[1], offset=at[2], turn=turn), reading)
        elif not self.itemised and "outputTokens" in message:
            usage = Usage(
                key, *at, turn, label(message.get("model")), 0, count(message["outputTokens"]), thread=thread
            )
            usage.exact = False
            reading.rows[_WITHOUT_INPUT].put(key, usage)
            bill(usage, reading)

    def release(self, thread: str | None, reading: Reading) -> None:
        """Bill the request of a thread, or those of all, to which no response came."""
        for name in [name for name in self.held if thread in (None, name)]:
            bill(replace(self.held.pop(name), aside=True), reading)

    def compacted(self, used: Record, key: str, turn: int, at: At, reading: Reading) -> None:
        """The totals leave this out. Only the priced details, where there are any, have what was cached."""
        usage = _usage(key, at, turn, used.get("model"), _tokens(used))
        if isinstance(details := mapping(used.get("copilotUsage")).get("tokenDetails"), list):
            priced = {label(each.get("tokenType")): count(each.get("tokenCount")) for each in details}
            if any(amounts := [priced.get(name, 0) for name in _DETAILS]):
                usage.input, usage.output, usage.cache_read, usage.cache_write = amounts
        bill(replace(usage, aside=True), reading)

    def quit(self, metrics: Record, key: str, turn: int, at: At, reading: Reading) -> None:
        self.release(None, reading)
        if self.itemised or self.forked:
            return
        table: Table[Usage] = reading.rows[_WITHOUT_INPUT]
        responses = table.values()
        for name, each in list(metrics.items())[:50]:
            model, total = label(name), _tokens(mapping(mapping(each).get("usage")))
            own = [usage for usage in responses if usage.model in (model, "")]
            before, output = self.totals.get(model, _NOTHING), sum(usage.output for usage in own)
            rise = tuple(now - then for now, then in zip(total, before, strict=True))
            # Totals run on across a resume, unless the responses since then show that they began again.
            runs_on = min(rise) >= 0 and (not output or abs(rise[1] - output) <= abs(total[1] - output))
            remember(self.totals, model, total, 50)
            whole = _usage(digest(f"{key} {model}"), at, turn, model, rise if runs_on else total)
            whole.exact = whole.output >= output  # After a rewind they cover only the later requests.
            _share(whole, own or [replace(whole, output=0)], reading)
            responses = [usage for usage in responses if usage.model not in (model, "")]
        for usage in table.values():
            table.remove(usage.key)


def _share(whole: Usage, responses: list[Usage], reading: Reading) -> None:
    """Send each response's usage again, with an even share of the input: one vast request would cost more."""
    totals = {name: getattr(whole, name) for name in _DETAILS if name != "output"}
    for name, total in totals.items():
        add(reading.tally.tokens, name, total)
    for place, usage in enumerate(responses if any(totals.values()) else ()):
        again = replace(whole, key=usage.key, turn=usage.turn, thread=usage.thread, output=usage.output)
        again.input, again.cache_read, again.cache_write = (
            (total + place) // len(responses) for total in totals.values()
        )
        again.aside = True
        reading.events.append(again)
