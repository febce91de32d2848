"""Finds and reads sessions for the one-shot commands, which need no daemon."""

import os
import sqlite3
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from debriefd.daemon.config import Config
from debriefd.daemon.errors import Problem
from debriefd.daemon.repo.projects import worktree_of
from debriefd.daemon.sessions.archive import kept_session
from debriefd.daemon.sessions.reader import StreamReader
from debriefd.daemon.storage.journal import Damaged
from debriefd.daemon.storage.store import StoreReader, StreamRow
from debriefd.processors.base import Facts
from debriefd.processors.join import join
from debriefd.processors.session import Session, Stream
from debriefd.sources.base import Entry, Identity, Reading, Source, SourceError, Tally, Warn
from debriefd.sources.claude.layout import project_folders, slug
from debriefd.sources.events import Event, Notice, Turn, UserMessage
from debriefd.sources.registry import AGENTS, recognise, source_for
from debriefd.sources.rows import Rows
from debriefd.sources.text import one_line


class Listed(NamedTuple):
    entry: Entry
    identity: Identity
    root: Path


def _ignore(path: str, problem: str) -> None:
    pass


def unreadable(error: OSError | SourceError) -> str:
    return (error.strerror if isinstance(error, OSError) else None) or str(error)


def list_sessions(config: Config, agents: Iterable[str] = AGENTS, warn: Warn = _ignore) -> list[Listed]:
    """Every session under the roots, newest first. One that is in two places is listed once."""
    return _list([(agent, root) for agent in agents for root in config.roots_of(agent)], warn)


def _list(
    places: Iterable[tuple[str, Path]], warn: Warn = _ignore, wanted: Callable[[str], bool] = bool
) -> list[Listed]:
    found = []
    for agent, root in places:
        source = source_for(agent)
        for entry in source.scan(root, warn):
            try:
                identity = source.identify(entry.path) if wanted(entry.path) else None
            except (OSError, SourceError) as error:
                warn(entry.path, unreadable(error))
                continue
            if identity and not identity.parent:
                found.append(Listed(entry, identity, root))
    newest: dict[tuple[str, str], Listed] = {}
    for each in sorted(found, key=lambda each: (-each.entry.mtime, each.entry.path)):
        name = (each.identity.agent, each.identity.id)
        if name not in newest or source_for(name[0]).supersedes(each.entry, newest[name].entry):
            newest[name] = each
    return list(newest.values())


def project_sessions(config: Config, folder: str, agents: Iterable[str] = AGENTS) -> list[Listed]:
    """The sessions begun in `folder`, or if there are none, at the top of its worktree. Newest first."""
    agents = list(agents)
    others = list_sessions(config, (agent for agent in agents if agent != "claude"))
    for place in _project_places(folder):
        found = [each for each in others if each.identity.cwd == place]
        if "claude" in agents:
            found += _list(("claude", each) for each in _claude_folders(config, place))
        if found:
            return sorted(found, key=lambda each: -each.entry.mtime)
    return []


def _project_places(folder: str) -> list[str]:
    folder = os.path.realpath(folder)
    return list(dict.fromkeys((folder, worktree_of(folder) or folder)))


def _claude_folders(config: Config, folder: str) -> list[Path]:
    return [each for root in config.roots_of("claude") for each in project_folders(root, folder)]


def no_sessions_here(config: Config, folder: str) -> Problem:
    """Why `project_sessions` found nothing."""
    if folders := [each for place in _project_places(folder) for each in _claude_folders(config, place)]:
        return Problem(f"this project's transcript folder is empty: {folders[0]} holds no session")
    roots = ", ".join(map(str, config.roots_of("claude")))
    return Problem(
        f"this project has no transcript folder: tried {slug(folder)} in {roots}."
        " See `debriefd report --list --all-projects`"
    )


def first_request(listed: Listed, limit: int) -> str:
    """The start of the first thing that the user typed. It reads no further than that."""
    source, rows, tally = source_for(listed.identity.agent), Rows(), Tally()
    cursor, more, command = None, True, ""
    with suppress(OSError, SourceError):
        while more:
            reading = Reading(rows, tally, limit=1 << 16, final=True)
            cursor, more = source.read(listed.entry.path, cursor, reading), reading.more
            for event in reading.events:
                if type(event) is Notice and event.kind == "command":
                    command = event.text
                elif type(event) is UserMessage:
                    return one_line(
                        f"{command} {event.text}" if event.via == "command" else event.text, limit
                    )
                elif type(event) is Turn and command:
                    return one_line(command, limit)
    return "(nothing typed)"


def find_session(reference: str | None, config: Config, *, full: bool = False) -> Session:
    """The session with this id, id prefix or path; by default the live one, or the project's newest."""
    reference = reference or os.environ.get("CLAUDE_CODE_SESSION_ID")
    if not reference:
        here = os.getcwd()
        found = project_sessions(config, here, ["claude"]) or project_sessions(config, here)
        if not found:
            raise no_sessions_here(config, here)
        return load_session(found[0].entry.path, config, full=full)
    if (
        os.sep in reference
        or os.path.lexists(reference.partition("#")[0])
        or reference.endswith((".jsonl", ".json"))
    ):
        path = os.path.abspath(os.path.expanduser(reference))
        kept = [] if os.path.exists(path) else _kept(config, "path = ?", path)
        if kept and not source_for(kept[0].agent).stat(path):
            return _load_kept(kept[0], config)
        return load_session(path, config, full=full)
    # Every agent puts the id in the path, so only those files need opening.
    places = [(agent, root) for agent in AGENTS for root in config.roots_of(agent)]
    faults: dict[str, str] = {}
    listed = _list(places, faults.__setitem__, wanted=lambda path: reference in path)
    matches: dict[str, str | StreamRow] = {each.identity.id: each.entry.path for each in listed}
    if reference not in matches:
        matches = {
            row.name: row for row in _kept(config, "substr(name, 1, length(?1)) = ?1", reference)
        } | matches
    unread = [path for path in faults if reference in os.path.basename(path)]
    if unread and not matches:
        raise Problem(f"cannot read {unread[0]}: {faults[unread[0]]}")
    match = matches[the_one(reference, matches)]
    if isinstance(match, str):
        return load_session(match, config, full=full)
    if source_for(match.agent).stat(match.path):
        return load_session(match.path, config, full=full)
    return _load_kept(match, config)


def the_one(prefix: str, ids: Iterable[str]) -> str:
    """The id that `prefix` stands for. Raises `Problem` if there is none, or several."""
    found = sorted({id for id in ids if id.startswith(prefix)})
    if not found:
        raise Problem(f"session {prefix} not found. See `debriefd report --list`")
    if len(found) > 1 and prefix not in found:
        shown = ", ".join(found[:5]) + (", …" if len(found) > 5 else "")
        raise Problem(f"the prefix {prefix} is ambiguous: it matches {len(found)} sessions ({shown})")
    return found[0]


def _kept(config: Config, where: str, value: str) -> list[StreamRow]:
    """Stored sessions. A store that is out of order must not keep a transcript from being read."""
    with suppress(sqlite3.Error, Problem):
        if store := StoreReader.open(config.data_dir):
            with store:
                return list(store.streams(f"parent = '' AND revision AND NOT expired AND {where}", value))
    return []


def _load_kept(row: StreamRow, config: Config) -> Session:
    with suppress(Damaged):
        if store := StoreReader.open(config.data_dir):
            with store:
                return kept_session(store, row, config.settings)
    raise Problem(f"the transcript of {row.name} is deleted, and the stored copy is damaged")


def load_session(path: str | Path, config: Config, *, full: bool = False) -> Session:
    """Read the transcript at `path`, whichever agent's it is, with its sub-agents. Raises `Problem`."""
    path = os.path.abspath(os.path.expanduser(path))
    try:
        source = recognise(path)
        if source is None:
            raise SourceError(_why_unrecognised(path))
        children = []
        identity = source.identify(path) or Identity(source.agent, Path(path).stem)
        for child in source.children(path, identity):
            with suppress(OSError, SourceError):  # A missing child means unknown.
                if own := source.identify(child):
                    reader = StreamReader(None, Rows(), config.settings, judged=False)
                    children.append(_read_whole(reader, source, child, own, full))
        facts: dict[str, Facts] = {
            name: child.facts
            for child in children
            for name in (child.identity.id, child.identity.call)
            if name
        }
        reader = StreamReader(None, Rows(), config.settings, judged=True, child=facts.get)
        main = _read_whole(reader, source, path, identity, full)
    except (OSError, SourceError) as error:
        raise Problem(f"cannot read {path}: {unreadable(error)}") from None
    return join(main, children, reader.pipeline.conclude())


def _why_unrecognised(path: str) -> str:
    status = os.stat(path)
    if not os.path.isfile(path):
        return "it is a folder" if os.path.isdir(path) else "not a regular file"
    titles = ", ".join(source_for(agent).title for agent in AGENTS)
    return f"not a transcript that debriefd knows ({titles})" if status.st_size else "the file is empty"


def _read_whole(reader: StreamReader, source: Source, path: str, identity: Identity, full: bool) -> Stream:
    events: list[Event] = []
    more = True
    while more:
        reading = reader.read(source, path, final=True, full=full)
        events += reading.events
        more = reading.more
    entry = source.stat(path)
    return Stream(identity, path, entry.size if entry else 0, events, reader.checkpoint.tally, reader.facts)
