"""Writes a reflection's report, and notes in the log what it covered."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from debriefd.config import Config
from debriefd.core.errors import reason
from debriefd.core.files import write_whole
from debriefd.core.text import iso_time
from debriefd.outputs.log.entries import Cover
from debriefd.outputs.log.writer import mark_reported
from debriefd.reflect.hindsight import Hindsight, in_context
from debriefd.reflect.latest import save_latest
from debriefd.reflect.report.faults import Fault
from debriefd.reflect.report.report import render_reflection
from debriefd.reflect.report.topics import Topic
from debriefd.store.ledger import Ledger


@dataclass(frozen=True)
class Reflection:
    report: Path
    topics: list[Topic]
    """As the report shows them: before those with no cause became reported."""
    warnings: list[str]
    faults: list[Fault]


def publish(
    config: Config,
    ledger: Ledger,
    topics: list[Topic],
    method: str,
    hindsight: Hindsight,
    warnings: list[str],
    now: datetime,
) -> Reflection:
    """The report is on disk before the log names it."""
    topics, faults = in_context(topics, hindsight.sessions), hindsight.faults
    links = _links(config, topics, hindsight)
    warnings = list(dict.fromkeys([*warnings, *hindsight.notebook.warnings]))
    page = render_reflection(
        topics,
        now,
        log=config.reflection_log,
        method=method,
        faults=faults,
        links=links,
        patterns=hindsight.patterns,
        warnings=warnings,
    )
    with ledger.writing():
        report = _free_name(config.reflection_reports, now)
        write_whole(report, page.encode(errors="replace"))
        save_latest(config, str(report), topics, hindsight.keys, faults)
        cover = Cover(str(report), iso_time(now.timestamp()))
        causeless = {e.key: cover for topic in topics if topic.verdict == "none" for e in topic.open}
        try:
            mark_reported(config, ledger, causeless)
        except OSError as error:
            warnings.append(f"the log was not updated, so its entries stay open: {reason(error)}")
    return Reflection(report, topics, warnings, faults)


def _links(config: Config, topics: list[Topic], hindsight: Hindsight) -> dict[str, str]:
    """By mark, the address of each quoted session's page, which is written if it is missing."""
    quoted = [scene.session for topic in topics if topic.open for scene in topic.scenes.values()]
    for fault in hindsight.faults:
        quoted += [each.session for each in fault.recurring.latest if fault.awaits_answer]
    pages = hindsight.notebook.pages({each.mark: each for each in quoted}.values())
    return {mark: path.absolute().as_uri() for mark, path in pages.items()}


def _free_name(folder: Path, now: datetime) -> Path:
    """The log points to earlier reports, so none is ever overwritten."""
    while (path := folder / f"{now.astimezone(UTC):%Y-%m-%dT%H-%M-%S}.html").exists():
        now += timedelta(seconds=1)
    return path
