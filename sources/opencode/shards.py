"""The JSON files in which OpenCode kept sessions before 1.2: one for each session, message and part."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial

from debriefd.core.rows import remember
from debriefd.core.text import digest, mapping
from debriefd.sources.base import Entry, SourceError
from debriefd.sources.jsonl import MAX_LINE, open_regular
from debriefd.sources.opencode.database import Signature, file_signature
from debriefd.sources.opencode.messages import (
    NOT_JSON,
    Info,
    Message,
    Row,
    Transcript,
    created_of,
    from_parts,
    info_of,
    parse,
)
from debriefd.sources.opencode.session_list import SETTLING

_TAIL = 3
_LIVE = 8

_Sizes = dict[str, tuple[object, int]]
"""For each message, its file's signature and its bytes with its parts."""


def is_session(path: str) -> bool:
    above, name = os.path.split(path.rstrip(os.sep))
    return name.startswith("ses_") and os.path.basename(above) == "message" and os.path.isdir(path)


def names(folder: str) -> list[str]:
    """The visible names in a folder, which need not exist."""
    try:
        return sorted(name for name in os.listdir(folder) if not name.startswith("."))
    except (FileNotFoundError, NotADirectoryError):
        return []


def _shards(folder: str) -> list[str]:
    return [name.removesuffix(".json") for name in names(folder) if name.endswith(".json")]


def _bytes(path: str) -> bytes | None:
    """A file's content, or None if it is too long. One that has gone, or is no file, is empty."""
    try:
        with open_regular(path) as file:
            return file.read() if os.fstat(file.fileno()).st_size <= MAX_LINE else None
    except (FileNotFoundError, SourceError):
        return b""


@lru_cache(maxsize=_LIVE)
def _creation_times(folder: str, inode: int) -> dict[str, int]:
    """A message's time never changes, so this process need open each message only once to order it."""
    return {}


class Folder:
    """One session's `message/ses_ID` folder, with what belongs to it elsewhere."""

    def __init__(self, path: str, session_file: str | None = None) -> None:
        self.path = path.rstrip(os.sep)
        self.id = os.path.basename(self.path)
        self.storage = os.path.dirname(os.path.dirname(self.path))
        if session_file is None:
            top = f"{self.storage}/session"
            files = (f"{top}/{project}/{self.id}.json" for project in names(top))
            session_file = next(filter(os.path.exists, files), "")
        self.session_file = session_file

    def info(self) -> Info | None:
        """None while the session's file does not parse, as when it is being written."""
        record = parse(_bytes(self.session_file)) if self.session_file else {}
        return None if isinstance(record, str) else info_of(record, self.id)._replace(id=self.id)

    def transcript(self) -> Transcript:
        info = self.info() or Info(self.id)
        known = _creation_times(self.path, os.stat(self.path).st_ino)
        ordered = []
        for id in _shards(self.path):
            if id not in known and (created := created_of(parse(_bytes(self.file(id))))):
                known[id] = created
            ordered.append((known.get(id) or self.written(id), id))
        ordered.sort()

        def rows(since: int) -> Iterator[Row]:
            return (Row(order, id, partial(self.load, id)) for order, id in ordered if order >= since)

        return Transcript("shards", info, rows)

    def written(self, id: str) -> int:
        with suppress(OSError):
            return os.stat(self.file(id)).st_mtime_ns // 1_000_000
        return 0

    def file(self, id: str) -> str:
        return f"{self.path}/{id}.json"

    def parts(self, id: str) -> list[str]:
        folder = f"{self.storage}/part/{id}"
        return [f"{folder}/{name}.json" for name in _shards(folder)]

    def load(self, id: str) -> Message:
        # The message first: once it says that it is complete, so are its parts.
        files = [_bytes(self.file(id)), *map(_bytes, self.parts(id))]
        message = from_parts(parse(files[0]), map(parse, files[1:]))
        message.size = sum(len(data or b"") for data in files)
        if NOT_JSON in message.skipped:
            message.torn, message.settled = True, False
        return message


def session_files(storage: str) -> dict[str, str]:
    top = f"{storage}/session"
    return {id: f"{top}/{project}/{id}.json" for project in names(top) for id in _shards(f"{top}/{project}")}


def children(folder: Folder) -> list[str]:
    """A sub-agent's session is filed under its parent's project."""
    project = os.path.dirname(folder.session_file)
    found = []
    for id in _shards(project) if project else ():
        if mapping(parse(_bytes(f"{project}/{id}.json"))).get("parentID") == folder.id:
            found.append(f"{folder.storage}/message/{id}")
    return found


@dataclass(slots=True)
class _Listed:
    entry: Entry
    session_file: str
    signs: list[str]
    """The few files and folders of which one changes if the session does."""
    seen: Signature | None


class Listing:
    """Remembers each session's entry, so that an idle one costs a few `stat` calls."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._sessions: dict[str, _Listed] = {}
        self._sizes: dict[str, _Sizes] = {}
        """Only for the sessions that changed last."""

    def entry(self, path: str, session_file: str | None = None) -> Entry | None:
        path = path.rstrip(os.sep)
        known = self._sessions.get(path)
        if known and known.seen == _signature(known.signs) and session_file in (None, known.session_file):
            return known.entry
        self._sessions.pop(path, None)
        listed = self._measure(Folder(path, session_file))
        if listed:
            self._sessions[path] = listed
        return listed.entry if listed else None

    def _measure(self, folder: Folder) -> _Listed | None:
        began = self._clock()
        files = {id: file_signature(folder.file(id)) for id in _shards(folder.path)}
        if not files:
            return None
        tail = sorted(files, key=lambda id: (files[id] or (), id))[-_TAIL:]
        messages = {id: folder.load(id) for id in tail}
        earlier = self._sizes.pop(folder.path, {})
        sizes: _Sizes = {}
        for id, file in files.items():
            if id in messages:
                sizes[id] = (None, messages[id].size)  # Its parts may yet change, so it is measured again.
            elif file and id in earlier and earlier[id][0] == file:
                sizes[id] = earlier[id]
            else:
                sizes[id] = (
                    file,
                    sum(each[1] for each in (file, *map(file_signature, folder.parts(id))) if each),
                )
        remember(self._sizes, folder.path, sizes, _LIVE)

        signs = [folder.path, folder.session_file]
        newest = max(tail, key=lambda id: messages[id].created)
        for id, message in messages.items():
            if id == newest or (message.kind != "user" and not message.settled):
                signs.append(folder.file(id))
                if not message.settled:
                    signs += [f"{folder.storage}/part/{id}", *folder.parts(id)]
        seen = _signature(signs)
        size = sum(size for _, size in sizes.values())
        # Copying a folder renews its files' times, so the activity is taken from their content.
        active = max(message.last_active for message in messages.values()) or folder.written(newest)
        entry = Entry(folder.path, size, active / 1000, digest(repr((size, files, seen))))
        fresh = any(sign and -SETTLING < began - sign[0] / 1e9 < SETTLING for sign in seen)
        return _Listed(entry, folder.session_file, signs, None if fresh else seen)


def _signature(paths: list[str]) -> Signature:
    return tuple(map(file_signature, paths))
