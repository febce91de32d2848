"""Tokens, time and cost: of one response, or of any number of them."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

LONGEST_STEP = 900
"""The most seconds of work counted for one response. The rest of a longer gap is a prompt left open."""


class Rates(NamedTuple):
    """US dollars for a million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    cache_write_1h: float
    is_least: bool = False
    """The price also goes by something that is not stored, and this is the lowest that it can be."""


RatesOf = Callable[[str, str, int], Rates | None]
"""From a model, a local day (`2026-03-01`, or "" if unknown) and the tokens of context. None is no price."""


class Used(NamedTuple):
    """Responses that are priced alike."""

    model: str
    day: str
    context: int
    responses: int
    input: int | None
    """None if their tokens are not on record."""
    output: int
    cache_read: int
    cache_write: int
    cache_write_1h: int
    cost: float | None
    """As the client wrote it."""
    inexact: int
    worked: int
    waited: int


class Spend(NamedTuple):
    responses: int = 0
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    """For either lifetime."""
    dollars: float = 0.0
    """Of the responses that have a price. Show `cost`."""
    unpriced: int = 0
    """Responses of a model with no price, or whose tokens are not on record."""
    inexact: int = 0
    """Responses whose cost is a lower bound, as when their output was counted before they ended."""
    worked: int = 0
    """Seconds, as is `waited`."""
    waited: int = 0

    @property
    def tokens(self) -> int:
        return self.input + self.output + self.cache_read + self.cache_write

    @property
    def cost(self) -> float | None:
        """None is unknown."""
        return None if self.unpriced and not self.dollars else self.dollars

    @property
    def is_lower_bound(self) -> bool:
        return self.cost is not None and bool(self.unpriced or self.inexact)


def total(spends: Iterable[Spend]) -> Spend:
    return Spend(*map(sum, zip(*spends, strict=True)))


def priced(used: Used, rates_of: RatesOf) -> Spend:
    """At the client's own figure, or else at the model's rates."""
    model, day, context, responses, input, output, read, write, write_1h, cost, inexact, worked, waited = used
    if cost is not None:
        inexact = 0
    elif input == 0 and not (output or read or write or write_1h):
        cost = 0.0
    elif input is not None and (rates := rates_of(model, day, context)):
        cost = input * rates.input + output * rates.output + read * rates.cache_read
        cost = (cost + write * rates.cache_write + write_1h * rates.cache_write_1h) / 1e6
        inexact = responses if rates.is_least else inexact
    unpriced = responses if cost is None else 0
    tokens = (input or 0, output, read, write + write_1h)
    return Spend(responses, *tokens, cost or 0.0, unpriced, 0 if unpriced else inexact, worked, waited)


def rewritten(used: Used, missed: int, rates_of: RatesOf) -> Spend:
    """What `missed` tokens cost beyond reading them from the cache, as they would have been."""
    rates = rates_of(used.model, used.day, used.context)
    if not rates:
        return Spend(used.responses, cache_write=missed, unpriced=used.responses)
    paid = used.cache_write_1h * rates.cache_write_1h + used.cache_write * rates.cache_write
    fresh = used.cache_write_1h + used.cache_write + (used.input or 0)
    rate = (paid + (used.input or 0) * rates.input) / max(fresh, 1)
    return Spend(used.responses, cache_write=missed, dollars=missed * max(0, rate - rates.cache_read) / 1e6)
