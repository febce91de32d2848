"""A first look at a session: where it worked, and whether it shows a task with states."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import repeat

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
    context: dict[str, str | None] = field(default_factory=dict)
    """Where it works, as far as the timeline has come."""
    seqs: dict[str, int] = field(default_factory=dict)
    """By key, the number of each of its calls in the timeline."""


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


def in_order(threads: list[Thread]) -> Iterator[tuple[Thread, Event]]:
    """By time. Whatever the clocks say, a thread keeps its order and follows its call."""
    told = [iter(narrative(thread.stream.events)) for thread in threads]
    if len(threads) == 1:
        yield from zip(repeat(threads[0]), told[0])
    heap: list[tuple[str, int, Event]] = []
    waiting: dict[str, list[int]] = {}
    for number, thread in enumerate(threads):
        waiting.setdefault(thread.stream.identity.call if thread.parent else "", []).append(number)
    ready = waiting.pop("")
    while ready:
        for number in ready:
            if event := next(told[number], None):
                # At equal times the younger thread goes first, so that a sub-agent ends before its result.
                heapq.heappush(heap, (event.time, -number, event))
        if heap:
            _, negated, event = heapq.heappop(heap)
            yield threads[-negated], event
            ready = [-negated, *waiting.pop(event.key, ())]
        else:  # Any that are left name each other as their caller.
            ready = waiting.popitem()[1] if waiting else []


class Survey:
    def __init__(self, session: Session, layout: PlacePatterns, claims: Claims) -> None:
        self.threads = threads_of(session)
        self.contexts: list[Context] = []
        """The main thread's."""
        self.undone: set[str] = set()
        """The keys of the calls that failed or never ran."""
        self.claims: dict[str, Claim] = {}
        """By the call's key."""
        self.delegations: list[Call] = []
        """The main thread's sub-agent calls, but for those that never ran."""
        self.task: Task | None = None
        """The first that the session worked in."""
        self.task_file = ""
        """The first state file that it wrote."""
        self.has_states = False
        self._projects: list[tuple[str, Project]] = []
        """Working directories, each with what it belonged to when first seen."""
        calls: list[tuple[Call, str]] = []
        unrun = set()
        for thread in self.threads:
            cwd = thread.stream.identity.cwd
            for event in thread.stream.events:
                if type(event) is Call:
                    if event.kind == "agent" and not thread.id:
                        self.delegations.append(event)
                    elif (event.kind == "todo" and not thread.id) or (event.kind != "todo" and event.writes):
                        calls.append((event, cwd))
                elif type(event) is Result:
                    if event.outcome != "ok":
                        self.undone.add(event.key)
                        if event.outcome != "failed":
                            unrun.add(event.key)
                elif type(event) is Context:
                    cwd = event.cwd
                    self.task = self.task or layout.task_of(slashed(cwd))
                    if not thread.id:
                        self.contexts.append(event)
                elif type(event) is Project:
                    self._projects.append((cwd, event))
        self.delegations = [call for call in self.delegations if call.key not in unrun]
        self._read_calls([pair for pair in calls if pair[0].key not in self.undone], layout, claims)

    def _read_calls(self, calls: list[tuple[Call, str]], layout: PlacePatterns, claims: Claims) -> None:
        named: set[str] = set()
        edited = None
        for call, cwd in calls:
            if call.kind == "todo":
                states, plain = claims.named_in(call.detail)
                if not states:
                    continue
                named |= states
                self.has_states |= plain
            elif call.kind == "edit" and not edited:
                folders = (slashed(target).rpartition("/")[0] for target in call.targets)
                edited = next(filter(None, map(layout.task_of, folders)), None)
            if claim := claims.of(call):
                self.claims[call.key] = claim = claim._replace(file=slashed(absolute(claim.file, cwd)))
                self.task_file = self.task_file or claim.file
        written = layout.task_of(self.task_file.rpartition("/")[0])
        self.task = (written if written and "$" not in written.name else None) or self.task or edited
        # One capitalised word in a todo item can be emphasis; two states, or a task's files, are no accident.
        self.has_states |= bool(self.task or self.task_file) or len(named) > 1

    def recorded_trees(self, main_branches: tuple[str, ...]) -> list[Tree]:
        """The worktrees that the session itself gives evidence of, for when git cannot say."""
        trees: list[Tree] = []
        for cwd, project in sorted(self._projects, key=lambda pair: len(pair[0])):
            root = project.root
            branches = {context.branch for context in self.contexts if context.cwd == cwd} - {""}
            # A folder already gone when first seen is its own root. Instruction files show otherwise.
            if root != cwd or (branches and project.instructions) or branches.intersection(main_branches):
                for tree in (Tree(slashed(root), "main_worktree"), Tree(slashed(cwd), "task_worktree")):
                    if all(below(tree.path, other.path) is None for other in trees):
                        trees.append(tree)
        return trees
