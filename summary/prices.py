"""Models' API prices: the user's own, or else those that come with genai-prices.

Importing that library takes 0.3 s and 30 MB, so the resident process must never ask for a price.
"""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson

from debriefd.config import Config
from debriefd.core.files import write_whole
from debriefd.store.spend import Rates, RatesOf

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

_FAST = {"speed": "fast"}
"""A source adds `-fast` to the name of a model that ran so, at several times its price."""

Tiers = list[tuple[int, Rates | None]]
"""The rates above each size of context, largest first."""


def prices(config: Config, listed: Callable[[str, str], Tiers] | None = None) -> RatesOf:
    own = {model: _rates(vars(price)) for model, price in config.prices.items()}
    tiers = cache(listed or _tiers)

    def rates(model: str, day: str, context: int) -> Rates | None:
        return own.get(model or "unknown") or next(
            each for start, each in tiers(model, day) if context > start
        )

    return cache(rates)


class RememberedList:
    """The library's answers, kept in a file so that most summaries and reports need not import it."""

    def __init__(self, data_dir: Path) -> None:
        self._file, self._is_saved = data_dir / "prices.json", True
        spec = find_spec("genai_prices")
        sources = (__file__, spec and spec.origin)
        self._stamp = [os.stat(each).st_ctime_ns for each in sources if each]
        self._known: dict[str, list[tuple[int, list[float] | None]]] = {}
        with suppress(OSError, ValueError, TypeError):
            stamp, known = orjson.loads(self._file.read_bytes())
            self._known = known if stamp == self._stamp else {}

    def __call__(self, model: str, day: str) -> Tiers:
        key = f"{model} {day}"
        if key not in self._known:
            self._known[key] = [
                (start, list(rates) if rates else None) for start, rates in _tiers(model, day)
            ]
            self._is_saved = False
        return [(start, Rates(*rates) if rates else None) for start, rates in self._known[key]]

    def save(self) -> None:
        """It makes no data folder: `report` needs none."""
        if not self._is_saved and self._file.parent.is_dir():
            self._is_saved = True
            with suppress(OSError):
                write_whole(self._file, orjson.dumps([self._stamp, self._known]), sync=False)


def _rates(given: Mapping[str, float | None]) -> Rates | None:
    """Tokens with no rate of their own cost what other input does."""
    known = {name: rate for name, rate in given.items() if rate is not None}
    if "input" not in known or "output" not in known:
        return None
    known.setdefault("cache_read", known["input"])
    known.setdefault("cache_write_1h", known.setdefault("cache_write", known["input"]))
    return Rates(**known)


@lru_cache(maxsize=4096)
def _tiers(model: str, day: str) -> Tiers:
    if not model or not (found := _model(model)):
        return [(-1, None)]
    from genai_prices.types import TieredPrices

    noon = datetime.fromisoformat(f"{day}T12:00Z") if day else datetime.now(UTC)
    mode = _FAST if model.endswith("-fast") and "fast" not in found.id else None
    if mode and not any(variant.when == mode for variant in found.price_variants or ()):
        return [(-1, None)]
    price = found.get_prices(noon, mode)
    listed = {name: getattr(price, f"{name}_mtok") for name in Rates._fields}

    def above(start: int, rate: Any) -> float | None:
        if isinstance(rate, TieredPrices):
            rate = next((tier.price for tier in reversed(rate.tiers) if start >= tier.start), rate.base)
        return None if rate is None else float(rate)

    starts = {tier.start for rate in listed.values() if isinstance(rate, TieredPrices) for tier in rate.tiers}
    return [
        (start, _rates({name: above(start, rate) for name, rate in listed.items()}))
        for start in sorted({-1, *starts}, reverse=True)
    ]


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
