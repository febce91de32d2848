"""Has the model read what is new, a project at a time, and keeps what holds up of each answer as it comes."""

from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from debriefd.config import Config
from debriefd.core.files import Busy, locked
from debriefd.core.text import digest, epoch
from debriefd.ingest.sessions import Sessions
from debriefd.llm.base import Hurried, Model, ModelError, ModelUnavailable, ServerFault
from debriefd.llm.models import context_chars, open_model
from debriefd.llm.prompt import data_text, schema_of, system_text
from debriefd.outputs.phrasing import plural
from debriefd.reflect import question, recheck
from debriefd.reflect.clusters import error_clusters, request_clusters, teaches_nothing
from debriefd.reflect.history import Evidence, History, Project
from debriefd.reflect.instructions import InstructionSet, Library
from debriefd.reflect.keeping import Keeping, is_made_up, take_back
from debriefd.reflect.lesson import Lesson, lessons_of
from debriefd.reflect.question import QUESTION, Reply, Request, fitting, size_of
from debriefd.reflect.records import ANSWERS, ENTRY_ANSWERS, LESSONS, Answer, Record, load, save
from debriefd.reflect.verdicts import mark_of, marks_read
from debriefd.store.ledger import Ledger

Steps = Callable[[str, int, int], None]
"""Takes what is being done, how many of its parts are done, and how many it has."""

_TROUBLE = "model-trouble"
"""By mark: the size of the last request that held it and failed, and when that was."""
_UNCHECKED = "model-unchecked"
"""By a digest of the project: the model has read it, and has yet to check its best lines."""
_MOST = 90_000
"""Characters of new evidence in one request. The answer to more comes too slowly, and misses more."""
_ERRORS_A_SESSION, _CHECKS = 2, 3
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
        self.key = _key_of(project)
        evidence = [e for e in evidence if not e.error or known.isdisjoint(map(digest, e.error.keys))]
        self._errors = error_clusters(evidence, 2)
        self._requests = request_clusters(evidence, 2, _LOOSELY)
        self._clustered = {each for cluster in self._errors for each in cluster.evidence}
        singles: Counter[str] = Counter()
        self.unread: list[Evidence] = []
        for each in sorted(evidence, key=lambda one: (one.session.started, one.session.id)):
            if (error := each.error) and each not in self._clustered:
                # An error that came once teaches something only if it took a detour, or a program is missing.
                if not error.remedy and "command not found" not in error.text:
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
            (same for same in self._requests if not held.isdisjoint(same)),
            room // 3,
            lambda same: 130 * min(len(same), question.WORDINGS),
        )
        new = [each for each in batch if each not in self._clustered]
        covered = {*new, *(each for cluster in shown for each in cluster.evidence)}
        return question.request_for(new, shown, requests, known, instructions, self._room), covered or held

    def done(self, evidence: set[Evidence]) -> None:
        self.unread = [each for each in self.unread if each not in evidence]


def _key_of(project: Project) -> str:
    return digest(repr(tuple(project)))


def backlogs(config: Config, ledger: Ledger, history: History, now: float) -> list[Backlog]:
    """Of the projects with something to read or to check, the latest at work first."""
    read, aside, unchecked = marks_read(ledger), set_aside(history, ledger), ledger.all(_UNCHECKED)
    records = [each for each in load(ledger, LESSONS, Record).values() if each.by_model]
    oldest, found = now - config.retention.keep.total_seconds(), []
    for project, evidence in history.by_project.items():
        allowed = [
            each
            for each in evidence
            if each not in aside and (each.entry or config.triggers.enabled)
            if each.session.path or epoch(each.time) >= oldest
        ]
        if any(mark_of(each.moment) not in read or _key_of(project) in unchecked for each in allowed):
            known = {key for each in records if each.project == project.name for key in each.errors}
            found.append(Backlog(project, allowed, read, known, context_chars(config.model)))
    due = (each for each in found if each.unread or each.key in unchecked)
    return sorted(due, key=lambda each: (each.unread or each.evidence)[-1].time, reverse=True)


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
    run = _Run(config, ledger, history, Library(config), model if wait is None else Hurried(model, wait), now)
    try:
        with locked(config.data_dir / "verdicts.lock", wait=False):
            read = run.work_through(waiting, steps)
            run.check_all([each for each in read if ledger.get(_UNCHECKED, each.key)])
    except Busy:
        run.failures.append("another `reflect` is asking it now")
    left = len({each.occasion for backlog in waiting for each in backlog.unread})
    why = (
        "; ".join(list(dict.fromkeys(run.failures))[-2:]) or "it failed on them, and tries again once a week"
    )
    unchecked = len({each.key for each in waiting} & ledger.all(_UNCHECKED).keys())
    to_do = (
        f"{plural(left, 'session')} to read"
        if left
        else f"the lines of {plural(unchecked, 'project')} to check"
    )
    told = [f"The model has {to_do} still: {why}. A later run goes on from here."] * bool(left or unchecked)
    if run.refused > run.kept:
        told.append(f"The checks refused {plural(run.refused, 'lesson')} that the model gave.")
    return run.answered, " ".join(told)


@dataclass
class _Run:
    config: Config
    ledger: Ledger
    history: History
    library: Library
    model: Model
    now: float
    answered: bool = False
    kept: int = 0
    """Lessons that held up, and then those that did not."""
    refused: int = 0
    failures: list[str] = field(default_factory=list)

    def work_through(self, waiting: list[Backlog], steps: Steps) -> list[Backlog]:
        """Gives those that have nothing left to ask about today.

        The projects take turns. A request that fails may hold one thing that the model cannot take. So it is
        halved until that one is found, which from then on is asked about last, and once a week.
        """
        troubles = self.ledger.all(_TROUBLE)
        read: list[Backlog] = []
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
                read.append(backlog)
                continue
            instructions = self.library.for_project(backlog.project, batch)
            known = lessons_of(self._records(backlog.project), self.history, self.ledger, candidates=True)
            known = [each for each in known if each.evidence]
            request, covered = backlog.request(batch, known, instructions)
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
                if is_made_up(request, reply):
                    self.failures.append("its answer cites what it was not sent, so it may be too small")
                    continue
                with self.ledger.writing():
                    if not self._has_forgotten():
                        keeping = Keeping(
                            self.config, self.ledger, self.history, backlog.project, request, known
                        )
                        refused = keeping.keep(reply, covered)
                        self.kept, self.refused = (
                            self.kept + len(reply.lessons) - refused,
                            self.refused + refused,
                        )
                        self.answered = True
                        cleared = dict.fromkeys((_TROUBLE, mark_of(each.moment)) for each in covered)
                        self.ledger.update({(_UNCHECKED, backlog.key): True, **cleared})
                        backlog.done(covered)
            turns.append(backlog)
        steps("Asking the model", total, total)
        return read

    def check_all(self, backlogs: list[Backlog]) -> None:
        for backlog in backlogs:
            try:
                # A line that gives way lets in one that has not been checked.
                for _ in range(_CHECKS):
                    self._check_best(backlog)
            except ModelError as error:
                self.failures.append(str(error))
                if isinstance(error, ModelUnavailable):
                    break
            else:
                self.ledger.update({(_UNCHECKED, backlog.key): None})

    def _check_best(self, backlog: Backlog) -> None:
        lessons = lessons_of(self._records(backlog.project), self.history, self.ledger)
        instructions = self.library.for_project(backlog.project)
        request = recheck.request_for(lessons, backlog.evidence, instructions, self.model.context_chars)
        if not request.lessons or self._has_forgotten():
            return
        answer = self.model.ask(recheck.QUESTION, request.data, recheck.Checks)
        with self.ledger.writing():
            records, answers = recheck.checked(request, answer), self.ledger.all(ANSWERS)
            if not self._has_forgotten():
                self.answered = True
                save(self.ledger, LESSONS, {id: e for id, e in records.items() if e and id not in answers})
                take_back(self.ledger, (each for each in request.lessons if not records.get(each.id, each)))

    def _has_forgotten(self) -> bool:
        """A run can take an hour, and a session may be forgotten meanwhile."""
        return bool(self.ledger.forgotten() - self.history.forgotten)

    def _records(self, project: Project) -> Iterator[Record]:
        for record in load(self.ledger, LESSONS, Record).values():
            found = filter(None, (self.history.find(each.moment) for each in record.evidence))
            if record.by_model and any(each.project == project for each in found):
                yield record
