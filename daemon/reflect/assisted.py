"""Grouping and causes by the optional model. Nothing that it says is used unchecked."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from debriefd.daemon.llm.base import Model, ModelError, ModelUnavailable, Schema
from debriefd.processors.causes.groups import Place
from debriefd.processors.causes.judged import Judged
from debriefd.processors.causes.plain_text import LONGEST, plain, terms
from debriefd.processors.causes.shelf import Citation, Shelf
from debriefd.processors.causes.types import Remark
from debriefd.processors.causes.verdicts import SECTIONS
from debriefd.sources.secrets import mask
from debriefd.sources.text import epoch, one_line

REQUESTS = 12
"""In one run. The most recently corrected contexts get them."""
BATCH = 120
"""Remarks in one request. The answer has to list them all."""

INSTRUCTIONS = """\
`remarks` are things that a person said to a coding agent, logged as likely corrections. `instructions` \
are passages of the files that tell the agent how to work. Put each remark in exactly one group of remarks \
about the same expectation, name the subject in a few words, and give the group a verdict:

- not-a-correction: the remarks do not show that the agent did anything wrong or unwanted.
- one-off: they concern one task only, such as a design choice, a bug or a fact. This is the usual verdict.
- stated: a passage already states the expectation, so that following it would have made the remarks \
needless. Sharing a topic is not enough. Give its id as `passage`, and copy its words into `quote`.
- missing: they show an expectation that would hold in later, unrelated tasks, and no passage states it.

For missing, `rule` is one or two imperative sentences, specific and ready to paste into the instructions. \
It asks only for what the person asked for. For stated, `rule` is a firmer wording, or empty. `kind` is what \
the rule is about. A wrong cause is worse than a missed one: in doubt, say one-off."""

_GROUP = {
    "subject": {"type": "string"},
    "remarks": {"type": "array", "items": {"type": "integer"}},
    "verdict": {"type": "string", "enum": ["not-a-correction", "one-off", "stated", "missing"]},
    "passage": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
    "quote": {"type": "string"},
    "rule": {"type": "string"},
    "kind": {"type": "string", "enum": [kind or "other" for kind in SECTIONS]},
}
SCHEMA: Schema = {
    "type": "object",
    "properties": {
        "groups": {"type": "array", "items": {"type": "object", "properties": _GROUP, "required": [*_GROUP]}}
    },
    "required": ["groups"],
}


@dataclass
class Opinion:
    judged: list[Judged] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def consult(model: Model, places: Sequence[Place]) -> Opinion:
    """What the model makes of `places`. Remarks that it gives no sound answer for are left out."""
    opinion = Opinion()
    batches = [
        (shelf, batch) for shelf, remarks in places for batch in _batches(remarks, model.context_chars)
    ]
    batches.sort(
        key=lambda one: max((epoch(remark.timestamp), remark.number) for remark in one[1]), reverse=True
    )
    unsound = 0
    for shelf, batch in batches[:REQUESTS]:
        remarks = _remarks_data(batch)
        passages = _passages(shelf, batch, model.context_chars - _size(remarks) - 50)
        try:
            answer = model.ask(INSTRUCTIONS, {"remarks": remarks, "instructions": passages}, SCHEMA)
        except ModelError as error:
            warning = f"The model failed, so word matching was used in its place: {error}"
            if warning not in opinion.warnings:
                opinion.warnings.append(warning)
            if isinstance(error, ModelUnavailable):
                break
            continue
        free = dict(enumerate(batch))
        shown = {passage["id"]: shelf.citations[passage["id"]] for passage in passages}
        for group in answer["groups"]:
            if judged := _checked(group, free, shown, shelf):
                opinion.judged.append(judged)
            else:
                unsound += 1
    if unsound:
        opinion.warnings.append(
            f"{unsound} of the model's findings did not match the log or the instruction files, "
            "so word matching was used in their place."
        )
    return opinion


def _checked(
    group: dict[str, Any], free: dict[int, Remark], shown: dict[int, Citation], shelf: Shelf
) -> Judged | None:
    """`group` if it holds up, in which case its remarks are taken out of `free`."""
    ids = sorted(set(group["remarks"]))
    if not ids or not all(id in free for id in ids):
        return None
    remarks = tuple(free[id] for id in ids)
    verdict = group["verdict"]
    subject = one_line(mask(group["subject"]), 80) or remarks[0].quote
    rule = one_line(mask(group["rule"]), 2000).removeprefix("- ")
    sound = _grounded(rule, remarks)
    judged = Judged(
        shelf, remarks, "Not a correction, says the model" if verdict == "not-a-correction" else subject
    )
    if verdict == "stated":
        cited, quote = shown.get(group["passage"]), plain(group["quote"]).strip(" .?")
        if not cited or not terms(quote) or quote not in plain(cited.passage.text):
            return None
        judged = Judged(shelf, remarks, subject, cited, rule if sound else "")
    elif verdict == "missing":
        if not sound:
            return None
        judged = Judged(shelf, remarks, subject, None, rule, group["kind"].replace("other", ""))
    for id in ids:
        del free[id]
    return judged


def _grounded(rule: str, remarks: Sequence[Remark]) -> bool:
    """A rule gets pasted into instructions, so it may add no link or import that the user did not give."""
    said = " ".join(remark.quote for remark in remarks)
    links = [word.strip("`.,;()<>") for word in rule.split() if "://" in word or word.startswith("@")]
    return 0 < len(rule) <= 400 and all(link in said for link in links)


def _batches(remarks: Sequence[Remark], room: int) -> Iterator[list[Remark]]:
    """Newest first, each taking at most half of `room`."""
    batch: list[Remark] = []
    size = 0
    for remark in reversed(remarks):
        cost = _size(_remarks_data([remark])) + 4
        if batch and (len(batch) == BATCH or size + cost > room // 2):
            yield batch[::-1]
            batch, size = [], 0
        batch.append(remark)
        size += cost
    if batch:
        yield batch[::-1]


def _remarks_data(remarks: Sequence[Remark]) -> list[dict[str, Any]]:
    sessions = list(dict.fromkeys(remark.session for remark in remarks))
    return [
        {"id": id, "session": sessions.index(remark.session), "text": one_line(remark.quote, 400)}
        for id, remark in enumerate(remarks)
    ]


def _passages(shelf: Shelf, remarks: Sequence[Remark], room: int) -> list[dict[str, Any]]:
    """As many as fit in `room`, in their order. Orders, and what shares the remarks' terms, get in first."""
    said = frozenset().union(*(terms(remark.quote) for remark in remarks))

    def relevance(id: int) -> tuple[bool, float]:
        passage = shelf.citations[id].passage
        return bool(passage.orders), shelf.weight(said & passage.terms)

    kept = {}
    for id in sorted(range(len(shelf.citations)), key=relevance, reverse=True):
        passage = shelf.citations[id].passage
        data = {"id": id, "under": passage.lead[:80], "text": passage.text[:LONGEST]}
        if (cost := _size(data) + 1) <= room:
            kept[id] = data
            room -= cost
    return [kept[id] for id in sorted(kept)]


def _size(data: object) -> int:
    return len(json.dumps(data, ensure_ascii=False, separators=(",", ":")))
