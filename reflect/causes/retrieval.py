"""Finding the passages that state what a remark asks for. Each search gives the best first."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from debriefd.reflect.causes.demands import Demand
from debriefd.reflect.causes.expectations import Expectation
from debriefd.reflect.causes.passages import Document, Passage
from debriefd.reflect.causes.plain_text import plain, sentences, terms
from debriefd.reflect.causes.shelf import Citation, Shelf
from debriefd.reflect.causes.stance import Stance, stance_of
from debriefd.reflect.causes.tools import Choice, asked_for, choices_in, name_key

_CONDITION = re.compile(r"\b(before|after|until|unless|without|only)\b")
_ORDER_IN_CODE = re.compile(r"(#|//) (never|always|do not|dont)\b")
_COMPLAINT = re.compile(
    r"\b(why (did|are|do|would|is)|you (\w+ed|didnt|did not|forgot|keep|never|wrote|ran|put|made|left|broke)"
    r"|again|should(nt)?(?! (it|we|this|that|i|the)\b)|must"
    r"|supposed|i (said|told|asked)|never|always|missing)\b"
)


def stating_choice(choice: Choice, shelf: Shelf) -> list[Citation]:
    if not choice.family:
        key = name_key(choice.wanted)
        return [cited for cited in shelf.citations if key in _asked_for(cited.passage)]
    found = [
        (not stated.unwanted, at, citation)
        for at, citation in enumerate(shelf.citations)
        for stated in _choices(citation.passage)
        if stated.agrees(choice)
    ]
    return [citation for *_, citation in sorted(found, key=lambda row: row[:2])]


def opposing_choice(choice: Choice, shelf: Shelf) -> list[Citation]:
    return [
        citation
        for citation in shelf.citations
        if any(stated.contradicts(choice) for stated in _choices(citation.passage))
    ]


def stating_expectation(expectation: Expectation, readings: Sequence[Demand], shelf: Shelf) -> list[Citation]:
    said = frozenset().union(*(reading.terms for reading in readings))
    kinds = expectation.kinds_in(" . ".join(reading.plain for reading in readings))
    found = []
    for document in shelf.documents:
        for rank, passage in _stating(expectation, document):
            covered = expectation.kinds_in(passage.plain)
            if not kinds or not covered or kinds & covered:
                found.append((rank, -shelf.weight(said & passage.terms), Citation(document, passage)))
    return [citation for *_, citation in sorted(found, key=lambda row: row[:2])]


def opposing_expectation(expectation: Expectation, shelf: Shelf) -> list[Citation]:
    return [
        citation
        for pattern in expectation.opposed
        for citation in shelf.citations
        if citation.passage.speaks and pattern.search(citation.passage.plain)
    ]


def echoing(reading: Demand, shelf: Shelf) -> list[Citation]:
    """The rules that `reading` repeats in much the same words. A bare order shows no breach."""
    order = reading.directive
    if order and (order.forbids or order.standing or reading.objects or _COMPLAINT.search(reading.plain)):
        asked = [order.terms]
    else:
        asked = [terms(part) for part in sentences(reading.remark.quote) if _COMPLAINT.search(plain(part))]
    found = [
        (-score, at)
        for about in asked
        for at, score in _overlapping(about, shelf, 0.5 if reading.directive else 0.6)
        if not _opposed(reading, shelf.citations[at].passage)
    ]
    return [shelf.citations[at] for _, at in sorted(found)] or _banning(reading, shelf)


def _banning(reading: Demand, shelf: Shelf) -> list[Citation]:
    """One term is enough if it is all that the remark forbids, and a short rule forbids it too."""
    directive = reading.directive
    if not directive or not directive.forbids or not directive.rule or len(directive.terms) > 1:
        return []
    citations = [shelf.citations[at] for term in directive.terms for at in shelf.rules_by_term.get(term, ())]
    return [
        citation
        for citation in citations
        if directive.terms <= (banned := _stance(citation.passage).banned) and len(banned) <= 2
    ]


def opposing(reading: Demand, shelf: Shelf) -> list[Citation]:
    """The rules that order what `reading` forbids, or forbid what it orders."""
    about = reading.directive.terms if reading.directive else frozenset()
    citations = [shelf.citations[at] for at, _ in sorted(_overlapping(about, shelf, 0.6))]
    return [citation for citation in citations if _opposed(reading, citation.passage)]


def _overlapping(about: frozenset[str], shelf: Shelf, least: float) -> list[tuple[int, float]]:
    """Rules with one sentence that holds `least` of `about`, and is itself largely about that."""
    hits = Counter(at for term in about for at in shelf.rules_by_term.get(term, ()))
    whole = shelf.weight(about)
    found = []
    for at in (at for at, count in hits.items() if count >= 2):
        scores = [
            (shelf.weight(shared) / whole, shelf.weight(shared) / shelf.weight(part))
            for part in shelf.citations[at].passage.orders
            if len(shared := about & part) >= 2
        ]
        fits = [
            of_remark + of_rule for of_remark, of_rule in scores if of_remark >= least and of_rule >= 0.25
        ]
        if fits and max(fits) >= 1:
            found.append((at, max(fits)))
    return found


def _opposed(reading: Demand, passage: Passage) -> bool:
    # "Don't tag before testing" agrees with "Tag after testing": conditions make negation unreadable.
    if _CONDITION.search(reading.plain) or _CONDITION.search(passage.plain):
        return False
    here, there = stance_of(reading.remark.quote), _stance(passage)
    if here.swaps(there):
        return True
    directive = reading.directive
    if not directive:
        return False
    shared = directive.terms & passage.terms
    banned_here, banned_there = here.banned & shared, there.banned & shared
    if directive.forbids and not banned_here:
        banned_here = shared
    return (
        bool(banned_here or banned_there)
        and not banned_here & banned_there
        and (shared in (banned_here, banned_there) or bool(banned_here and banned_there))
    )


def _stance(passage: Passage) -> Stance:
    return stance_of(passage.statement)


@lru_cache(maxsize=8192)
def _choices(passage: Passage) -> list[Choice]:
    return choices_in(passage.plain) if passage.speaks else []


@lru_cache(maxsize=8192)
def _asked_for(passage: Passage) -> set[str]:
    banned = not passage.speaks or passage.plain.startswith("never ")
    return set() if banned else {name_key(name) for name in asked_for(passage.statement)}


@lru_cache(maxsize=1024)
def _stating(expectation: Expectation, document: Document) -> list[tuple[int, Passage]]:
    """Passages that match, with the rank of their pattern. One that needs its lead to match ranks lower."""
    found = []
    offered = terms(expectation.rule)
    for passage in (one for one in document.passages if one.speaks or one.code):
        # The rule that was offered is known again once it is pasted, also if it was edited a little.
        if len(offered & passage.terms) >= max(3, 2 * len(offered | passage.terms) / 3):
            found.append((-1, passage))
            continue
        lead = plain(passage.lead).rstrip(" .?")
        # What a long paragraph mentions late is not what it is about.
        text = passage.plain[:300]
        speaks = not passage.code or bool(_ORDER_IN_CODE.search(text))
        for rank, pattern in enumerate(expectation.stated):
            if speaks and pattern.search(text):
                found.append((rank, passage))
                break
            led = pattern.search(f"{lead} {text}")
            if led and led.start() < len(lead) and (passage.code or led.end() > len(lead)):
                found.append((rank + len(expectation.stated), passage))
                break
    return found
