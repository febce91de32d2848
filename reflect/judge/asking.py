"""Puts one question about many cases, a batch at a time, and keeps each answer as it comes."""

import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from debriefd.core.text import digest
from debriefd.llm.base import Model, ModelError, ModelUnavailable, Schema, ServerFault
from debriefd.reflect.judge.cases import Case
from debriefd.reflect.judge.gather import Steps
from debriefd.store.verdicts import Answer, Verdicts

Batch = list[Case]
Reader = Callable[[dict[str, Any]], dict[str, Answer]]
"""From the model's answer to the part of it that holds up, by moment."""

_PATIENCE = 3
"""Answers in a row with nothing sound in them, after which a run stops asking."""
_STRIKES = 3
_REST = 7 * 86400
"""Seconds for which a case is left alone once it has had that many unsound answers."""


@dataclass(frozen=True)
class Question:
    name: str
    doing: str
    """For a progress bar."""
    instructions: str
    schema: Schema
    most: int
    """Cases in one request."""

    @cached_property
    def version(self) -> str:
        return digest(self.instructions + json.dumps(self.schema))

    def judge(self, model: str) -> str:
        """Names who answers, and to which wording."""
        return f"{model} {self.version}"


def size_of(data: object) -> int:
    return len(json.dumps(data, ensure_ascii=False, separators=(",", ":")))


def split(cases: Iterable[Case], most: int, room: int, cost: Callable[[Case], int]) -> Iterator[Batch]:
    """Batches that fit, cut from the newest session back, with each session's cases in their order."""
    cases = list(cases)
    last = {case.origin.id: at for at, case in enumerate(cases)}
    batch: Batch = []
    used = 0
    for case in sorted(cases, key=lambda case: last[case.origin.id])[::-1]:
        needed = cost(case)
        if batch and (len(batch) == most or used + needed > room):
            yield batch[::-1]
            batch, used = [], 0
        batch.append(case)
        used += needed
    if batch:
        yield batch[::-1]


def _in_turn(batches: list[Batch]) -> Iterator[Batch]:
    """Newest first, but one request in four goes to the oldest, so that nothing waits for ever."""
    waiting = deque(sorted(batches, key=lambda batch: max((c.episode.time, c.moment) for c in batch)))
    for turn in range(len(waiting)):
        yield waiting.popleft() if turn % 4 == 1 else waiting.pop()


class Asker:
    def __init__(self, model: Model, name: str, kept: Verdicts, now: float, steps: Steps) -> None:
        self.model, self.name, self.kept = model, name, kept
        self.answered = 0
        """Cases, in this run."""
        self.unsound = 0
        self.failures: list[str] = []
        self.stopped = False
        self._now, self._steps = now, steps
        self._fruitless = 0
        self._tried: set[tuple[str, str]] = set()

    def answers(self, question: Question) -> dict[str, Answer]:
        """By moment. Where this model has not answered this wording, another's answer stands in."""
        return self.kept.answers(question.name, question.judge(self.name))

    def is_current(self, question: Question, answer: Answer | None) -> bool:
        return answer is not None and answer["judge"] == question.judge(self.name)

    def ask(
        self,
        question: Question,
        cases: list[Case],
        batches: Callable[[list[Case]], Iterable[Batch]],
        request: Callable[[Batch], tuple[object, Reader]],
        limit: int | None = None,
    ) -> int:
        """Ask about the cases that this run has not tried, in at most `limit` requests. Gives their number.

        A batch that fails may hold one case that the model cannot take. So it is halved until that
        one is found, which from then on is asked about alone, and last.
        """
        judge, trouble = question.judge(self.name), f"{question.name} trouble"
        troubles = {m: t for m, t in self.kept.answers(trouble, judge).items() if t["judge"] == judge}
        due = [
            case
            for case in cases
            if (question.name, case.moment) not in self._tried and not self._rests(troubles.get(case.moment))
        ]
        alone = {case.moment: [case] for case in due if troubles.get(case.moment, {}).get("alone")}
        queue = deque(_in_turn(list(batches([case for case in due if case.moment not in alone]))))
        queue.extend(alone.values())
        sent = done = 0
        while queue and not self.stopped and sent != limit:
            self._steps(question.doing, done, len(due))
            # A run can take an hour, and a session may be forgotten meanwhile.
            if not (batch := [case for case in queue.popleft() if self.kept.holds(case.moment)]):
                continue
            data, read = request(batch)
            sent += 1
            try:
                answers = read(self.model.ask(question.instructions, data, question.schema))
            except ModelError as error:
                self.failures.append(str(error))
                self.stopped = isinstance(error, ModelUnavailable)
                if not isinstance(error, ModelUnavailable | ServerFault):
                    if half := len(batch) // 2:
                        queue.extendleft([batch[:half], batch[half:]])
                        continue
                    self.kept.put(trouble, judge, {batch[0].moment: {"alone": True}})
            else:
                self.kept.put(question.name, judge, answers)
                missed = [case.moment for case in batch if case.moment not in answers]
                self.kept.put(trouble, judge, {each: self._struck(troubles.get(each)) for each in missed})
                self._count(len(answers), len(missed))
            self._tried.update((question.name, case.moment) for case in batch)
            done += len(batch)
        if sent:
            self._steps(question.doing, len(due), len(due))
        return sent

    def _count(self, sound: int, unsound: int) -> None:
        self.answered += sound
        self.unsound += unsound
        self._fruitless = 0 if sound else self._fruitless + 1
        self.stopped = self._fruitless >= _PATIENCE

    def _struck(self, trouble: Answer | None) -> Answer:
        return {"strikes": (trouble or {}).get("strikes", 0) + 1, "at": self._now}

    def _rests(self, trouble: Answer | None) -> bool:
        return bool(
            trouble and trouble.get("strikes", 0) >= _STRIKES and abs(self._now - trouble["at"]) < _REST
        )


def by_id(batch: Batch, rows: list[dict[str, Any]]) -> Iterator[tuple[Case, dict[str, Any]]]:
    """The case that each row is about. A row with an id that was not asked about, or twice, is left out."""
    ids = [row["id"] for row in rows]
    for row in rows:
        if 1 <= row["id"] <= len(batch) and ids.count(row["id"]) == 1:
            yield batch[row["id"] - 1], row
