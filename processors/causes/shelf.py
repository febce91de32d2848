"""The instruction files that bear on one context, and who reads them."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from debriefd.processors.causes.passages import Document, Passage
from debriefd.processors.causes.types import Remark


@dataclass(frozen=True)
class Audience:
    """An agent, as a reader of instruction files."""

    name: str
    loads: frozenset[str]
    """The paths of the documents that it reads."""
    home: Document
    """Where a new rule for this context goes. It need not exist."""
    everywhere: Document
    """Where a new rule for all projects goes."""
    imports: bool = False
    """Whether a line `@path` in `home` makes it read another file."""


@dataclass(frozen=True)
class Citation:
    document: Document
    passage: Passage


@dataclass(frozen=True, eq=False)
class Shelf:
    documents: tuple[Document, ...]
    """The most particular first: a skill's, the project's, the user's."""
    readers: Mapping[str, Audience]
    """By agent. The first stands in for an agent that is not known."""
    notes: Mapping[str, str]
    """By path: what to know before editing that file."""
    skill: bool = False
    """Whether the context is a skill, and so no project."""
    caveat: str = ""
    """Why a rule that seems absent may not be."""

    def readers_of(self, remarks: Sequence[Remark]) -> list[Audience]:
        """The agents that `remarks` were made to, the most corrected first."""
        agents = Counter(remark.agent for remark in remarks if remark.agent in self.readers)
        return [self.readers[agent] for agent, _ in agents.most_common()] or [*self.readers.values()][:1]

    def reader_of(self, remarks: Sequence[Remark]) -> Audience:
        return self.readers_of(remarks)[0]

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
