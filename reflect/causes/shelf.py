"""The instruction files that bear on one project, and what each session was given of them."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from debriefd.core.text import digest
from debriefd.reflect.causes.passages import Document, Passage
from debriefd.reflect.causes.types import Remark


@dataclass(frozen=True)
class Citation:
    document: Document
    passage: Passage


@dataclass(frozen=True, eq=False)
class Audience:
    """An agent in one session, as a reader of instruction files."""

    name: str
    loads: frozenset[str]
    """The paths of the documents that it reads."""
    home: Document
    """Where a new rule for the project goes. It need not exist, and has no path if the folder is unknown."""
    everywhere: Document
    """Where a new rule for all projects goes."""
    imports: bool = False
    """Whether a line `@path` in `home` makes it read another file."""
    skill: Document | None = None
    """The file of the skill that was active."""
    last_lines: Mapping[str, int] = field(default_factory=dict)
    """By path, for a file that the client cuts short: the last line that it takes."""
    recorded: frozenset[str] = frozenset()
    """The statements that the transcript shows it was given."""
    superseded: frozenset[str] = frozenset()
    """Those of `loads` of which it was given no more than `recorded`, whatever they hold now."""
    unread: bool = False
    """A file that it loads could not be read, so there is no telling that a rule is absent."""
    notes: Mapping[str, str] = field(default_factory=dict)
    """By path: what to know before editing that file."""

    def saw(self, citation: Citation) -> bool:
        document, passage = citation.document, citation.passage
        if passage.statement in self.recorded:
            return True
        assumed = document.path in self.loads and document.path not in self.superseded and not document.former
        return assumed and not self.cuts(citation)

    def cuts(self, citation: Citation) -> bool:
        return citation.passage.line > self.last_lines.get(citation.document.path, math.inf)


@dataclass(frozen=True, eq=False)
class Shelf:
    documents: tuple[Document, ...]
    """The most particular first: a skill's, the project's, the user's."""
    readers: Mapping[str, Audience]
    """By agent, for a session begun at the root that recorded nothing."""
    audiences: Mapping[int, Audience] = field(default_factory=dict)
    """By the number of each of the project's remarks."""
    project: str = ""
    """Its name. Empty for a skill's remarks whose project is not known."""
    caveat: str = ""
    """Why a rule that seems absent may not be."""

    def audience(self, remark: Remark) -> Audience:
        return self.audiences.get(remark.number) or self.readers.get(remark.agent) or self._first

    @property
    def _first(self) -> Audience:
        return next(iter(self.readers.values()))

    def saw(self, remark: Remark, citation: Citation) -> bool:
        """Whether the agent had been given the passage when `remark` was made."""
        return self.audience(remark).saw(citation)

    def readers_of(self, remarks: Sequence[Remark]) -> list[Audience]:
        """The agents that `remarks` were made to, the most corrected first, each as it last was."""
        known = [remark for remark in remarks if remark.agent in self.readers]
        own = [self.audience(remark) for remark in known or remarks] or [self._first]
        latest = {audience.name: audience for audience in own}
        return [latest[name] for name, _ in Counter(audience.name for audience in own).most_common()]

    def reader_of(self, remarks: Sequence[Remark]) -> Audience:
        return self.readers_of(remarks)[0]

    @cached_property
    def digest(self) -> str:
        """Changes when a passage does."""
        return digest(" ".join(document.digest for document in self.documents))

    @cached_property
    def citations(self) -> tuple[Citation, ...]:
        return tuple(
            Citation(document, passage) for document in self.documents for passage in document.passages
        )

    @cached_property
    def rules_by_term(self) -> dict[str, list[int]]:
        """Indexes into `citations` of the passages whose orders have each term."""
        index: dict[str, list[int]] = {}
        for at, citation in enumerate(self.citations):
            for term in frozenset().union(*citation.passage.orders):
                index.setdefault(term, []).append(at)
        return index

    @cached_property
    def _counts(self) -> Counter[str]:
        return Counter(term for citation in self.citations for term in citation.passage.terms)

    def weight(self, terms: frozenset[str]) -> float:
        """A term counts 1 if one passage has it, and less the more of them do."""
        return math.fsum(1 / (1 + math.log10(max(self._counts[term], 1))) for term in terms)
