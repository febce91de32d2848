"""Models' API prices: the user's own, or else those that come with genai-prices.

Importing that library takes 0.3 s and 30 MB, so the resident process must never ask for a price.
"""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson

from debriefd.config import Config
from debriefd.core.files import write_whole
from debriefd.store.schema import TIERS
from debriefd.store.spend import Rates, RatesOf

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

_TIER = re.compile(r"-(fast|ultrafast|flex)$")
"""See `Usage.model`."""
_IN_US = 1.1
_ON_BEDROCK = re.compile(r"(?:anthropic|openai)\.")
_TAGGED = re.compile(r"^(?!ft:).*:(?!\d+$)")
"""Ollama's `:14b` or OpenRouter's `:free`, but not Bedrock's `:0`."""
_MAKERS = {"claude-": "anthropic", "codex-": "openai"}

Tiers = list[tuple[int, Rates | None]]
"""The rates above each size of context, largest first."""


def prices(config: Config, listed: Callable[[str, str], Tiers] | None = None) -> RatesOf:
    own = {model: _rates(vars(price)) for model, price in config.prices.items()}
    tiers = cache(listed or _tiers)

    def rates(model: str, day: str, context: int) -> Rates | None:
        if given := own.get(model or "unknown") or own.get(model.removeprefix("local/")):
            return given
        if model.endswith("-us"):
            usual = rates(model.removesuffix("-us"), day, context)
            return usual and Rates._make([*(rate * _IN_US for rate in usual[:-1]), usual.is_least])
        return next(each for start, each in tiers(model, day) if max(context, 0) > start)

    return lru_cache(1024)(rates)


class RememberedList:
    """The library's answers, kept in a file so that most summaries and reports need not import it."""

    def __init__(self, data_dir: Path, look_up: Callable[[str, str], Tiers] | None = None) -> None:
        self._look_up = look_up or _tiers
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
                (start, list(rates) if rates else None) for start, rates in self._look_up(model, day)
            ]
            self._is_saved = False
        return [(start, Rates._make(rates) if rates else None) for start, rates in self._known[key]]

    def save(self) -> None:
        """It makes no data folder: `report` needs none."""
        if not self._is_saved and self._file.parent.is_dir():
            self._is_saved = True
            with suppress(OSError):
                write_whole(self._file, orjson.dumps([self._stamp, self._known]), sync=False)


def _rates(given: Mapping[str, float | None], is_least: bool = False) -> Rates | None:
    """Tokens with no rate of their own cost what other input does."""
    known = {name: rate for name, rate in given.items() if rate is not None}
    if "input" not in known or "output" not in known:
        return None
    known.setdefault("cache_read", known["input"])
    known.setdefault("cache_write_1h", known.setdefault("cache_write", known["input"]))
    return Rates(**known, is_least=is_least)


@lru_cache(maxsize=4096)
def _tiers(model: str, day: str) -> Tiers:
    if model.endswith(":free"):
        return [(-1, Rates(0, 0, 0, 0, 0))]
    found, variant = _model(model) if model else None, None
    if found and (tier := _TIER.search(model)) and tier[1] not in found.id:
        variant = next((each for each in found.price_variants or () if tier[1] in each.when.values()), None)
        found = found if variant else _resold(model)
    if not found:
        return [(-1, None)]
    from genai_prices.types import TieredPrices

    noon = datetime.fromisoformat(f"{day}T12:00Z") if day else datetime.now(UTC)
    # The list knows a tier's price only from the day that it was checked, and gives the usual one before.
    if variant and found.get_prices(noon, variant.when) == found.get_prices(noon):
        noon = datetime.now(UTC)
    by_hour = [
        found.get_prices(noon.replace(hour=hour), variant.when if variant else None) for hour in range(24)
    ]
    price = min(by_hour, key=lambda each: each.output_mtok if isinstance(each.output_mtok, Decimal) else 0)
    listed = {name: getattr(price, f"{name}_mtok") for name in Rates._fields[:-1]}
    if "claude" in found.id and listed["cache_write_1h"] is None and isinstance(listed["input"], Decimal):
        listed["cache_write_1h"] = 2 * listed["input"]

    def above(start: int, rate: Any) -> float | None:
        if isinstance(rate, TieredPrices):
            rate = next((tier.price for tier in reversed(rate.tiers) if start >= tier.start), rate.base)
        return None if rate is None else float(rate)

    starts = {tier.start for rate in listed.values() if isinstance(rate, TieredPrices) for tier in rate.tiers}
    # The store sums responses by the day, and by the common tiers.
    is_least = any(each != price for each in by_hour) or any({n, n + 1}.isdisjoint(TIERS) for n in starts)
    return [
        (start, _rates({name: above(start, rate) for name, rate in listed.items()}, is_least))
        for start in sorted({-1, *starts}, reverse=True)
    ]


@cache
def _model(name: str) -> "ModelInfo | None":
    from genai_prices.data_snapshot import get_snapshot

    # A gateway's `PROVIDER/MODEL` is tried whole, and then as the model's maker or Bedrock names it.
    name = name.replace("[1m]", "")
    last = name.rpartition("/")[2]
    host = "aws" if _ON_BEDROCK.search(last) else "zai" if last.lower().startswith("glm-") else None
    tries = [(name, None), (last, host), (_TIER.sub("", last), host), (name, "openrouter")]
    if name.startswith("local/") or _TAGGED.search(last):  # The same weights, but not at the maker's price.
        tries = [(name, "openrouter")]
    for reference, provider in tries:
        with suppress(LookupError):
            return get_snapshot().find_provider_model(reference, None, provider, None)[1]
    return _resold(name)


def _resold(name: str) -> "ModelInfo | None":
    """OpenRouter passes a maker's prices on, and lists some that the maker's own entry lacks."""
    from genai_prices.data_snapshot import get_snapshot

    for start, maker in _MAKERS.items():
        if name.startswith(start):
            dotted = re.sub(r"(?<=-\d)-(?=\d\b)", ".", name.removesuffix("-latest"))
            with suppress(LookupError):
                found = get_snapshot().find_provider_model(f"{maker}/{dotted}", None, "openrouter", None)[1]
                return found if found.id == f"{maker}/{dotted}" else None
    return None
