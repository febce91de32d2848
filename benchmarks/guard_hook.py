"""The hook's CPU time as a multiple of a bare interpreter's, idle, and with 50 guards and 50 reminders.

    python -m benchmarks.guard_hook

An editable install slows the bare interpreter too, and so flatters the ratio: measure an installed wheel.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from statistics import median

from benchmarks.homes import environment
from benchmarks.processes import debriefd
from debriefd.reflect.reminders import Reminder, Sighting, for_the_hook

_KINDS = (
    'forbid = "tool{n} push --force"',
    'protect = "gen{n}/**"',
    "forbid_text = '\\bbanned{n}\\('\nfiles = \"*.py\"",
    'require = "pytest suite{n}"\nbefore = "git commit"\nafter = "*.py"',
    'require = "make lint{n}"\nafter = "*.py"',
)
_COMMAND = {"tool_name": "Bash", "tool_input": {"command": "cd api && ls | head; tool45 push origin --force"}}
_PLAIN = {"tool_name": "Bash", "tool_input": {"command": "cd api && git status --short 2>&1 | head"}}
_PLAIN |= {"tool_response": {"stdout": " M api/cart.py\n?? api/not_found.py"}}
_TESTS = {"tool_name": "Bash", "tool_input": {"command": "pytest suite3"}, "tool_response": "3 passed"}
_EDIT = {"tool_name": "Write", "tool_input": {"file_path": "a.py", "content": "x = 1\n" * 300 + "banned47()"}}
_LOG = "".join(f"tests/test_part{n}.py::test_a_command_is_found PASSED\n" for n in range(100))
_LONG = {"tool_name": "Bash", "tool_input": {"command": "make check"}, "tool_response": {"stdout": _LOG}}


def _accept_reminders(home: Path) -> None:
    reminders = {}
    for n in range(50):
        line = f"tool{chr(97 + n // 26)}{chr(97 + n % 26)}: command not found"
        text = f"If a command fails with “{line}”, what works is `uv run tool{n}`."
        reminders[f"r{n}"] = Reminder(text, "", [Sighting(line, "", str(home), "claude", "s", "")])
    (home / ".local/share/debriefd/reminders.json").write_text(json.dumps(for_the_hook(reminders)))
    failure = {"session_id": "s", "hook_event_name": "PostToolUseFailure", "cwd": str(home), "error": line}
    took, said = _cpu(debriefd("hook"), home, json.dumps(failure).encode())
    if b"uv run tool49" not in said:
        raise RuntimeError(f"the hook gave no reminder: {said!r}")
    print(f"Giving a reminder took {took:.2f} s of CPU.", file=sys.stderr)


def _cpu(command: list[str], home: Path, given: bytes) -> tuple[float, bytes]:
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment(home)) as process:
        process.stdin.write(given)
        process.stdin.close()
        said, used = process.stdout.read(), os.wait4(process.pid, 0)[2]
    return used.ru_utime + used.ru_stime, said


def _ratio(home: Path, event: str, call: Mapping[str, object], *, refused: bool = False) -> float:
    request = json.dumps({"session_id": "s", "hook_event_name": event, "cwd": str(home)} | dict(call))
    ratios = []
    for _ in range(31):
        took, said = _cpu(debriefd("hook"), home, request.encode())
        if (b'"deny"' in said) != refused:  # A hook that fails open is quick too.
            raise RuntimeError(f"the hook's answer to {event} is wrong: {said!r}")
        ratios.append(took / _cpu([sys.executable, "-P", "-c", "pass"], home, b"")[0])
    return median(ratios)


def guard_times(home: Path) -> Iterator[tuple[str, float, int]]:
    """Each case, its ratio and its target."""
    (home / ".config/debriefd").mkdir(parents=True, exist_ok=True)
    subprocess.run(debriefd("run", "--once"), env=environment(home), capture_output=True, check=True)
    yield "`hook` before a call, no guards", _ratio(home, "PreToolUse", _COMMAND), 2
    yield "`hook` after a call, with a store and no guards", _ratio(home, "PostToolUse", _TESTS), 2
    _accept_reminders(home)
    yield "`hook` after a 5 KB output, 50 reminders", _ratio(home, "PostToolUse", _LONG), 2
    tables = (f'[[guard]]\nid = "g{n}"\nmode = "block"\n{_KINDS[n % 5].format(n=n)}\n' for n in range(50))
    (own := home / ".config/debriefd/guards.toml").write_text("".join(tables))
    yield "`hook` before a command, 50 guards and 50 reminders", _ratio(home, "PreToolUse", _PLAIN), 3
    yield "`hook` after that command, 50 guards and 50 reminders", _ratio(home, "PostToolUse", _PLAIN), 3
    yield (
        "`hook` refusing a command, 50 guards and 50 reminders",
        _ratio(home, "PreToolUse", _COMMAND, refused=True),
        3,
    )
    yield (
        "`hook` refusing an edit, 50 guards and 50 reminders",
        _ratio(home, "PreToolUse", _EDIT, refused=True),
        3,
    )
    yield "`hook` after a required step, 50 guards and 50 reminders", _ratio(home, "PostToolUse", _TESTS), 3
    yield "`hook` at a stop, 50 guards and 50 reminders", _ratio(home, "Stop", {}), 3
    (home / ".debriefd").mkdir()
    own.rename(home / ".debriefd/guards.toml")
    refusing = _ratio(home, "PreToolUse", _COMMAND, refused=True)
    yield "`hook` refusing a command, 50 guards in the project's file", refusing, 3


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name, ratio, target in guard_times(Path(scratch)):
            print(f"{ratio:.2f} × (target {target} ×)  {name}")
