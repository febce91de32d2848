"""Orders in the user's own words, and the lines of the instructions that they repeat."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from debriefd.reflect.instructions import Citation, InstructionSet
from debriefd.reflect.markdown import Passage
from debriefd.reflect.words import plain, sentences, terms

_FILLER = re.compile(
    r"(?:(?:no+|nope|ok|okay|please|pls|and|but|also|wait|hey|so|again|ugh|argh|hmm+|yes|yeah|seriously|just"
    r"|remember|note|important|like i said|as i said|for the \w+ time|stop(?=[,.!:]))\b[\s,.!:]*)*",
    re.I,
)
_TOLD = (
    r"(?:i(?:['’]ve| have)? (?:already |just )?(?:told|asked) you|i (?:already |just )?said"
    r"|how many times (?:do|must|have) i (?:have to |need to )?(?:tell|told|say|ask)(?: you)?)"
    r"(?: before| already| twice| again)?[,:]?"
)
FOREVER = r"from now on|going forward|in (?:the )?future|next time|as a rule"
_NO_SUCH = re.compile(r"no more\b|no (?!the |it |i |you |we |dont )(?:[\w-]+ ){0,2}[\w-]+s,? please\b", re.I)
# How an order opens, how its rule opens, and whether it forbids.
_OPENINGS = [
    (re.compile(rf"(?:{opening})\s+", re.I), start, forbids)
    for opening, start, forbids in (
        (
            r"(?:(?:you|we) (?:should |must )?)?never(?: ever)?(?: to)?|(?:don['’]?t|do not) ever",
            "Never ",
            True,
        ),
        (r"(?:(?:you|we) (?:should |must |need to |have to )?)?always", "Always ", False),
        (r"(?:don['’]?t|do not) forget to|you (?:forgot|keep forgetting) to|make sure (?:to|you)", "", False),
        (r"(?:we )?(?:don['’]?t|do not)|not to|(?:you|we) (?:should|must)(?:n['’]?t| not)", "Do not ", True),
        (r"let['’]?s not|(?:i|we) (?:don['’]?t|do not|never) want you to|avoid to", "Do not ", True),
        (r"(?:stop|quit|avoid|you keep|why do you keep)(?= \w+ing\b)", "Avoid ", True),
        (r"no(?: more)?", "No ", True),
        (r"you (?:forgot|keep forgetting)(?= the )", "Do not forget ", False),
        (r"(?:you|we) (?:should|must|need to|have to|(?:are|were) supposed to)(?! have\b)|to", "", False),
        (r"we(?= use\b)", "", False),
    )
]
IMPERATIVE = re.compile(
    r"(use|run|put|keep|write|add|update|include|name|ask|check|follow|prefix|sort|group|link|bump|reply"
    r"|answer|respond|wrap|call|only (?:use|run|commit|add|change|edit|touch))\s",
    re.I,
)
_STANDING = re.compile(rf"\b({FOREVER}|in this (repo|project|codebase))\b|^(every time|each time|whenever) ")
_OF_THE_MOMENT = re.compile(
    r"\b(for now|yet|this time|right now|today|here|there|this(?! (repo|project|codebase))|these|those"
    r"|maybe|may be|probably|then)\b"
    r"|^(\S+ ){1,2}(it|that|them)\b|\b(that|it)( [.?])?$"
)
_NOT_AN_ORDER = re.compile(
    r"(mind|worry|know|think|see|understand|care|like|want|need|get|have|be|we|you|i|it|they|the|an?"
    r"|\w{3,}(?:ed|ing)|\w+[^su]s)\b",
    re.I,
)
_TAIL = re.compile(
    r",\s+(?:i|you|we|it|that|it['’]s|that['’]s|too|please|ok|okay|how many)\b.*|\s+because\b.*"
    r"|(?:,?\s+(?:again|please|anymore|any more|ok|okay|dammit)){1,3}\W*$"
    r"|[\s.!?;:,\u2600-\u27bf\ufe0f\U0001f300-\U0001faff]+$",
    re.I,
)


@dataclass(frozen=True)
class Order:
    rule: str
    """Empty if the words would mean nothing outside their conversation."""
    terms: frozenset[str]
    forbids: bool
    standing: bool
    """Whether the user said that it holds beyond this task."""


def order_in(quote: str) -> Order | None:
    """The order in `quote` that would make the best rule."""
    found = [order for sentence in sentences(quote) if (order := _read(sentence))]
    return max(found, key=lambda order: (bool(order.rule), order.standing), default=None)


def _read(sentence: str) -> Order | None:
    starts = [0, *(comma.end() for comma in re.finditer(r"[,:]\s+", sentence))]
    standing = bool(_STANDING.search(plain(sentence)))
    for start in starts:
        clause = _unpadded(sentence[start:])
        told = re.match(rf"(?:{_TOLD}|(?:{FOREVER}),?)\s+", clause, re.I)
        clause = _unpadded(clause[told.end() :]) if told else clause
        if clause.endswith("?") and not told and not clause.lower().startswith("why"):
            continue
        for pattern, opening, forbids in _OPENINGS:
            match = pattern.match(clause)
            if match and (told or match[0].strip().lower() != "to"):
                body = clause[match.end() :]
                if opening in ("Avoid ", "No ", "Do not forget ") or not _NOT_AN_ORDER.match(body):
                    return _order(opening, body, forbids, standing or opening in ("Never ", "Always "))
                break
        else:
            if IMPERATIVE.match(clause):
                return _order("", clause, False, standing)
    return None


def _order(opening: str, body: str, forbids: bool, standing: bool) -> Order | None:
    body = _TAIL.sub("", body)
    about = terms(body)
    if not about:
        return None
    text = plain(body)
    whole = "…" not in body and "{REDACTED}" not in body and 2 <= len(text.split()) <= 22
    rule = opening + (body.lower() if body.isupper() else body)
    fit = whole and not _OF_THE_MOMENT.search(text)
    return Order(f"{rule[0].upper()}{rule[1:]}." if fit else "", about, forbids, standing and fit)


def _unpadded(text: str) -> str:
    match = None if _NO_SUCH.match(text) else _FILLER.match(text)
    return text[match.end() :] if match else text


# What a text is for, and what it is against.

_NEGATION = re.compile(r"\b(never|dont|not|no|avoid|stop|shouldnt|instead of|rather than)\b")
_ALTERNATIVES = [
    terms(pair)
    for pair in (
        "single double, tabs spaces, named default, absolute relative, snake camel, merge rebase,"
        " british american, uppercase lowercase"
    ).split(",")
]


class _Stance(NamedTuple):
    wanted: frozenset[str]
    banned: frozenset[str]
    """The terms that follow a negation in their clause."""

    def swaps(self, other: "_Stance") -> bool:
        """Whether one wants a thing in the place of what the other wants."""
        ours, theirs = self.wanted - other.wanted, other.wanted - self.wanted
        if not (ours and theirs):
            return False
        rejected = ((self.banned - self.wanted, theirs), (other.banned - other.wanted, ours))
        return any(len(banned) == 1 and banned <= wanted for banned, wanted in rejected) or any(
            pair & ours and pair & theirs for pair in _ALTERNATIVES
        )


@lru_cache(maxsize=8192)
def _stance(text: str) -> _Stance:
    clauses = [plain(clause) for clause in re.split(r"[,;:.!?]\s", text)]
    parts = [_NEGATION.split(clause, maxsplit=1) for clause in clauses]
    wanted, banned = (part[0] for part in parts), (part[2] for part in parts if len(part) > 1)
    return _Stance(terms(" ".join(wanted)), terms(" ".join(banned)))


# The lines that a correction repeats.

_CONDITION = re.compile(r"\b(before|after|until|unless|without|only)\b")
_COMPLAINT = re.compile(
    r"\b(why (did|are|do|would|have)(nt)? you"
    r"|you (\w+ed|didnt|did not|forgot|keep|never|wrote|ran|put|made|left|broke)"
    r"|you (should(nt)?|must)|supposed to|i (said|told|asked))\b"
)


def objects(quote: str) -> bool:
    """Whether it finds fault, and does not only say what to do next."""
    return bool(_COMPLAINT.search(plain(quote)) or _stance(quote).banned)


def bears_out(quote: str, order: Order) -> bool:
    """Whether it gives the same order, or complains that it was not followed."""
    if 3 * len(order.terms & terms(quote)) < 2 * len(order.terms):
        return False
    if own := order_in(quote):
        return bool(own.rule) and agrees(own.rule, order.rule)
    return bool(_COMPLAINT.search(plain(quote)))


def repeated_by(quote: str, instructions: InstructionSet) -> list[Citation]:
    """The rules that a correction repeats in much the same words, best first."""
    order = order_in(quote)
    if order and (order.forbids or order.standing or objects(quote)):
        asked = [order.terms]
    else:
        asked = [terms(part) for part in sentences(quote) if _COMPLAINT.search(plain(part))]
    found = [pair for about in asked for pair in _overlapping(about, instructions, 0.5 if order else 0.6)]
    citations = [instructions.citations[at] for _, at in sorted(found)]
    if (
        not citations
        and order
        and order.forbids
        and order.rule
        and len(banned := _stance(order.rule).banned) == 1
    ):
        # One term is enough if it is all that the user forbids, and a short rule forbids it too.
        having = [instructions.citations[at] for at in instructions.rules_by_term.get(min(banned), ())]
        bans = ((each, _stance(each.passage.statement).banned) for each in having)
        return [each for each, theirs in bans if banned <= theirs and len(theirs) <= 2]
    return [each for each in citations if not _opposed(quote, order, each.passage)]


def opposed_by(order: Order, instructions: InstructionSet) -> list[Citation]:
    """The rules that ask for what `order` forbids, or forbid what it asks for."""
    citations = [instructions.citations[at] for _, at in sorted(_overlapping(order.terms, instructions, 0.6))]
    return [
        each for each in citations if not each.document.former and _opposed(order.rule, order, each.passage)
    ]


def contradicts(one: Order, other: Order) -> bool:
    same = one.terms == other.terms
    return same and (one.forbids != other.forbids or _stance(one.rule).swaps(_stance(other.rule)))


def agrees(one: str, other: str) -> bool:
    """Whether two wordings of one rule are for and against the same things."""
    here, there = _stance(one), _stance(other)
    return bool(here.banned) == bool(there.banned) and not here.swaps(there)


def _overlapping(
    about: frozenset[str], instructions: InstructionSet, least: float
) -> list[tuple[float, int]]:
    """Rules with one sentence that holds `least` of `about`, and is largely about that. Low is good."""
    hits = Counter(at for term in about for at in instructions.rules_by_term.get(term, ()))
    weight, found = instructions.weight, []
    for at in (at for at, count in hits.items() if count >= 2):
        scores = [
            (weight(shared) / weight(about), weight(shared) / weight(part))
            for part in instructions.citations[at].passage.orders
            if len(shared := about & part) >= 2
        ]
        fits = [of_quote + of_rule for of_quote, of_rule in scores if of_quote >= least and of_rule >= 0.25]
        if fits and max(fits) >= 1:
            found.append((-max(fits), at))
    return found


def _opposed(quote: str, order: Order | None, passage: Passage) -> bool:
    # "Don't tag before testing" agrees with "Tag after testing": conditions make negation unreadable.
    if _CONDITION.search(plain(quote)) or _CONDITION.search(passage.plain):
        return False
    here, there = _stance(quote), _stance(passage.statement)
    if here.swaps(there):
        return True
    if not order:
        return False
    shared = order.terms & passage.terms
    banned_here, banned_there = here.banned & shared, there.banned & shared
    if order.forbids and not banned_here:
        banned_here = shared
    return (
        bool(banned_here or banned_there)
        and not banned_here & banned_there
        and (shared in (banned_here, banned_there) or bool(banned_here and banned_there))
    )
