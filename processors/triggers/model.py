"""Judges an exchange: a linear model for whether it is a correction, and another for which type."""

import json
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import accumulate, repeat
from math import exp
from pkgutil import get_data
from typing import NamedTuple

from debriefd.processors.base import TRIGGERS, TriggerSettings
from debriefd.processors.triggers.cues import PAUSE, START, complaints, lexicons
from debriefd.processors.triggers.features import Exchange, Features, features_of

# Finds the phrases that a user has configured.

# Thai to Myanmar, Hangul, Khmer, kana and Han: scripts in which a space need not end a word.
_UNSPACED = "\u0e00-\u109f\u1100-\u11ff\u1780-\u17ff\u2e80-\ud7ff"
_LETTER = rf"[^\W{_UNSPACED}]"


def phrase_trigger(tone: str, phrases: Mapping[str, tuple[str, ...]]) -> str:
    """The type of trigger that has a phrase in `tone`, as whole words and in any case; or else ""."""
    if not phrases:
        return ""
    text = _folded(tone)
    for trigger in TRIGGERS:
        if any(_pattern(phrase).search(text) for phrase in phrases.get(trigger, ())):
            return trigger
    return ""


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("’", "'").split())


@lru_cache(maxsize=4096)
def _pattern(phrase: str) -> re.Pattern[str]:
    phrase = _folded(phrase)
    before = f"(?<!{_LETTER})" if re.match(_LETTER, phrase[0]) else ""
    after = f"(?!{_LETTER})" if re.match(_LETTER, phrase[-1]) else ""
    return re.compile(before + re.escape(phrase) + after)


UNIT = 1000
"""Weights are whole thousandths, so that a sum does not depend on the order of a set."""

_SURE = 0.75
"""The least score of a message with a phrase that leaves little doubt."""
_BRIEF = 12
"""In tokens."""
_POLITE_NO = {START, PAUSE, *"no nope nah not thanks thank you yet now need for really right".split()}
_NEEDS = {
    "frustration": ("cue anger", "shouted", "exclaimed"),
    "repeat": ("cue told", "cue again", "cue blame", "cue meant", "like earlier"),
}
"""These types are too rare to learn well, so each is given only with one of these signs."""


class Verdict(NamedTuple):
    trigger: str
    score: float


@dataclass(frozen=True)
class Classifier:
    bias: int
    """Set so that a score of 0.5 is the threshold that training chose."""
    signs: dict[str, int]
    grams: dict[int, int]
    types: dict[str, dict[str, int]]
    """For each type of trigger, a weight by sign, and its bias under the empty name."""

    def margin(self, features: Features) -> float:
        total = self.bias + _weigh(features.signs, self.signs)
        for value, buckets in features.grams:
            total += value * sum(map(self.grams.get, buckets, repeat(0)))
        return total / UNIT

    def type_of(self, features: Features) -> str:
        signs = features.signs | {"": 1.0}
        possible = [
            trigger
            for trigger in self.types
            if trigger not in _NEEDS or any(signs.get(name, 0) > 0.2 for name in _NEEDS[trigger])
        ]
        return max(possible, key=lambda trigger: _weigh(signs, self.types[trigger]))

    def judge(self, exchange: Exchange, settings: TriggerSettings) -> Verdict | None:
        if trigger := phrase_trigger(exchange.wording.tone, settings.phrases):
            return Verdict(trigger, 1.0)
        if is_exempt(exchange):
            return None
        features = features_of(exchange)
        # Only the user's own phrases score 1.
        score = min(round(1 / (1 + exp(-self.margin(features))), 3), 0.999)
        if trigger := sure_trigger(exchange):
            score = max(score, _SURE)
        return Verdict(trigger or self.type_of(features), score) if score >= settings.threshold else None


def _weigh(signs: dict[str, float], weights: dict[str, int]) -> float:
    return sum(value * weights.get(name, 0) for name, value in signs.items())


def sure_trigger(exchange: Exchange) -> str:
    """The type that a phrase near the start makes plain, or ""."""
    tokens, cues = exchange.wording.tokens, exchange.wording.cues
    if "harmless" in cues or "contrite" in cues:
        return ""
    found = lexicons().sure.find([START, *(token for token in tokens[:30] if token != START)])
    # "Shall I push?" "No, don't." answers a question; only the model can tell when it does more.
    if "no" in cues and exchange.asked and not exchange.interrupted:
        found.pop("sure prohibition", None)
    return next((trigger for trigger in TRIGGERS if f"sure {trigger}" in found), "")


def is_exempt(exchange: Exchange) -> bool:
    """Whether the message is all pasted, briefly owns a mistake, or briefly answers a question with no."""
    wording = exchange.wording
    if not any(token.isalpha() for token in wording.tokens):
        return True
    if "contrite" in wording.cues and wording.length <= 2 * _BRIEF:
        return True
    if not exchange.asked or exchange.rejection:
        return False
    return _POLITE_NO.issuperset(wording.tokens) or (
        complaints(wording.cues) == ["no"] and wording.length <= _BRIEF and not exchange.interrupted
    )


@cache
def shipped_model() -> Classifier:
    stored = json.loads(get_data(__name__, "weights.json") or b"")
    grams = dict(zip(accumulate(stored["bucket_steps"]), stored["bucket_weights"], strict=True))
    return Classifier(stored["bias"], stored["signs"], grams, stored["types"])
