"""A daemon that is stepped by hand, and one that runs as its own process."""

import json
import os
import queue
import sqlite3
import subprocess
import threading
import time
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import timedelta

import yaml

from debriefd.config import load_config
from debriefd.core import locations
from debriefd.ingest.jobs import JobRunner
from debriefd.ingest.sync import WriterStatus, publish, sole_writer
from debriefd.ingest.syncer import Syncer
from debriefd.store.reader import StoreReader
from debriefd.store.write_ups import report_paths
from support.claude import SESSION, Transcript

PATIENCE = 60


class Clock:
    def __init__(self):
        self.now = time.time()

    def __call__(self):
        return self.now


class InlinePool:
    """Runs a worker's jobs in this process, when their results are collected. `stalled` holds them up."""

    stalled = False

    def __init__(self, config, fingerprint):
        self.config, self.fingerprint, self.jobs = config, fingerprint, []

    def has_room(self):
        return len(self.jobs) < 4

    def submit(self, job):
        self.jobs.append(job)

    def running(self):
        return self.jobs

    def run(self, job):
        with StoreReader.open(self.config.data_dir) as store:
            return JobRunner(self.config, store, self.fingerprint).run(job)

    def collect(self):
        if self.stalled:
            return []
        jobs, self.jobs = self.jobs, []
        # Last first, since nothing may depend on the order in which workers finish.
        return [(job, self.run(job)) for job in reversed(jobs)]

    def channels(self):
        return []

    def close(self):
        self.jobs = []


class Stepped:
    def __init__(self, home, pool=InlinePool):
        self.home, self.clock, self.shown, self.echoed = home, Clock(), [], []
        self.sent, self.withdrawn = [], []
        self.parts, self._pool = None, pool

    def restart(self, crashed=False, **daemon):
        self.close()
        config = load_config()
        self.config = replace(config, daemon=replace(config.daemon, **daemon))
        options = {"echo": self.echoed.append, "crashed": crashed, "clock": self.clock, "pool": self._pool}
        self.parts = Syncer(self.config, self, **options)
        return self

    def show(self, message, to):
        (self.shown if to == "desktop" else self.sent).append(message)

    def withdraw(self, tag):
        self.withdrawn.append(tag)
        tag.unlink()

    def close(self):
        if self.parts:
            self.parts.close()

    def session(self, session=SESSION, **options):
        """A transcript whose first minute of events is fresh."""
        return Transcript(session, start=self.clock.now - 60, **options)

    def touch(self, path):
        """Give a file the injected clock's time."""
        os.utime(path, (self.clock.now, self.clock.now))

    def work(self):
        """Sweep, and step until nothing is left to do now."""
        if self.parts is None:
            self.restart()

        def run(scheduler):
            scheduler.obey_ledger()
            scheduler.catalog.sweep()
            for _ in range(5000):
                scheduler.step()
                if not (scheduler.busy or scheduler.outbox.more) or getattr(scheduler.pool, "stalled", False):
                    return
                for channel in scheduler.pool.channels()[:1]:
                    channel.poll(PATIENCE)
            raise AssertionError("the scheduler never came to rest")

        self.parts.attempt(run)
        return self

    def after(self, **time_passed):
        self.clock.now += timedelta(**time_passed).total_seconds()
        return self.work()

    def idle(self):
        return self.work().after(minutes=11)

    @property
    def problems(self):
        return self.parts.health.problems

    @property
    def alerts(self):
        return [notice["id"] for notice in self.echoed]

    def report_path(self, session=SESSION):
        return report_paths(self.config, "claude", session)[0]

    def report(self, session=SESSION):
        return self.report_path(session).read_text()

    def sql(self, query):
        with closing(sqlite3.connect(self.config.data_dir / "store.db")) as db:
            return db.execute(query).fetchall()

    def log(self):
        path = self.config.reflection_log
        return (
            [line for line in path.read_text().split("\n") if line.startswith("- ")] if path.exists() else []
        )

    def indexed(self):
        batches = yaml.safe_load(self.config.index_file.read_text())["batches"]
        return [session for batch in batches for session in batch["sessions"]]


def stuck(transcript, command="make check"):
    for _ in range(3):
        transcript.bash(command, "no rule to make target", code=2)
    return transcript


def corrected(transcript, words="no, don't use pip, use uv"):
    return transcript.say("I will install it with pip.").user(words).say("You're right, sorry. Using uv.")


@contextmanager
def caught_up_daemon(data_dir):
    """All that a command sees of one: its lock and its status."""
    with sole_writer(data_dir):
        publish(data_dir, WriterStatus(os.getpid(), time.time()))
        yield


def eventually(condition):
    """Wait for another process to bring something about."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result


@contextmanager
def resident(home, *flags, wrapper=(), **environment):
    """`debriefd run --json`, once it is following. `next_notice()` waits for a line of its output."""
    command = [*wrapper, *locations.command(), "run", "--json", *flags]
    status = home / ".local/share/debriefd/status.json"
    status.unlink(missing_ok=True)
    log = home / "daemon.log"
    with (
        log.open("w") as stderr,
        subprocess.Popen(
            command, env=os.environ | environment, stdout=subprocess.PIPE, stderr=stderr
        ) as process,
    ):
        lines = queue.Queue()
        threading.Thread(target=lambda: [lines.put(line) for line in process.stdout], daemon=True).start()
        process.next_notice = lambda: json.loads(lines.get(timeout=PATIENCE))
        process.log = log.read_text
        try:
            eventually(lambda: status.exists() or process.poll() is not None)
            assert process.poll() is None, process.log()
            yield process
        finally:
            process.kill()
