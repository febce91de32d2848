"""One reflection: catch up, trace the log's entries, write the report, and update the log."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial

from debriefd.config import Config
from debriefd.core.text import epoch
from debriefd.outputs.log.entries import Cover, LogEntry
from debriefd.outputs.log.writer import mark_reported, read_entries
from debriefd.reflect.catchup import Caller, catch_up, note_folders
from debriefd.reflect.hindsight import look_back
from debriefd.reflect.judge.consult import Opinion, consult
from debriefd.reflect.judge.gather import Steps, remarks_in_context
from debriefd.reflect.latest import Latest, load_latest
from debriefd.reflect.publish import Reflection, publish
from debriefd.reflect.report.topics import Topic
from debriefd.reflect.tracing import trace
from debriefd.reflect.triage import ANSWERS
from debriefd.store.ledger import Ledger
from debriefd.store.verdicts import Verdicts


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
    steps: Steps | None = None,
    wait: float | None = None,
) -> Reflection:
    """What `debriefd reflect` does, short of asking questions.

    `steps` is not called while a request to the model is under way, which can take minutes.
    `wait` bounds the seconds of all requests together: with 0, only the verdicts already kept are used.
    """
    now, caller, steps = now or datetime.now(UTC), caller or Caller(), steps or (lambda *_: None)
    with Ledger(config.data_dir) as ledger:
        warnings = catch_up(config, ledger, now, caller, partial(steps, "Reading sessions"))
        opinion = consult(config, ledger, now, steps, wait)
        entries = read_entries(config, ledger)
        traced = trace_entries(config, ledger, entries, load_latest(config, entries), caller, opinion)
        hindsight = look_back(config, ledger, now, partial(steps, "Looking for faults that recur"))
        return publish(
            config, ledger, traced.topics, traced.method, hindsight, warnings + traced.warnings, now
        )


def trace_entries(
    config: Config,
    ledger: Ledger,
    entries: Sequence[LogEntry],
    latest: Latest,
    caller: Caller,
    opinion: Opinion,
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
        elif (answer["answer"] != "removed") if answer else (entry.key not in opinion.rejected):
            corrections.append(entry)
    fixed = {key: answer["at"] for key, answer in answers.items() if answer["answer"] == "fixed"}

    with Verdicts(config.data_dir) as kept:
        remarks = remarks_in_context(corrections, ledger, kept)
    rulings = {at: opinion.rulings[e.key] for at, e in enumerate(corrections) if e.key in opinion.rulings}
    tracing = trace(remarks, config, rulings, opinion.model)
    warnings = [*opinion.warnings, *tracing.warnings]
    note_folders(ledger, tracing.groups, caller)
    # A run that fell short, as when the model is down, must not close a finding that awaits an answer.
    standing = {topic.open[0].key: topic.cause for topic in latest.unanswered if warnings}
    topics = [Topic(same[0].context, "Not a correction", tuple(same), wrong=True) for same in wrong.values()]
    for group in tracing.groups:
        members = tuple(corrections[remark.number] for remark in group.remarks)
        cause = group.cause
        if cause.verdict == "none" and not group.judged:
            cause = next((standing[entry.key] for entry in members if entry.key in standing), cause)
        last_fixed = max(fixed.get(entry.key, "") for entry in members)
        topics.append(Topic(group.context, group.subject, members, cause, last_fixed, judged=group.judged))
    if _carry_answers_over(config, ledger, topics, answers):
        by_key = {entry.key: entry for entry in read_entries(config, ledger)}
        topics = [replace(t, entries=tuple(by_key.get(e.key, e) for e in t.entries)) for t in topics]
    topics.sort(key=lambda topic: topic.weight, reverse=True)
    return Traced(topics, tracing.method, warnings)


def _carry_answers_over(
    config: Config, ledger: Ledger, topics: Sequence[Topic], answers: Mapping[str, dict[str, str]]
) -> bool:
    """The model finds older corrections too. They are no reason to ask about an answered finding again."""
    notes, covers = {}, {}
    for topic in (each for each in topics if each.judged and each.cause.verdict != "none"):
        if answered := [entry for entry in topic.entries if entry.key in answers]:
            last = max(answered, key=lambda entry: answers[entry.key]["at"])
            note = answers[last.key]
            for entry in topic.entries:
                if entry.open and epoch(entry.timestamp) < epoch(note["at"]):
                    notes[ANSWERS, entry.key] = note
                    covers[entry.key] = Cover(last.report, note["at"], last.story, declined=not last.story)
    if covers:
        with ledger.writing(), suppress(OSError):  # `publish` says so if the log cannot be written.
            ledger.update(notes)
            mark_reported(config, ledger, covers)
    return bool(covers)
