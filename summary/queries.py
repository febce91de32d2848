"""The summary and the list of sessions. Only a live session's journal is unpacked.

Each figure covers only what the filter lets through.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import timedelta
from heapq import nlargest
from itertools import chain
from typing import Any, NamedTuple, Self

from debriefd.config import Config
from debriefd.ingest.sessions import Sessions
from debriefd.outputs.phrasing import plural
from debriefd.processors.tables import concluded_rows
from debriefd.reflect.verdicts import judged_rows
from debriefd.store.schema import SLOT
from debriefd.store.tables import Window, read_trouble, read_used
from debriefd.summary.prices import Prices, Spend, total
from debriefd.summary.projects import find_project, project_names
from debriefd.summary.wording import Trouble, amount

_MOST_LIVE = 50
"""Sessions that are concluded on the spot. More are unwritten only while a backlog is being read."""
_TOP = 10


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


class Avoidable(NamedTuple):
    spend: Spend
    most: SessionRow | None
    """The session with the greatest part of it."""
    what: str
    remedy: str


SORTS: dict[str, Callable[[SessionRow], Any]] = {
    "recent": lambda row: row.ended or 0,
    "worst": lambda row: (*row.trouble.rank, row.spend.dollars),
    "cost": lambda row: (row.spend.dollars, row.spend.tokens),
    "tokens": lambda row: row.spend.tokens,
    "working": lambda row: row.spend.worked,
    "waiting": lambda row: row.spend.waited,
}
"""Each puts the greatest first."""


@dataclass(frozen=True)
class Filter:
    since: float | None = None
    """Seconds since the epoch. This and `until` are rounded down to a quarter of an hour."""
    until: float | None = None
    project: str | None = None
    """Its name as it is shown, in any case, or a folder of its."""
    agent: str | None = None
    model: str | None = None
    """Keeps that model's responses, what went wrong in them or answered them, and their sessions."""

    @classmethod
    def last(cls, length: timedelta, now: float, **others: str | None) -> Self:
        start = now - length.total_seconds()
        return cls(start if start > 0 else None, None, **others)

    @property
    def window(self) -> Window:
        return int(self.since or 0) // SLOT * SLOT, int(self.until or 1 << 40) // SLOT * SLOT


class Overview:
    """What the store held of the filter's sessions when this was made. No store is no sessions."""

    _WASTE: tuple[str, ...] = ()

    def __init__(self, config: Config, wanted: Filter, left_out: str = "") -> None:
        """`left_out` is a label of trouble that is not wanted, which saves counting it."""
        self.since, until = window = wanted.window
        with Sessions(config) as sessions, sessions.store.snapshot():
            db, stored = sessions.store.db, sessions.listed()
            owners = dict[int, int](db.execute("SELECT stream, session FROM members WHERE stream != session"))
            live = {
                row.id: list(concluded_rows(each.main, each.conclusions))
                for row, each in sessions.unwritten(_MOST_LIVE)
            }
            used = [read_used(db, window, where) for where in ("1", *self._WASTE)]
            found = read_trouble(db, window, wanted.model, live, judged_rows(sessions.verdicts), left_out)
        names = project_names(config, {(each.project, each.root) for each in stored})
        self.ids = [each.id for each in stored if each.is_session]
        self.projects = sorted({*names.values()}, key=str.casefold)
        """Every project's name, whatever the filter. So are `ids` every session's."""
        self.project = wanted.project and find_project(config, names, wanted.project)
        """The filter's project as it is shown, if there is such a one."""
        names = {place: name for place, name in names.items() if not wanted.project or name == self.project}
        self.filed_as = {name for name, _ in names}
        """What the filter's projects are called in the reflection log."""
        stored = [e for e in stored if (e.project, e.root) in names and wanted.agent in (None, e.agent)]
        self._project_of = {each.stream: names[each.project, each.root] for each in stored}
        self.models = sorted({e.model for id, e in used[0] if owners.get(id, id) in self._project_of} - {""})
        """Those that the rest of the filter lets through."""
        with Prices(config) as self._prices:
            self._parts, *self._waste = (
                [
                    (own, each, self._prices.of(each))
                    for id, each in rows
                    if (own := owners.get(id, id)) in self._project_of and wanted.model in (None, each.model)
                ]
                for rows in used
            )
        spends: dict[int, Spend] = {}
        for own, _, spend in self._parts:
            spends[own] = total((spends[own], spend)) if own in spends else spend
        troubles: dict[int, Trouble] = defaultdict(lambda: Trouble([]))
        for stream, labels, turn in found:
            trouble = troubles[owners.get(stream, stream)]
            trouble.labels += labels.split()
            trouble.turn = min(turn, trouble.turn or turn) if turn else trouble.turn
        self.rows: dict[int, SessionRow] = {}
        """By their streams."""
        for own, agent, id, _, _, branch, title, started, ended, turns, is_session in stored:
            # A fork may have no response of its own, a prompt no answer, and a correction be all that is new.
            is_in = (turns or title) and self.since <= (ended or 0) < until and wanted.model is None
            if is_session and (is_in or own in spends or own in troubles):
                whole = (agent, id, self._project_of[own], branch, title, started, ended, turns)
                self.rows[own] = SessionRow(*whole, spends.get(own) or Spend(), troubles[own])

    def sessions(self, sort: str = "recent") -> list[SessionRow]:
        return sorted(self.rows.values(), key=SORTS[sort], reverse=True)


class Summary(Overview):
    _WASTE = ("waste & 1", "missed")

    def __init__(self, config: Config, wanted: Filter, left_out: str = "") -> None:
        super().__init__(config, wanted, left_out)
        rows, (failed, missed) = self.rows.values(), self._waste
        self.by_project = sorted(self._projects(), key=_dearest)
        self.by_model = sorted(self._shares("model"), key=_dearest)
        self.by_day = sorted(self._shares("day"))
        """Only those with a response."""
        self.spend = total(share.spend for share in self.by_project)
        self.trouble = _trouble(rows)
        self.troubled = [row for row in rows if row.trouble.count]
        self.worst = nlargest(_TOP, self.troubled, SORTS["worst"])
        self.dearest = [row for row in nlargest(_TOP, rows, SORTS["cost"]) if row.spend.dollars]
        caches, most = self._wasted((own, self._prices.of_missed(e)) for own, e, _ in missed)
        what = f"extra, for {plural(caches.responses, 'rewritten cache')} ({amount(caches.tokens)} tokens)"
        remedy = "Compact or start afresh before a break, and keep to one model in a session."
        self.avoidable = {"rewritten_caches": Avoidable(caches, most, what, remedy)}
        calls, most = self._wasted((own, spend) for own, _, spend in failed)
        what = f"for {plural(calls.responses, 'response')} in which every call failed"
        remedy = "`debriefd reflect` finds the failures that recur, and a line that prevents each."
        self.avoidable["failed_calls"] = Avoidable(calls, most, what, remedy)

    def _wasted(self, parts: Iterable[tuple[int, Spend]]) -> tuple[Spend, SessionRow | None]:
        spends, dollars = [], defaultdict[int, float](float)
        for session, spend in parts:
            spends.append(spend)
            dollars[session] += spend.dollars
        return total(spends), self.rows.get(max(dollars, key=dollars.__getitem__, default=0))

    def _shares(self, by: str) -> list[Share]:
        groups: dict[str, tuple[set[int], list[Spend]]] = defaultdict(lambda: (set(), []))
        for session, used, spend in self._parts:
            sessions, spends = groups[self._project_of[session] if by == "project" else getattr(used, by)]
            sessions.add(session)
            spends.append(spend)
        return [Share(name, len(ids & self.rows.keys()), total(own)) for name, (ids, own) in groups.items()]

    def _projects(self) -> list[Share]:
        spends = {share.name: share.spend for share in self._shares("project")}
        rows: dict[str, list[SessionRow]] = {name: [] for name in spends}
        for row in self.rows.values():
            rows.setdefault(row.project, []).append(row)
        return [Share(name, len(own), spends.get(name, Spend()), _trouble(own)) for name, own in rows.items()]


def _trouble(rows: Iterable[SessionRow]) -> Trouble:
    return Trouble([*chain.from_iterable(row.trouble.labels for row in rows)])


def _dearest(share: Share) -> tuple[float, int, str]:
    return -share.spend.dollars, -share.spend.tokens, share.name
