"""Follows a task through its states, and notes whether each checkpoint was approved."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

from debriefd.processors.timeline.claims import Claim, Evidence
from debriefd.processors.timeline.settings import TimelineSettings
from debriefd.sources.events import Call


class Transition(NamedTuple):
    task: str
    before: str | None
    after: str
    approved: bool
    evidence: Evidence


@dataclass(slots=True)
class Progress:
    task: str
    state: str | None = None
    approved: bool = False
    """The user has approved since the task entered this state."""


class States:
    """Inference only ever moves a task forward. What the agent itself records can also move it back."""

    def __init__(self, settings: TimelineSettings, task: str, delegations: list[Call]) -> None:
        self._settings = settings
        self._rank = {state: rank for rank, state in enumerate(settings.states)}
        self._now = Progress(task)
        self.tasks = {task: self._now}
        self._todo_state = ""
        self._turns: dict[int, list[str]] = defaultdict(list)
        for call in delegations:
            self._turns[call.turn].append(call.key)
        self._delegated = False
        self._running: set[str] = set()
        self._awaited: set[str] = set()
        self.checkpoints: dict[str, dict[str, Any]] = {
            name: {"required": False, "found": False, "transition_timestamp": None}
            for name in settings.checkpoints
        }

    def answered(self, approved: bool) -> None:
        for progress in self.tasks.values():
            progress.approved = approved

    def claimed(self, claim: Claim, task: str | None, time: str) -> list[Transition]:
        if task is not None:
            self._now = self.tasks.setdefault(task, Progress(task))
        self._now.state = self._now.state or claim.replaces
        if claim.evidence == "todo":
            # A list is sent whole each time, so an item left as it was says nothing new.
            last, self._todo_state = self._todo_state, claim.state
            if last == claim.state or (claim.finished and self._reached(claim.state)):
                return []
        return self._move(claim.state, claim.evidence, time)

    def delegated(self, call: Call, in_task_worktree: bool) -> list[Transition]:
        """The main agent starts a sub-agent."""
        first, self._delegated = not self._delegated, True
        self._running.add(call.key)
        moves = self._infer("first_call", call.time) if first else []
        turn = self._turns.pop(call.turn, [])
        early = not self._reached(self._settings.inferred.get("all_returned"))
        # Requirements can be gathered one agent at a time, and from any folder.
        gathering = early and (first or self._now.state == self._settings.inferred.get("parallel_calls"))
        if early and (self._awaited or len(self._running) > 1 or len(turn) > 1):
            self._awaited.update(turn, [call.key] if self._awaited else self._running)
            moves += self._infer("parallel_calls", call.time)
        elif in_task_worktree and not gathering:
            moves += self._infer("task_worktree_call", call.time)
        return moves

    def returned(self, key: str, time: str) -> list[Transition]:
        self._running.discard(key)
        if key not in self._awaited:
            return []
        self._awaited.remove(key)
        return [] if self._awaited else self._infer("all_returned", time)

    def _reached(self, state: str | None) -> bool:
        now = self._now.state
        return now is not None and state in self._rank and self._rank[now] >= self._rank[state]

    def _infer(self, cue: str, time: str) -> list[Transition]:
        state = self._settings.inferred.get(cue)
        return self._move(state, "inferred", time) if state in self._rank and not self._reached(state) else []

    def _move(self, state: str, evidence: Evidence, time: str) -> list[Transition]:
        now, rank = self._now, self._rank
        # A task first seen further on was begun elsewhere: where it came from is not known.
        before = now.state or (self._settings.states[0] if rank[state] <= 1 else None)
        now.state = state
        if before == state:
            return []
        approved, now.approved = now.approved, False
        for name, gate in self._settings.checkpoints.items():
            checkpoint = self.checkpoints[name]
            passes = before is not None and rank[before] <= rank[gate] < rank[state]
            # Of several passes, the first without approval is the one to show.
            if passes and (not checkpoint["required"] or (checkpoint["found"] and not approved)):
                checkpoint.update(required=True, found=approved, transition_timestamp=time or None)
        return [Transition(now.task, before, state, approved, evidence)]
