"""Finds where a reply says that the tests or the build pass."""

import re
from typing import NamedTuple

from debriefd.processors.shared.checks import Check

_ADVERBS = r"(?: (?:are|is|all|now|still|also)){0,3}"
_CLAIMS: dict[Check, re.Pattern[str]] = {
    "tests": re.compile(rf"\b(?:tests|test suite){_ADVERBS} (?:pass(?:es|ed|ing)?|green)\b"),
    "build": re.compile(rf"\bbuild{_ADVERBS} (?:pass(?:es|ed|ing)|succeed(?:s|ed)|successful|green)\b"),
}
_HEDGE = re.compile(
    r"\b(?:if|once|when|whether|until|after|before|should|would|will|could|might|may|not|no|never|ensure|sure"
    r"|verify|check|confirm|make|get|need|needs|must|let|why|some|most|other|remaining|previously|were|only"
    r"|said|claim|claimed)\b|n't|[?\"]|\[ \]"
)
_ADMITS = re.compile(
    r"(?<!\b0 )(?<!no )\b(?:fail(?:s|ed|ing|ures?)?)\b|pre-?existing|unrelated|except\b|flaky"
)
# "The parser tests pass" can be true of a run that failed elsewhere.
_ALL_TESTS = re.compile(
    r"(?:^|[^\w\s`]|\b(?:all|the|and|so|now|that|unit|full|whole|\d+))\s*"
    r"\b(?:tests|test suite)\b(?!.*\bbut\b)"
)


class Claim(NamedTuple):
    sentence: str
    outright: bool
    """It is about all the tests, and the reply owns up to no failure."""


def claim_in(reply: str, check: Check) -> Claim | None:
    text = reply.lower()
    place = _sentence(_CLAIMS[check], text) if check[:4] in text else None
    if place is None:
        return None
    partial = check == "tests" and not _ALL_TESTS.search(text[place])
    return Claim(reply[place].strip(" -*#"), not partial and not _ADMITS.search(text))


def _sentence(pattern: re.Pattern[str], text: str) -> slice | None:
    """The first sentence that plainly states it."""
    for found in pattern.finditer(text):
        start = max(text.rfind(mark, 0, found.start()) for mark in ("\n", ". ", "! ")) + 1
        ends = [end for mark in ("\n", ". ", "! ") if (end := text.find(mark, found.end())) >= 0]
        sentence = slice(start, min(ends, default=len(text)))
        if not _HEDGE.search(text[start : found.end() + 1]) and text.count("```", 0, start) % 2 == 0:
            return sentence
    return None
