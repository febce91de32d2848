"""Clustering remarks that share their rarer words."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from debriefd.processors.causes.demands import Demand

ALIKE = 0.4
"""The least mean cosine between a remark and the members of a cluster that it joins."""


def cluster(
    seeds: Sequence[Sequence[Demand]], loose: Sequence[Demand], least: float = ALIKE
) -> list[list[Demand]]:
    """Each of `loose` joins the cluster that it is most like, or starts one. The seeds come first, grown."""
    everyone = [*(reading for seed in seeds for reading in seed), *loose]
    counts = Counter(term for reading in everyone for term in reading.terms)
    # In a short log the words of one recurring subject are the common ones, so rarity is judged against 200.
    weights = {term: math.log(1 + (len(everyone) + 200) / (count + 4)) for term, count in counts.items()}
    clusters: list[list[Demand]] = [[] for _ in seeds]
    sums: dict[str, dict[int, float]] = defaultdict(dict)
    by_text: dict[str, int] = {}

    def vector(reading: Demand) -> dict[str, float]:
        about = sorted(reading.terms)
        length = math.hypot(*(weights[term] for term in about))
        return {term: weights[term] / length for term in about}

    def join(at: int, reading: Demand) -> None:
        clusters[at].append(reading)
        by_text.setdefault(reading.plain, at)
        for term, value in vector(reading).items():
            sums[term][at] = sums[term].get(at, 0) + value

    for at, seed in enumerate(seeds):
        for reading in seed:
            join(at, reading)
    for reading in loose:
        scores: dict[int, float] = defaultdict(float)
        shared: Counter[int] = Counter()
        for term, value in vector(reading).items():
            for at, total in sums[term].items():
                scores[at] += value * total / len(clusters[at])
                shared[at] += 1
        close = [at for at, score in scores.items() if score >= least and (shared[at] >= 2 or score > 0.7)]
        best = by_text.get(reading.plain, max(close, key=scores.__getitem__, default=len(clusters)))
        if best == len(clusters):
            clusters.append([])
        join(best, reading)
    return clusters


def common_terms(readings: Sequence[Demand]) -> frozenset[str]:
    """The terms that most of `readings` have."""
    counts = Counter(term for reading in readings for term in reading.terms)
    return frozenset(term for term, count in counts.items() if count * 2 > len(readings))
