"""What the model may be shown: the kept episodes, each with its entry in the log if it has one."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from debriefd.config import Config
from debriefd.core.text import clip_prose, epoch, iso_time
from debriefd.outputs.log.entries import UNKNOWN, LogEntry
from debriefd.outputs.log.writer import LOGGED, read_entries
from debriefd.reflect.catchup import remarks_of
from debriefd.reflect.judge.episodes import Episode, opening_of
from debriefd.store.exclusions import Exclusions
from debriefd.store.ledger import Ledger
from debriefd.store.verdicts import Origin, SessionRead, Verdicts

_BARE = "entry:"
"""Starts the moment of an entry whose message was not found, and which is judged by its quote alone."""
_HOW = {
    "queued": "typed while the agent was working",
    "rejection": "as the reason for refusing a tool call",
    "answer": "as the answer to the agent's question",
    "command": "as the arguments of a slash command",
}


@dataclass(frozen=True, eq=False, slots=True)
class Case:
    origin: Origin
    episode: Episode
    entry: LogEntry | None
    logged: bool
    """It has been in the log. If it has no entry, the user deleted that."""

    @property
    def moment(self) -> str:
        return self.episode.moment

    @property
    def is_bare(self) -> bool:
        return self.moment.startswith(_BARE)

    def shown(self, room: int, before: Collection[str] = ()) -> dict[str, Any]:
        """As the model sees it in a request with `room` characters, which has shown the messages `before`."""
        episode = self.episode
        stopped = "after stopping the agent" if episode.interrupted else ""
        parts = {
            "earlier_messages": [text for text in episode.earlier if text not in before],
            "agent_did": episode.did if room > 8000 else episode.did[-2:],
            "agent_said": episode.said,
            "sent": _HOW.get(episode.via, stopped),
            "message": clip_prose(episode.text, room // 5),
            "agent_replied": episode.reply,
        }
        return {name: part for name, part in parts.items() if part}


def shown_in_order(cases: list[Case], room: int) -> list[dict[str, Any]]:
    """Numbered from 1, with no message recalled that has just been shown."""
    sessions: dict[str, set[str]] = {}
    rows = []
    for id, case in enumerate(cases, 1):
        before = sessions.setdefault(case.origin.id, set())
        rows.append(
            {"id": id, "session": list(sessions).index(case.origin.id) + 1, **case.shown(room, before)}
        )
        before.update(case.episode.earlier, [opening_of(case.episode.text)])
    return rows


@dataclass(frozen=True)
class Withheld:
    """Whose log entries may not be sent."""

    sessions: frozenset[str]
    projects: frozenset[str]
    """The names of excluded projects: all there is to go by where an entry's session is not known."""
    before: float
    """Retention keeps nothing older."""


def load_cases(config: Config, ledger: Ledger, kept: Verdicts, withheld: Withheld) -> list[Case]:
    """Oldest first, and none that is excluded or forgotten."""
    entries = {entry.key: entry for entry in read_entries(config, ledger)}
    episodes, exclusions = kept.episodes(), Exclusions(config, ledger)
    bare = [episode.moment for _, episode in episodes if episode.moment.startswith(_BARE)]
    real = [(origin, episode) for origin, episode in episodes if not episode.moment.startswith(_BARE)]
    cases = list(_with_entries(real, entries, ledger.all(LOGGED)))
    for case in cases:
        entries.pop(case.entry.key if case.entry else "", None)

    origins = {origin.id: origin for origin, _ in episodes}
    barred = withheld.sessions | kept.withheld() | {name.partition(":")[2] for name in exclusions.forgotten}
    cases += _bare_cases(list(entries.values()), ledger, origins, kept.dropped(), withheld, barred)
    cases = [
        case
        for case in cases
        if case.origin.id not in barred
        and not any(map(exclusions.excludes, (case.origin.cwd, case.origin.root, case.episode.cwd)))
    ]
    wanted = {case.moment: case for case in cases if case.is_bare}
    kept.remove(moment for moment in bare if moment not in wanted)
    kept.add(SessionRead(wanted[new].origin, "", [wanted[new].episode]) for new in wanted.keys() - set(bare))
    return sorted(cases, key=lambda case: (case.episode.time, case.moment))


def _with_entries(
    episodes: list[tuple[Origin, Episode]], entries: Mapping[str, LogEntry], logged: Mapping[str, str]
) -> Iterator[Case]:
    """An older version may have had another key for a message. Then its time tells which it was."""
    resent = {moment for _, episode in episodes for moment in episode.copies if moment != episode.moment}
    known = resent | {episode.moment for _, episode in episodes}
    claimed = {logged[moment] for moment in known & logged.keys()}
    unclaimed = {
        (entry.session, entry.timestamp): entry for key, entry in entries.items() if key not in claimed
    }
    deleted = {moment.rpartition("@")[2] for moment in logged.keys() - known if logged[moment] not in entries}
    for origin, episode in episodes:
        if episode.moment in resent:
            continue
        found = [
            entries.get(logged[moment]) for moment in (episode.moment, *episode.copies) if moment in logged
        ]
        if not found and (entry := unclaimed.get((origin.id, episode.time))) and _quotes(entry, episode):
            found = [unclaimed.pop((origin.id, episode.time))]
        yield Case(origin, episode, next(filter(None, found), None), bool(found) or episode.time in deleted)


def _quotes(entry: LogEntry, episode: Episode) -> bool:
    """Two messages can have one time."""
    words = entry.quote.split()[:6]
    return 2 * sum(word in episode.text for word in words) > len(words)


def _bare_cases(
    entries: list[LogEntry],
    ledger: Ledger,
    origins: Mapping[str, Origin],
    dropped: Mapping[str, str],
    withheld: Withheld,
    barred: Collection[str],
) -> list[Case]:
    # Other programs write ids cut short.
    short = {id[:length] for id in barred for length in range(8, len(id))}
    cases = []
    for entry, remark in zip(entries, remarks_of(entries, ledger), strict=True):
        seconds = epoch(entry.timestamp)
        time = iso_time(max(0, seconds))
        unplaced = not remark.agent and entry.session not in origins
        if entry.session in short or (unplaced and entry.context in withheld.projects):
            continue
        if not entry.quote or seconds < withheld.before or time <= dropped.get(entry.session, ""):
            continue
        id = entry.key if entry.session == UNKNOWN else entry.session
        origin = origins.get(id) or Origin(id, remark.agent, entry.context, remark.root, remark.cwd)
        skill = entry.context.removeprefix("skill ") if entry.context.startswith("skill ") else ""
        cases.append(Case(origin, Episode(_BARE + entry.key, time, entry.quote, skill=skill), entry, True))
    return cases
