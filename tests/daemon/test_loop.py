"""The resident loop and its timers, in this process and on an injected wall clock."""

import asyncio
import json
import threading
from datetime import UTC, datetime, timedelta

import pytest
import pytest_asyncio

from debriefd.daemon import loop as module
from debriefd.daemon.loop import ResidentLoop
from support.cli import write_config
from support.daemon import PATIENCE, corrected, stuck
from support.waits import ask, begin

pytestmark = pytest.mark.asyncio


class Running:
    def __init__(self, daemon):
        self.loop = ResidentLoop(daemon.restart().parts)
        self.task = asyncio.create_task(self.loop.serve())

    async def until(self, condition):
        """Turn the loop until the condition holds."""
        async with asyncio.timeout(PATIENCE):
            while not (result := condition()):
                assert not self.task.done(), self.task.result()
                self.loop._wake.set()
                await asyncio.sleep(0)
        return result

    def fire_timers(self):
        for job in self.loop._timers.get_jobs():
            job.modify(next_run_time=datetime.now(UTC))


@pytest_asyncio.fixture
async def start(daemon):
    started = []

    async def start():
        started.append(running := Running(daemon))
        await running.until(lambda: daemon.parts.scheduler)
        return running

    yield start
    for running in started:
        running.loop.stop()
        await running.task


async def test_a_session_is_notified_and_written_up_at_its_deadline(daemon, home, start):
    running = await start()
    stuck(daemon.session().user("Fix it")).write(home)
    await running.until(lambda: daemon.alerts == ["D-STUCK-01"])
    assert not daemon.report_path().exists()
    daemon.clock.now += 700
    await running.until(daemon.report_path().exists)


async def test_the_timers_start_the_night(daemon, home, start):
    corrected(daemon.session().user("Add it")).write(home)
    running = await start()
    ledger = daemon.parts.scheduler.ledger
    ledger.put("nightly", "last", {"night": "2020-01-01", "at": 0})
    running.fire_timers()
    await running.until(lambda: ledger.get("nightly", "last")["at"])
    assert list(daemon.config.reflection_reports.glob("*.html"))


async def test_a_clock_that_is_set_back_delays_no_timer_and_no_write_up(daemon, home, start):
    write_config(home, "[reflection]\nnightly = false")
    two_days = timedelta(days=2)
    daemon.clock.now += two_days.total_seconds()
    running = await start()
    jobs = running.loop._timers.get_jobs
    for job in jobs():
        job.modify(next_run_time=job.next_run_time + two_days)
    daemon.touch(daemon.session().user("Hi").say("Hello.").write(home))
    await running.until(
        lambda: list(daemon.parts.scheduler.store.unwritten()) and not daemon.parts.scheduler.busy
    )

    daemon.clock.now -= two_days.total_seconds()
    await running.until(lambda: all(job.next_run_time < datetime.now(UTC) + two_days / 24 for job in jobs()))
    await running.until(lambda: daemon.parts.scheduler and not daemon.parts.scheduler.busy)
    daemon.clock.now += 700
    await running.until(daemon.report_path().exists)


async def test_a_disk_that_hangs_on_the_status_holds_up_no_notification(daemon, home, start, monkeypatch):
    entered, release, publish = threading.Event(), threading.Event(), module.publish

    def slow(*arguments):
        entered.set()
        return release.wait(PATIENCE) and publish(*arguments)

    monkeypatch.setattr(module, "publish", slow)
    running = await start()
    await running.until(entered.is_set)
    stuck(daemon.session().user("Fix it")).write(home)
    await running.until(lambda: daemon.alerts)
    status = daemon.config.data_dir / "status.json"
    assert not status.exists()
    release.set()
    await running.until(status.exists)
    assert json.loads(status.read_text())["problems"] == {}


async def test_a_jump_of_the_clock_is_taken_for_a_sleep(daemon, home, start):
    ask(begin(daemon)).write(home)
    running = await start()
    scheduler = daemon.parts.scheduler
    await running.until(lambda: scheduler.store.unwritten() and not scheduler.busy)
    daemon.clock.now += 600
    await running.until(lambda: scheduler.notifier.woke and not scheduler.busy)
    for _ in range(8):
        assert daemon.alerts == []
        daemon.clock.now += 25
        await running.until(lambda: running.loop._wall == daemon.clock.now and not scheduler.busy)
    assert daemon.alerts == ["D-WAIT-01"]


async def test_the_loop_rests_while_no_session_is_active(daemon, home, start):
    running = await start()
    assert not running.loop.is_quiet
    daemon.clock.now += 61
    await running.until(lambda: running.loop._wall == daemon.clock.now)
    assert running.loop.is_quiet
    daemon.touch(daemon.session().user("Hi").write(home))
    await running.until(lambda: not running.loop.is_quiet)
