"""Starts the nightly reflection when it is due, in a process of its own, and notes how it ended."""

from dataclasses import replace
from datetime import date, datetime, timedelta
from functools import partial

from debriefd.config import Config, load_config
from debriefd.core.errors import Problem, internal_error, reason
from debriefd.core.logs import logger
from debriefd.ingest.jobs import Failure
from debriefd.ingest.pool import Worker
from debriefd.ingest.scheduler import Scheduler
from debriefd.outputs.notifications.notifier import NIGHTLY
from debriefd.reflect.nightly import Nightly, is_due
from debriefd.store.ledger import Ledger

SUBJECT = "nightly reflection"
_RETRY = 3600
_LONGEST = 3 * 3600


def last_night(ledger: Ledger) -> date | None:
    last = ledger.get(NIGHTLY, "last")
    return date.fromisoformat(last["night"]) if last else None


def _reflect(config: Config, now: datetime) -> Nightly | Failure:
    from debriefd.reflect.reflection import run_nightly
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
            last = now.date() - timedelta(days=1)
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
