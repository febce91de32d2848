"""The summary and the list of sessions. Only a live session's journal is unpacked."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from functools import cached_property, lru_cache
from heapq import nlargest
from typing import Any, NamedTuple, Self

from debriefd.config import Config
from debriefd.ingest.sessions import Sessions
from debriefd.processors.tables import concluded_rows
from debriefd.reflect.verdicts import judged_rows
from debriefd.store.schema import SLOT
from debriefd.store.spend import Spend, Used, priced, rewritten, total
from debriefd.store.tables import Wasted, Window, read_rows, read_wasted
from debriefd.summary.figures import SessionRow, Share, Summary, Trouble, together
from debriefd.summary.prices import RememberedList, prices
from debriefd.summary.projects import find_project, project_names

_MOST_LIVE = 50
"""Sessions that are concluded on the spot. More are unwritten only while a backlog is being read."""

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

    @classmethod
    def on(cls, day: date, **others: str | None) -> Self:
        start, end = (datetime.combine(each, time()).timestamp() for each in (day, day + timedelta(days=1)))
        return cls(start, end, **others)

    @property
    def window(self) -> Window:
        return Window(int(self.since or 0) // SLOT * SLOT, int(self.until or 1 << 40) // SLOT * SLOT)


class _Part(NamedTuple):
    session: int
    model: str
    day: str
    spend: Spend


_beside = ThreadPoolExecutor(1)
"""For the slowest query, which only a summary waits for."""


def _read_wasted(config: Config, window: Window) -> Wasted:
    with Sessions(config) as sessions:
        return read_wasted(sessions.store.db, window)


class Overview:
    """What the store held of the filter's sessions when this was made. No store is no sessions."""

    def __init__(self, config: Config, wanted: Filter, only: frozenset[int] | None = None) -> None:
        """With `only`, it is quicker, but has no summary, and the trouble of those sessions alone."""
        self._listed = RememberedList(config.data_dir)
        self._wanted, self._rates = wanted, prices(config, self._listed)
        with Sessions(config) as sessions, sessions.store.snapshot():
            self._waste = _beside.submit(_read_wasted, config, wanted.window) if only is None else None
            live = {
                row.id: list(concluded_rows(each.main, each.conclusions))
                for row, each in sessions.unwritten(_MOST_LIVE)
            }
            self._rows = read_rows(
                sessions.store.db, wanted.window, live, judged_rows(sessions.verdicts), wanted.model, only
            )
            stored = [each for each in self._rows.sessions if each.stream not in sessions.hidden]
        names = project_names(config, {(each.project, each.root) for each in stored})
        self.ids = [each.id for each in stored if each.is_session]
        self.projects = sorted({*names.values()}, key=str.casefold)
        """Every project's name, whatever the filter. So are `ids` every session's."""
        self.since = wanted.window.since
        self.project = wanted.project and find_project(config, names, wanted.project)
        """The filter's project as it is shown, if there is such a one."""
        kept = {place: name for place, name in names.items() if not wanted.project or name == self.project}
        self.filed_as = {name for name, _ in kept}
        """What the filter's projects are called in the reflection log."""
        self._project_of = {
            each.stream: kept[each.project, each.root]
            for each in stored
            if (each.project, each.root) in kept and wanted.agent in (None, each.agent)
        }
        self.models = sorted({used.model for id, used in self._rows.used if id in self._project_of} - {""})
        """Those that the rest of the filter lets through."""

    def _keeps(self, session: int, model: str) -> bool:
        return session in self._project_of and self._wanted.model in (None, model)

    @cached_property
    def _parts(self) -> list[_Part]:
        parts = [
            _Part(session, used.model, used.day, priced(used, self._rates))
            for session, used in self._rows.used
            if self._keeps(session, used.model)
        ]
        self._listed.save()
        return parts

    @cached_property
    def _sessions(self) -> dict[int, SessionRow]:
        spends: dict[int, list[Spend]] = defaultdict(list)
        for part in self._parts:
            spends[part.session].append(part.spend)
        troubles: dict[int, Trouble] = {}
        for session, corrections, interruptions, breaks, failed, errors, rules, turn in self._rows.findings:
            own = Trouble(corrections, interruptions, breaks, _counted(errors), _counted(rules), failed, turn)
            if session in troubles:
                firsts = [each for each in (turn, troubles[session].turn) if each]
                own = replace(together((own, troubles[session])), turn=min(firsts, default=None))
            if own.failed_calls or own.count:
                troubles[session] = own
        since, until = self._wanted.window
        rows = {}
        for stream, agent, id, _, _, branch, title, started, ended, turns, is_session in self._rows.sessions:
            # A fork may have no response of its own, a prompt no answer, and a correction be all that is new.
            is_in = (turns or title) and since <= (ended or 0) < until and self._wanted.model is None
            if (
                stream in self._project_of
                and is_session
                and (is_in or stream in spends or stream in troubles)
            ):
                named = (agent, id, self._project_of[stream], branch, title)
                rows[stream] = SessionRow(
                    *named,
                    started,
                    ended,
                    turns,
                    total(spends.get(stream, ())),
                    troubles.get(stream) or Trouble(),
                )
        return rows

    def sessions(self, sort: str = "recent") -> list[SessionRow]:
        return sorted(self._sessions.values(), key=SORTS[sort], reverse=True)

    def summary(self, worst: int = 10) -> Summary:
        troubled = [row for row in self._sessions.values() if row.trouble.count]
        projects = self._projects()
        models, days = self._shares(lambda part: part.model), self._shares(lambda part: part.day)
        failed, rewrites = self._waste.result() if self._waste else ((), ())
        caches, most_rewritten = self._wasted(
            (id, used, rewritten(used, missed, self._rates)) for id, used, missed in rewrites
        )
        calls, most_failed = self._wasted((id, used, priced(used, self._rates)) for id, used in failed)
        return Summary(
            since=self._wanted.window.since or None,
            sessions=len(self._sessions),
            spend=total(share.spend for share in projects),
            trouble=together(share.trouble for share in projects if share.trouble),
            projects=_dearest_first(projects),
            models=_dearest_first(models),
            days=sorted(days, key=lambda share: share.name),
            worst=nlargest(worst, troubled, SORTS["worst"]),
            troubled=len(troubled),
            rewritten_caches=caches,
            failed_calls=calls,
            most_rewritten=most_rewritten,
            most_failed=most_failed,
            dearest=[
                row for row in nlargest(worst, self._sessions.values(), SORTS["cost"]) if row.spend.dollars
            ],
        )

    def _wasted(self, parts: Iterable[tuple[int, Used, Spend]]) -> tuple[Spend, SessionRow | None]:
        """What the filter keeps of these streams' responses, and the session that has most of it."""
        owned = ((self._rows.owners.get(stream, 0), used, spend) for stream, used, spend in parts)
        kept = [(session, spend) for session, used, spend in owned if self._keeps(session, used.model)]
        dollars: dict[int, float] = defaultdict(float)
        for session, spend in kept:
            dollars[session] += spend.dollars
        most = max(dollars, key=dollars.__getitem__, default=0)
        return total(spend for _, spend in kept), self._sessions.get(most)

    def _shares(self, name_of: Callable[[_Part], str]) -> list[Share]:
        groups: dict[str, list[_Part]] = defaultdict(list)
        for part in self._parts:
            groups[name_of(part)].append(part)
        sessions = self._sessions
        return [
            Share(
                name,
                len({part.session for part in parts if part.session in sessions}),
                total(part.spend for part in parts),
            )
            for name, parts in groups.items()
        ]

    def _projects(self) -> list[Share]:
        spends = {
            share.name: share.spend for share in self._shares(lambda part: self._project_of[part.session])
        }
        troubles: dict[str, list[Trouble]] = {name: [] for name in spends}
        for row in self._sessions.values():
            troubles.setdefault(row.project, []).append(row.trouble)
        return [
            Share(name, len(own), spends.get(name, Spend()), together(own)) for name, own in troubles.items()
        ]


@lru_cache(maxsize=4096)
def _counted(lines: str | None) -> dict[str, int]:
    """Many sessions have the same, and share the answer."""
    names = lines.split("\n") if lines else []
    return {name: names.count(name) for name in sorted({*names})}


def _dearest_first(shares: Iterable[Share]) -> list[Share]:
    return sorted(shares, key=lambda share: (-share.spend.dollars, -share.spend.tokens, share.name))
