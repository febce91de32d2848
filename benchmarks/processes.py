"""Runs a command in a scratch home, and measures its time and its processes' memory. Linux only."""

import os
import queue
import resource
import shutil
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import orjson

from benchmarks.homes import environment
from debriefd.core import locations


class Run(NamedTuple):
    seconds: float
    cpu: float
    """The seconds of CPU time of all its processes together."""
    megabytes: float
    """The peak of the resident memory of all its processes together, sampled 20 times a second."""


def debriefd(*arguments: object) -> list[str]:
    return [*locations.command(), *map(str, arguments)]


def family(pid: int) -> Iterator[int]:
    yield pid
    with suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            for child in Path(f"/proc/{pid}/task/{thread}/children").read_text().split():
                yield from family(int(child))


def resident_mb(*pids: int) -> float:
    pages = 0
    for pid in pids:
        with suppress(OSError):
            pages += int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def cpu_seconds(pid: int) -> float:
    """Of all a process's threads, to the nanosecond."""
    threads = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9


@contextmanager
def peak_memory(pid: int) -> Iterator[list[float]]:
    peak, over = [0.0], threading.Event()

    def sample() -> None:
        while not over.wait(0.05):
            peak[0] = max(peak[0], resident_mb(*family(pid)))

    threading.Thread(target=sample, daemon=True).start()
    try:
        yield peak
    finally:
        over.set()


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(command: Sequence[str], home: Path, stdin: bytes = b"", **variables: str) -> Run:
    start, used = time.perf_counter(), _cpu_of_children()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with (
        subprocess.Popen(command, env=environment(home) | variables, cwd=home, **pipes) as process,
        peak_memory(process.pid) as peak,
    ):
        errors = process.communicate(stdin)[1]
    if process.returncode:
        raise RuntimeError(f"{' '.join(command)} failed: {errors.decode()[-500:]}")
    return Run(time.perf_counter() - start, _cpu_of_children() - used, peak[0])


def offline(command: Sequence[str]) -> list[str] | None:
    """The command in a network namespace of its own, or None if it is not installed or cannot have one."""
    wrapper = ["unshare", "--map-root-user", "--net"]
    if not shutil.which(command[0]) or not shutil.which("unshare"):
        return None
    return (
        None if subprocess.run([*wrapper, "true"], capture_output=True).returncode else [*wrapper, *command]
    )


class Resident:
    """`debriefd run --json`, with the time at which each session's notification arrived."""

    def __init__(self, home: Path, *flags: str) -> None:
        self._status = home / ".local/share/debriefd/status.json"
        self._status.unlink(missing_ok=True)
        command = debriefd("run", "--json", *flags)
        self._process = subprocess.Popen(
            command, env=environment(home), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        self.pid = self._process.pid
        self.notices: queue.Queue[tuple[str, float]] = queue.Queue()
        threading.Thread(target=self._listen, daemon=True).start()
        while not self._status.exists():
            if self._process.poll() is not None:
                raise RuntimeError("the daemon did not start")
            time.sleep(0.01)

    def _listen(self) -> None:
        for line in self._process.stdout or ():
            self.notices.put((orjson.loads(line)["session"], time.perf_counter()))

    @property
    def backlog(self) -> int:
        return int(orjson.loads(self._status.read_bytes())["backlog"])

    def settle(self) -> None:
        """Wait until the backlog is read and the workers have gone."""
        while self.backlog or len(list(family(self.pid))) > 1:
            time.sleep(0.2)

    def close(self) -> None:
        self._process.terminate()
        self._process.wait()
