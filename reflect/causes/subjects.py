"""Sorting one context's remarks by subject, and looking each subject up in the instructions."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from debriefd.reflect.causes import retrieval
from debriefd.reflect.causes.demands import Demand
from debriefd.reflect.causes.directives import Directive
from debriefd.reflect.causes.expectations import Expectation
from debriefd.reflect.causes.likeness import cluster, common_terms
from debriefd.reflect.causes.shelf import Citation, Shelf
from debriefd.reflect.causes.tools import Choice, asked_for, name_key, named_in, spelling
from debriefd.reflect.causes.types import Remark


@dataclass(eq=False)
class Subject:
    shelf: Shelf
    readings: list[Demand] = field(default_factory=list)
    choice: Choice | None = None
    expectation: Expectation | None = None
    stated: list[Citation] = field(default_factory=list)
    """Where the instructions state it, best first."""

    @property
    def remarks(self) -> tuple[Remark, ...]:
        return tuple(sorted((reading.remark for reading in self.readings), key=lambda remark: remark.number))

    @property
    def recurs(self) -> bool:
        return len({reading.occasion for reading in self.readings}) > 1

    @property
    def directive(self) -> Directive | None:
        """The user's own wording of a rule that covers what the remarks have in common."""
        common = common_terms(self.readings)
        fit = [
            directive
            for reading in self.readings
            if (directive := reading.directive) and directive.rule
            if len(directive.terms & common) >= min(2, len(directive.terms))
        ]
        return max(fit, key=lambda one: (one.standing, len(one.terms & common), one.forbids), default=None)

    @property
    def standing(self) -> bool:
        """Whether the remarks show an expectation that holds beyond their task."""
        if self.choice:
            return True
        directive = self.directive
        if directive and directive.standing:
            return True
        objects = any(reading.objects for reading in self.readings)
        if self.expectation:
            return objects or self.recurs
        return bool(directive and objects and len(self.readings) > 1 and (self.recurs or directive.forbids))


def subjects_of(readings: Sequence[Demand], shelf: Shelf) -> list[Subject]:
    """Every reading is in exactly one subject. What the user has since reversed asks for nothing."""
    withdrawn = _withdrawn(readings)
    current = _current([reading for reading in readings if reading not in withdrawn], shelf)
    moot = [
        replace(each, choice=None, directive=None, expectation=None) for each in readings if each in withdrawn
    ]
    return current + [Subject(shelf, alike) for alike in cluster([], moot)]


def _withdrawn(readings: Sequence[Demand]) -> set[Demand]:
    found = set()
    choices: set[Choice] = set()
    forbidden: dict[frozenset[str], bool] = {}
    for reading in sorted(readings, key=lambda one: (one.remark.timestamp, one.remark.number), reverse=True):
        choice, order = reading.choice, reading.directive
        if choice and any(map(choice.contradicts, choices)):
            found.add(reading)
        elif choice:
            choices.add(choice)
        elif order and order.standing and forbidden.setdefault(order.terms, order.forbids) != order.forbids:
            found.add(reading)
    return found


def _current(readings: Sequence[Demand], shelf: Shelf) -> list[Subject]:
    chosen = _by_choice(readings, shelf)
    taken = {reading for subject in chosen for reading in subject.readings}
    chosen += _by_name([reading for reading in readings if reading not in taken], shelf)
    taken = {reading for subject in chosen for reading in subject.readings}
    keyed: dict[object, Subject] = {}
    loose = []
    for reading in readings:
        if reading in taken:
            continue
        if echoed := retrieval.echoing(reading, shelf):
            subject = Subject(shelf, expectation=reading.expectation, stated=echoed)
            keyed.setdefault(echoed[0], subject).readings.append(reading)
        elif reading.expectation:
            subject = Subject(shelf, expectation=reading.expectation)
            keyed.setdefault(reading.expectation, subject).readings.append(reading)
        else:
            loose.append(reading)

    # Likeness alone is weak evidence, so only a remark that finds fault can share another's cause by it.
    objecting = [one for one in loose if one.objects or (one.directive and one.directive.forbids)]
    subjects = [*chosen, *keyed.values()]
    clusters = cluster([subject.readings for subject in subjects], objecting)
    taken = set(objecting)
    clusters += cluster([], [reading for reading in loose if reading not in taken])
    subjects += [Subject(shelf) for _ in clusters[len(subjects) :]]
    for subject, members in zip(subjects, clusters, strict=True):
        subject.readings = members
        subject.stated = subject.stated or _look_up(subject)
    return subjects


def _by_choice(readings: Sequence[Demand], shelf: Shelf) -> list[Subject]:
    subjects: list[Subject] = []
    # Those that name the wanted tool go first, so that "not pip again" has a subject to join.
    for reading in sorted(readings, key=lambda one: (not one.choice, not (one.choice and one.choice.wanted))):
        choice = reading.choice
        named = named_in(reading.plain) if subjects and not reading.expectation else set()
        for subject in subjects:
            known = subject.choice
            assert known
            if choice and choice.family == known.family and not choice.contradicts(known):
                if choice.wanted in ("", known.wanted):
                    unwanted = tuple(dict.fromkeys(known.unwanted + choice.unwanted))
                    subject.choice = Choice(known.family, known.wanted, unwanted)
                    break
            elif not choice and named & {*known.unwanted} and len(reading.terms) <= 5:
                break
        else:
            if not choice:
                continue
            subject = Subject(shelf, choice=choice)
            subjects.append(subject)
        subject.readings.append(reading)
    return subjects


def _by_name(readings: Sequence[Demand], shelf: Shelf) -> list[Subject]:
    """A tool that has to be asked for in one session after another."""
    named: dict[str, dict[Demand, str]] = {}
    for reading in readings:
        directive = reading.directive
        # An order with a reach of its own makes a better rule than the bare name does.
        if not (directive and (directive.standing or directive.forbids)):
            for name in asked_for(reading.remark.quote)[:1]:
                named.setdefault(name_key(name), {})[reading] = name
    subjects = (Subject(shelf, [*typed], Choice("", spelling([*typed.values()]))) for typed in named.values())
    return [subject for subject in subjects if subject.recurs]


def _look_up(subject: Subject) -> list[Citation]:
    if subject.choice:
        return retrieval.stating_choice(subject.choice, subject.shelf)
    if subject.expectation:
        return retrieval.stating_expectation(subject.expectation, subject.readings, subject.shelf)
    return []


def title_of(subject: Subject) -> str:
    if subject.choice:
        return subject.choice.subject
    if subject.expectation and (subject.standing or subject.stated):
        return subject.expectation.subject
    if directive := subject.directive:
        return directive.rule.rstrip(".")
    counts = Counter(term for reading in subject.readings for term in reading.terms)
    typical = max(subject.readings, key=lambda one: sum(counts[term] - 1.1 for term in sorted(one.terms)))
    return typical.remark.quote
