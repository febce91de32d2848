"""When the nightly reflection is due, and what it does.

Being due is a matter of the wall clock and the last night done, never of a timer. So a night that
was slept through is made up for, and an hour that is skipped or repeated changes nothing.
"""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, timezone
from pathlib import Path
from typing import TYPE_CHECKING

from debriefd.config import Config
from debriefd.core.text import one_line
from debriefd.store.ledger import Ledger

if TYPE_CHECKING:
    from debriefd.reflect.report.faults import Fault
    from debriefd.reflect.report.topics import Topic

_DAY = timedelta(days=1)


@dataclass(frozen=True)
class Nightly:
    night: date
    """The night that this run stands for: the next `last`."""
    report: Path | None = None
    """None if nothing had changed."""
    new_causes: int = 0
    summary: str = ""
    """The new causes, on one masked line."""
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


def run_nightly(config: Config, now: datetime) -> Nightly:
    """Reflect, unless the latest report still says it all. It can take a while: run it in a worker."""
    # The resident process imports this module for the schedule, and must not pay for the rest.
    from debriefd.outputs.log.writer import read_entries
    from debriefd.reflect.catchup import Caller, catch_up
    from debriefd.reflect.hindsight import look_back
    from debriefd.reflect.judge.consult import consult
    from debriefd.reflect.latest import load_latest, modified, save_latest
    from debriefd.reflect.publish import publish
    from debriefd.reflect.reflection import trace_entries

    night = night_of(now, config.reflection.at)
    with Ledger(config.data_dir) as ledger:
        warnings = catch_up(config, ledger, now, Caller())
        opinion = consult(config, ledger, now)
        entries = read_entries(config, ledger)
        hindsight = look_back(config, ledger, now)
        latest = load_latest(config, entries)
        shown = {entry.key for topic in latest.unanswered for entry in topic.open}
        has_news = not {entry.key for entry in entries if entry.open} <= shown | opinion.rejected
        has_news = has_news or not set(hindsight.keys) <= set(latest.patterns)
        if not (has_news or opinion.is_new) and (not shown or modified(latest.files) == latest.files):
            return Nightly(night, warnings=(*warnings, *opinion.warnings))
        traced = trace_entries(config, ledger, entries, latest, Caller(), opinion)
        if not has_news and _causes(traced.topics) == _causes(latest.topics):
            with ledger.writing():
                save_latest(config, latest.report, traced.topics, latest.patterns, hindsight.faults)
            return Nightly(night, warnings=(*warnings, *opinion.warnings))
        written = publish(
            config, ledger, traced.topics, traced.method, hindsight, warnings + traced.warnings, now
        )
    new: list[Topic | Fault] = [topic for topic in written.topics if _is_new(topic, shown)]
    new += [fault for fault in written.faults if fault.awaits_answer and fault.key not in latest.patterns]
    summary = one_line("; ".join(f"{topic.subject} ({topic.context})" for topic in new), 200)
    return Nightly(night, written.report, len(new), summary, tuple(written.warnings))


def _causes(topics: "list[Topic]") -> dict[str, tuple[str, ...]]:
    """What a report says is still to be done, less the line numbers, which any edit shifts."""
    return {t.id: (t.verdict, t.cause.file, t.cause.quoted) for t in topics if t.open}


def _is_new(topic: "Topic", shown: set[str]) -> bool:
    """A cause that the user has not been shown or answered, or one that a fix failed to stop."""
    if not topic.awaits_answer or topic.mended or any(entry.key in shown for entry in topic.open):
        return False
    return bool(topic.came_back) or not any(entry.story or entry.declined for entry in topic.entries)
