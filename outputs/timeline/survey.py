"""A first look at a session: where it worked, and whether it shows a task with states."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, field

from debriefd.core.events import Call, Context, Event, Project, Result, narrative
from debriefd.core.globs import below, slashed
from debriefd.outputs.timeline.places import PlacePatterns, Task, Tree
from debriefd.outputs.timeline.states import Claim, Claims
from debriefd.processors.session import Session, Stream
from debriefd.sources.tools import absolute

# Puts the events of a session's threads into the order in which they happened.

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


@dataclass(slots=True)
class Survey:
    contexts: list[Context] = field(default_factory=list)
    """The main thread's."""
    projects: list[tuple[str, Project]] = field(default_factory=list)
    """Working directories, each with what it belonged to when first seen."""
    undone: set[str] = field(default_factory=set)
    """The keys of the calls that failed or never ran."""
    claims: dict[str, Claim] = field(default_factory=dict)
    """By the call's key."""
    delegations: list[Call] = field(default_factory=list)
    """The main thread's sub-agent calls, but for those that never ran."""
    task: Task | None = None
    """The first that the session worked in."""
    task_file: str = ""
    """The first state file that it wrote."""
    has_states: bool = False

    def recorded_trees(self, main_branches: tuple[str, ...]) -> list[Tree]:
        """The worktrees that the session itself gives evidence of, for when git cannot say."""
        trees: list[Tree] = []
        for cwd, project in sorted(self.projects, key=lambda pair: len(pair[0])):
            root = project.root
            branches = {context.branch for context in self.contexts if context.cwd == cwd} - {""}
            # A folder already gone when first seen is its own root. Instruction files show otherwise.
            if root != cwd or (branches and project.instructions) or branches.intersection(main_branches):
                for tree in (Tree(slashed(root), "main_worktree"), Tree(slashed(cwd), "task_worktree")):
                    if all(below(tree.path, other.path) is None for other in trees):
                        trees.append(tree)
        return trees


def survey(threads: list[Thread], layout: PlacePatterns, claims: Claims) -> Survey:
    found = Survey()
    calls: list[tuple[Call, str]] = []
    unrun = set()
    for thread in threads:
        cwd = thread.stream.identity.cwd
        for event in thread.stream.events:
            if type(event) is Call:
                if event.kind == "agent" and not thread.id:
                    found.delegations.append(event)
                elif (event.kind == "todo" and not thread.id) or (event.kind != "todo" and event.writes):
                    calls.append((event, cwd))
            elif type(event) is Result:
                if event.outcome != "ok":
                    found.undone.add(event.key)
                    if event.outcome != "failed":
                        unrun.add(event.key)
            elif type(event) is Context:
                cwd = event.cwd
                found.task = found.task or layout.task_of(slashed(cwd))
                if not thread.id:
                    found.contexts.append(event)
            elif type(event) is Project:
                found.projects.append((cwd, event))
    found.delegations = [call for call in found.delegations if call.key not in unrun]
    _read_calls(found, [pair for pair in calls if pair[0].key not in found.undone], layout, claims)
    return found


def _read_calls(found: Survey, calls: list[tuple[Call, str]], layout: PlacePatterns, claims: Claims) -> None:
    named: set[str] = set()
    edited = None
    for call, cwd in calls:
        if call.kind == "todo":
            states, plain = claims.named_in(call.detail)
            if not states:
                continue
            named |= states
            found.has_states |= plain
        elif call.kind == "edit" and not edited:
            folders = (slashed(target).rpartition("/")[0] for target in call.targets)
            edited = next(filter(None, map(layout.task_of, folders)), None)
        if claim := claims.of(call):
            found.claims[call.key] = claim = claim._replace(file=slashed(absolute(claim.file, cwd)))
            found.task_file = found.task_file or claim.file
    written = layout.task_of(found.task_file.rpartition("/")[0])
    found.task = (written if written and "$" not in written.name else None) or found.task or edited
    # One capitalised word in a todo item can be emphasis; two states, or a task's files, are no accident.
    found.has_states |= bool(found.task or found.task_file) or len(named) > 1
