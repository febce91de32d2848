"""Which passages of the instructions a request shows, and which bear on a verdict."""

import os
from collections import Counter
from itertools import groupby
from typing import Any

from debriefd.core.text import digest
from debriefd.reflect.causes.plain_text import terms
from debriefd.reflect.causes.shelf import Citation, Shelf
from debriefd.reflect.judge.asking import size_of

_LONGEST = 1200
_LEAD = 120


class Passages:
    """A shelf's passages, each wording once."""

    def __init__(self, shelf: Shelf) -> None:
        self.shelf = shelf
        self.is_whole = not shelf.caveat and not any(each.unread for each in shelf.audiences.values())
        """If not, a file or the project's folder could not be read, which is no change to it."""
        self.by_name: dict[str, Citation] = {}
        self._by_term: dict[str, list[str]] = {}
        for citation in shelf.citations:
            if (name := name_of(citation)) not in self.by_name:
                self.by_name[name] = citation
                for term in citation.passage.terms:
                    self._by_term.setdefault(term, []).append(name)

    def sharing(self, about: frozenset[str], least: int) -> list[str]:
        """The names of the passages that have this many of the terms `about`."""
        counts = Counter(name for term in about for name in self._by_term.get(term, ()))
        return sorted(name for name, count in counts.items() if count >= least)

    def wording(self, rule: str) -> Citation | None:
        """The passage that is `rule`, word for word."""
        names = self.sharing(about := terms(rule), len(about))
        return next((self.by_name[name] for name in names if self.by_name[name].passage.text == rule), None)

    def chosen(self, about: frozenset[str], room: int) -> list[Citation]:
        """As many as fit in `room`, in their order. What has terms of `about` gets in first."""
        citations = list(self.by_name.values())
        if size_of(listing(citations)) <= room:
            return citations

        def relevance(at: int) -> tuple[bool, bool, float]:
            passage = citations[at].passage
            weight = self.shelf.weight(about & passage.terms)
            return weight > 0, bool(passage.orders), weight

        kept = []
        for at in sorted(range(len(citations)), key=relevance, reverse=True):
            if (cost := size_of(listing([citations[at]])) + 4) <= room:
                kept.append(at)
                room -= cost
        return [citations[at] for at in sorted(kept)]


def name_of(citation: Citation) -> str:
    """Stands for a passage's words, wherever in whichever file they are."""
    return digest(citation.passage.statement)[:8]


def listing(citations: list[Citation]) -> list[dict[str, Any]]:
    """Numbered from 1. A file is named without its folders, which are no business of the model's."""
    numbered = enumerate(citations, 1)
    places = groupby(numbered, lambda pair: (pair[1].document.path, pair[1].passage.lead))
    return [
        {
            "file": os.path.basename(path),
            "under": lead[:_LEAD],
            "passages": [[id, citation.passage.statement[:_LONGEST]] for id, citation in members],
        }
        for (path, lead), members in places
    ]
