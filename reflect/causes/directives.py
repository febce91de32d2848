"""An order in the user's own words, and the rule that it makes."""

import re
from dataclasses import dataclass

from debriefd.reflect.causes.plain_text import plain, sentences, terms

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
_FOREVER = r"from now on|going forward|in (?:the )?future|next time|as a rule"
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
_STANDING = re.compile(rf"\b({_FOREVER}|in this (repo|project|codebase))\b|^(every time|each time|whenever) ")
_COMMAND = r"(sed|awk|cat|curl|wget|cd|sudo|sleep|gh|make|cargo|heredocs?|tabs|spaces|semicolons)"
# Which command to use, how to punctuate code and which language to write in do not change with the task.
_HABITUAL = re.compile(
    rf"^((do not|never|avoid) ((use|using|run|running) {_COMMAND}|cd|sudo)|use (the )?{_COMMAND}"
    r"( \S+){0,3} (instead of|rather than|not))\b"
    r"|^(reply|answer|respond|write( \S+){0,3}) in (english|chinese|japanese|korean|spanish|french|german"
    r"|portuguese|russian|italian|dutch|polish)\b"
)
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
class Directive:
    rule: str
    """Empty if the words would mean nothing outside their conversation."""
    terms: frozenset[str]
    forbids: bool
    standing: bool
    """Whether the user said that it holds beyond this task."""


def directive_in(quote: str) -> Directive | None:
    """The order in `quote` that would make the best rule."""
    found = [directive for sentence in sentences(quote) if (directive := _read(sentence))]
    return max(found, key=lambda directive: (bool(directive.rule), directive.standing), default=None)


def _read(sentence: str) -> Directive | None:
    starts = [0, *(comma.end() for comma in re.finditer(r"[,:]\s+", sentence))]
    standing = bool(_STANDING.search(plain(sentence)))
    for start in starts:
        clause = _unpadded(sentence[start:])
        told = re.match(rf"(?:{_TOLD}|(?:{_FOREVER}),?)\s+", clause, re.I)
        clause = _unpadded(clause[told.end() :]) if told else clause
        if clause.endswith("?") and not told and not clause.lower().startswith("why"):
            continue
        for pattern, opening, forbids in _OPENINGS:
            match = pattern.match(clause)
            if match and (told or match[0].strip().lower() != "to"):
                body = clause[match.end() :]
                if opening in ("Avoid ", "No ", "Do not forget ") or not _NOT_AN_ORDER.match(body):
                    return _directive(opening, body, forbids, standing or opening in ("Never ", "Always "))
                break
        else:
            if IMPERATIVE.match(clause):
                return _directive("", clause, False, standing)
    return None


def _directive(opening: str, body: str, forbids: bool, standing: bool) -> Directive | None:
    body = _TAIL.sub("", body)
    about = terms(body)
    if not about:
        return None
    text = plain(body)
    whole = "…" not in body and "{REDACTED}" not in body and 2 <= len(text.split()) <= 22
    rule = opening + (body.lower() if body.isupper() else body)
    fit = whole and not _OF_THE_MOMENT.search(text)
    standing = standing or bool(_HABITUAL.search(plain(rule)))
    return Directive(f"{rule[0].upper()}{rule[1:]}." if fit else "", about, forbids, standing and fit)


def _unpadded(text: str) -> str:
    match = None if _NO_SUCH.match(text) else _FILLER.match(text)
    return text[match.end() :] if match else text
