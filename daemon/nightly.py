"""Starts the nightly reflection when it is due, in a process of its own, and notes how it ended.

Being due is a matter of the wall clock and the last night done, never of a timer. So a night that
was slept through is made up for, and an hour that is skipped or repeated changes nothing.
The resident process imports this, so reflection itself is imported only in the worker.
"""

from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta, timezone
from functools import partial
from pathlib import Path

from debriefd.config import Config, load_config
from debriefd.core.errors import Problem, internal_error, reason
from debriefd.core.logs import logger
from debriefd.core.text import one_line
from debriefd.ingest.jobs import Failure
from debriefd.ingest.pool import Worker
from debriefd.ingest.scheduler import Scheduler
from debriefd.outputs.notifications.notifier import NIGHTLY
from debriefd.store.ledger import Ledger

SUBJECT = "nightly reflection"
_RETRY = 3600
_LONGEST = 3 * 3600
_DAY = timedelta(days=1)


@dataclass(frozen=True)
class Nightly:
    night: date
    """The night that this run stands for: the next `last`."""
    report: Path | None = None
    """None if nothing had changed."""
    new_causes: int = 0
    summary: str = ""
    """The new lessons, on one masked line."""
    warnings: tuple[str, ...] = ()


def night_of(now: datetime, at: str) -> date:
    """The last date on which the local clock has reached `at`."""
    hour, minute = map(int, at.split(":"))
    return now.date() if now.time() >= time(hour, minute) else now.date() - _DAY


def is_due(now: datetime, last: date | None, at: str) -> bool:
    """Whether to run at the local time `now`, given the last night that was done."""
    # Travel can put `last` a day ahead. Further ahead, the clock was wrong when it was noted.
    if last is None or last > now.date() + _DAY:
        last = now.date() - _DAY
    return night_of(now, at) > last


def next_run(now: datetime, last: date | None, at: str) -> datetime:
    """The first time from `now` on at which a run is due."""
    # `astimezone()` gives only today's offset; the system knows when that changes.
    is_local = isinstance(now.tzinfo, timezone) and now.utcoffset() == now.astimezone().utcoffset()
    while not is_due(now, last, at):
        later = (now.timestamp() // 60 + 1) * 60
        now = datetime.fromtimestamp(later, now.tzinfo)
        now = now.astimezone() if is_local else now
    return now


def last_night(ledger: Ledger) -> date | None:
    last = ledger.get(NIGHTLY, "last")
    return date.fromisoformat(last["night"]) if last else None


def run_nightly(config: Config, now: datetime) -> Nightly:
    """It writes no report if the latest still says it all. It can take a while: run it in a worker."""
    from debriefd.reflect.holding import firmer
    from debriefd.reflect.reflection import reflect

    done = reflect(config, now, only_changes=True)
    told = (
        f"Came back: {each.title} ({each.project}). {firmer(each)}".rstrip(". ")
        if each.came_back
        else f"{each.title} ({each.project})"
        for each in done.news
    )
    summary = one_line("; ".join(told), 200)
    warnings = tuple(filter(None, (*done.warnings, done.shortfall)))
    return Nightly(night_of(now, config.reflection.at), done.report, len(done.news), summary, warnings)


def _reflect(config: Config, now: datetime) -> Nightly | Failure:
    from debriefd.search.query import update_index

    try:
        # Consent that was withdrawn, or a project excluded, since the daemon started holds at once.
        latest = load_config()
        config = replace(
            config, model=latest.model, daemon=replace(config.daemon, exclude=latest.daemon.exclude)
        )
        update_index(config)
        return run_nightly(config, now)
    except (OSError, Problem) as error:
        return Failure(reason(error))
    except Exception as error:  # A traceback could quote a transcript.
        return Failure(internal_error(error))


class NightlyRun:
    def __init__(self) -> None:
        self.worker: Worker | None = None
        self._tried = float("-inf")

    def start_if_due(self, scheduler: Scheduler) -> None:
        config, now = scheduler.config, datetime.fromtimestamp(scheduler.clock()).astimezone()
        since = abs(scheduler.clock() - self._tried)
        if self.worker and since > _LONGEST:
            self.close()
        if self.worker or scheduler.busy or since < _RETRY or not config.reflection.nightly:
            return
        last = last_night(scheduler.ledger)
        if last is None:
            # Noted, so that a machine that is always asleep at the hour has a night to make up for.
            last = now.date() - _DAY
            scheduler.ledger.put(NIGHTLY, "last", {"night": last.isoformat(), "at": None})
        if is_due(now, last, config.reflection.at):
            self._tried = scheduler.clock()
            self.worker = Worker(config, "")
            self.worker.submit(partial(_reflect, config, now))

    def collect(self, scheduler: Scheduler) -> None:
        for _, done in self.worker.collect() if self.worker else ():
            self.close()
            if isinstance(done, Failure):
                scheduler.health.warn(SUBJECT, f"{done.message}. It is tried again in an hour")
                return
            scheduler.health.clear(SUBJECT)
            self._tried = float("-inf")
            notes = {(NIGHTLY, "last"): {"night": done.night.isoformat(), "at": scheduler.clock()}}
            if done.new_causes:
                news = {"report": str(done.report), "causes": done.new_causes, "subjects": done.summary}
                notes[NIGHTLY, "news"] = news
            scheduler.ledger.update(notes)
            for warning in done.warnings:
                logger().warning(f"{SUBJECT}: {warning}")
            logger().info(f"{SUBJECT}: {done.report or 'nothing new'}")

    def close(self) -> None:
        if self.worker:
            self.worker.close()
            self.worker = None
