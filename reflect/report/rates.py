"""Whether a fix worked: the share of a project's sessions that had the trouble, before it and since."""

from collections.abc import Iterable
from dataclasses import dataclass

from debriefd.core.text import epoch
from debriefd.outputs.phrasing import plural

_ENOUGH = 3
"""Quiet sessions say something once the old rate would have brought this many more cases."""

Dated = tuple[str, str]
"""A session's id, and a time."""


@dataclass(frozen=True)
class Rate:
    hit_before: int = 0
    before: int = 0
    hit_since: int = 0
    since: int = 0

    @property
    def too_early(self) -> bool:
        return not self.hit_since and (not self.since or self.since * self.hit_before < _ENOUGH * self.before)

    def __str__(self) -> str:
        if not self.since:
            return "too early to say whether it worked, as the project has had no session since"
        before = f"in {self.hit_before} of {plural(self.before, 'session')} before"
        figures = f"{before}, and in {self.hit_since} of {self.since} since"
        return f"too early to say whether it worked ({figures})" if self.too_early else figures


def rate_around(fix: str, hits: Iterable[Dated], starts: Iterable[Dated]) -> Rate:
    """`hits` are when the trouble came, and `starts` when each of the project's sessions began."""

    def split(items: Iterable[Dated]) -> tuple[set[str], set[str]]:
        timed = [(session, epoch(time) > epoch(fix)) for session, time in items]
        return {each for each, late in timed if not late}, {each for each, late in timed if late}

    (hit_before, hit_since), (before, since) = split(hits), split(starts)
    return Rate(len(hit_before), len(before | hit_before), len(hit_since), len(since | hit_since))
