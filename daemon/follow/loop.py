"""The resident loop: it wakes on a file event, a worker's answer, a deadline or each second."""

import asyncio
import signal
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC

from apscheduler.schedulers.asyncio import AsyncIOScheduler

from debriefd.daemon.follow.catalog import roots_of
from debriefd.daemon.follow.daemon import Runtime
from debriefd.daemon.follow.nightly import Nights
from debriefd.daemon.follow.scheduler import Engine
from debriefd.daemon.follow.sd_notify import Supervisor
from debriefd.daemon.follow.watcher import Watcher
from debriefd.daemon.installation import UpgradeWatch
from debriefd.daemon.logs import LogFile, logger
from debriefd.daemon.storage import retention

_TICK = 1.0
_SWEEP, _LARGE_SWEEP, _BLIND_SWEEP = 30, 90, 5
_LARGE = 1000
"""With more transcripts than this, sweeps are most of what an idle daemon costs."""
_LINGER = 5
"""Seconds that workers outlive their last job."""


class Daemon:
    def __init__(self, runtime: Runtime, log_file: LogFile | None = None) -> None:
        self.runtime = runtime
        self.restarts = False
        """It stopped in order to be started again."""
        self._log_file = log_file
        self._stopping = False
        self._wake = asyncio.Event()
        self._chores: list[Callable[[Engine], object]] = []
        self._nights, self._supervisor, self._upgrades = Nights(), Supervisor(), UpgradeWatch()
        self._ticked = self._swept = self._worked = float("-inf")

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
        roots = roots_of(self.runtime.config)
        watcher = Watcher(roots, self.runtime.health, lambda: loop.call_soon_threadsafe(self._wake.set))
        scheduler = self._schedule()
        try:
            watcher.refresh(loop.time())
            watcher.take()
            self._swept = loop.time()
            self._supervisor.tell("READY=1")
            logger().info("watching " + ", ".join(str(root.folder) for root in roots))
            while not self._stopping:
                self._wake.clear()
                if loop.time() - self._ticked >= _TICK * 0.9 and (file := self.runtime.displaced()):
                    return self._restart(f"{file} has been deleted or replaced")
                self.runtime.attempt(lambda engine: self._turn(engine, watcher, loop.time()))
                self.runtime.publish()
                self._supervisor.ping(loop.time())
                await self._rest(loop)
        finally:
            if not self.restarts:
                logger().info("stopping")
                self._supervisor.tell("STOPPING=1")
            scheduler.shutdown(wait=False)
            watcher.close()
            self._nights.close()

    def _schedule(self) -> AsyncIOScheduler:
        """Jobs only ask what is due by the wall clock, so none is lost to sleep or to a clock change."""

        async def ask(chore: Callable[[Engine], object]) -> None:
            if chore not in self._chores:
                self._chores.append(chore)
            self._wake.set()

        scheduler = AsyncIOScheduler(
            timezone=UTC, job_defaults={"misfire_grace_time": None, "coalesce": True}
        )
        scheduler.add_job(ask, "interval", [self._nights.start_if_due], minutes=1)
        scheduler.add_job(ask, "interval", [self._housekeep], seconds=30)
        scheduler.add_job(ask, "interval", [self._retain], hours=1)
        scheduler.start()
        self._chores.append(self._retain)
        return scheduler

    def _turn(self, engine: Engine, watcher: Watcher, now: float) -> None:
        ticks = now - self._ticked >= _TICK * 0.9
        if ticks:
            self._ticked = now
            watcher.refresh(now)
            engine.obey_ledger()
        hints, lost = watcher.take()
        interval = _LARGE_SWEEP if engine.catalog.size > _LARGE else _SWEEP
        if lost or now - self._swept >= (_BLIND_SWEEP if watcher.blind else interval):
            self._swept = now
            engine.catalog.sweep()
        else:
            for root, files in hints.items():
                engine.catalog.touched(root, files)
            if ticks:
                engine.catalog.poll()
        engine.step()
        self._nights.collect(engine)
        if engine.pool.channels():
            self._worked = now
        elif now - self._worked > _LINGER:
            engine.pool.close()
        while self._chores and not engine.busy:
            self._chores.pop(0)(engine)

    async def _rest(self, loop: asyncio.AbstractEventLoop) -> None:
        engine = self.runtime.engine
        seconds = min(_TICK, self._supervisor.interval or _TICK, engine.wait() if engine else _TICK)
        descriptors = [channel.fileno() for channel in self.runtime.pool.channels()]
        for descriptor in descriptors:
            loop.add_reader(descriptor, self._wake.set)
        timer = loop.call_later(seconds, self._wake.set)
        await self._wake.wait()
        timer.cancel()
        for descriptor in descriptors:
            loop.remove_reader(descriptor)

    def _housekeep(self, engine: Engine) -> None:
        if self._log_file:
            with suppress(OSError):
                self._log_file.rotate()
        if self._upgrades.upgraded():
            self._restart("debriefd has been upgraded")

    def _retain(self, engine: Engine) -> None:
        try:
            retention.enforce(engine.config, engine.store, engine.clock())
        except OSError as error:
            engine.health.warn("retention", f"{error.filename}: {error.strerror}")
        else:
            engine.health.clear("retention")
