"""A first look at a session: where it worked, and whether it shows a task with states."""

from dataclasses import dataclass, field

from debriefd.processors.timeline.claims import Claim, Claims
from debriefd.processors.timeline.globs import below, slashed
from debriefd.processors.timeline.order import Thread
from debriefd.processors.timeline.places import PlacePatterns, Task, Tree
from debriefd.sources.events import Call, Context, Project, Result
from debriefd.sources.tools import absolute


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
