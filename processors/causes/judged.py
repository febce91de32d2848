"""Groups from judgements that were made elsewhere, a batch of remarks at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from debriefd.processors.causes.demands import read
from debriefd.processors.causes.groups import group_of
from debriefd.processors.causes.likeness import cluster
from debriefd.processors.causes.shelf import Citation, Shelf
from debriefd.processors.causes.types import Group, Remark
from debriefd.processors.causes.verdicts import absent_cause, stated_cause


@dataclass(frozen=True, eq=False)
class Judged:
    """A citation means that the rule is stated, a rule alone that it is missing, and neither no cause."""

    shelf: Shelf
    remarks: tuple[Remark, ...]
    subject: str
    cited: Citation | None = None
    rule: str = ""
    kind: str = ""


def groups_of(judgements: Sequence[Judged]) -> Iterator[Group]:
    """Judgements that cite one line, or ask for much the same rule, become one group."""
    stated: dict[object, list[Judged]] = {}
    missing: dict[Shelf | None, list[Judged]] = {}
    for judged in judgements:
        skill = None if judged.shelf.project else judged.shelf
        if judged.cited:
            loaded = judged.shelf.saw(judged.remarks[0], judged.cited)
            stated.setdefault((skill, judged.cited, loaded), []).append(judged)
        elif judged.rule:
            missing.setdefault(skill, []).append(judged)
        else:
            yield group_of(judged.remarks, judged.subject)

    for first, *rest in stated.values():
        assert first.cited
        # The same words may also stand in a file that the agent did read.
        copies = [one for one in first.shelf.citations if one.passage.plain == first.cited.passage.plain]
        cause = stated_cause([first.cited, *copies], first.remarks, first.shelf, first.rule)
        yield group_of(_remarks([first, *rest]), first.subject, cause)

    for candidates in missing.values():
        for parts in _alike(candidates):
            first, remarks = parts[0], _remarks(parts)
            shared = len({remark.context for remark in remarks}) > 1
            cause = absent_cause(first.rule, first.kind, remarks, first.shelf, shared=shared)
            yield group_of(remarks, first.subject, cause)


def _alike(judgements: list[Judged]) -> Iterator[list[Judged]]:
    worded = {read(replace(judged.remarks[0], quote=judged.rule)): judged for judged in judgements}
    for readings in cluster([], list(worded), least=0.6):
        # "Use uv, never pip" and "Use pip, never uv" have all their words in common.
        by_choice: dict[str, list[Judged]] = {}
        for reading in readings:
            by_choice.setdefault(reading.choice.wanted if reading.choice else "", []).append(worded[reading])
        yield from by_choice.values()


def _remarks(parts: Sequence[Judged]) -> list[Remark]:
    return [remark for part in parts for remark in part.remarks]
