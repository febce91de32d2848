"""Makes a session's timeline: what its transcript shows, and what git and its task's folder say now."""

import os
import re
from collections.abc import Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import orjson

from debriefd.config import Config
from debriefd.core import git
from debriefd.core.checkout import worktree_of
from debriefd.core.globs import below, slashed, translate
from debriefd.core.text import label, writable
from debriefd.outputs.timeline.document import Timeline
from debriefd.outputs.timeline.places import PlacePatterns, Places, Task, Tree
from debriefd.outputs.timeline.states import Claims, state_in
from debriefd.outputs.timeline.survey import Survey
from debriefd.processors.session import Session
from debriefd.sources.base import SourceError, unreadable
from debriefd.sources.jsonl import open_regular
from debriefd.sources.projects import project_of

# What a task's folder holds now: its state file and its agents' outputs.

_LARGEST = 4 << 20


def is_here(path: str | None) -> bool:
    """Another system's path is not taken for a relative one."""
    return path is not None and os.path.isabs(path) and os.path.exists(path)


def _read_task_file(name: str, folder: str | None) -> dict[str, Any]:
    """The timeline's `task_json`."""
    path, state, note = folder and f"{folder}/{name}", None, None
    exists = is_here(path)
    if path and exists:
        try:
            with open_regular(path) as file:
                state = state_in(orjson.loads(file.read(_LARGEST).removeprefix(b"\xef\xbb\xbf")))
            note = None if state else "it has no state"
        except orjson.JSONDecodeError as error:
            note = f"it is not JSON: see line {error.lineno}"
        except (OSError, SourceError) as error:
            note = f"it cannot be read: {unreadable(error)}"
    return {"exists": exists, "path": label(path) or None, "state": label(state) or None, "note": note}


def agent_outputs(task: Task, agents: set[str], pattern: str) -> dict[str, dict[str, Any]]:
    """For each of `agents`, and any other that left an output: its file, or the one expected."""
    if not task.folder:
        return {}
    try:
        names = sorted(os.listdir(task.folder)) if is_here(task.folder) else []
    except OSError:
        names = []

    before, _, after = pattern.replace("{task}", "*").partition("{agent}")
    head, tail = translate(before), translate(after)
    # Names hold dashes, so the longest known one that fits goes before a guess at where one begins.
    tries = [(head, re.escape(agent)) for agent in sorted(agents, key=len, reverse=True)]
    tries += [(re.escape(before.replace("*", task.name)), ".+"), (head, ".+")]

    def owner(name: str) -> str | None:
        matches = (re.fullmatch(f"{start}(?P<agent>{agent}){tail}", name) for start, agent in tries)
        return next((match["agent"] for match in matches if match), None)

    found = {agent: name for name in map(writable, names) if (agent := owner(name))}
    expected = pattern.replace("*", task.name).replace("{task}", task.name)
    return {
        label(agent): {
            "file": label(f"{task.folder}/{found.get(agent) or expected.replace('{agent}', agent)}"),
            "exists": agent in found,
        }
        for agent in sorted(agents | found.keys())
    }


class _Checkout(NamedTuple):
    """Where a session worked, as things stand."""

    repository: git.Repository | None
    current: git.Worktree | None
    trees: list[Tree]
    note: str | None


class TimelineFacts:
    """Asks git once about each repository and remembers the answer, so keep one no longer than a batch."""

    def __init__(self, config: Config) -> None:
        self._settings = config.timeline
        self._layout, self._claims = PlacePatterns(config.timeline), Claims(config.timeline)
        self._answers: dict[str, git.Repository | str] = {}
        self._task_file = cache(partial(_read_task_file, config.timeline.task_file))

    def timeline(self, session: Session, *, full: bool = False) -> bytes:
        """The JSON document. The same session, repository and task folder always give the same bytes."""
        return b"".join(self.pieces(session, full=full))

    def pieces(self, session: Session, *, full: bool = False) -> Iterator[bytes]:
        found, begun_in = Survey(session, self._layout, self._claims), session.main.identity.cwd
        checkout = self._checkout(found, begun_in)
        places = Places(self._layout, checkout.trees, found.contexts[0].cwd if found.contexts else begun_in)
        timeline = Timeline(found, places, self._settings, full)
        task_state = self._task_state(found, timeline, checkout)
        state = task_state["task_json"]["state"] or timeline.state
        return timeline.render(session, self._git_status(found, checkout, state), task_state)

    def _checkout(self, found: Survey, begun_in: str) -> _Checkout:
        folders = list(dict.fromkeys(context.cwd for context in found.contexts)) or [begun_in]
        recorded = found.recorded_trees(self._settings.main_branches)
        # A task's worktree is removed when it is done, while its repository lives on.
        others = [tree.path for tree in recorded]
        if found.task and (main := self._layout.main_worktree(found.task.base)):
            others.insert(0, main)
        folder, top = next(((f, top) for f in (*folders, *others) if (top := _top(f))), ("", ""))
        if not top:
            return _Checkout(None, None, recorded, _why_no_repository(folders[0]))
        answer = self._ask(top)
        if isinstance(answer, str):
            root = project_of(top).root
            trees = [Tree(root, "main_worktree"), Tree(label(top), "task_worktree")]
            return _Checkout(None, None, trees + recorded, answer)

        kinds = _trees_of(answer)
        trees = list(kinds.values())
        # Git gives real paths, and a transcript may reach the same folder through a link.
        if top in kinds and (linked := worktree_of(folder)) and linked != top:
            trees.append(kinds[top]._replace(path=linked))
        trees += [each for each in recorded if all(below(each.path, tree.path) is None for tree in trees)]
        last = found.contexts[-1].cwd if found.contexts else begun_in
        by_path = {each.path: each for each in answer.worktrees}
        current = by_path.get(_top(last) or "") or (by_path.get(top) if is_here(last) else None)
        return _Checkout(answer, current, trees, None if is_here(last) else _why_no_repository(last))

    def _ask(self, top: str) -> git.Repository | str:
        """The repository that has a worktree at `top`, or why git would not say."""
        settings, root = self._settings, project_of(top).root if top not in self._answers else top
        if root not in self._answers:
            try:
                answer = git.inspect(top, settings.main_branches, settings.git_timeout.total_seconds())
            except git.GitError as error:
                self._answers[root] = str(error)
            else:
                # For a submodule, git lists the folder of its own files in place of the worktree.
                if root == label(top) and all(each.path != top for each in answer.worktrees):
                    answer.worktrees[0] = answer.worktrees[0]._replace(path=top)
                self._answers[root] = answer
        return self._answers.setdefault(top, self._answers[root])

    def _git_status(self, found: Survey, checkout: _Checkout, state: str | None) -> dict[str, Any]:
        repository, current = checkout.repository, checkout.current
        complete = self._complete_branches(repository, found, state) if repository else set()
        return {
            "available": repository is not None,
            "note": checkout.note,
            "current_branch": label(current and current.branch) or None,
            "main_branch": label(repository and repository.main_branch) or None,
            "branches": [
                {
                    "name": label(branch.name),
                    "head": branch.head,
                    "merged_to_main": branch.merged,
                    "task_complete_but_not_merged": branch.merged is False and branch.name in complete,
                }
                for branch in (repository.branches if repository else ())
            ],
            "worktrees": [
                {
                    "path": label(each.path),
                    "branch": label(each.branch) or None,
                    "head": each.head,
                    "pruned": each.pruned,
                }
                for each in (repository.worktrees if repository else ())
            ],
        }

    def _complete_branches(self, repository: git.Repository, found: Survey, state: str | None) -> set[str]:
        """A task's branch is the one in its worktree, or one named after it. `state` is the session's."""
        layout, own = self._layout, found.task
        trees = {each.branch: layout.tree_of(each.path) for each in repository.worktrees if each.branch}
        tasks = {
            branch: tree.task for branch, tree in trees.items() if tree.type == "task_worktree" and tree.task
        }
        bases = (tree.base for tree in trees.values() if tree.task or tree.type == "main_worktree")
        base = own.base if own else next((base for base in bases if base is not None), None)
        # Without a worktree to say so, the session's own task is on the branch that it last worked on.
        if state and not (own and own.name in tasks.values()):
            for context in reversed(found.contexts):
                tree = layout.tree_of(slashed(context.cwd))
                if not own or (tree.type == "task_worktree" and tree.task == own.name):
                    tasks.setdefault(context.branch, tree.task)
                    break
        complete = set()
        for branch in repository.branches:
            if branch.merged is False and (branch.name in tasks or base is not None):
                task = tasks.get(branch.name, branch.name.rpartition("/")[2])
                if task == (own.name if own else ""):
                    reached = state
                else:
                    reached = self._task_file(layout.task_folder.fill(base or "", task))["state"]
                if reached and reached.casefold() == self._settings.states[-1].casefold():
                    complete.add(branch.name)
        return complete

    def _task_state(self, found: Survey, timeline: Timeline, checkout: _Checkout) -> dict[str, Any]:
        task, edited = found.task, timeline.edited
        mains = [self._layout.main_worktree(task.base)] if task else []
        mains += [tree.path for tree in checkout.trees if tree.type == "main_worktree"]
        main, module = next(filter(is_here, mains), next(filter(None, mains), None)), timeline.module()
        expected = f"{main}/{module}" if main and module else None
        agents = {*timeline.agents, *(place.tree.agent for place in edited if place.tree.task)} - {""}
        folder = task.folder if task else found.task_file.rpartition("/")[0]
        return {
            "task_json": self._task_file(folder or None),
            "module_in_main": {"exists": is_here(expected), "expected_path": expected},
            "agent_outputs": agent_outputs(task, agents, self._settings.agent_output) if task else {},
        }


def _trees_of(repository: git.Repository) -> dict[str, Tree]:
    """By git's path. A bare repository's main worktree is the one that has its main branch."""
    main: git.Worktree | None = repository.worktrees[0]
    checked_out = [each for each in repository.worktrees if not each.bare]
    if main not in checked_out:
        main = next((each for each in checked_out if each.branch == repository.main_branch), None)
    return {
        each.path: Tree(slashed(label(each.path)), "main_worktree" if each is main else "task_worktree")
        for each in checked_out
    }


def _top(folder: str) -> str | None:
    top = worktree_of(folder)
    return top and os.path.realpath(top)


def _why_no_repository(folder: str) -> str:
    if not folder:
        return "the transcript names no folder"
    why = "is not in a git repository" if is_here(folder) else "is gone, or is on another machine"
    return f"{folder} {why}"
