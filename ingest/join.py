"""Joins a session's streams: each sub-agent apart from its parent, and tied to the call that began it."""

from dataclasses import replace

from debriefd.core.events import AgentReport, Brief, Call, Event, Result
from debriefd.processors.base import Facts
from debriefd.processors.outcomes import Conclusions
from debriefd.processors.pipeline import learn
from debriefd.processors.session import Session, Stream
from debriefd.sources.base import Identity, Tally


def join(main: Stream, children: list[Stream], conclusions: Conclusions) -> Session:
    children = [*_split_threads(main), *sorted(children, key=_age)]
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


def _age(stream: Stream) -> tuple[str, str]:
    return stream.identity.started, stream.identity.id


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
