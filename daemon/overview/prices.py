"""Models' API prices: the user's own, or else those that come with genai-prices.

Importing that library takes 0.3 s and 30 MB, so the resident process must never ask for a price.
"""

from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from debriefd.daemon.config import Config
from debriefd.processors.spend import Rates, RatesOf

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

_FAST = {"speed": "fast"}
"""A source adds `-fast` to the name of a model that ran so, at several times its price."""


def prices(config: Config) -> RatesOf:
    own = {model: _rates(vars(price)) for model, price in config.prices.items()}
    return lambda model, day, context: own.get(model or "unknown") or _listed(model, day, context)


def _rates(given: Mapping[str, float | None]) -> Rates | None:
    """Tokens with no rate of their own cost what other input does."""
    known = {name: rate for name, rate in given.items() if rate is not None}
    if "input" not in known or "output" not in known:
        return None
    known.setdefault("cache_read", known["input"])
    known.setdefault("cache_write_1h", known.setdefault("cache_write", known["input"]))
    return Rates(**known)


@lru_cache(maxsize=1 << 15)
def _listed(model: str, day: str, context: int) -> Rates | None:
    if not model or not (found := _model(model)):
        return None
    from genai_prices.types import TieredPrices

    noon = datetime.fromisoformat(f"{day}T12:00Z") if day else datetime.now(UTC)
    mode = _FAST if model.endswith("-fast") and "fast" not in found.id else None
    if mode and not any(variant.when == mode for variant in found.price_variants or ()):
        return None
    price, given = found.get_prices(noon, mode), {}
    for name in Rates._fields:
        rate = getattr(price, f"{name}_mtok")
        if isinstance(rate, TieredPrices):
            rate = next((tier.price for tier in reversed(rate.tiers) if context > tier.start), rate.base)
        given[name] = None if rate is None else float(rate)
    return _rates(given)


@cache
def _model(name: str) -> "ModelInfo | None":
    from genai_prices.data_snapshot import get_snapshot

    # A gateway's `PROVIDER/MODEL` is tried whole, and then as the model's maker or Bedrock names it.
    last = name.rpartition("/")[2]
    bedrock = "aws" if "anthropic." in last else None
    for reference, provider in ((name, None), (last, bedrock), (last.removesuffix("-fast"), None)):
        try:
            return get_snapshot().find_provider_model(reference, None, provider, None)[1]
        except LookupError:
            continue
    return None
