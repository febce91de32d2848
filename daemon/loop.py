"""The resident loop: it wakes on a file event, a worker's answer, a deadline or its next tick."""

import asyncio
import os
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC
from functools import partial

import aiofiles.os
from apscheduler.schedulers.asyncio import AsyncIOScheduler

from debriefd.core.locations import FOLDERS, package_files
from debriefd.core.logs import LogFile, logger
from debriefd.daemon.nightly import NightlyRun
from debriefd.daemon.watcher import Watcher
from debriefd.hooks import signals
from debriefd.ingest.catalog import roots_of
from debriefd.ingest.scheduler import Scheduler
from debriefd.ingest.sync import WriterStatus, publish
from debriefd.ingest.syncer import Syncer
from debriefd.store import retention


def tell_systemd(state: str) -> None:
    """Under anything else it does nothing."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.setblocking(False)
            channel.sendto(state.encode(), f"\0{address[1:]}" if address.startswith("@") else address)


def _ping_systemd(loop: asyncio.AbstractEventLoop) -> None:
    """Again and again, from the loop's own thread, so that a loop that hangs is started anew."""
    microseconds, ours = os.environ.get("WATCHDOG_USEC", ""), str(os.getpid())
    if microseconds.isdecimal() and int(microseconds) and os.environ.get("WATCHDOG_PID", ours) == ours:
        tell_systemd("WATCHDOG=1")
        loop.call_later(int(microseconds) / 3e6, _ping_systemd, loop)


class UpgradeWatch:
    def __init__(self) -> None:
        self._running = self._last = self._stamp()

    def upgraded(self) -> bool:
        """Whether other code is installed than is running, and has stood still since the last look."""
        before, self._last = self._last, self._stamp()
        return self._last not in (None, self._running) and self._last == before

    def _stamp(self) -> int | None:
        """Changes when the package's files do. None while an installer has them half in place."""
        with suppress(OSError):
            if files := [(path, os.stat(path)) for path in package_files(*FOLDERS)]:
                return hash(tuple((path, status.st_size, status.st_mtime_ns) for path, status in files))
        return None


_TICK, _QUIET_TICK = 1.0, 8.0
_QUIET_AFTER = 60
"""Seconds with no transcript to poll and no work, after which the loop ticks less often."""
_SWEEP, _LARGE_SWEEP, _BLIND_SWEEP = 30, 90, 5
# macOS gives no event for a file that is held open, so there a sweep is how a resumed session is found.
_QUIET_SWEEP = _LARGE_SWEEP if sys.platform == "darwin" else 600
_LARGE = 1000
"""With more transcripts than this, sweeps are most of what an idle daemon costs."""
_JUMP = 30
"""The loop turns at every tick, so a longer step of the wall clock is a sleep, or the clock being set."""
_LINGER = 5
"""Seconds that workers outlive their last job."""


class ResidentLoop:
    def __init__(self, syncer: Syncer, log_file: LogFile | None = None) -> None:
        self.syncer = syncer
        self.restarts = False
        """It stopped in order to be started again."""
        self._log_file = log_file
        self._stopping = False
        self._wake, self._news = asyncio.Event(), asyncio.Event()
        never_lost = {"misfire_grace_time": None, "coalesce": True}
        self._timers = AsyncIOScheduler(timezone=UTC, job_defaults=never_lost)
        self._published: WriterStatus | None = None
        self._wall = syncer.clock()
        self._chores: list[Callable[[Scheduler], object]] = []
        self._nightly, self._upgrades = NightlyRun(), UpgradeWatch()
        self._ticked = self._swept = self._worked = float("-inf")
        self._stirred = syncer.clock()

    @property
    def is_quiet(self) -> bool:
        return self.syncer.clock() - self._stirred > _QUIET_AFTER

    def stop(self) -> None:
        self._stopping = True
        self._wake.set()

    def _restart(self, why: str) -> None:
        logger().warning(f"{why}; restarting")
        self.restarts = True
        self.stop()

    async def serve(self) -> None:
        loop = asyncio.get_running_loop()
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # As under `nohup`.
                loop.add_signal_handler(number, self.stop)
        roots = roots_of(self.syncer.config)
        wake = partial(loop.call_soon_threadsafe, self._wake.set)
        watcher = Watcher(roots, self.syncer.health, wake, signals.folder(self.syncer.config.data_dir))
        self._start_timers()
        publisher = asyncio.create_task(self._publish())
        try:
            watcher.refresh(loop.time())
            watcher.take()
            self._swept = loop.time()
            tell_systemd("READY=1")
            _ping_systemd(loop)
            logger().info("watching " + ", ".join(str(root.folder) for root in roots))
            while not self._stopping:
                self._wake.clear()
                if loop.time() - self._ticked >= _TICK * 0.9 and (file := self.syncer.displaced()):
                    return self._restart(f"{file} has been deleted or replaced")
                self._mind_the_clock()
                self.syncer.attempt(lambda scheduler: self._turn(scheduler, watcher, loop.time()))
                if self.syncer.status() != self._published:
                    self._news.set()
                await self._rest(loop)
        finally:
            if not self.restarts:
                logger().info("stopping")
                tell_systemd("STOPPING=1")
            publisher.cancel()
            self._timers.shutdown(wait=False)
            watcher.close()
            self._nightly.close()

    def _start_timers(self) -> None:
        """Jobs only ask what is due by the wall clock, so none is lost to sleep or to a clock change."""

        async def ask(chore: Callable[[Scheduler], object]) -> None:
            if chore not in self._chores:
                self._chores.append(chore)
            self._wake.set()

        self._timers.add_job(ask, "interval", [self._nightly.start_if_due], minutes=1)
        self._timers.add_job(ask, "interval", [self._housekeep], seconds=30)
        self._timers.add_job(ask, "interval", [self._retain], hours=1)
        self._timers.start()
        self._chores.append(self._retain)

    def _mind_the_clock(self) -> None:
        before, self._wall = self._wall, self.syncer.clock()
        if self._wall < before - _JUMP:
            # Every deadline and timer is now too far ahead. A new scheduler sets its own.
            self.syncer.close()
            self._stirred = self._wall
            for job in self._timers.get_jobs():
                job.reschedule("interval", seconds=job.trigger.interval_length)
        elif self._wall > before + _JUMP:
            self.syncer.attempt(Scheduler.woke)

    async def _publish(self) -> None:
        """Write the status from a thread, so that a slow disk holds up no notification."""
        while await self._news.wait():
            self._news.clear()
            status = self.syncer.status()
            if await aiofiles.os.wrap(publish)(self.syncer.config.data_dir, status):
                self._published = status
            await asyncio.sleep(_TICK / 4)

    def _turn(self, scheduler: Scheduler, watcher: Watcher, now: float) -> None:
        ticks = now - self._ticked >= _TICK * 0.9
        if ticks:
            self._ticked = now
            watcher.refresh(now)
            scheduler.obey_ledger()
        hints, lost = watcher.take()
        if scheduler.catalog.is_polling or scheduler.busy or watcher.blind or self._nightly.worker:
            self._stirred = scheduler.clock()
        seldom = _QUIET_SWEEP if self.is_quiet else _LARGE_SWEEP
        interval = _SWEEP if scheduler.catalog.size <= _LARGE else seldom
        if lost or now - self._swept >= (_BLIND_SWEEP if watcher.blind else interval):
            self._swept = now
            scheduler.catalog.sweep()
        else:
            for root, files in hints.items():
                scheduler.catalog.touched(root, files)
            if ticks:
                scheduler.catalog.poll()
        scheduler.step()
        self._nightly.collect(scheduler)
        if scheduler.pool.running():
            self._worked = now
        elif now - self._worked > _LINGER:
            scheduler.pool.close()
        while self._chores and not scheduler.busy:
            self._chores.pop(0)(scheduler)

    async def _rest(self, loop: asyncio.AbstractEventLoop) -> None:
        scheduler = self.syncer.scheduler
        tick = _QUIET_TICK if self.is_quiet else _TICK
        seconds = min(tick, scheduler.wait() if scheduler else _TICK)
        descriptors = [channel.fileno() for channel in self.syncer.pool.channels()]
        for descriptor in descriptors:
            loop.add_reader(descriptor, self._wake.set)
        timer = loop.call_later(seconds, self._wake.set)
        await self._wake.wait()
        timer.cancel()
        for descriptor in descriptors:
            loop.remove_reader(descriptor)

    def _housekeep(self, scheduler: Scheduler) -> None:
        if self._log_file:
            with suppress(OSError):
                self._log_file.rotate()
        if self._upgrades.upgraded():
            self._restart("debriefd has been upgraded")

    def _retain(self, scheduler: Scheduler) -> None:
        signals.prune(scheduler.config.data_dir, scheduler.clock())
        try:
            retention.enforce(scheduler.config, scheduler.store, scheduler.clock())
        except OSError as error:
            scheduler.health.warn("retention", f"{error.filename}: {error.strerror}")
        else:
            scheduler.health.clear("retention")
