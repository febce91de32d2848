"""Kills the daemon at random moments while transcripts grow, and compares its outputs with a clean run's.

python -m benchmarks.crashes [ROUNDS] [SEED]
"""

import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import yaml

from benchmarks.homes import Transcript, ask, environment, story
from debriefd.core import locations

_CONFIG = "[index]\nmin_bytes = 0\n[reflection]\nnightly = false\n[notify]\ndesktop = false\n"
_CONFIG += '[rules.D-WAIT-01]\nafter = "2m"\n'
_SESSIONS_A_ROUND = 2
_TOLD = "told.jsonl"


def crash_and_compare(home: Path, rounds: int, seed: int) -> tuple[dict[str, Any], dict[str, Any]]:
    """The outputs after the crashes, and those of one clean run over the same transcripts.

    When a session goes idle can change what is concluded, so both runs have the same idle points:
    a transcript is dated a day back when its last byte is written, and is never idle before.
    A kill can lose a notification, so the waits that were told are compared with each of them once.
    """
    choose = random.Random(seed)
    (home / ".config/debriefd").mkdir(parents=True)
    (home / ".config/debriefd/config.toml").write_text(_CONFIG)
    growing: dict[Path, bytes] = {}

    def grow(path: Path, size: int) -> None:
        data = growing.pop(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.write(data[:size])
        if data[size:]:
            growing[path] = data[size:]
        else:
            os.utime(path, (time.time() - 86400,) * 2)

    for round in range(rounds):
        # One wait is due as the daemon starts, and one comes due while it runs, or after it is killed.
        for early in (150, 121):
            waiting = Transcript(f"wait-{round:05}-{early}", start=time.time() - early - 1)
            ask(waiting.user("Add the tax"), f"Is it {waiting.session}?").write(home)
        for number in range(round * _SESSIONS_A_ROUND, (round + 1) * _SESSIONS_A_ROUND):
            session = story(seed + number, session=f"session-{number:05}", start=1.78e9 + number * 1000)
            growing[session.path(home)] = b"".join(session.lines())
        with _run(home, "--idle-after", "1h") as daemon:
            deadline = time.monotonic() + choose.uniform(0.2, 1.5)
            while time.monotonic() < deadline:
                if growing:
                    grow(choose.choice(list(growing)), choose.randint(1, 4000))
                time.sleep(0.01)
            daemon.kill()
    for path in list(growing):
        grow(path, len(growing[path]))
    crashed = _finish(home)
    told = [
        line["session"] for line in map(json.loads, (home / _TOLD).read_text().splitlines()) if "need" in line
    ]
    for folder in (".local", ".claude/reflection", ".claude/session-analysis"):
        shutil.rmtree(home / folder)
    return crashed | {"waits told": sorted(told)}, _finish(home) | {"waits told": sorted(set(told))}


def _run(home: Path, *flags: str) -> "subprocess.Popen[bytes]":
    with (home / _TOLD).open("ab") as told:
        command = [*locations.command(), "run", "--json", *flags]
        return subprocess.Popen(command, env=environment(home), stdout=told, stderr=subprocess.DEVNULL)


def _finish(home: Path) -> dict[str, Any]:
    if _run(home, "--once", "--idle-after", "0s").wait():
        raise RuntimeError("the catch-up failed")
    index = yaml.load(
        (home / ".claude/session-analysis/llm-session-errors-index.yaml").read_text(), yaml.SafeLoader
    )
    indexed = [session for batch in index["batches"] for session in batch["sessions"]]
    reports = home / ".local/share/debriefd/reports/claude"
    return {
        "log lines": sorted((home / ".claude/reflection/log.md").read_text().splitlines()),
        "indexed sessions": sorted(session["id"] for session in indexed),
        "indexed errors": sorted((s["id"], *error.values()) for s in indexed for error in s["errors"]),
        "reports and timelines": {file.name: file.read_text() for file in reports.iterdir()},
    }


def main() -> int:
    rounds, seed = (int(word) for word in (*sys.argv[1:], *("500", "1")[len(sys.argv) - 1 :]))
    with tempfile.TemporaryDirectory() as folder:
        crashed, clean = crash_and_compare(Path(folder, "home"), rounds, seed)
    print(f"{rounds} kills, seed {seed}")
    for name in clean:
        verdict = "the same" if crashed[name] == clean[name] else "DIFFERENT"
        print(
            f"{name}: {len(crashed[name]):,} after the kills, {len(clean[name]):,} in a clean run: {verdict}"
        )
    return crashed != clean


if __name__ == "__main__":
    sys.exit(main())
