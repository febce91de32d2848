"""What a model is shown of a session: as many of its events as fit, the most telling first."""

from dataclasses import dataclass
from typing import Any

import orjson

from debriefd.sources.events import AgentReport, Brief, Call, Event, Notice, Reply, Result, UserMessage
from debriefd.sources.text import one_line

_FRAME = 60
"""Characters of JSON around a session's events."""
_DIALOGUE, _TROUBLE, _ROUTINE = range(3)


@dataclass(frozen=True, slots=True)
class Shown:
    moment: str
    line: int
    offset: int | None
    kind: str
    text: str


@dataclass(frozen=True, slots=True)
class Excerpt:
    events: list[Shown]
    omitted: int

    def data(self, number: int) -> dict[str, Any]:
        return {"session": number, "omitted": self.omitted, "events": [_row(each) for each in self.events]}

    def cited(self, line: int, quote: str) -> Shown | None:
        """The event at `line` that holds `quote`. A few letters prove nothing, unless they are all of it."""
        quote = " ".join(quote.split())
        for each in self.events:
            if each.line == line and quote and quote in each.text and len(quote) >= min(8, len(each.text)):
                return each
        return None


def _row(shown: Shown) -> tuple[int, str, str]:
    return shown.line, shown.kind, shown.text


def excerpt_of(events: list[Event], budget: int) -> Excerpt:
    """A excerpt of at most `budget` characters as compact JSON."""
    troubled = {event.key for event in events if type(event) is Result and event.outcome != "ok"}
    width = max(120, min(600, budget // 20))
    ranked: list[tuple[int, Shown]] = []
    for event, following in zip(events, [*events[1:], None], strict=False):
        if described := _describe(event, troubled, last_word=not isinstance(following, Call)):
            rank, kind, text = described
            text = _shorten(text, width if rank == _DIALOGUE else width // 2)
            ranked.append((rank, Shown(event.moment, event.line, event.offset, kind, text)))
    costs = [len(orjson.dumps(_row(shown)).decode()) + 1 for _, shown in ranked]
    # Within a rank the session's two ends come first: what was asked, and how it came out.
    order = sorted(range(len(ranked)), key=lambda n: (ranked[n][0], min(n, len(ranked) - 1 - n)))
    kept, spent = set[int](), _FRAME
    for ranks, share in (((_DIALOGUE,), 0.7), ((_TROUBLE,), 0.9), ((_DIALOGUE, _TROUBLE, _ROUTINE), 1)):
        for place in order:
            if ranked[place][0] in ranks and place not in kept and spent + costs[place] <= budget * share:
                kept.add(place)
                spent += costs[place]
    return Excerpt([ranked[place][1] for place in sorted(kept)], len(ranked) - len(kept))


def _describe(event: Event, troubled: set[str], *, last_word: bool) -> tuple[int, str, str] | None:
    match event:
        case UserMessage() | Brief():
            return _DIALOGUE, "user", event.text
        case Reply():
            return _DIALOGUE if last_word else _ROUTINE, "agent", event.text
        case Call():
            span = f" (lines {event.span[0]}-{event.span[1] or 'end'})" if event.span else ""
            rank = _TROUBLE if event.key in troubled else _ROUTINE
            return rank, f"call {one_line(event.tool, 40)}{span}", event.text
        case Result() if event.outcome != "ok":
            return _TROUBLE, f"call {event.outcome}", event.text
        case AgentReport():
            return _ROUTINE, "sub-agent", event.text
        case Notice() if event.kind in ("interrupt", "compaction"):
            return _DIALOGUE, event.kind, ""
    return None


def _shorten(text: str, width: int) -> str:
    """The start and the end, where a message makes its claim."""
    flat = one_line(text, len(text) + 1)
    return flat if len(flat) <= width else f"{flat[: width * 2 // 3]} … {flat[-(width // 3) :]}"
