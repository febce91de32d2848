"""From remarks and instruction files to groups with causes."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from debriefd.core.text import one_line
from debriefd.reflect.causes import retrieval
from debriefd.reflect.causes.demands import read
from debriefd.reflect.causes.likeness import cluster
from debriefd.reflect.causes.shelf import Citation, Shelf
from debriefd.reflect.causes.subjects import Subject, subjects_of, title_of
from debriefd.reflect.causes.tools import name_key
from debriefd.reflect.causes.types import NO_CAUSE, Cause, Group, Remark
from debriefd.reflect.causes.verdicts import absent_cause, stated_cause

Place = tuple[Shelf, Sequence[Remark]]
"""The remarks of one project or skill, with its instructions."""


def find_groups(places: Iterable[Place]) -> list[Group]:
    """Every remark is in exactly one group."""
    subjects = [
        part
        for shelf, remarks in places
        for subject in subjects_of([*map(read, remarks)], shelf)
        for part in _by_loading(subject)
    ]
    return [*_stated([subject for subject in subjects if subject.stated]), *_unstated(subjects)]


def group_of(remarks: Iterable[Remark], subject: str, cause: Cause = NO_CAUSE) -> Group:
    ordered = tuple(sorted(remarks, key=lambda remark: remark.number))
    contexts = sorted({remark.context for remark in ordered})
    return Group(", ".join(contexts), one_line(subject, 80), ordered, cause)


def _stated(subjects: list[Subject]) -> Iterable[Group]:
    """Subjects that lead to the same line are one."""
    by_line: dict[object, list[Subject]] = {}
    for subject in subjects:
        cause = stated_cause(subject.stated, subject.remarks, subject.shelf)
        by_line.setdefault((cause.verdict, cause.file, cause.line, cause.quoted, cause.target), []).append(
            subject
        )
    for parts in by_line.values():
        whole = _joined(parts)
        first = parts[0]
        cause = stated_cause(first.stated, first.remarks, first.shelf, _rule(whole), _enforcement(whole))
        yield group_of(whole.remarks, title_of(whole), cause)


def _by_loading(subject: Subject) -> list[Subject]:
    """One session may have ignored a rule that another never saw, or that was gone by then."""
    parts: dict[bool, Subject] = {}
    present = [citation for citation in subject.stated if not citation.document.former]
    for reading in subject.readings:
        loaded = any(subject.shelf.saw(reading.remark, citation) for citation in subject.stated)
        empty = replace(subject, readings=[], stated=subject.stated if loaded else present)
        parts.setdefault(loaded, empty).readings.append(reading)
    return list(parts.values())


def _unstated(subjects: list[Subject]) -> Iterable[Group]:
    """A rule is for all projects only if several show it, and none goes against it."""
    shelves = dict.fromkeys(subject.shelf for subject in subjects)
    choices = {subject.choice for subject in subjects if subject.choice}
    orders = {(one.terms, one.forbids) for subject in subjects if (one := subject.directive)}

    def contradicted(whole: Subject) -> bool:
        if whole.choice:
            denied = any(map(whole.choice.contradicts, choices))
        else:
            denied = (order := whole.directive) is not None and (order.terms, not order.forbids) in orders
        return denied or any(_opposed(replace(whole, shelf=shelf)) for shelf in shelves)

    for parts in _across_projects([subject for subject in subjects if not subject.stated]):
        whole = _joined(parts)
        several = len({part.shelf.project for part in parts}) > 1
        one_place = len({part.shelf for part in parts}) == 1
        if whole.standing and (one_place or (several and not contradicted(whole))):
            yield _absent(whole, shared=several)
            continue
        for part in parts:
            yield _absent(part) if part.standing else group_of(part.remarks, title_of(part))


def _across_projects(subjects: list[Subject]) -> list[list[Subject]]:
    same: dict[object, list[Subject]] = {}
    worded = {}
    for subject in subjects:
        if not subject.shelf.project or _opposed(subject):
            same[subject] = [subject]
        elif choice := subject.choice:
            same.setdefault(name_key(choice.wanted) or choice.unwanted, []).append(subject)
        elif subject.expectation:
            same.setdefault(subject.expectation, []).append(subject)
        elif directive := subject.directive:
            worded[next(one for one in subject.readings if one.directive is directive)] = subject
        else:
            same[subject] = [subject]
    for at, alike in enumerate(cluster([], list(worded))):
        for reading in alike:
            # An order and its opposite have all their terms in common.
            forbids = reading.directive and reading.directive.forbids
            same.setdefault((at, forbids), []).append(worded[reading])
    return list(same.values())


def _joined(parts: Sequence[Subject]) -> Subject:
    lead = max(parts, key=lambda part: (bool(part.choice or part.expectation), len(part.readings)))
    readings = [reading for part in parts for reading in part.readings]
    shelf = lead.shelf
    if any(part.shelf is not shelf for part in parts):
        audiences = {one.number: part.shelf.audience(one) for part in parts for one in part.remarks}
        shelf = replace(shelf, audiences=audiences)
    return Subject(shelf, readings, lead.choice, lead.expectation, lead.stated)


def _absent(subject: Subject, shared: bool = False) -> Group:
    kind = "tools" if subject.choice else subject.expectation.section if subject.expectation else ""
    opposed = [] if shared else _opposed(subject)
    # A common expectation is no more the skill's than the project's, until it recurs only in the skill.
    skills = {subject.shelf.audience(remark).skill for remark in subject.remarks}
    particular = subject.recurs or not (subject.choice or subject.expectation)
    in_skill = particular and len(skills) == 1 and None not in skills
    cause = absent_cause(
        _rule(subject),
        kind,
        subject.remarks,
        subject.shelf,
        shared=shared and not in_skill,
        in_skill=in_skill,
        opposed=opposed,
    )
    if cause.rule and subject.choice and subject.choice.lacks_occasion:
        cause = replace(cause, fix=f"{cause.fix} In place of “wherever it applies”, name the jobs it is for.")
    return group_of(subject.remarks, title_of(subject), cause)


def _opposed(subject: Subject) -> list[Citation]:
    if subject.choice:
        found = retrieval.opposing_choice(subject.choice, subject.shelf)
    else:
        found = [cited for one in subject.readings for cited in retrieval.opposing(one, subject.shelf)]
        if subject.expectation:
            found += retrieval.opposing_expectation(subject.expectation, subject.shelf)
    return [cited for cited in found if not cited.document.former]


def _rule(subject: Subject) -> str:
    """The user's own words, if they make a whole rule, are more exact than the catalogue's."""
    if subject.choice:
        return subject.choice.rule
    directive = subject.directive
    if subject.expectation and not (
        directive and (directive.standing or (directive.forbids and len(directive.terms) >= 3))
    ):
        return subject.expectation.rule
    return directive.rule if directive else ""


def _enforcement(subject: Subject) -> str:
    if subject.choice and subject.choice.unwanted:
        return f"a guard that refuses `{subject.choice.unwanted[0]}` before it runs"
    return subject.expectation.enforce if subject.expectation else ""
