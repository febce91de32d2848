"""How long the hook takes with no guards and with 50, ten of each kind, and no daemon."""

import json
import subprocess
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from statistics import median

from benchmarks.homes import environment
from benchmarks.processes import debriefd

_KINDS = (
    'forbid = "tool{n} push --force"',
    'protect = "gen{n}/**"',
    "forbid_text = '\\bbanned{n}\\('\nfiles = \"*.py\"",
    'require = "pytest suite{n}"\nbefore = "git commit"\nafter = "*.py"',
    'require = "make lint{n}"\nafter = "*.py"',
)
_COMMAND = {"tool_name": "Bash", "tool_input": {"command": "cd api && ls | head; tool45 push origin --force"}}
_TESTS = {"tool_name": "Bash", "tool_input": {"command": "pytest suite3"}, "tool_response": "3 passed"}
_EDIT = {"tool_name": "Write", "tool_input": {"file_path": "a.py", "content": "x = 1\n" * 300 + "banned47()"}}


def _milliseconds(home: Path, event: str, call: Mapping[str, object], *, refused: bool) -> float:
    request = json.dumps({"session_id": "s", "hook_event_name": event, "cwd": str(home)} | dict(call))
    times = []
    for _ in range(21):
        start = time.perf_counter()
        done = subprocess.run(
            debriefd("hook"), input=request.encode(), env=environment(home), capture_output=True
        )
        times.append(time.perf_counter() - start)
        if (b'"deny"' in done.stdout) != refused:  # A hook that fails open is quick too.
            raise RuntimeError(f"the hook's answer to {event} is wrong: {done.stdout!r}")
    return median(times) * 1000


def guard_times(home: Path) -> Iterator[tuple[str, float]]:
    yield "`hook` before a command, no guards", _milliseconds(home, "PreToolUse", _COMMAND, refused=False)
    tables = (f'[[guard]]\nid = "g{n}"\nmode = "block"\n{_KINDS[n % 5].format(n=n)}\n' for n in range(50))
    (home / ".config/debriefd/guards.toml").write_text("".join(tables))
    yield "`hook` before a command, 50 guards", _milliseconds(home, "PreToolUse", _COMMAND, refused=True)
    yield "`hook` before an edit, 50 guards", _milliseconds(home, "PreToolUse", _EDIT, refused=True)
    yield "`hook` after a required step, 50 guards", _milliseconds(home, "PostToolUse", _TESTS, refused=False)
    yield "`hook` at a stop, 50 guards", _milliseconds(home, "Stop", {}, refused=False)
