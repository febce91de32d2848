"""How long `summary`, `list` and `search` take on 5,000 sessions, start-up included.

    python -m benchmarks.summary [--sessions N] [--home FOLDER]

The sessions are made up, with the corpus's mean of 54 responses, over a year and 40 projects. They
are read and reflected on first, which takes some minutes; `--home` keeps them for another run.
It exits 1 if a command's median of five runs misses its target.
"""

import argparse
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

from benchmarks.homes import Transcript, environment
from debriefd.core.locations import command
from support.daemon import caught_up_daemon

_MODELS = ("claude-opus-4-6", "claude-opus-4-7", "claude-sonnet-4-6", "claude-haiku-4-5", "not-priced")
_TARGETS = {
    "summary": 1.0,
    "summary --since all": 1.0,
    "summary --since all --json": 1.0,
    "list --since all": 1.0,
    "search pip": 0.5,
}
"""Seconds."""


def write_session(home: Path, number: int) -> None:
    choose = random.Random(number)
    start = time.time() - choose.uniform(1, 365) * 86400
    session = Transcript(f"{choose.getrandbits(128):032x}", f"/srv/project-{number % 40}", start)
    for request in range(choose.randint(1, 11)):
        is_correction = request and choose.random() < 0.16
        session.user("no, don't use pip, use uv" if is_correction else f"Go on with part {request}")
        for step in range(8):
            session.now += 18
            session.read(f"src/{request}_{step}.py", error=choose.random() < 0.04)
        session.say("Done.").now += choose.expovariate(1 / 300)
    model = choose.choice(_MODELS)
    for place, record in enumerate(session.records):
        if record["type"] == "assistant":
            record["message"]["model"] = model
            record["message"]["usage"]["cache_read_input_tokens"] = 20_000 + 1000 * place
    os.utime(session.write(home), (session.now, session.now))


def run(home: Path, words: str) -> tuple[float, float]:
    """Seconds on the clock, and of CPU."""
    began, used = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([*command(), *words.split()], env=environment(home), check=True, capture_output=True)
    return time.perf_counter() - began, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used


def measure(home: Path, sessions: int) -> bool:
    data = home / ".local/share/debriefd"
    if not data.exists():
        for number in range(sessions):
            write_session(home, number)
        run(home, "run --once --since all")
        run(home, "reflect --no-input")
    missed = False
    for state, daemon in (("with a daemon", caught_up_daemon(data)), ("with none", nullcontext())):
        with daemon:
            for words, target in _TARGETS.items():
                clock, cpu = map(statistics.median, zip(*(run(home, words) for _ in range(5)), strict=True))
                print(f"{words:28}{state:15}{clock:.2f} s ({cpu:.2f} s of CPU)")
                missed |= clock >= target
    return missed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=5000)
    parser.add_argument("--home", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        return int(measure(Path(arguments.home or scratch).absolute(), arguments.sessions))


if __name__ == "__main__":
    sys.exit(main())
