"""What responses cost, at the user's own API prices or else at those that come with genai-prices.

Importing that library takes 0.3 s and 30 MB, so the resident process must never ask for a price.
"""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, suppress
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache, lru_cache
from importlib.util import find_spec
from time import localtime, strftime
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from debriefd.config import Config
from debriefd.core.files import write_whole
from debriefd.processors.tables import UsageRow
from debriefd.store.schema import LONGEST_STEP, TIERS
from debriefd.store.tables import Used

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

_TIER = re.compile(r"-(fast|ultrafast|flex)$")
"""See `Usage.model`."""
_IN_US = 1.1
_ON_BEDROCK = re.compile(r"(?:anthropic|openai)\.")
_TAGGED = re.compile(r"^(?!ft:).*:(?!\d+$)")
"""Ollama's `:14b` or OpenRouter's `:free`, but not Bedrock's `:0`."""
_MAKERS = {"claude-": "anthropic", "codex-": "openai"}


class Rates(NamedTuple):
    """US dollars for a million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    cache_write_1h: float
    is_least: bool = False
    """The price also goes by something that is not stored, and this is the lowest that it can be."""


Tiers = list[tuple[int, Rates | None]]
"""The rates above each size of context, largest first."""
_Saved = tuple[list[int], dict[str, Tiers]]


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


class Prices(AbstractContextManager["Prices"]):
    """The library's answers are kept in a file, so that most summaries and reports need not import it.

    It saves them at the end of a `with`, but makes no data folder: `report` needs none.
    """

    def __init__(self, config: Config, look_up: Callable[[str, str], Tiers] | None = None) -> None:
        self._own = {model: _rates(vars(price)) for model, price in config.prices.items()}
        self._look_up, self._file = look_up or listed_tiers, config.data_dir / "prices.json"
        spec = find_spec("genai_prices")
        self._stamp = [os.stat(each).st_ctime_ns for each in (__file__, spec and spec.origin) if each]
        self._known: dict[str, Tiers] = {}
        with suppress(OSError, msgspec.MsgspecError):
            stamp, known = msgspec.json.decode(self._file.read_bytes(), type=_Saved)
            self._known = known if stamp == self._stamp else {}
        self._saved, self.rates = len(self._known), lru_cache(4096)(self._rates)

    def __exit__(self, *_: object) -> None:
        if len(self._known) > self._saved and self._file.parent.is_dir():
            with suppress(OSError):
                write_whole(self._file, msgspec.json.encode([self._stamp, self._known]), sync=False)

    def _rates(self, model: str, day: str, context: int) -> Rates | None:
        """On a local day (`2026-03-01`, or "" if unknown), with so much context. None is no price."""
        if given := self._own.get(model or "unknown") or self._own.get(model.removeprefix("local/")):
            return given
        if model.endswith("-us"):
            usual = self._rates(model.removesuffix("-us"), day, context)
            return usual and Rates._make([*(rate * _IN_US for rate in usual[:-1]), usual.is_least])
        if (key := f"{model} {day}") not in self._known:
            self._known[key] = self._look_up(model, day)
        return next(each for start, each in self._known[key] if max(context, 0) > start)

    def of(self, used: Used) -> Spend:
        """At the client's own figure, or else at the model's rates."""
        model, day, context, responses, input, output, read, write, write_1h, cost, inexact = used[:11]
        if cost is not None:
            inexact = 0
        elif input == 0 and not (output or read or write or write_1h):
            cost = 0.0
        elif input is not None and (rates := self.rates(model, day, context)):
            cost = input * rates.input + output * rates.output + read * rates.cache_read
            cost = (cost + write * rates.cache_write + write_1h * rates.cache_write_1h) / 1e6
            inexact = responses if rates.is_least else inexact
        price = (0.0, responses, 0) if cost is None else (cost, 0, inexact)
        return Spend(responses, input or 0, output, read, write + write_1h, *price, used.worked, used.waited)

    def of_missed(self, used: Used) -> Spend:
        """What the missed tokens cost beyond reading them from the cache, as they would have been."""
        if not (rates := self.rates(used.model, used.day, used.context)):
            return Spend(used.responses, cache_write=used.missed, unpriced=used.responses)
        paid = used.cache_write_1h * rates.cache_write_1h + used.cache_write * rates.cache_write
        fresh = used.cache_write_1h + used.cache_write + (used.input or 0)
        extra = max(0, (paid + (used.input or 0) * rates.input) / max(fresh, 1) - rates.cache_read)
        return Spend(used.responses, cache_write=used.missed, dollars=used.missed * extra / 1e6)

    def of_row(self, row: UsageRow) -> Spend:
        """Of one response, as the store would sum it."""
        cached = (row.cache_read or 0, row.cache_write or 0, row.cache_write_1h or 0)
        day = strftime("%Y-%m-%d", localtime(row.time)) if row.time else ""
        used = Used(
            *(row.model or "", day, (row.input or 0) + sum(cached), 1, row.input, row.output or 0, *cached),
            *(row.cost, int(row.exact == 0), min(row.worked or 0, LONGEST_STEP), row.waited or 0),
        )
        return self.of(used)


def _rates(given: Mapping[str, float | None], is_least: bool = False) -> Rates | None:
    """Tokens with no rate of their own cost what other input does."""
    known = {name: rate for name, rate in given.items() if rate is not None}
    if "input" not in known or "output" not in known:
        return None
    known.setdefault("cache_read", known["input"])
    known.setdefault("cache_write_1h", known.setdefault("cache_write", known["input"]))
    return Rates(**known, is_least=is_least)


@lru_cache(maxsize=4096)
def listed_tiers(model: str, day: str) -> Tiers:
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
