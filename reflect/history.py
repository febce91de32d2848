"""All that reflection may draw on: the sessions' digests and the log, as evidence sorted by project.

Text comes to a lesson only through here, so what is excluded, forgotten or deleted reaches none.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import msgspec

from debriefd.core.secrets import mask
from debriefd.core.text import epoch, iso_time
from debriefd.ingest.listing import list_sessions
from debriefd.ingest.sessions import Sessions
from debriefd.outputs.log.entries import UNKNOWN, LogEntry
from debriefd.outputs.log.writer import LOGGED, ORIGIN, read_entries
from debriefd.reflect.digest import PASTED, Digest, Item, Message, Remark, SessionHead, time_of
from debriefd.reflect.errors import ErrorOccurrence
from debriefd.reflect.instruction_files import may_be_folder
from debriefd.sources.base import Identity
from debriefd.sources.projects import is_tool_worktree, project_of
from debriefd.store.ledger import Ledger

FOLDERS = "log-context"
"""By the log's context: the project's folder, for entries whose session is not known."""
ENTRY = "entry:"
"""Goes before the key of an entry that another program logged, to make a moment of it."""


class Project(NamedTuple):
    name: str
    root: str
    """Empty if it is not known."""


@dataclass(eq=False, slots=True)
class Evidence:
    item: Item
    session: Digest
    """Of an entry whose message was not found, it has only what the log and the ledger say."""
    project: Project = Project("", "")
    entry: LogEntry | None = None

    @property
    def moment(self) -> str:
        return self.item.moment

    @property
    def time(self) -> str:
        return time_of(self.item)

    @property
    def message(self) -> Message | None:
        return self.item if isinstance(self.item, Message) else None

    @property
    def error(self) -> ErrorOccurrence | None:
        return self.item if isinstance(self.item, ErrorOccurrence) else None

    @property
    def kind(self) -> str:
        """`message`, `error`, `agent` (what it found) or `review`."""
        if isinstance(self.item, Remark):
            return self.item.source
        return "message" if self.message else "error"

    @property
    def text(self) -> str:
        """Under today's mask, which may know more than the one that it was stored with."""
        return self.entry.quote if self.entry else mask(self.item.text)

    @property
    def skill(self) -> str:
        return self.message.skill if self.message else ""

    @property
    def occasion(self) -> str:
        """What counts as one session. Each entry whose session is unknown is one of its own."""
        return self.moment if self.session.id == UNKNOWN else self.session.id


def moment_of(entry: LogEntry, logged: str | None) -> str:
    """`logged` is that of its message, if we logged it."""
    return logged or f"{ENTRY}{entry.key}@{iso_time(max(0, epoch(entry.timestamp)))}"


def evidence_in(digests: Iterable[Digest], deleted: Collection[str] = ()) -> Iterator[Evidence]:
    """What a fork copied belongs to the first session that has it."""
    seen: set[str] = set()
    for session in digests:
        follows_deleted = False
        for item in session.items:
            names = [item.moment.removeprefix(PASTED), *(item.copies if isinstance(item, Message) else ())]
            is_deleted = any(name in deleted for name in names)
            if isinstance(item, Message):
                # The agent's answer to a deleted message may repeat it.
                item.said, follows_deleted = "" if follows_deleted else item.said, is_deleted
            if not is_deleted and item.moment not in seen:
                seen.add(item.moment)
                yield Evidence(item, session)


def by_project(
    evidence: Iterable[Evidence], sessions: Iterable[SessionHead]
) -> tuple[dict[tuple[str, str], Project], dict[Project, list[Evidence]]]:
    """The project for each name and root of `sessions`, and the evidence of each, which is given it too.

    A session whose folder is gone or unknown goes with the likeliest of its name.
    """
    counts = Counter((each.project, each.root) for each in sessions)
    is_there = cache(lambda root: may_be_folder(root) and not is_tool_worktree(root))

    def likelihood(place: tuple[str, str]) -> tuple[bool, bool, int, str]:
        root = place[1]
        return is_there(root), bool(root) and not is_tool_worktree(root), counts[place], root

    usual = {name: "" if is_tool_worktree(root) else root for name, root in sorted(counts, key=likelihood)}
    projects = {(name, root): Project(name, root if is_there(root) else usual[name]) for name, root in counts}
    sorted_out: dict[Project, list[Evidence]] = {}
    for each in sorted(evidence, key=lambda one: one.time):
        each.project = projects[each.session.project, each.session.root]
        sorted_out.setdefault(each.project, []).append(each)
    return projects, sorted_out


class History:
    def __init__(self, sessions: Sessions, ledger: Ledger, only: Collection[str] | None = None) -> None:
        """With `only`, no more than the head is read of any session but those with these ids."""
        self._config, self._exclusions, self._sessions = sessions.config, sessions.exclusions, sessions
        self.forgotten = sessions.exclusions.forgotten
        self.heads = [
            msgspec.msgpack.decode(data, type=Digest if only is None or who.id in only else SessionHead)
            for who, data in sessions.digests()
        ]
        digests = [each for each in self.heads if isinstance(each, Digest)]
        self.evidence = list(evidence_in(digests, self._exclusions.deleted))
        self._by_moment = {each.moment: each for each in self.evidence}
        self.entries = {entry.key: entry for entry in read_entries(self._config, ledger)}
        """By key, in the log's order."""
        self.by_entry: dict[str, Evidence] = {}
        self._add_entries(ledger)
        named = {*self.heads, *(each.session for each in self.by_entry.values())}
        self._projects, self.by_project = by_project(self.evidence, named)

    def project_of(self, session: SessionHead) -> Project:
        return self._projects[session.project, session.root]

    def excludes(self, folder: str) -> bool:
        return self._exclusions.excludes(folder)

    def find(self, moment: str) -> Evidence | None:
        if moment.startswith(ENTRY):
            return self.by_entry.get(moment.removeprefix(ENTRY).partition("@")[0])
        return self._by_moment.get(moment)

    @cached_property
    def starts(self) -> dict[Project, list[tuple[str, str]]]:
        """The id of each of a project's sessions, and when it began."""
        starts: dict[Project, list[tuple[str, str]]] = {}
        for each in self.heads:
            starts.setdefault(self.project_of(each), []).append((each.id, each.started))
        return starts

    def _add_entries(self, ledger: Ledger) -> None:
        """Give each entry to its message. One whose message is not found stands for it."""
        moments: dict[str, list[str]] = {}
        for moment, key in ledger.all(LOGGED).items():
            moments.setdefault(key, []).append(moment)
        messages = [(each, each.message) for each in self.evidence if each.message]
        self._by_moment |= {copy: each for each, message in messages for copy in message.copies}
        # Other programs log a message's time to the second.
        by_time = {(each.session.id, int(epoch(each.time))): each for each, _ in messages}
        origins, folders = ledger.all(ORIGIN), ledger.all(FOLDERS)
        sessions = {each.id: each for each in self.heads}
        for key, entry in self.entries.items():
            own = moments.get(key, [])
            found = next(filter(None, map(self._by_moment.get, own)), None)
            found = found or by_time.get((entry.session, int(epoch(entry.timestamp))))
            if not found or found.entry:
                session = sessions.get(entry.session) or self._unread_session(entry, origins, folders)
                if not session:
                    continue
                moment = moment_of(entry, own[0] if own and not found else None)
                skill = entry.context.removeprefix("skill ").strip() * entry.context.startswith("skill ")
                whole = session if isinstance(session, Digest) else Digest(*msgspec.structs.astuple(session))
                stand_in = Message(moment, 0, entry.quote, skill=skill)
                found = self._by_moment[moment] = Evidence(stand_in, whole)
                self.evidence.append(found)
            found.entry, self.by_entry[key] = entry, found

    def _unread_session(
        self, entry: LogEntry, origins: Mapping[str, dict[str, str]], folders: Mapping[str, str]
    ) -> Digest | None:
        """None if it is excluded or forgotten. Other programs write ids cut short."""
        origin = origins.get(entry.session) or {"agent": "", "root": folders.get(entry.context, "")}
        agent, root, cwd = origin["agent"], origin["root"], origin.get("cwd", "")
        ids, names = self._withheld
        if entry.session in ids or (not agent and entry.context in names):
            return None
        who = Identity(agent, entry.session, cwd=cwd)
        row = self._sessions.store.stream_of(who) if agent else None
        if who in self._exclusions or self.excludes(root) or (row and row.id in self._sessions.hidden):
            return None
        name = project_of(root).name if root and entry.context.startswith("skill ") else entry.context
        return Digest(agent, entry.session, name, root, cwd)

    @cached_property
    def _withheld(self) -> tuple[set[str], set[str]]:
        """Each way to write the id of a session that is withheld, and the names of excluded projects."""
        config, exclusions = self._config, self._exclusions
        listed = [each.identity for each in list_sessions(config)] if config.daemon.exclude else []
        ids = {name.partition(":")[2] for name in exclusions.forgotten}
        ids |= {who.id for who in listed if who in exclusions}
        folders = {who.cwd for who in listed if exclusions.excludes(who.cwd)}
        starts = {id[:length] for id in ids for length in range(min(8, len(id)), len(id) + 1)}
        return starts, {project_of(folder).name for folder in folders}
