"""What went wrong, and cost and tokens, in the same words wherever they are shown."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from debriefd.outputs.phrasing import plural
from debriefd.processors.rules import RULES
from debriefd.processors.taxonomy import ERROR_TYPES
from debriefd.summary.prices import Spend

PRICE_NOTE = "Cost is at the API's prices, which a subscriber does not pay."
NO_TROUBLE = "Nothing is shown to have gone wrong."
_NOUNS = {"correction": "correction", "interruption": "interruption", "guard": "guard break"}


@dataclass(slots=True)
class Trouble:
    """What can be shown to have gone wrong. A session's verdict and its rank come from this alone."""

    labels: list[str]
    """The `FindingRow.label` of each thing."""
    turn: int | None = None
    """Where the first of what is counted happened."""

    @property
    def count(self) -> int:
        """Healthy sessions have failed calls, so those are left out."""
        return len(self.labels) - self.labels.count("failure")

    @property
    def rank(self) -> tuple[int, int, int]:
        """Greater is worse. Interruptions only break ties: people also stop an agent to add to a prompt or to
        send it again, and one that was a complaint is counted as the correction that follows it."""
        interruptions = self.labels.count("interruption")
        return self.count - interruptions, self.labels.count("correction"), interruptions


class Fix(NamedTuple):
    """A lesson that awaits an answer."""

    id: str
    project: str
    subject: str
    seen: str
    """How often, in words."""
    file: str
    """The one to change, or ""."""


def money(spend: Spend) -> str:
    """`$1.20`, `≥$1.20` for a lower bound, or `unknown`."""
    if spend.cost is None:
        return "unknown"
    if 0 < spend.cost < 0.005:
        return f"≥${spend.cost:.4f}" if spend.is_lower_bound else "<$0.01"
    return f"{'≥' * spend.is_lower_bound}${spend.cost:,.{0 if spend.cost >= 1000 else 2}f}"


def amount(tokens: int) -> str:
    for size, unit in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if tokens >= size * 0.9995:
            return f"{tokens / size:.{0 if tokens >= 99.95 * size else 1}f}{unit}"
    return str(tokens)


def name_of(id: str) -> str:
    """Of a rule or a type of error."""
    known = RULES.get(id) or ERROR_TYPES.get(id)
    return known.name if known else id


def reasons(trouble: Trouble) -> list[str]:
    counts = Counter(trouble.labels)
    proven = sorted((-count, label.partition(":")[2]) for label, count in counts.items() if ":" in label)
    return [
        *(plural(counts[label], noun) for label, noun in _NOUNS.items() if counts[label]),
        *(name_of(id) + f" ×{-count}" * (count < -1) for count, id in proven),
    ]


def why_inexact(spend: Spend, unpriced_models: list[str]) -> list[str]:
    """A sentence for each reason why the cost is unknown, or a lower bound."""
    notes = []
    if spend.inexact:
        notes.append(f"Only the least cost of {plural(spend.inexact, 'response')} is known.")
    if spend.unpriced:
        models = ", ".join(model or "an unnamed model" for model in unpriced_models)
        notes.append(f"No price is known for {models}; see [prices] in the config.")
    return notes
