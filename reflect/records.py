"""What the ledger keeps of a lesson, and of the user's answer to it. A record only refers to its evidence."""

from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import chain, count
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct

from debriefd.core.text import digest
from debriefd.reflect.history import Evidence, History
from debriefd.store.ledger import Ledger

T = TypeVar("T")
Kind = Literal["correction", "preference", "gotcha", "error", "routine", "ignored"]
LABELS: dict[Kind, str] = {
    "correction": "Rule missing",
    "preference": "Preference",
    "gotcha": "Gotcha",
    "error": "Recurring error",
    "routine": "Routine",
    "ignored": "Rule ignored",
}
Place = Literal["project", "paths", "local", "user", "skill", "reminder", "guard"]

LESSONS, ANSWERS = "lesson", "lesson-answer"
"""The ledger's kinds for a `Record` and its `Answer`, by id. Only the user changes an answer."""
ENTRY_ANSWERS = "triage"
"""By log entry's key: an `Answer`, which counts only while the log shows that entry as reported."""
PLANS = "lesson-plan"
"""By id: a `Plan`."""


class Reference(Struct, array_like=True, frozen=True):
    agent: str
    session: str
    moment: str


class Cause(Struct, frozen=True, omit_defaults=True):
    """How a lesson stands to the instruction files."""

    verdict: Literal["ignored", "unloaded", "absent", "none"] = "none"
    file: str = ""
    """An absolute path. For `absent`, the file may not exist yet."""
    section: str = ""
    """The heading above the rule, or to put it under, without its `#`."""
    line: int | None = None
    """From 1. Only a rule that is stated has one."""
    quoted: str = ""
    """The stated rule as the file has it, masked. For `absent`, a line that the new one replaces."""
    fix: str = ""
    """What to do, in plain text that stands by itself."""
    rule: str = ""
    """Markdown to paste: the rule to add or, where one is stated, what to put in its place, if anything."""
    added: str = ""
    """When the stated rule was added (ISO, UTC), if that was after some of the evidence."""
    target: str = ""
    """The file to edit, where that is not `file`."""
    stays: bool = False
    """The stated rule says more than `rule`, which therefore goes beside it."""
    place: Place = "project"
    others: "dict[Place, Cause]" = {}
    """The same for each other file that could take the rule."""
    head: str = ""
    """What goes above the rule in a file that is made for it alone."""
    existed: bool = False
    """The file to edit has been there, so if it is missing, someone deleted it."""
    lacking: str = ""
    """When the file last lacked the rule, if `added` is only the latest that it can have come."""

    @property
    def file_to_edit(self) -> str:
        return self.target or ("" if self.verdict == "unloaded" else self.file)


class Record(Struct, omit_defaults=True):
    """Kept for years, so a new field needs a default."""

    id: str
    kind: Kind
    project: str
    root: str
    evidence: list[Reference]
    title: str = ""
    text: str = ""
    """The line to paste."""
    by_model: bool = False
    errors: list[str] = []
    """A digest of the normalised line of each error that it is about. A later occurrence is evidence too."""
    unrelated: list[str] = []
    """The marks of occurrences of those that had another cause."""
    stated: str = ""
    """The name of the passage that says it already. `replaces` is that of one that says otherwise."""
    replaces: str = ""
    section: str = ""
    personal: bool = False
    """It concerns one person's taste or machine, and no teammate."""
    weight: float = 1
    """Above 1 if a model thinks more of it than of most, which counts towards its rank."""
    ordered: bool = False
    """The user laid it down for good, so it holds in the sessions where they did not say it too."""
    inferred: bool = False
    """The user asked for it case by case, and never made it a rule."""
    checked: int = 0
    """How many sessions it had when a model last held its line against its evidence."""
    doubt: Literal["", "unsure", "weak"] = ""
    """That check could not settle its scope, or found it nothing that a maintainer would write down."""
    entries: list[str] = []
    """From here on, as of the latest reflection. The keys of its log entries, which no other lesson has."""
    cause: Cause = Cause()
    content: str = ""
    """A digest of the file to edit, as it was when the lesson first named it."""
    same: list[str] = []
    """The ids of other projects' lessons that say the same, and are shown as part of this one."""

    @property
    def quotes(self) -> list[Reference]:
        """The message whose very words it has, if there is one."""
        return self.evidence[:1] if self.text and not (self.by_model or self.errors) else []


class Answer(Struct, omit_defaults=True):
    answer: Literal["story", "declined", "fixed", "wrong", "reminded", "removed"]
    """`removed` is for an entry that was taken out of its lesson."""
    at: str
    story: str = ""
    finding: str = ""
    """The id of the lesson."""
    patch: str = ""
    """The diff that was on offer."""


class Plan(Struct, omit_defaults=True):
    """What the user has done about a lesson, short of answering it."""

    place: Place | None = None
    at: str = ""
    """When they chose that place."""
    patched: str = ""
    """When its patch was last piped to a program."""


def load(ledger: Ledger, kind: str, of: type[T]) -> dict[str, T]:
    return {key: msgspec.convert(value, of) for key, value in ledger.all(kind).items()}


def save(ledger: Ledger, kind: str, values: Mapping[str, Struct | None]) -> None:
    """None removes one."""
    ledger.update({(kind, key): msgspec.to_builtins(value) for key, value in values.items()})


def references(evidence: Iterable[Evidence]) -> list[Reference]:
    return list(
        dict.fromkeys(Reference(each.session.agent, each.session.id, each.moment) for each in evidence)
    )


def evidence_of(record: Record, history: History) -> list[Evidence]:
    """Oldest first."""
    found = dict.fromkeys(filter(None, (history.find(each.moment) for each in record.evidence)))
    return sorted(found, key=lambda each: each.time)


def forerunner(
    evidence: Sequence[Evidence], is_error: bool, among: Iterable[Record], history: History
) -> Record | None:
    """The earlier lesson that shares most evidence with a new one. One with a cause comes first."""
    own = set(evidence)

    def likeness(record: Record) -> tuple[bool, bool, int]:
        shared = sum(history.find(each.moment) in own for each in record.evidence)
        return bool(shared) and (record.kind == "error") == is_error, record.cause.verdict != "none", shared

    best = max(among, key=likeness, default=None)
    return best if best and likeness(best)[0] else None


def free_id(evidence: Sequence[Evidence], is_error: bool, taken: Container[str], seed: str = "") -> str:
    """For a new lesson: the start of its first entry's key, if it has one, as earlier releases named it."""
    keys = [each.entry.key for each in evidence if each.entry and not is_error]
    others = (digest(f"{evidence[0].moment} {number}") for number in count())
    return next(key[:8] for key in chain(filter(None, [seed]), keys, others) if key[:8] not in taken)
