"""Measures debriefd against its targets, beside the orjson floor and any peers that are installed.

    make bench ARGS="[--home FOLDER-OR-TAR …] [--only ready,live,…]"

The home folders are copied into one first, and never written to.
"""

import argparse
import os
import platform
import shutil
import statistics
import sys
import tarfile
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path

from benchmarks import opencode as large_database
from benchmarks.first_run import time_setup
from benchmarks.guard_hook import guard_times
from benchmarks.homes import Transcript, sized_session
from benchmarks.pages import fill, page_times
from benchmarks.processes import (
    Resident,
    Run,
    cpu_seconds,
    debriefd,
    measure,
    offline,
    peak_memory,
    resident_mb,
)

MB = 1_000_000
CATCH_UP = debriefd("run", "--once", "--since", "all", "--idle-after", "0s")
STEPS = {
    "the catch-up": CATCH_UP,
    "the first search": debriefd("search", "commit"),
    "`reflect` with no model": debriefd("reflect", "--no-input"),
}
ROUNDS = 3
FLOOR = """
import glob, orjson
for path in glob.glob(".c*/**/*.jsonl", recursive=True):
    for line in open(path, "rb"):
        try:
            orjson.loads(line)
        except ValueError:
            pass
"""
PEERS = {
    ("agentsview", "sync"): {
        "AGENTSVIEW_NO_DAEMON": "1",
        "AGENTSVIEW_TELEMETRY_ENABLED": "0",
        "AGENTSVIEW_DISABLE_UPDATE_CHECK": "1",
    },
    ("cctx", "autopsy", "--all", "--since", "3650d"): {"CCTX_OFFLINE": "1"},
}
Row = tuple[str, str, str, bool | None]
"""What, the figure, the target, and whether it is met."""


def transcripts(home: Path) -> list[Path]:
    return sorted(home.glob(".c*/**/*.jsonl"))


def fresh(work: Path, source: Path | None = None) -> Path:
    """An empty home, or one with hard links to `source`'s transcripts."""
    home = Path(tempfile.mkdtemp(dir=work))
    if source:
        shutil.copytree(source, home, copy_function=os.link, dirs_exist_ok=True)
    (home / ".config/debriefd").mkdir(parents=True)
    (home / ".config/debriefd/config.toml").write_text("[reflection]\nnightly = false\n")
    return home


def median(runs: Iterable[Run]) -> Run:
    return Run(*map(statistics.median, zip(*runs, strict=True)))


def show(run: Run, floor: Run | None = None) -> str:
    wall, cpu = f"{run.seconds:.2f} s", f"{run.cpu:.2f} s of CPU"
    if floor:
        wall, cpu = (
            f"{run.seconds / floor.seconds:.1f} × the floor, {wall}",
            f"{cpu}, {run.cpu / floor.cpu:.1f} ×",
        )
    return f"{wall}; {cpu}; {run.megabytes:.0f} MB"


def floor_of(source: Path) -> Run:
    return median(measure([sys.executable, "-c", FLOOR], source) for _ in range(3))


def ready(work: Path, source: Path) -> Iterator[Row]:
    size = sum(path.stat().st_size for path in transcripts(source))
    peers = {command: wrapped for command in PEERS if (wrapped := offline(command))}
    runs: dict[object, list[Run]] = defaultdict(list)
    for _ in range(ROUNDS):  # In turn, so that a shared machine's slow spells fall on all.
        runs["floor"].append(floor_of(source))
        home = fresh(work, source)
        for name, command in STEPS.items():
            runs[name].append(measure(command, home))
        seconds, cpu, megabytes = zip(*(runs[name][-1] for name in STEPS), strict=True)
        runs["ready"].append(Run(sum(seconds), sum(cpu), max(megabytes)))
        for peer, wrapped in peers.items():
            runs[peer].append(measure(wrapped, fresh(work, source), **PEERS[peer]))
    floor, ours = median(runs["floor"]), median(runs["ready"])
    yield f"The floor: `orjson.loads` on {size / MB:.0f} MB", show(floor), "", None
    yield "Cold to ready", show(ours, floor), "9 ×", ours.seconds <= 9 * floor.seconds
    for name in STEPS:
        yield f"Of that, {name}", show(median(runs[name]), floor), "", None
    for peer in PEERS:
        name = f"`{' '.join(peer)}`"
        if peer in peers:
            theirs = median(runs[peer])
            yield name, show(theirs, floor), "Slower than cold to ready", ours.seconds < theirs.seconds
        else:
            yield name, "not installed, or no network namespace", "", None
    yield "Cold to ready: memory", f"{ours.megabytes:.0f} MB", "250 MB", ours.megabytes < 250
    stored = sum(file.stat().st_size for file in home.glob(".local/share/debriefd/*.db*")) / size
    yield "Store, ledger and search index", f"{stored:.2%} of the transcripts", "12%", stored < 0.12


def setup(work: Path, source: Path) -> Iterator[Row]:
    for name, terminal in (("on a terminal", True), ("into a pipe", False)):
        floor, took = floor_of(source), time_setup(fresh(work, source), terminal=terminal)
        figure = f"{took.first_fact / floor.seconds:.1f} × the floor: {took.first_fact:.1f} s, “{took.fact}”"
        yield f"`setup` {name}: first fact", figure, "3 s", took.first_fact <= 3
        yield f"`setup` {name}: longest silence", f"{took.silence:.1f} s", "2 s", took.silence <= 2


def notice_delays(daemon: Resident, home: Path, name: str, going: Callable[[int], bool]) -> list[float]:
    """Twenty sessions write in turn, and each gets stuck once a round."""
    sessions = [Transcript(f"{name}-{number}").user("Fix it") for number in range(20)]
    delays: list[float] = []
    for session in sessions:
        session.write(home)
    time.sleep(2)  # A session's first lines go to a worker, which may have to start.
    while going(len(delays)):
        for step in range(4):
            for session in sessions:
                session.now = time.time() - 2
                session.bash("make check", "boom", code=2 if step else 0).write(home)
                written = time.perf_counter()
                if step == 3:
                    who, arrived = daemon.notices.get(timeout=60)
                    assert who == session.session
                    delays.append(arrived - written)
                time.sleep(0.002)
        for session in sessions:
            session.read("ok.py")
    return delays


def p95(delays: list[float]) -> float:
    return statistics.quantiles(delays, n=20)[-1] * 1000


def live(work: Path, source: Path) -> Iterator[Row]:
    home = fresh(work, source)
    with (home / ".config/debriefd/config.toml").open("a") as file:
        file.write('[notify]\nrules = ["D-STUCK-01"]\n')
    with closing(Resident(home, "--since", "all")) as daemon:
        busy = notice_delays(daemon, home, "during", lambda count: not count or daemon.backlog > 0)
        daemon.settle()
        calm = notice_delays(daemon, home, "after", lambda count: count < 200)
        request = b'{"session_id": "after-0", "hook_event_name": "PostToolUse"}'
        hook = median(measure(debriefd("hook"), home, request) for _ in range(21)).seconds * 1000
    yield (
        "Line to notification, 20 sessions",
        f"p95 {p95(calm):.0f} ms of {len(calm)}",
        "50 ms",
        p95(calm) < 50,
    )
    yield "The same during a catch-up", f"p95 {p95(busy):.0f} ms of {len(busy)}", "50 ms", p95(busy) < 50
    yield "`hook`", f"{hook:.0f} ms", "100 ms", hook < 100


def guards(work: Path, source: Path) -> Iterator[Row]:
    for name, ratio, target in guard_times(fresh(work)):
        yield name, f"{ratio:.1f} × a bare interpreter", f"{target} ×", ratio <= target


def many(work: Path, source: Path) -> Iterator[Row]:
    runs = []
    for count in (500, 5000):
        home = fresh(work)
        for number in range(count):
            path = sized_session(home, f"session-{number}", 100_000).path(home)
            os.utime(path, (time.time() - 86400,) * 2)
        runs.append(measure(CATCH_UP, home))
    small, large = runs
    times = large.seconds / small.seconds
    yield (
        "Ten times the history: time",
        f"{times:.1f} × ({small.seconds:.1f} s, {large.seconds:.1f} s)",
        "11 ×",
        times <= 11,
    )
    memory = f"{small.megabytes:.0f} MB, {large.megabytes:.0f} MB"
    yield (
        "Ten times the history: memory",
        memory,
        "within a quarter",
        large.megabytes < 1.25 * small.megabytes,
    )
    restart = median(measure(CATCH_UP, home) for _ in range(5)).seconds
    yield "Restart, 5,000 files", f"{restart:.2f} s", "1 s", restart < 1
    with closing(Resident(home)) as daemon:
        time.sleep(70)  # Until the loop rests.
        before = cpu_seconds(daemon.pid)
        time.sleep(600)  # Long enough for one sweep.
        share, held = (cpu_seconds(daemon.pid) - before) / 600, resident_mb(daemon.pid)
    yield "Idle, 5,000 files: memory", f"{held:.0f} MB", "55 MB", held < 55
    yield "Idle, 5,000 files: CPU", f"{share:.3%} of a core", "0.05%", share < 0.0005


def long(work: Path, source: Path) -> Iterator[Row]:
    costs = []
    for size in (MB, 500 * MB):
        home = fresh(work)
        session = sized_session(home, "long", size)
        with closing(Resident(home)) as daemon, peak_memory(daemon.pid) as peak:
            daemon.settle()
            before = cpu_seconds(daemon.pid)
            for number in range(200):
                session.forget_written()
                session.read(f"new_{number}.py").write(home)
                time.sleep(0.02)
            costs.append((cpu_seconds(daemon.pid) - before) / 200 * 1000)
    figure = f"{costs[1]:.1f} ms against {costs[0]:.1f} ms of CPU"
    yield "One more call, 500 MB against 1 MB", figure, "2 ×", costs[1] <= 2 * costs[0]
    yield "Reading and following 500 MB: memory", f"{peak[0]:.0f} MB", "150 MB", peak[0] < 150
    write_up = measure(CATCH_UP, home)
    yield "Writing it up", show(write_up, floor_of(home)), "150 MB", write_up.megabytes < 150


def opencode(work: Path, source: Path) -> Iterator[Row]:
    size = large_database.fill(home := fresh(work), 2000, 1000 * MB).stat().st_size
    turns = large_database.turns(home)
    figure = f"{max(turns) * 1000:.0f} ms; {sum(turns):.1f} s in all"
    yield (
        f"Longest turn in the first scan of {size / MB:,.0f} MB of OpenCode",
        figure,
        "100 ms",
        max(turns) < 0.1,
    )


def report(work: Path, source: Path) -> Iterator[Row]:
    path = min(transcripts(source), key=lambda path: abs(path.stat().st_size - 5 * MB))
    measure(CATCH_UP, home := fresh(work))  # Prices are remembered in the data folder.
    seconds = median(measure(debriefd("report", "--session", path), home) for _ in range(9)).seconds
    yield f"`report` on {path.stat().st_size / MB:.1f} MB", f"{seconds:.2f} s", "0.4 s", seconds < 0.4


def ui(work: Path, source: Path) -> Iterator[Row]:
    fill(home := fresh(work), 5000)
    for name, first, again in page_times(home):
        figure = f"{first * 1000:.0f} ms, and {again * 1000:.0f} ms again"
        yield f"`ui`, 5,000 sessions: {name}", figure, "300 ms", first < 0.3


SUITES = {each.__name__: each for each in (ready, setup, report, live, guards, many, long, opencode, ui)}


def prepare(given: list[Path], home: Path) -> Path:
    for number in range(0 if given else 300):
        sized_session(home, f"session-{number}", 5 * MB if number < 20 else 700_000)
    for each in given:
        if each.is_file():
            unpacked = Path(tempfile.mkdtemp(dir=home.parent))
            with tarfile.open(each) as archive:
                archive.extractall(unpacked, filter="data")
            each = next(unpacked.glob("**/.claude")).parent
        for folder in (".claude/projects", ".codex/sessions"):
            if (each / folder).is_dir():
                shutil.copytree(each / folder, home / folder, dirs_exist_ok=True)
    return home


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--home",
        type=Path,
        nargs="+",
        default=[],
        help="home folders, or tar files of them; by default one is generated",
    )
    parser.add_argument("--only", default=",".join(SUITES), help=f"some of {','.join(SUITES)}")
    options = parser.parse_args()
    if unknown := set(options.only.split(",")) - SUITES.keys():
        parser.error(f"no such measurement: {', '.join(unknown)}")
    print(f"{platform.machine()}, {len(os.sched_getaffinity(0))} cores, Python {platform.python_version()}\n")
    print("| Measurement | Result | Target | |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory(prefix="debriefd-bench-") as work:
        source = prepare(options.home, Path(work, "source"))
        for name in options.only.split(","):
            for *cells, met in SUITES[name](Path(work), source):
                print(
                    "|",
                    " | ".join([*cells, {None: "", True: "met", False: "**missed**"}[met]]),
                    "|",
                    flush=True,
                )


if __name__ == "__main__":
    main()
