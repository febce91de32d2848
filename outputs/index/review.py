"""Asks the optional model for errors, a batch at a time, and then for what they have in common."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import orjson
from msgspec import Struct

from debriefd.core.events import AgentReport, Brief, Call, Event, Notice, Reply, Result, UserMessage
from debriefd.core.secrets import mask
from debriefd.core.text import one_line
from debriefd.llm.base import Model, ModelError, ModelUnavailable
from debriefd.outputs.index.analysis import NO_MODEL, Analysis, Summary
from debriefd.outputs.index.document import Pattern
from debriefd.outputs.phrasing import plural
from debriefd.processors.base import SIGNAL
from debriefd.processors.outcomes import SessionError
from debriefd.processors.taxonomy import ERROR_TYPES
from debriefd.reflect.digest import shortened

# What a model is shown of a session: as many of its events as fit, the most telling first.

_EVENT_FRAME = 60
"""Characters of JSON around a session's events."""
_DIALOGUE, _TROUBLE, _ROUTINE = range(3)


class Shown(NamedTuple):
    event: Event
    kind: str
    text: str

    @property
    def row(self) -> tuple[int, str, str]:
        return self.event.line, self.kind, self.text


class Excerpt(NamedTuple):
    events: list[Shown]
    omitted: int

    def data(self, number: int) -> dict[str, Any]:
        return {"session": number, "omitted": self.omitted, "events": [each.row for each in self.events]}

    def cited(self, line: int, quote: str) -> Event | None:
        """The event at `line` that holds `quote`. A few letters prove nothing, unless they are all of it."""
        quote = " ".join(quote.split())
        for event, _, text in self.events:
            if event.line == line and quote and quote in text and len(quote) >= min(8, len(text)):
                return event
        return None


def excerpt_of(events: list[Event], budget: int) -> Excerpt:
    """An excerpt of at most `budget` characters as compact JSON."""
    troubled = {event.key for event in events if type(event) is Result and event.outcome != "ok"}
    width = max(120, min(600, budget // 20))
    ranked: list[tuple[int, Shown]] = []
    for event, following in zip(events, [*events[1:], None], strict=False):
        if described := _describe(event, troubled, last_word=not isinstance(following, Call)):
            rank, kind, text = described
            text = shortened(text, width if rank == _DIALOGUE else width // 2)
            ranked.append((rank, Shown(event, kind, text)))
    costs = [len(orjson.dumps(shown.row).decode()) + 1 for _, shown in ranked]
    # Within a rank the session's two ends come first: what was asked, and how it came out.
    order = sorted(range(len(ranked)), key=lambda n: (ranked[n][0], min(n, len(ranked) - 1 - n)))
    kept, spent = set[int](), _EVENT_FRAME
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


_FEWEST, _MOST = 5, 20
_ROOM_FOR_ONE = 12_000
_FRAME = 40
_ERRORS_A_SESSION = 10

_TYPES = "\n".join(f"- {kind.id}: {kind.why}" for kind in ERROR_TYPES.values())
_FIND = f"""\
Find the mistakes that a coding agent made in these sessions. Each event is [position, kind, text].
Long texts are cut at "…", `omitted` counts events that were left out, and the output of calls that
succeeded is not shown, so do not conclude anything from what is missing.

The types of error:
{_TYPES}

Ordinary exploration is no error. An assumption checked before acting is no hallucination. A right
answer reached expensively is a process error. An interruption says nothing of the outcome. Many
sessions have no error, and one that you are unsure of is better left out.

For each error give the session's number, the type, a signal (what went wrong, in one short
sentence), the position of the event that shows it, and a few words quoted exactly from that
event's text."""
_SYNTHESISE = """\
These errors were found in separate sessions of coding agents. Give a conclusion of two or three
sentences, and the patterns. A pattern needs a cause shared by two sessions or more, not just a like
symptom: name the cause in one sentence, and list the numbers of the errors that show it. There may
be no pattern."""
if TYPE_CHECKING:
    ErrorType = str
else:
    ErrorType = Literal[tuple(ERROR_TYPES)]


class _Claim(Struct):
    session: int
    type: ErrorType
    signal: str
    position: int
    quote: str


class _Found(Struct):
    errors: list[_Claim]


class _Shared(Struct):
    pattern: str
    errors: list[int]


class _Synthesis(Struct):
    conclusion: str
    patterns: list[_Shared]


def batch_sizes(sessions: int, context_chars: int) -> list[int]:
    """Even batches of 5 to 20 sessions, or one smaller batch if that is all there is."""
    aim = max(_FEWEST, min(_MOST, context_chars // _ROOM_FOR_ONE))
    count = max(1, min(-(-sessions // aim), sessions // _FEWEST))
    return [size for place in range(count) if (size := (sessions + place) // count)]


def excerpt_budget(sessions: int, context_chars: int) -> int:
    return (context_chars - _FRAME) // max(batch_sizes(sessions, context_chars), default=1)


def review(
    model: Model, analysis: Analysis, excerpts: list[Excerpt], progress: Callable[[str], None]
) -> None:
    """Add what the model finds to `analysis`, with a note of whatever failed or was dropped."""
    sessions = analysis.sessions
    sizes = batch_sizes(len(sessions), model.context_chars)
    start = seen = dropped = 0
    failures: list[str] = []
    for number, size in enumerate(sizes, 1):
        batch = list(zip(sessions[start : start + size], excerpts[start : start + size], strict=True))
        start += size
        progress(f"Asking {model.name}: batch {number} of {len(sizes)}")
        try:
            dropped += _ask_for_errors(model, batch)
            seen += size
        except ModelError as error:
            failures.append(str(error))
            if isinstance(error, ModelUnavailable):
                break
    if seen:
        analysis.method = f"detectors, and {model.name} on {seen} of {plural(len(sessions), 'session')}"
        try:
            dropped += _synthesise(model, analysis)
        except ModelError as error:
            analysis.notes.append(f"The model gave no synthesis: {error}.")
    elif failures:
        analysis.method = f"{NO_MODEL} ({model.name} failed)"
    if failures:
        missed = plural(len(sessions) - seen, "session")
        analysis.notes.append(f"The model did not judge {missed}: {'; '.join(dict.fromkeys(failures))}.")
    if dropped:
        analysis.notes.append(f"Dropped {dropped} of the model's claims, which cited what is not there.")


def _ask_for_errors(model: Model, batch: list[tuple[Summary, Excerpt]]) -> int:
    """Gives the number of errors whose citation is false."""
    data = {"sessions": [excerpt.data(number) for number, (_, excerpt) in enumerate(batch, 1)]}
    dropped = 0
    for claim in model.ask(_FIND, data, _Found).errors:
        if not 1 <= claim.session <= len(batch) or not _accept(claim, *batch[claim.session - 1]):
            dropped += 1
    return dropped


def _accept(claim: _Claim, session: Summary, excerpt: Excerpt) -> bool:
    event = excerpt.cited(claim.position, claim.quote)
    if event is None:
        return False
    # A real quote shows that the words are there, not that the model has read them rightly.
    signal = one_line(f"model: {mask(claim.signal)}", SIGNAL)
    error = SessionError(event.moment, claim.type, signal, "hypothesis", event.line, event.offset)
    if len(session.quotes) < _ERRORS_A_SESSION and not any(_same(error, each) for each in session.errors):
        session.errors = sorted([*session.errors, error], key=lambda each: each.line)
        session.quotes[error.key] = one_line(claim.quote, SIGNAL)
    return True


def _same(one: SessionError, other: SessionError) -> bool:
    """A call and its result have one key, though not one time."""
    same_key = one.moment.partition("@")[0] == other.moment.partition("@")[0]
    return one.type == other.type and (same_key or one.line == other.line)


def _synthesise(model: Model, analysis: Analysis) -> int:
    """Gives the number of patterns that do not rest on errors in two sessions."""
    errors = [(number, error) for number, each in enumerate(analysis.sessions, 1) for error in each.errors]
    rows: dict[int, dict[str, Any]] = {}
    room = model.context_chars - _FRAME
    errors.sort(key=lambda each: each[1].certainty != "proven")
    for number, (session, error) in enumerate(errors, 1):
        row = {"error": number, "session": session, "type": error.type, "signal": error.signal}
        room -= len(orjson.dumps(row)) + 1
        if room < 0:
            analysis.notes.append(f"The model's synthesis saw {len(rows)} of {len(errors)} errors.")
            break
        rows[number] = row
    if len({row["session"] for row in rows.values()}) < 2:
        return 0
    answer = model.ask(_SYNTHESISE, {"errors": list(rows.values())}, _Synthesis)
    analysis.model_conclusion = one_line(mask(answer.conclusion), 1000)
    for claim in answer.patterns:
        sessions = sorted({rows[number]["session"] for number in claim.errors if number in rows})
        if len(sessions) > 1 and rows.keys() >= set(claim.errors):
            analysis.model_patterns.append(Pattern(one_line(mask(claim.pattern), 300), sessions))
    return len(answer.patterns) - len(analysis.model_patterns)
