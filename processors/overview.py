"""The answers to questions across sessions. Each figure covers only what the filter lets through."""

from dataclasses import dataclass
from typing import NamedTuple

from debriefd.processors.searchable import Kind
from debriefd.processors.spend import Spend
from debriefd.processors.trouble import Trouble


class SessionRow(NamedTuple):
    agent: str
    id: str
    project: str
    branch: str
    title: str
    started: int | None
    """Seconds since the epoch. This, `ended` and `turns` are of the whole session."""
    ended: int | None
    turns: int
    spend: Spend
    """With its sub-agents', and less what it copied. So is `trouble`."""
    trouble: Trouble


class Share(NamedTuple):
    """One project's, model's or day's part."""

    name: str
    """A day is local, and written `2026-03-01`. An unknown model or day is ""."""
    sessions: int
    spend: Spend
    trouble: Trouble | None = None
    """A project's only."""


@dataclass(frozen=True, slots=True)
class Summary:
    since: int | None
    """Seconds since the epoch; None is all time."""
    sessions: int
    spend: Spend
    trouble: Trouble
    projects: list[Share]
    """Dearest first, as are `models`."""
    models: list[Share]
    days: list[Share]
    """Oldest first, and only those with a response."""
    worst: list[SessionRow]
    troubled: int
    """How many sessions have any trouble."""
    rewritten_caches: Spend
    """The extra cost of context that had dropped out of the cache. `cache_write` is its tokens."""
    failed_calls: Spend
    """The responses of which every call failed."""


class Figures(NamedTuple):
    """What a session's report needs from the config and the price list."""

    project: str
    spend: Spend
    turns: dict[int, Spend]
    """A sub-agent's cost is in the turn that launched it, or in turn 0 if that is not known."""
    unpriced: list[str]
    """The models with no price; "" for responses that name none."""
    waits: list[float]
    """The seconds of each wait for the user."""


class Fix(NamedTuple):
    """A finding of reflection, or a recurring fault, that awaits an answer."""

    id: str
    project: str
    subject: str
    seen: str
    """How often, in words."""
    file: str
    """The one to change, or ""."""


class Hit(NamedTuple):
    agent: str
    session: str
    project: str
    title: str
    turn: int
    time: str
    kind: Kind
    in_sub_agent: bool
    snippet: str
    marks: list[tuple[int, int]]
    """Where the snippet has the words."""
    of: int
    """How many hits its session has, shown or not."""


class Found(NamedTuple):
    hits: list[Hit]
    has_more: bool
