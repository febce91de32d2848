"""Follows a task through its states, and notes whether each checkpoint was approved."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import orjson

from debriefd.config.sections import TimelineSettings
from debriefd.core import shell
from debriefd.core.events import Call
from debriefd.core.globs import slashed

# Reads the state that a call gives a task, from a todo list or a write to the task's file.

Evidence = Literal["todo", "task_json", "inferred"]

_STATE_FIELD = re.compile(r"""(?<!\w)(?:current_)?state\\?["']?\]? ?[:=]\s{0,9}\\?["']([^"'\\\n]{1,80})""")
_LABEL_BEFORE = re.compile(r"(?:state|phase|transition(?:ing)?)(?: \d+)?(?::| to| -)? \Z", re.IGNORECASE)
_LABEL_AFTER = re.compile(r" (?:state|phase)\b", re.IGNORECASE)
_ARROWS = ("to", "→", "->", "=>")
_STILL_AHEAD = re.compile(r"\b(?:approval|wait|await|before|until|prepar)", re.IGNORECASE)
"""An item such as "Get approval for IMPLEMENTATION" is about a state that has not begun."""
_HEADING_END = re.compile(r"\]|:| [-–—(]|\Z")


class Claim(NamedTuple):
    state: str
    evidence: Evidence
    file: str = ""
    """The task's file, as the call names it."""
    finished: bool = False
    """The todo item is done, so the task has come at least this far."""
    replaces: str | None = None
    """The state that the call itself shows the file to have had."""


def state_in(document: object) -> str | None:
    """The state in a parsed task file."""
    state = document.get("state", document.get("current_state")) if isinstance(document, dict) else None
    return state.strip() if isinstance(state, str) else None


class Claims:
    def __init__(self, settings: TimelineSettings) -> None:
        self._states, self._file = settings.states, settings.task_file
        either = "|".join(map(re.escape, sorted(self._states, key=len, reverse=True)))
        # IMPLEMENTATION.md and INIT_DB name no state.
        self._name = re.compile(rf"(?<![\w/.-])(?:{either})(?!\w|[./-]\w)")
        self._word = re.compile(rf"\b(?:{either})\b")

    def of(self, call: Call) -> Claim | None:
        if call.kind == "todo":
            return self._of_todos(call.detail)
        if call.kind == "edit" and call.detail:
            file = next((t for t in call.targets if slashed(t).rpartition("/")[2] == self._file), "")
            state = self._written(call.detail) if file else None
        elif call.shell and call.writes and self._file in call.text:
            file = self._written_by(call.text)
            state = self._set_by(call.text) if file else None
        else:
            return None
        if state not in self._states:
            return None
        return Claim(state, "task_json", file, replaces=self._replaced(call, state))

    def _written_by(self, command: str) -> str:
        """The task's file, if the command writes it, with the folders that it enters first."""
        folders: list[str] = []
        for step in shell.steps(command):
            if step.program == "cd":
                folders += step.words[1:2]
            writes = step.program in ("tee", "sponge", "mv") or _substitutes(step)
            for path in (*step.outputs, *(step.words[-1:] if writes else ())):
                if path.rpartition("/")[2] == self._file:
                    return posixpath.join(*folders, path)
        return ""

    def _replaced(self, call: Call, state: str) -> str | None:
        """The one state that an edit or a substitution names, and does not write."""
        if call.kind == "edit":
            given = " ".join(value for value in call.input.values() if isinstance(value, str))
            named = set(self._name.findall(given)) - set(self._word.findall(call.detail))
        else:
            substitutes = any(map(_substitutes, shell.steps(call.text)))
            named = set(self._word.findall(call.text)) - {state} if substitutes else set()
        return named.pop() if len(named) == 1 else None

    def named_in(self, todos: str) -> tuple[set[str], bool]:
        """The states that a todo list names, and whether it plainly uses one as a state's name."""
        named, plain = set(), False
        for _, item, found in self._mentions(todos):
            named.add(found[0])
            before = item[max(found.start() - 30, 0) : found.start()]
            heads = before in ("", "[") and _HEADING_END.match(item, found.end())
            plain |= bool(heads or _LABEL_BEFORE.search(before) or _LABEL_AFTER.match(item, found.end()))
        return named, plain

    def _mentions(self, todos: str) -> list[tuple[str, str, re.Match[str]]]:
        if not any(state in todos for state in self._states):
            return []
        mentions = []
        for line in todos.split("\n"):
            status, _, item = line[1:].partition("] ")
            names = list(self._name.finditer(item))
            # "A → B" is about B, but "A: gather B" is about A.
            if len(names) > 1 and item[names[0].end() : names[1].start()].strip() in _ARROWS:
                del names[0]
            if names and not _STILL_AHEAD.search(item, 0, names[0].start()):
                mentions.append((status, item, names[0]))
        return mentions

    def _of_todos(self, todos: str) -> Claim | None:
        mentions = self._mentions(todos)
        for wanted in ("in_progress", "completed"):
            if states := [found[0] for status, _, found in mentions if status == wanted]:
                return Claim(max(states, key=self._states.index), "todo", finished=wanted == "completed")
        return None

    def _written(self, text: str) -> str | None:
        """`text` is the whole file, its start, or the part that an edit put in."""
        try:
            document = orjson.loads(text.removeprefix("\ufeff"))
        except orjson.JSONDecodeError:
            field = _STATE_FIELD.search(text)
            return field[1] if field else text.strip(' \n",')
        return document if isinstance(document, str) else state_in(document)

    def _set_by(self, command: str) -> str | None:
        """A substitution names the old state and then the new; a whole document names its own first."""
        substitutes = any(map(_substitutes, shell.steps(command)))
        if not substitutes and (field := _STATE_FIELD.search(command)):
            return field[1]
        named = self._word.findall(command)
        is_sure = substitutes or (".state" in command and len(set(named)) == 1)
        return named[-1] if named and is_sure else None


def _substitutes(step: shell.Step) -> bool:
    return step.program == "sed" and not shell.step_only_looks(step) and not step.outputs


# Whether what a person typed lets the work go on.

_QUOTED = re.compile(r"```.*?```|`[^`\n]*`|^>[^\n]*", re.DOTALL | re.MULTILINE)
_CLAUSE_END = re.compile(r"[.,;:!?\n(—–]| - |\b(?:and|but|so|then)\b")
_HARMLESS = re.compile(
    r"\b(?:no (?:problems?|worries|objections?)|why not|not bad|never mind|don'?t worry)\b"
)
_NEGATIONS = frozenset(
    "not no never cannot dont doesnt didnt cant wont shouldnt neither nor nothing none hardly".split()
)
_DEFERRALS = frozenset("before until unless without".split())
_NEGATED_AFTER = re.compile(r" ?[?:]? ?(?:not yet|not|no|never) ?(?:[.!]|\Z)")
_ASIDE = re.compile(r"(\bnot|n't|\bnever),[^,.;!?\n]{1,40},")
"""As in "do not, under any circumstances, proceed"."""
_DOUBT = re.compile(r"(?:\bnot|n't|\bdont) (?:\w+ )?(?:think|believe|want|ready|convinced)\b")
_OTHER_WORK_FIRST = re.compile(r"\W*no\W[^\n]{0,80}\b(?:first|instead)\b")
_STATEMENT = re.compile(
    r"\b(?:(?:i|we|they|tests|errors) (?:continue|proceed)|(?:was|be|get|got|the|an|it|this) approved)$"
)
_REACH = 5
"""How many words before an approval a negation can stand. A doubt reaches to the end of its clause."""


class Approvals:
    def __init__(self, phrases: Iterable[str]) -> None:
        split = [phrase.lower().split() for phrase in phrases]
        self._cues = [words[0] for words in split]
        either = "|".join(r"\s+".join(map(re.escape, words)) for words in split)
        # Flags, paths and compounds such as --yes, continue.py and auto-approve are other words.
        self._phrase = re.compile(rf"(?:{either})(?!\w|[-/.]\w)")

    def verdict(self, text: str) -> bool | None:
        """True for an approval, False if one is negated anywhere in the text, None if it holds neither."""
        text = text.lower()
        if not any(cue in text for cue in self._cues):
            return None
        text = _QUOTED.sub(" ", text).replace("’", "'")
        verdict = None
        for found in self._phrase.finditer(text):
            before = text[max(found.start() - 80, 0) : found.start()]
            if before[-1:].isalnum() or before.endswith(("_", "-", "/")):
                continue
            clause = _CLAUSE_END.split(_ASIDE.sub(r"\1", _HARMLESS.sub(",", before)))[-1]
            words = [word.strip("*_\"'") for word in clause.split()[-_REACH:]]
            negated = any(word in _NEGATIONS or word.endswith("n't") for word in words)
            if negated or _DOUBT.search(clause) or _NEGATED_AFTER.match(text, found.end()):
                return False
            if _DEFERRALS.isdisjoint(words[-3:]) and not _STATEMENT.search(f"{clause}{found[0]}"):
                verdict = True
        return None if _OTHER_WORK_FIRST.match(text) else verdict


Transition = dict[str, Any]
"""The fields of its entry. Whoever walks the session knows the `trigger`."""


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
        moved = {"task": now.task or None, "from_state": before, "to_state": state, "trigger": None}
        return [moved | {"user_approval_found": approved, "evidence": evidence}]
