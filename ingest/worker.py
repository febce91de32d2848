"""A process that runs jobs for the daemon, and dies with it."""

import gc
import os
import signal
import sys
import threading
from multiprocessing.connection import Connection

from debriefd.ingest.jobs import JobRunner
from debriefd.store.reader import StoreReader


def _outlive_nobody() -> None:
    """The daemon holds the other end of standard input, and the kernel closes that however it dies."""
    os.read(0, 1)
    os._exit(0)


def main(descriptor: int) -> None:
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
    main(int(sys.argv[1]))
