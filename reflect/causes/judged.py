"""Groups and causes from what a model said of each remark. Files and lines come from the shelf alone."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from debriefd.reflect.causes.groups import Place, group_of
from debriefd.reflect.causes.shelf import Citation, Shelf
from debriefd.reflect.causes.types import NO_CAUSE, Cause, Group, Remark
from debriefd.reflect.causes.verdicts import absent_cause, stated_cause


@dataclass(frozen=True)
class Ruling:
    """A statement means that the rule is stated, a rule alone that it is missing, and neither no cause."""

    subject: str
    rule: str = ""
    kind: str = ""
    in_skill: bool = False
    """The rule is about the procedure of the skill that was active."""
    shared: bool = False
    """Several projects show that the rule is missing, and none contradicts it."""
    statement: str = ""
    """Of the passage that was cited."""
    added: str = ""
    """When that passage was added, if the rule had been found missing before."""


class _Ruled(NamedTuple):
    remark: Remark
    ruling: Ruling
    shelf: Shelf
    cited: list[Citation]


def groups_of(places: Sequence[Place], rulings: Mapping[int, Ruling]) -> Iterator[Group]:
    """`rulings` are by remark's number. A remark with none, or whose passage is gone, is left out."""
    alike: dict[object, list[_Ruled]] = {}
    for shelf, remarks in places:
        stating: dict[str, list[Citation]] = {}
        for citation in shelf.citations:
            stating.setdefault(citation.passage.statement, []).append(citation)
        for remark in remarks:
            if (ruling := rulings.get(remark.number)) and (
                not ruling.statement or ruling.statement in stating
            ):
                ruled = _Ruled(remark, ruling, shelf, stating[ruling.statement] if ruling.statement else [])
                alike.setdefault(_finding_of(ruled), []).append(ruled)
    for members in alike.values():
        first = min(members, key=lambda one: one.remark.number)
        subject = first.ruling.subject or first.remark.quote
        yield replace(group_of((one.remark for one in members), subject, _cause(members)), judged=True)


def _finding_of(ruled: _Ruled) -> object:
    """Equal for remarks that one edit answers."""
    remark, ruling, shelf, cited = ruled
    if cited:
        # A session from before the line was added belongs with those that have since ignored it.
        reader = shelf.audience(remark)
        read = [one for one in cited if one.document.path in reader.loads and not reader.cuts(one)]
        return ruling.statement, (read or cited)[0].document.path, None if read else reader.home.path
    if not ruling.rule:
        return remark.number
    if ruling.in_skill:
        return ruling.rule, remark.context, (shelf.audience(remark).skill or shelf.audience(remark).home).path
    return ruling.rule, None if ruling.shared else shelf


def _cause(members: list[_Ruled]) -> Cause:
    ignoring = [one for one in members if any(one.shelf.saw(one.remark, each) for each in one.cited)]
    _, ruling, shelf, cited = (ignoring or members)[0]
    remarks = [one.remark for one in ignoring or members if one.shelf is shelf]
    if cited:
        added = max(one.ruling.added for one in members)
        return replace(stated_cause(cited, remarks, shelf, ruling.rule), added=added)
    if not ruling.rule:
        return NO_CAUSE
    shared = ruling.shared and not ruling.in_skill
    if shared:
        # Each agent has a global file of its own, so the other projects' sessions count too.
        remarks = [one.remark for one in members]
        shelf = replace(
            shelf, audiences={one.remark.number: one.shelf.audience(one.remark) for one in members}
        )
    return absent_cause(ruling.rule, ruling.kind, remarks, shelf, shared=shared, in_skill=ruling.in_skill)
