"""Clustering remarks that share their rarer words."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from debriefd.reflect.causes.demands import Demand

ALIKE = 0.4
"""The least mean cosine between a remark and the members of a cluster that it joins."""
_RECENT = 40
"""A term leads to this many clusters, those that took it last. It bounds the work for one remark."""
_COMPARED = 10
"""Of the clusters that a remark's terms lead to, how many it is compared with in full."""


def cluster(
    seeds: Sequence[Sequence[Demand]], loose: Sequence[Demand], least: float = ALIKE
) -> list[list[Demand]]:
    """Each of `loose` joins the cluster that it is most like, or starts one. The seeds come first, grown."""
    everyone = [*(reading for seed in seeds for reading in seed), *loose]
    counts = Counter(term for reading in everyone for term in reading.terms)
    # In a short log the words of one recurring subject are the common ones, so rarity is judged against 200.
    weights = {term: math.log(1 + (len(everyone) + 200) / (count + 4)) for term, count in counts.items()}
    clusters: list[list[Demand]] = [[] for _ in seeds]
    sums: dict[int, dict[str, float]] = defaultdict(dict)
    recent: dict[str, dict[int, float]] = defaultdict(dict)
    by_text: dict[str, int] = {}

    def vector(reading: Demand) -> dict[str, float]:
        about = sorted(reading.terms)
        length = math.hypot(*(weights[term] for term in about))
        return {term: weights[term] / length for term in about}

    def join(at: int, reading: Demand) -> None:
        clusters[at].append(reading)
        by_text.setdefault(reading.plain, at)
        for term, value in vector(reading).items():
            latest = recent[term]
            latest.pop(at, None)
            latest[at] = sums[at][term] = sums[at].get(term, 0) + value
            if len(latest) > _RECENT:
                del latest[next(iter(latest))]

    def likeness(own: dict[str, float], at: int) -> float:
        shared = [value * sums[at][term] for term, value in own.items() if term in sums[at]]
        score = sum(shared) / len(clusters[at])
        return score if len(shared) >= 2 or score > 0.7 else 0

    for at, seed in enumerate(seeds):
        for reading in seed:
            join(at, reading)
    for reading in loose:
        own = vector(reading)
        rough: dict[int, float] = defaultdict(float)
        for term, value in own.items():
            for at, total in recent[term].items():
                rough[at] += value * total / len(clusters[at])
        scores = {at: likeness(own, at) for at in heapq.nlargest(_COMPARED, rough, key=rough.__getitem__)}
        close = [at for at, score in scores.items() if score >= least]
        best = by_text.get(reading.plain, max(close, key=scores.__getitem__, default=len(clusters)))
        if best == len(clusters):
            clusters.append([])
        join(best, reading)
    return clusters


def common_terms(readings: Sequence[Demand]) -> frozenset[str]:
    """The terms that most of `readings` have."""
    counts = Counter(term for reading in readings for term in reading.terms)
    return frozenset(term for term, count in counts.items() if count * 2 > len(readings))
