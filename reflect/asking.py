"""Has the model read what is new, a project at a time, and keeps what holds up of each answer as it comes."""

from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from debriefd.config import Config
from debriefd.core.files import Busy, locked
from debriefd.core.secrets import mask
from debriefd.core.text import digest, epoch, one_line
from debriefd.ingest.sessions import Sessions
from debriefd.llm.base import Hurried, Model, ModelError, ModelUnavailable, ServerFault
from debriefd.llm.models import context_chars, open_model
from debriefd.llm.prompt import data_text, schema_of, system_text
from debriefd.outputs.log.writer import LogItem, append_corrections
from debriefd.outputs.phrasing import plural
from debriefd.processors.outcomes import Correction
from debriefd.processors.triggers.detector import quote_of
from debriefd.reflect import question, recheck
from debriefd.reflect.checks import as_line, fault_of
from debriefd.reflect.clusters import error_clusters, request_clusters, teaches_nothing
from debriefd.reflect.history import Evidence, History, Project
from debriefd.reflect.instructions import InstructionSet, Library
from debriefd.reflect.lesson import Lesson, lessons_of
from debriefd.reflect.question import QUESTION, Marked, Reply, Request, Worded, fitting, numbered, size_of
from debriefd.reflect.records import (
    ANSWERS,
    ENTRY_ANSWERS,
    LESSONS,
    Answer,
    Record,
    forerunner,
    free_id,
    load,
    references,
    save,
)
from debriefd.reflect.verdicts import READ, VERDICTS, Verdict, mark_of, marks_read
from debriefd.store.ledger import Ledger

Steps = Callable[[str, int, int], None]
"""Takes what is being done, how many of its parts are done, and how many it has."""

_TROUBLE = "model-trouble"
"""By mark: the size of the last request that held it and failed, and when that was."""
_MOST = 90_000
"""Characters of new evidence in one request. The answer to more comes too slowly, and misses more."""
_ERRORS_A_SESSION = 2
_WORTH = {"high": 1.5, "medium": 1.0, "low": 0.5}
"""What the model's opinion of a lesson multiplies its saving by."""
_LOOSELY = 0.4
"""How alike two requests must be. The model can tell a chance likeness, as code cannot."""
_REST = 7 * 86400
"""Seconds for which a piece of evidence that fails by itself is left alone."""


def set_aside(history: History, ledger: Ledger) -> set[Evidence]:
    """The messages that the user called no correction, or took out of a lesson."""
    notes = load(ledger, ENTRY_ANSWERS, Answer)
    keys = (
        key for key, note in notes.items() if note.answer in ("wrong", "removed") and key in history.by_entry
    )
    return {history.by_entry[key] for key in keys if not history.entries[key].open}


class Backlog:
    """What a model has yet to read of one project."""

    def __init__(
        self, project: Project, evidence: list[Evidence], read: set[str], known: set[str], room: int
    ) -> None:
        """`known` has the errors that a lesson is about already, whose occurrences code adds to it."""
        self.project, self.evidence, self._room = project, evidence, room
        evidence = [e for e in evidence if not e.error or known.isdisjoint(map(digest, e.error.keys))]
        self._errors = error_clusters(evidence, 2)
        self._requests = request_clusters(evidence, 2, _LOOSELY)
        self._clustered = {each for cluster in self._errors for each in cluster.evidence}
        singles: Counter[str] = Counter()
        self.unread: list[Evidence] = []
        for each in sorted(evidence, key=lambda one: (one.session.started, one.session.id)):
            if (error := each.error) and each not in self._clustered:
                # An error that came once teaches something only if it took a detour, or a program is missing.
                if not error.worked and "command not found" not in error.text:
                    continue
                singles[each.session.id] += 1
                if singles[each.session.id] > _ERRORS_A_SESSION:
                    continue
            if mark_of(each.moment) not in read and not teaches_nothing(each):
                self.unread.append(each)
        # Errors that were passed over can group anew once others have a lesson. They wait for something new.
        begun = {each.session for each in evidence if mark_of(each.moment) in read}
        if all(each.error and each.session in begun for each in self.unread):
            self.unread = []

    def next_batch(self, most: Callable[[Evidence], float]) -> list[Evidence]:
        """The oldest that fit in one request. `most` limits how many may go with each."""
        batch: list[Evidence] = []
        room, limit = min(_MOST, self._room * 2 // 5), float("inf")
        for each in self.unread:
            limit = min(limit, most(each))
            room -= 0 if each in self._clustered else size_of(list(question.rows_of(each, 999, self._room)))
            if batch and (room < 0 or len(batch) >= limit):
                break
            batch.append(each)
        return batch

    def request(
        self, batch: list[Evidence], known: Sequence[Lesson], instructions: InstructionSet
    ) -> tuple[Request, set[Evidence]]:
        """With all that it puts before the model."""
        held, room = set(batch), self._room // 6
        errors = (each for each in self._errors if not held.isdisjoint(each.evidence))
        shown = fitting(errors, room, lambda each: size_of(question.cluster_rows(each, lambda _: 999)))
        requests = fitting(
            (same for same in self._requests if not held.isdisjoint(same)), room // 4, lambda _: 150
        )
        new = [each for each in batch if each not in self._clustered]
        covered = {*new, *(each for cluster in shown for each in cluster.evidence)}
        return question.request_for(new, shown, requests, known, instructions, self._room), covered or held

    def done(self, evidence: set[Evidence]) -> None:
        self.unread = [each for each in self.unread if each not in evidence]


def backlogs(config: Config, ledger: Ledger, history: History, now: float) -> list[Backlog]:
    """Of the projects that have one, the latest at work first."""
    read, aside = marks_read(ledger), set_aside(history, ledger)
    records = [each for each in load(ledger, LESSONS, Record).values() if each.by_model]
    oldest, found = now - config.retention.keep.total_seconds(), []
    for project, evidence in history.by_project.items():
        allowed = [
            each
            for each in evidence
            if each not in aside and (each.entry or config.triggers.enabled)
            if each.session.path or epoch(each.time) >= oldest
        ]
        if any(mark_of(each.moment) not in read for each in allowed):
            known = {key for each in records if each.project == project.name for key in each.errors}
            found.append(Backlog(project, allowed, read, known, context_chars(config.model)))
    return sorted(
        (each for each in found if each.unread), key=lambda each: each.unread[-1].time, reverse=True
    )


class Estimate(NamedTuple):
    messages: int
    sessions: int
    requests: int
    characters: int
    """In all requests, with debriefd's own wording. Four make about a token."""


def estimate(config: Config, now: datetime) -> Estimate:
    """The backlog of the model in `config`, or of a CLI if none is set. It sends and keeps nothing."""
    with Ledger(config.data_dir) as ledger, Sessions(config) as sessions:
        waiting = backlogs(config, ledger, History(sessions, ledger), now.timestamp())
    unread, sizes = [each for backlog in waiting for each in backlog.unread], []
    frame, library = len(system_text(QUESTION, schema_of(Reply))), Library(config)
    for backlog in waiting:
        instructions = library.for_project(backlog.project)
        while batch := backlog.next_batch(lambda _: float("inf")):
            request, covered = backlog.request(batch, (), instructions)
            sizes.append(frame + len(data_text(request.data)))
            backlog.done(covered)
        sizes.append(len(system_text(recheck.QUESTION, schema_of(recheck.Checks))) + recheck.SIZE)
    messages = sum(bool(each.message) for each in unread)
    return Estimate(messages, len({each.occasion for each in unread}), len(sizes), sum(sizes))


def consult(
    sessions: Sessions, ledger: Ledger, history: History, now: float, steps: Steps, wait: float | None
) -> tuple[bool, str]:
    """Whether the model said anything, and a sentence on what it has left. With no model, nothing is sent."""
    config = sessions.config
    model = open_model(config, ledger)
    if model is None or not (waiting := backlogs(config, ledger, history, now)):
        return False, ""
    run = _Run(config, ledger, history, model if wait is None else Hurried(model, wait), now)
    try:
        with locked(config.data_dir / "verdicts.lock", wait=False):
            run.work_through(waiting, steps)
            with suppress(ModelError):
                for backlog in (each for each in waiting if not each.unread):
                    # A line that gives way lets in one that has not been checked.
                    run.check_best(backlog)
                    run.check_best(backlog)
    except Busy:
        run.failures.append("another `reflect` is asking it now")
    left = len({each.occasion for backlog in waiting for each in backlog.unread})
    why = (
        "; ".join(list(dict.fromkeys(run.failures))[-2:]) or "it failed on them, and tries again once a week"
    )
    shortfall = (
        f"The model has {plural(left, 'session')} to read still: {why}. A later run goes on from here."
    )
    return run.answered, shortfall if left else ""


@dataclass
class _Run:
    config: Config
    ledger: Ledger
    history: History
    model: Model
    now: float
    answered: bool = False
    failures: list[str] = field(default_factory=list)

    def work_through(self, waiting: list[Backlog], steps: Steps) -> None:
        """The projects take turns. A request that fails may hold one thing that the model cannot take.

        So it is halved until that one is found, which from then on is asked about last, and once a week.
        """
        troubles, library = self.ledger.all(_TROUBLE), Library(self.config)
        turns, total = deque(waiting), sum(len(each.unread) for each in waiting)

        def most(evidence: Evidence) -> float:
            return troubles[mark][0] // 2 if (mark := mark_of(evidence.moment)) in troubles else float("inf")

        while turns:
            steps("Asking the model", total - sum(len(each.unread) for each in waiting), total)
            backlog = turns.popleft()
            if self._has_forgotten():
                self.failures.append("a session was forgotten meanwhile")
                break
            backlog.unread.sort(key=lambda each: most(each) == 0)
            batch = backlog.next_batch(most)
            if not batch or (
                most(batch[0]) == 0 and abs(self.now - troubles[mark_of(batch[0].moment)][1]) < _REST
            ):
                continue
            instructions = library.for_project(backlog.project, batch)
            known = lessons_of(self._records(backlog.project), self.history, self.ledger, candidates=True)
            request, covered = backlog.request(batch, [each for each in known if each.evidence], instructions)
            try:
                reply = self.model.ask(QUESTION, request.data, Reply)
            except ModelError as error:
                self.failures.append(str(error))
                if isinstance(error, ModelUnavailable):
                    break
                if not isinstance(error, ServerFault):
                    troubles |= (failed := {mark_of(each.moment): [len(batch), self.now] for each in batch})
                    self.ledger.update({(_TROUBLE, mark): trouble for mark, trouble in failed.items()})
            else:
                with self.ledger.writing():
                    if not self._has_forgotten():
                        self._keep(backlog.project, request, reply, covered)
                        backlog.done(covered)
            turns.append(backlog)
        steps("Asking the model", total, total)

    def check_best(self, backlog: Backlog) -> None:
        """A line that is not checked now, as after a failure, is on the project's next night."""
        lessons = lessons_of(self._records(backlog.project), self.history, self.ledger)
        request = recheck.request_for(lessons, backlog.evidence, self.now, self.model.context_chars)
        if not request.lessons or self._has_forgotten():
            return
        answer = self.model.ask(recheck.QUESTION, request.data, recheck.Checks)
        with self.ledger.writing():
            records, answers = recheck.checked(request, answer), self.ledger.all(ANSWERS)
            if not self._has_forgotten():
                save(self.ledger, LESSONS, {id: each for id, each in records.items() if id not in answers})

    def _has_forgotten(self) -> bool:
        """A run can take an hour, and a session may be forgotten meanwhile."""
        return bool(self.ledger.forgotten() - self.history.forgotten)

    def _records(self, project: Project) -> Iterator[Record]:
        for record in load(self.ledger, LESSONS, Record).values():
            found = filter(None, (self.history.find(each.moment) for each in record.evidence))
            if record.by_model and any(each.project == project for each in found):
                yield record

    def _keep(self, project: Project, request: Request, reply: Reply, covered: set[Evidence]) -> None:
        """What was read is noted last, so that a crash loses nothing, and costs one request at most."""
        self.answered = True
        self._keep_verdicts(request, reply.corrections, covered)
        records, answers = load(self.ledger, LESSONS, Record), self.ledger.all(ANSWERS)
        withdrawn = filter(None, (numbered(request.lessons, number) for number in reply.withdrawn))
        changed: dict[str, Record | None] = {
            each.id: None for each in withdrawn if not each.answer and each.id not in answers
        }
        for worded in reply.lessons:
            if record := self._believed(project, request, worded, records):
                records[record.id] = changed[record.id] = record
        save(self.ledger, LESSONS, changed)
        marks: dict[str, list[str]] = {}
        for each in covered:
            marks.setdefault(each.session.id, []).append(mark_of(each.moment))
        read = {(READ, id): sorted({*new, *(self.ledger.get(READ, id) or ())}) for id, new in marks.items()}
        self.ledger.update({**read, **{(_TROUBLE, mark): None for new in marks.values() for mark in new}})

    def _keep_verdicts(self, request: Request, marked: list[Marked], covered: set[Evidence]) -> None:
        """A correction that the log lacks is appended to it. An entry that is not marked is rejected."""
        said = {
            own[0]: each for each in marked if (own := numbered(request.evidence, each.id)) and len(own) == 1
        }
        verdicts, items = {}, []
        for each in sorted(covered, key=lambda one: one.time):
            message, who, mark = each.message, each.session, said.get(each)
            if not message or not (each.entry or (mark and message.turn)):
                continue
            verdict = Verdict(who.id, message.turn, mark.label if mark else "")
            if mark and mark.error != "none" and message.line:
                verdict.error, verdict.mistake = mark.error, one_line(mask(mark.mistake), 190)
            verdicts[each.moment] = verdict
            if not each.entry:
                context = f"skill {message.skill}" if message.skill else who.project
                quote = message.quote or quote_of(message.text)
                place = (each.moment, each.time, message.line, message.turn)
                correction = Correction(*place, verdict.trigger, 1, quote, context)
                items.append(LogItem(who.agent, who.id, who.root, correction, who.cwd))
        append_corrections(self.config, self.ledger, items)
        save(self.ledger, VERDICTS, verdicts)

    def _believed(
        self, project: Project, request: Request, worded: Worded, records: dict[str, Record]
    ) -> Record | None:
        """The new or changed lesson, as far as it holds up."""
        cited = [numbered(request.evidence, number) for number in worded.evidence]
        stated = numbered(request.passages, worded.stated)
        replaces = numbered(request.passages, worded.replaces)
        known = numbered(request.lessons, worded.known)
        if not cited or not all(cited) or (worded.known and not known) or (worded.stated and not stated):
            return None
        evidence = [each for own in cited for each in own or ()]
        line = as_line(worded.line)
        given = " ".join(
            [*(each.passage.statement for each in (stated, replaces) if each), known.text if known else ""]
        )
        fault = fault_of(line, [*(known.evidence if known else ()), *evidence], given, request.language)
        # What the user has answered keeps the words that they saw.
        is_reworded = not fault and not (known and known.answer)
        text = line if is_reworded else known.text if known else stated.passage.statement if stated else ""
        if known:
            record = records[known.id]
        elif fault and not stated:
            return None
        else:
            kind = "ignored" if stated else "correction" if worded.kind == "ignored" else worded.kind
            # A lesson that was found without a model hands its id on, and so its answer and its guard.
            plain = [each for each in records.values() if not each.by_model]
            before = forerunner(evidence, kind == "error", plain, self.history)
            id = before.id if before else free_id(evidence, kind == "error", records)
            record = Record(id, kind, *project, [], by_model=True, entries=before.entries if before else [])
            record.text = one_line(stated.passage.statement, 400) if stated else ""
        record.evidence = list(dict.fromkeys([*record.evidence, *references(evidence)]))
        record.errors = list(
            dict.fromkeys([*record.errors, *map(digest, request.error_keys(worded.evidence, text))])
        )
        if stated:
            record.stated, record.kind = stated.passage.name, "error" if record.kind == "error" else "ignored"
        record.weight, record.inferred = _WORTH[worded.worth], worded.inferred
        if is_reworded:
            title = one_line(mask(worded.title), 80)
            record.checked = record.checked if line == record.text else 0
            record.text, record.title = line, title if "://" not in title else ""
            record.title = record.title or (known.title if known else one_line(line, 80))
            record.section = worded.section.rpartition("# ")[2][:200] or record.section
            record.personal = worded.personal
            record.replaces = replaces.passage.name if replaces else record.replaces
        return record
