"""Puts the events of a session's threads into the order in which they happened."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass

from debriefd.processors.session import Session, Stream
from debriefd.sources.events import Call, Event, narrative

MAIN, USER, UNNAMED = "main", "user", "sub-agent"


@dataclass(slots=True, eq=False)
class Thread:
    stream: Stream
    actor: str
    id: str = ""
    """Empty for the main thread."""
    parent: "Thread | None" = None


def agent_name(call: Call) -> str:
    """A sub-agent can have any type, but never passes for the user or the main agent."""
    return f"{UNNAMED} {call.label}" if call.label in (MAIN, USER) else call.label or UNNAMED


def threads_of(session: Session) -> list[Thread]:
    """The main thread comes first."""
    threads = [Thread(session.main, MAIN)]
    threads += [Thread(child, UNNAMED, child.identity.id or UNNAMED) for child in session.children]
    callers: dict[str, tuple[Thread, Call]] = {}
    for thread in threads if session.children else ():
        for event in thread.stream.events:
            if type(event) is Call and event.kind == "agent":
                callers.setdefault(event.key, (thread, event))
    for thread in threads[1:]:
        if found := callers.get(thread.stream.identity.call):
            thread.parent, thread.actor = found[0], agent_name(found[1])
    return threads


def in_order(threads: list[Thread]) -> Iterator[tuple[Thread, list[Event]]]:
    """Runs of events, by time. Whatever the clocks say, a thread keeps its order and follows its call."""
    told = [narrative(thread.stream.events) for thread in threads]
    if len(threads) == 1:
        yield threads[0], told[0]
        return
    heap: list[tuple[str, int, int]] = []
    waiting: dict[str, list[int]] = {}

    def push(number: int, index: int) -> None:
        # At equal times the younger thread goes first, so that a sub-agent ends before its result.
        if index < len(events := told[number]):
            heapq.heappush(heap, (events[index].time, -number, index))

    for number, thread in enumerate(threads):
        if thread.parent:
            waiting.setdefault(thread.stream.identity.call, []).append(number)
        else:
            push(number, 0)
    while heap or waiting:
        if not heap:  # Threads that name each other as their caller.
            for number in waiting.popitem()[1]:
                push(number, 0)
            continue
        _, negated, start = heapq.heappop(heap)
        events, end = told[-negated], start + 1
        while end < len(events) and events[end - 1].key not in waiting:
            if heap and events[end].time >= heap[0][0]:
                break
            end += 1
        yield threads[-negated], events[start:end]
        push(-negated, end)
        for number in waiting.pop(events[end - 1].key, ()):
            push(number, 0)
