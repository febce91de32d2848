"""Runs jobs in worker processes, which exist only while there is a backlog, and die with the daemon."""

import gc
import os
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any

from debriefd.config import Config
from debriefd.ingest.jobs import Done, Failure, Job, JobRunner
from debriefd.store.reader import StoreReader

_QUEUED = 2
"""Jobs sent to a worker at a time, so that it never waits for the daemon."""


class Worker:
    def __init__(self, config: Config, fingerprint: str) -> None:
        self.channel, theirs = Pipe()
        self.jobs: deque[Any] = deque()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                process_group=0,  # Or Ctrl-C would reach one that is still starting, and print its traceback.
            )
        self._send((config, fingerprint))

    def submit(self, job: Job | Callable[[], Any]) -> None:
        self.jobs.append(job)
        self._send(job)

    def _send(self, message: object) -> None:
        with suppress(ConnectionError):  # `collect` will find it dead.
            self.channel.send(message)

    def collect(self) -> list[tuple[Any, Any]]:
        ended: list[tuple[Any, Any]] = []
        while self.jobs and self.channel.poll():
            try:
                done = self.channel.recv()
            except (EOFError, OSError):
                self.close()
                ended.append((self.jobs.popleft(), Failure("the process that worked on it died", "died")))
                ended += [(self.jobs.popleft(), None) for _ in range(len(self.jobs))]
            else:
                ended.append((self.jobs.popleft(), done))
        return ended

    @property
    def alive(self) -> bool:
        return not self.channel.closed and self._process.poll() is None

    def close(self) -> None:
        self.channel.close()
        self._process.kill()
        self._process.communicate()


class Pool:
    def __init__(self, config: Config, fingerprint: str) -> None:
        self._setup = (config, fingerprint)
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self._size = config.daemon.workers or min(cores, 4)
        self._workers: list[Worker] = []

    def has_room(self) -> bool:
        return len(self.running()) < self._size * _QUEUED

    def running(self) -> list[Job]:
        """Submitted, and not yet collected."""
        return [job for worker in self._workers for job in worker.jobs]

    def submit(self, job: Job) -> None:
        for worker in [each for each in self._workers if not each.jobs and not each.alive]:
            worker.close()
            self._workers.remove(worker)
        if len(self._workers) < self._size and all(worker.jobs for worker in self._workers):
            self._workers.append(Worker(*self._setup))
        min(self._workers, key=lambda worker: len(worker.jobs)).submit(job)

    def collect(self) -> list[tuple[Job, Done | None]]:
        """The jobs that have ended. None is for one that was never started."""
        return [ended for worker in self._workers for ended in worker.collect()]

    def channels(self) -> list[Connection]:
        """One of these is readable when there is something to collect."""
        return [worker.channel for worker in self._workers if worker.jobs]

    def close(self) -> None:
        """Drop the workers and their jobs. Another job starts new ones."""
        while self._workers:
            self._workers.pop().close()


def _outlive_nobody() -> None:
    """The daemon holds the other end of standard input, and the kernel closes that however it dies."""
    os.read(0, 1)
    os._exit(0)


def _work(descriptor: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_outlive_nobody, daemon=True).start()
    os.nice(5)
    channel = Connection(descriptor)
    try:
        config, fingerprint = channel.recv()
        runner = JobRunner(config, StoreReader.open(config.data_dir), fingerprint)
        # Events hold no cycles, and the collector would walk a whole chunk's worth again and again.
        gc.freeze()
        gc.set_threshold(200_000)
        while True:
            job = channel.recv()
            channel.send(job() if callable(job) else runner.run(job))
            gc.collect(0)  # A pipeline and its processors do refer to each other.
    except (EOFError, ConnectionError):
        os._exit(0)


if __name__ == "__main__":
    _work(int(sys.argv[1]))
