"""Judges an exchange: a linear model for whether it is a correction, and another for which type."""

import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import accumulate, repeat
from math import exp
from typing import NamedTuple

from debriefd.processors.triggers.cues import PAUSE, START
from debriefd.processors.triggers.exchange import Exchange
from debriefd.processors.triggers.features import Features, features_of
from debriefd.processors.triggers.phrases import phrase_trigger
from debriefd.processors.triggers.settings import TriggerSettings

UNIT = 1000
"""Weights are whole thousandths, so that a sum does not depend on the order of a set."""

_NO = frozenset("no nope nah not".split())
_POLITE_NO = _NO | {START, PAUSE, *"thanks thank you yet now need for really right".split()}


class Verdict(NamedTuple):
    trigger: str
    score: float


@dataclass(frozen=True)
class Model:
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
        return max(self.types, key=lambda trigger: _weigh(signs, self.types[trigger]))

    def judge(self, exchange: Exchange, settings: TriggerSettings) -> Verdict | None:
        if trigger := phrase_trigger(exchange.wording.tone, settings.phrases):
            return Verdict(trigger, 1.0)
        if is_exempt(exchange):
            return None
        features = features_of(exchange)
        # Only the user's own phrases score 1.
        score = min(round(1 / (1 + exp(-self.margin(features))), 3), 0.999)
        return Verdict(self.type_of(features), score) if score >= settings.threshold else None


def _weigh(signs: dict[str, float], weights: dict[str, int]) -> float:
    return sum(value * weights.get(name, 0) for name, value in signs.items())


def is_exempt(exchange: Exchange) -> bool:
    """Whether no context can make this a correction: all of it was pasted, or it only answers "no"."""
    tokens = exchange.wording.tokens
    if not any(token.isalpha() for token in tokens):
        return True
    return exchange.asked and not exchange.rejection and _POLITE_NO.issuperset(tokens)


@cache
def shipped_model() -> Model:
    stored = json.loads(files(__package__).joinpath("weights.json").read_bytes())
    grams = dict(zip(accumulate(stored["bucket_steps"]), stored["bucket_weights"], strict=True))
    return Model(stored["bias"], stored["signs"], grams, stored["types"])
