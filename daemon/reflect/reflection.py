"""One reflection: catch up, trace the log's entries, write the report, and update the log."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from debriefd.daemon.config import Config
from debriefd.daemon.delivery.reflection_log import read_entries
from debriefd.daemon.llm.models import open_model
from debriefd.daemon.reflect.catchup import Caller, Progress, catch_up, note_folders, remarks_of
from debriefd.daemon.reflect.causes import trace
from debriefd.daemon.reflect.hindsight import look_back
from debriefd.daemon.reflect.latest import Latest, load_latest
from debriefd.daemon.reflect.publish import Reflection, publish
from debriefd.daemon.reflect.triage import ANSWERS
from debriefd.daemon.storage.ledger import Ledger
from debriefd.outputs.reflection.log import LogEntry
from debriefd.outputs.reflection.topics import Topic


@dataclass(frozen=True)
class Traced:
    topics: list[Topic]
    """What matters most comes first."""
    method: str
    warnings: list[str]


def reflect(
    config: Config,
    now: datetime | None = None,
    caller: Caller | None = None,
    progress: Progress | None = None,
) -> Reflection:
    """What `debriefd reflect` does, short of asking questions."""
    now, caller = now or datetime.now(UTC), caller or Caller()
    with Ledger(config.data_dir) as ledger:
        warnings = catch_up(config, ledger, now, caller, progress)
        entries = read_entries(config, ledger)
        traced = trace_entries(config, ledger, entries, load_latest(config, entries), caller)
        hindsight = look_back(config, ledger, now, progress)
        return publish(
            config, ledger, traced.topics, traced.method, hindsight, warnings + traced.warnings, now
        )


def trace_entries(
    config: Config, ledger: Ledger, entries: Sequence[LogEntry], latest: Latest, caller: Caller
) -> Traced:
    saved = ledger.all(ANSWERS)
    answers = {entry.key: saved[entry.key] for entry in entries if entry.key in saved and not entry.open}
    # What is not a correction must not lend weight to a later entry, so it is kept out of tracing.
    wrong: dict[str, list[LogEntry]] = {}
    corrections = []
    for entry in entries:
        answer = answers.get(entry.key)
        if answer and answer["answer"] == "wrong":
            wrong.setdefault(answer["finding"], []).append(entry)
        elif not (answer and answer["answer"] == "removed"):
            corrections.append(entry)
    fixed = {key: answer["at"] for key, answer in answers.items() if answer["answer"] == "fixed"}

    tracing = trace(remarks_of(corrections, ledger), config, open_model(config, ledger))
    note_folders(ledger, tracing.groups, caller)
    # A run that fell short, as when the model is down, must not close a finding that awaits an answer.
    standing = {topic.open[0].key: topic.cause for topic in latest.unanswered if tracing.warnings}
    topics = [Topic(same[0].context, "Not a correction", tuple(same), wrong=True) for same in wrong.values()]
    for group in tracing.groups:
        members = tuple(corrections[remark.number] for remark in group.remarks)
        cause = group.cause
        if cause.verdict == "none":
            cause = next((standing[entry.key] for entry in members if entry.key in standing), cause)
        last_fixed = max(fixed.get(entry.key, "") for entry in members)
        topics.append(Topic(group.context, group.subject, members, cause, last_fixed, judged=group.judged))
    topics.sort(key=lambda topic: topic.weight, reverse=True)
    return Traced(topics, tracing.method, list(tracing.warnings))
