"""Where OpenCode keeps its sessions, and which kind of store a path names."""

import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from threading import RLock

from debriefd.core.text import label
from debriefd.sources.base import Entry, Identity, Reading, Source, SourceError, Warn, unreadable
from debriefd.sources.jsonl import file_entry, open_regular
from debriefd.sources.opencode import cursor as cursors
from debriefd.sources.opencode import files
from debriefd.sources.opencode.database import snapshot
from debriefd.sources.opencode.messages import Info, Transcript, time_of
from debriefd.sources.opencode.session_list import SessionList

_is_named_db = re.compile(r"opencode(?:-.+)?\.db").fullmatch
_LOGINS = ("auth.json", "account.json")
"""How the names of the data folder's files of credentials end. They are never opened."""


def _in_database(path: str) -> tuple[str, str] | None:
    """The file and the session of a `DATABASE#ses_ID`."""
    file, _, id = path.rpartition("#")
    return (file, id) if id and os.path.isfile(file) and not os.path.lexists(path) else None


def _is_sqlite(path: str) -> bool:
    with open_regular(path) as file:
        return file.read(16) == b"SQLite format 3\0"


def _may_be_export(name: str) -> bool:
    return name.endswith(".json") and not name.endswith(_LOGINS) and not name.startswith(".")


def _files(root: Path) -> list[str]:
    return [str(root)] if root.is_file() else [f"{root}/{name}" for name in files.names(str(root))]


class OpenCodeSource(Source):
    """A root is a data folder, a folder of exports, or one database or export."""

    agent = "opencode"
    title = "OpenCode"

    def __init__(self, clock: Callable[[], float] = time.time) -> None:
        self._lock = RLock()
        self._catalog = cache(partial(SessionList, clock=clock))
        self._shards = files.Listing(clock)
        self._exports: dict[str, tuple[str, tuple[Entry, Info] | str | None]] = {}
        """By path: the file's stamp, and if it is an export, what it held then or what was wrong with it."""

    def default_roots(self) -> list[Path]:
        data = Path(os.environ.get("XDG_DATA_HOME", ""))
        folder = (data if data.is_absolute() else Path.home() / ".local/share") / "opencode"
        chosen = os.environ.get("OPENCODE_DB", "")
        file = Path(os.path.normpath(folder / chosen))
        is_in_it = chosen in ("", ":memory:") or (file.parent == folder and _is_named_db(file.name))
        return [folder] if is_in_it else [folder, file]

    def watched(self, root: Path) -> list[tuple[Path, bool]]:
        if root.is_file() or (root.suffix in (".db", ".sqlite") and not root.exists()):
            return [(root.parent, False)]
        # A session's own shard is rewritten at each prompt. From then on the session is active, and polled.
        return [(root, False), (root / "storage/session", True)]

    def prepare(self, root: Path) -> bool:
        with self._lock:
            databases = (file for file in _files(root) if self._is_database(str(root), file))
            return all(self._catalog(file).prepare() for file in databases)

    def scan(self, root: Path, warn: Warn) -> Iterable[Entry]:
        top, entries = str(root), list[Entry]()
        with self._lock:
            try:
                for file in _files(root):
                    if self._is_database(top, file):
                        entries += self._catalog(file).scan(warn)
                    elif _may_be_export(os.path.basename(file)):
                        entries += self._listed(file, warn)
                storage = f"{top}/storage"
                if sessions := files.names(f"{storage}/message"):
                    own = files.session_files(storage)
                    for id in sessions:
                        entries += self._listed(f"{storage}/message/{id}", warn, own.get(id, ""))
            except OSError as error:
                warn(error.filename or top, unreadable(error))
        return entries

    def touched(self, root: Path, file: str, warn: Warn) -> Iterable[Entry]:
        top, database = str(root), file.removesuffix("-wal")
        folder, name = os.path.split(file)
        with self._lock:
            if self._is_database(top, database):
                return self._catalog(database).changed(warn) if os.path.exists(database) else []
            if top in (folder, file) and _may_be_export(name):
                return self._listed(file, lambda *_: None)  # Still being written, if it does not parse.
            if os.path.dirname(folder) == f"{top}/storage/session" and name.endswith(".json"):
                return self._listed(f"{top}/storage/message/{name.removesuffix('.json')}", warn)
            if os.path.dirname(folder) == f"{top}/storage/message":
                return self._listed(folder, warn)
        return []

    def stat(self, path: str) -> Entry | None:
        with self._lock:
            if inside := _in_database(path):
                return self._catalog(inside[0]).entry(inside[1])
            return next(iter(self._listed(path, lambda *_: None)), None)

    def recognises(self, path: str) -> bool:
        inside = _in_database(path)
        file = inside[0] if inside else path
        if not os.path.isfile(file):
            return files.is_sharded(path)
        if _is_named_db(os.path.basename(file)):
            return True  # Whatever is wrong with it, reading it will say.
        if not _is_sqlite(file):
            return not inside and files.is_export(path)
        if inside:
            return True
        with suppress(SourceError), snapshot(file) as database:
            return bool(database.schemas)
        return False

    def identify(self, path: str) -> Identity | None:
        if not (info := self._info(path)):
            return None
        id, parent, folder = map(label, (info.id, info.parent, info.directory))
        return Identity(self.agent, id, parent, folder, time_of(info.created))

    def children(self, path: str, identity: Identity) -> Iterable[str]:
        found = [path]
        for parent in found:
            found += [child for child in self._children(parent) if child not in found]
        return found[1:]

    def read(self, path: str, cursor: cursors.Cursor | None, reading: Reading) -> cursors.Cursor:
        with _opened(path) as transcript:
            return cursors.read(transcript, cursor, reading)

    def _is_database(self, root: str, file: str) -> bool:
        folder, name = os.path.split(file)
        return not name.endswith(".json") if file == root else folder == root and bool(_is_named_db(name))

    def _listed(self, path: str, warn: Warn, session_file: str | None = None) -> list[Entry]:
        """The entry of a folder of shards or of an export, if that is what `path` is."""
        try:
            if session_file or files.is_sharded(path):
                entry = self._shards.entry(path, session_file)
                return [entry] if entry else []
            export = self._export(path) if os.path.isfile(path) else None
        except (OSError, SourceError) as error:
            warn(path, unreadable(error))
            return []
        return [export[0]] if export else []

    def _export(self, path: str) -> tuple[Entry, Info] | None:
        entry = file_entry(path, os.stat(path))
        if path not in self._exports or self._exports[path][0] != entry.stamp:
            try:
                self._exports[path] = entry.stamp, files.summarise(entry)
            except SourceError as error:
                self._exports[path] = entry.stamp, str(error)
        found = self._exports[path][1]
        if isinstance(found, str):
            raise SourceError(found)
        return found

    def _info(self, path: str) -> Info | None:
        with self._lock:
            if inside := _in_database(path):
                if info := self._catalog(inside[0]).info(inside[1]):
                    return info
            elif files.is_sharded(path):
                return files.Folder(path).info()
            elif export := self._export(path):
                return export[1]
        with _opened(path) as transcript:
            return transcript.info

    def _children(self, path: str) -> list[str]:
        if inside := _in_database(path):
            with snapshot(inside[0]) as database:
                return [f"{inside[0]}#{id}" for id in database.children(inside[1])]
        if files.is_sharded(path):
            return files.children(files.Folder(path))
        found: dict[str, str] = {}
        folder, own = os.path.dirname(os.path.abspath(path)), self._info(path)
        with self._lock, suppress(OSError):
            for name in filter(_may_be_export, files.names(folder)):
                with suppress(OSError, SourceError):
                    if own and (export := self._export(f"{folder}/{name}")) and export[1].parent == own.id:
                        found.setdefault(export[1].id, export[0].path)
        return list(found.values())


@contextmanager
def _opened(path: str) -> Iterator[Transcript]:
    if inside := _in_database(path):
        with snapshot(inside[0]) as database:
            yield database.transcript(inside[1])
    elif files.is_sharded(path):
        yield files.Folder(path).transcript()
    elif _is_named_db(os.path.basename(path)) or _is_sqlite(path):
        raise SourceError(
            "a database holds many sessions: add #ses_ID to its path."
            " `debriefd sessions --ide opencode --all --min-bytes 0` lists them"
        )
    else:
        yield files.exported(path)
