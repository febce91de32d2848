"""What a task's folder holds now: its state file and its agents' outputs."""

import os
import re
from typing import Any

import orjson

from debriefd.processors.timeline.claims import state_in
from debriefd.processors.timeline.globs import translate
from debriefd.processors.timeline.places import Task
from debriefd.sources.base import SourceError
from debriefd.sources.jsonl import open_regular
from debriefd.sources.text import label

_LARGEST = 4 << 20


def is_here(path: str | None) -> bool:
    """Another system's path is not taken for a relative one."""
    return path is not None and os.path.isabs(path) and os.path.exists(path)


def read_task_file(path: str | None) -> dict[str, Any]:
    """The timeline's `task_json`."""
    state, note = None, None
    exists = is_here(path)
    if path and exists:
        try:
            with open_regular(path) as file:
                state = state_in(orjson.loads(file.read(_LARGEST).removeprefix(b"\xef\xbb\xbf")))
            note = None if state else "it has no state"
        except orjson.JSONDecodeError as error:
            note = f"it is not JSON: see line {error.lineno}"
        except (OSError, SourceError) as error:
            note = f"it cannot be read: {getattr(error, 'strerror', None) or error}"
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

    printable = (name.encode(errors="replace").decode() for name in names)
    found = {agent: name for name in printable if (agent := owner(name))}
    expected = pattern.replace("*", task.name).replace("{task}", task.name)
    return {
        label(agent): {
            "file": label(f"{task.folder}/{found.get(agent) or expected.replace('{agent}', agent)}"),
            "exists": agent in found,
        }
        for agent in sorted(agents | found.keys())
    }
