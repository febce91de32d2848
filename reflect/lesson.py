"""A lesson as it is shown and ranked: its record, with the evidence that may still be shown."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from debriefd.core.text import epoch, one_line
from debriefd.guards.engine.guard import Guard
from debriefd.guards.record import Record as GuardRecord
from debriefd.outputs.log.entries import UNKNOWN, LogEntry
from debriefd.outputs.phrasing import plural
from debriefd.reflect.digest import Digest
from debriefd.reflect.history import Evidence, History
from debriefd.reflect.records import (
    ANSWERS,
    ENTRY_ANSWERS,
    Answer,
    Cause,
    Kind,
    Place,
    Record,
    evidence_of,
    load,
)
from debriefd.store.ledger import Ledger

BEST = 5
"""How many lessons a project shows unfolded."""
_HALF_LIFE = 90 * 86400
_MOST_INFERRED, _MOST_WEAK = 20, 7
_ENOUGH = 3
"""Quiet sessions say something once the old rate would have brought this many more cases."""


class Rate(NamedTuple):
    """Whether a fix worked: how many of a project's sessions had the trouble, before it and since."""

    hit_before: int = 0
    before: int = 0
    hit_since: int = 0
    since: int = 0

    @property
    def too_early(self) -> bool:
        return not self.hit_since and (not self.since or self.since * self.hit_before < _ENOUGH * self.before)

    def __str__(self) -> str:
        if not self.since:
            return "too early to say whether it worked, as the project has had no session since"
        before = f"in {self.hit_before} of {plural(self.before, 'session')} before"
        figures = f"{before}, and in {self.hit_since} of {self.since} since"
        return f"too early to say whether it worked ({figures})" if self.too_early else figures


class Outcome(NamedTuple):
    """What is known of a change, beyond the lesson's own evidence."""

    guard: GuardRecord | None = None
    recovery: str = ""
    """Of a reminder: the calls from the error to the recovery."""
    unhooked: bool = False
    """Some agent would not ask its guard, or be told its reminder."""
    unchecked: Sequence[Evidence] = ()
    """Later corrections that may repeat it in other words, the likeliest first."""


@dataclass(eq=False)
class Lesson:
    record: Record
    evidence: list[Evidence]
    """Oldest first."""
    entries: list[LogEntry]
    """In the log's order."""
    answer: Answer | None
    history: History = field(repr=False)
    rank: int = 0
    guard: Guard | None = None
    """The one that the user has added for it."""
    offer: Guard | None = None
    """If there is none, one that is certain to fit."""
    place: Place = "project"
    places: Sequence[Place] = ()
    """Those that it could have, the proposed one first. None if there is nothing to put anywhere."""
    reminder: str = ""
    """What the agent is told of it, or would be."""
    outcome: Outcome = field(default_factory=Outcome)

    @property
    def id(self) -> str:
        return self.record.id

    @property
    def kind(self) -> Kind:
        return self.record.kind

    @property
    def cause(self) -> Cause:
        return self.record.cause.others.get(self.place, self.record.cause)

    @property
    def title(self) -> str:
        return self.record.title or one_line(self.evidence[0].text if self.evidence else self.text, 80)

    @property
    def text(self) -> str:
        return self.record.text or self.cause.rule.removeprefix("- ")

    @property
    def projects(self) -> list[str]:
        return sorted({each.project.name for each in self.evidence}) or [self.record.project]

    @property
    def project(self) -> str:
        return ", ".join(self.projects)

    @property
    def sessions(self) -> list[str]:
        """Those that are known, oldest first."""
        return list(dict.fromkeys(each.session.id for each in self.evidence if each.session.id != UNKNOWN))

    @property
    def recurrence(self) -> str:
        if len(self.sessions) > 1:
            return "across-sessions"
        return "within-session" if sum(each.session.id != UNKNOWN for each in self.evidence) > 1 else "none"

    @property
    def is_candidate(self) -> bool:
        """It is kept out of sight until a second session shows it."""
        is_unsure = self.kind == "routine" or self.record.doubt == "weak"
        return is_unsure and len(self.sessions) == 1 and not (self.answer or self.entries)

    @property
    def is_secondhand(self) -> bool:
        """It rests on tool output and reviews alone, which strangers can write."""
        return bool(self.evidence) and not any(each.message for each in self.evidence)

    @property
    def source(self) -> Digest | None:
        """The one session that its wording comes from, if there is such a one."""
        quoted = (self.history.find(each.moment) for each in self.record.quotes)
        own = [*filter(None, quoted)] or evidence_of(self.record, self.history)
        sessions = {each.session for each in own}
        return sessions.pop() if len(sessions) == 1 else None

    @property
    def example(self) -> Evidence | None:
        """The latest occurrence of its error that shows the usual way round, or any."""

        def worth(each: Evidence) -> tuple[bool, bool, bool]:
            error = each.error
            assert error
            return (
                bool(error.remedy) and f"`{error.remedy[0]}" in self.text,
                bool(error.worked),
                bool(error.failed),
            )

        return max((each for each in reversed(self.evidence) if each.error), key=worth, default=None)

    @cached_property
    def open(self) -> list[LogEntry]:
        """Entries that were reported as having no cause are open again once a model finds one."""
        unasked = self.record.by_model and not self.answer
        return [entry for entry in self.entries if entry.open or unasked]

    @cached_property
    def awaits_answer(self) -> bool:
        is_fresh = not self.answer and not self.entries
        is_back = any(not each.entry or each.entry not in self.entries for each in self._since(self.fixed))
        is_quiet = self.cause.verdict == "none" or self.said == "declined"
        return not is_quiet and bool(self.open or is_fresh or is_back)

    @property
    def said(self) -> str:
        return self.answer.answer if self.answer else ""

    @property
    def verdict(self) -> str:
        return self.cause.verdict if self.open or self.awaits_answer else "tracked"

    @property
    def fixed(self) -> str:
        """When the user said that it was."""
        return self.answer.at if self.answer and self.answer.answer == "fixed" else ""

    @property
    def changed(self) -> str:
        """When it was said to be fixed, or else when its rule was added."""
        return self.fixed or self.cause.added

    @property
    def stories(self) -> str:
        stories = [*(entry.story for entry in self.entries), self.answer.story if self.answer else ""]
        return ", ".join(dict.fromkeys(filter(None, stories)))

    def _since(self, time: str) -> list[Evidence]:
        # To ask for a routine is how its skill is used, and no failure of it.
        is_asked_for = self.kind == "routine" and self.record.cause.place == "skill"
        later = (each for each in self.evidence if time and epoch(each.time) > epoch(time))
        return [each for each in later if each.entry or not is_asked_for]

    @cached_property
    def came_back(self) -> int:
        """How often it has recurred since the change."""
        return len(self._since(self.changed))

    @cached_property
    def mended(self) -> bool:
        """Its rule has been added, and it has not recurred since."""
        return bool(self.cause.added) and not self._since(self.cause.added)

    @property
    def rate(self) -> Rate:
        return self.rate_around(self.changed)

    def rate_around(self, fix: str) -> Rate:
        def split(items: Iterable[tuple[str, str]]) -> tuple[set[str], set[str]]:
            timed = [(session, epoch(time) > epoch(fix)) for session, time in items]
            return {each for each, late in timed if not late}, {each for each, late in timed if late}

        projects = {each.project for each in self.evidence}
        before, since = split(start for project in projects for start in self.history.starts.get(project, ()))
        hit_before, hit_since = split((each.occasion, each.time) for each in self.evidence)
        return Rate(len(hit_before), len(before | hit_before), len(hit_since), len(since | hit_since))

    def saving(self, now: float) -> float:
        """What it would spare: sessions, the user's messages and wasted calls. The recent count more."""
        total, seen = 0.0, set()
        for each in reversed(self.evidence):
            cost = 3 if each.entry else 1 if each.message else 0.5
            # An error comes back for certain, also in the sessions where nobody remarks on it.
            cost = 3 + min(each.error.calls, 5) / 5 if each.error else cost
            # A second sighting in one session is often the same trouble, still going on.
            cost = cost / 2 if each.occasion in seen else cost + 2
            # To ask for what a rule orders does not show that it was broken.
            cost /= 3 if self.kind == "ignored" and each.message and not each.entry else 1
            total += cost * 0.5 ** (max(0, now - epoch(each.time)) / _HALF_LIFE)
            seen.add(each.occasion)
        total *= self.record.weight * (2 if self.record.ordered else 1)
        # No number of single requests is as sure as a rule that was stated, or an error that keeps coming.
        total = total / (1 + total / _MOST_INFERRED) if self.record.inferred else total
        return min(total, _MOST_WEAK) if self.record.doubt == "weak" else total


def lessons_of(
    records: Iterable[Record], history: History, ledger: Ledger, *, candidates: bool = False
) -> list[Lesson]:
    """Those that may be shown, in order of rank."""
    answers, notes = load(ledger, ANSWERS, Answer), load(ledger, ENTRY_ANSWERS, Answer)
    places = {key: place for place, key in enumerate(history.entries)}
    lessons, by_id = [], {each.id: each for each in records}
    for record in by_id.values():
        parts = [record, *(by_id[id] for id in record.same if id in by_id and evidence_of(record, history))]
        evidence = sorted((one for each in parts for one in evidence_of(each, history)), key=lambda e: e.time)
        held = (key for each in parts for key in each.entries)
        keys = sorted(filter(history.by_entry.__contains__, held), key=places.__getitem__)
        entries = [history.entries[key] for key in keys]
        answer = _answer_to(entries, notes, answers.get(record.id))
        is_kept = answer and record.title and not history.excludes(record.root)
        if is_kept or (evidence and all(history.find(each.moment) for each in record.quotes)):
            lessons.append(Lesson(record, evidence, entries, answer, history))
    joined = {id for each in lessons if each.evidence for id in each.record.same}
    lessons = [each for each in lessons if each.id not in joined and (candidates or not each.is_candidate)]
    now = max((epoch(each.evidence[-1].time) for each in lessons if each.evidence), default=0)
    savings, sure = {each: each.saving(now) for each in lessons}, dict[str, list[float]]()
    for each in sorted(lessons, key=savings.__getitem__, reverse=True):
        if each.awaits_answer and each.record.text and not (each.record.doubt or each.mended):
            sure.setdefault(each.record.project, []).append(savings[each])

    def standing(each: Lesson) -> tuple[object, ...]:
        is_advice = bool(each.text or each.cause.quoted)
        urgency = (
            (not each.mended, bool(each.came_back), is_advice) if each.awaits_answer else (bool(each.open),)
        )
        # A line that is in doubt follows the best few of its project that are not.
        ahead = sure.get(each.record.project, [])[:BEST] if each.record.doubt else []
        saving = min([savings[each], *ahead]), not each.record.doubt, savings[each]
        return each.awaits_answer, urgency, saving, each.id

    lessons.sort(key=standing, reverse=True)
    for rank, lesson in enumerate(lessons, 1):
        lesson.rank = rank
    return lessons


def _answer_to(entries: Sequence[LogEntry], notes: Mapping[str, Answer], own: Answer | None) -> Answer | None:
    """The log has the last word: an answer is taken back by opening its entries there."""
    given = [notes[entry.key] for entry in entries if entry.key in notes and not entry.open]
    if not given and any(entry.key in notes for entry in entries):
        return None
    # Another program may have written an answer into the log.
    written = [
        Answer("story" if entry.story else "declined", entry.declined or entry.reported_at)
        for entry in entries
        if entry.story or entry.declined
    ]
    return max([*filter(None, [own]), *given] or written, key=lambda each: each.at, default=None)
