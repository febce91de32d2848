"""Puts back what a transcript has lost since it was read: by truncation, a stale copy or a rewind."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from debriefd.core.events import Brief, Call, Event, Reply, Result, Rewind, Turn, UserMessage

_SPOKEN = (UserMessage, Brief, Reply, Call)
_CONVERSATION = (*_SPOKEN, Turn, Result)


def restore(earlier: list[Event], current: list[Event]) -> list[Event]:
    """`current`, with each stretch of conversation that only `earlier` has. Itself, if there is none.

    A stretch that is there in another form, as after a client's migration, is not lost.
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
        is_rewritten = new and all(
            _forms(event) & new_forms for event in stretch if isinstance(event, _SPOKEN)
        )
        if (
            times
            and not is_rewritten
            and bisect_left(new_times, min(times)) == bisect_right(new_times, max(times))
        ):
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
            counts[event.thread] = numbers[was_lost, event.thread, event.turn] = (
                counts.get(event.thread, 0) + 1
            )
        if hasattr(event, "turn"):
            turn = numbers.get((was_lost, event.thread, event.turn), counts.get(event.thread, 0))
            yield replace(event, turn=turn)
        else:
            yield event
