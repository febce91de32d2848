"""Joins a session's streams to one another, and a stream to the history that its transcript has lost."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import replace
from operator import attrgetter
from typing import Any

from debriefd.core.events import AgentReport, Brief, Call, Event, Reply, Result, Rewind, Turn, UserMessage
from debriefd.processors.base import Facts
from debriefd.processors.outcomes import Conclusions
from debriefd.processors.pipeline import learn
from debriefd.processors.session import Session, Stream
from debriefd.sources.base import Identity, Tally

_SPOKEN = (UserMessage, Brief, Reply, Call)
_CONVERSATION = (*_SPOKEN, Turn, Result)


def join(main: Stream, children: list[Stream], conclusions: Conclusions) -> Session:
    """Each sub-agent apart from its parent, and tied to the call that began it."""
    children = [*_split_threads(main), *sorted(children, key=attrgetter("identity.started", "identity.id"))]
    if not children:
        return Session(main, [], conclusions)
    # A sub-agent's file can open with a copy of its parent's history, which is not its own work.
    known = {event.moment for event in main.events if isinstance(event, Call | Result)}
    for child in children:
        copied = [
            n for n, e in enumerate(child.events, 1) if isinstance(e, Call | Result) and e.moment in known
        ]
        if copied:
            child.events = child.events[copied[-1] :]
    events = [event for stream in (main, *children) for event in stream.events]
    by_id = {
        event.child: event.key for event in events if isinstance(event, Result | AgentReport) and event.child
    }
    calls = {event.key: event.text for event in events if type(event) is Call and event.kind == "agent"}
    for child in children:
        child.identity = replace(child.identity, call=by_id.get(child.identity.id, child.identity.call))
        calls.pop(child.identity.call, None)
    for child in children:
        brief = next((event.text for event in child.events if type(event) is Brief), None)
        call = next((key for key, prompt in calls.items() if prompt == brief), None)
        if call and not child.identity.call:
            child.identity = replace(child.identity, call=call)
            del calls[call]
    return Session(main, children, conclusions)


def _split_threads(main: Stream) -> list[Stream]:
    threads: dict[str, list[Event]] = {}
    for event in main.events:
        threads.setdefault(event.thread, []).append(event)
    main.events = threads.pop("", [])
    streams = []
    for name, events in threads.items():
        facts = Facts(main.facts.cwd, main.facts.branch)
        for event in events:
            learn(facts, event)
        parent = main.identity
        is_call = any(type(event) is Call and event.key == name for event in main.events)
        identity = Identity(
            parent.agent, name, parent.id, parent.cwd, events[0].time, name if is_call else ""
        )
        streams.append(Stream(identity, main.path, 0, events, Tally(), facts))
    return streams


def restore(earlier: list[Event], current: list[Event]) -> list[Event]:
    """`current`, with each stretch of conversation that only `earlier` has. Itself, if there is none.

    A transcript loses one by truncation, a stale copy or a rewind. A stretch that is there in another form,
    as after a client's migration, is not lost.
    """
    lost = list(_lost_stretches(earlier, current))
    if not lost:
        return current
    known = set(map(_name, earlier))
    place = {_name(event): index for index, event in enumerate(current)}
    inserts: dict[int, list[Event]] = {}
    for after, stretch in lost:
        index = place[_name(after)] + 1 if after else 0
        # What went with the last event in common, such as its usage, stays beside it.
        while index < len(current) and _name(current[index]) in known and not _is_said(current[index]):
            index += 1
        following = next((current[n] for n in range(index, len(current)) if _is_said(current[n])), None)
        if after and following and _name(following) not in known:
            at = (following.time, following.line, following.offset)
            stretch.append(Rewind(following.key, *at, next(filter(_is_said, stretch)).line))
        inserts.setdefault(index, []).extend(stretch)
    merged: list[tuple[bool, Event]] = []
    for index in range(len(current) + 1):
        merged += [(True, event) for event in inserts.get(index, ())]
        merged += [(False, event) for event in current[index : index + 1]]
    return list(_renumbered(merged))


def _name(event: Event) -> tuple[str, str, str]:
    return event.tag, event.key, event.time


def _is_said(event: Event) -> bool:
    return isinstance(event, _CONVERSATION)


def _forms(event: Event) -> set[tuple[str, str]]:
    """What may stay the same when a client writes an event anew."""
    return {(event.tag, event.key), (event.tag, getattr(event, "text", "") or event.key)}


def _lost_stretches(earlier: list[Event], current: list[Event]) -> Iterator[tuple[Event | None, list[Event]]]:
    """Each with the last event before it that both have."""
    known = set(map(_name, earlier))
    new = [event for event in current if _is_said(event) and _name(event) not in known]
    new_times = sorted(event.time for event in new)
    new_forms = {form for event in new for form in _forms(event)}
    for after, stretch in _missing_stretches(earlier, set(map(_name, current))):
        times = [event.time for event in stretch if _is_said(event)]
        spoken = (event for event in stretch if isinstance(event, _SPOKEN))
        if not times or (new and all(_forms(event) & new_forms for event in spoken)):
            continue  # Nothing was said in it, or it is there in another form.
        if bisect_left(new_times, min(times)) == bisect_right(new_times, max(times)):
            yield after, stretch


def _missing_stretches(
    earlier: list[Event], present: set[tuple[str, str, str]]
) -> Iterator[tuple[Event | None, list[Event]]]:
    after: Event | None = None
    stretch: list[Event] = []
    for event in earlier:
        if _name(event) not in present:
            stretch.append(event)
        elif _is_said(event):
            yield after, stretch
            after, stretch = event, []
    yield after, stretch


def _renumbered(events: list[tuple[bool, Any]]) -> Iterator[Event]:
    """Takes each event with whether it was lost, since the two readings numbered their turns apart."""
    counts: dict[str, int] = {}
    numbers: dict[tuple[bool, str, int], int] = {}
    for was_lost, event in events:
        if type(event) is Turn:
            counts[event.thread] = counts.get(event.thread, 0) + 1
            numbers[was_lost, event.thread, event.turn] = counts[event.thread]
        if hasattr(event, "turn"):
            turn = numbers.get((was_lost, event.thread, event.turn), counts.get(event.thread, 0))
            yield replace(event, turn=turn)
        else:
            yield event
