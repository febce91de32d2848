"""Sessions that are JSON files: an export, or before 1.2 a shard for each session, message and part."""

import os
import re
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from pathlib import Path

from msgspec import Struct

from debriefd.core.files import stat_of
from debriefd.core.rows import remember
from debriefd.core.text import dig, digest, mapping, string
from debriefd.sources.base import Entry, SourceError
from debriefd.sources.jsonl import MAX_LINE, Record, decode, open_regular
from debriefd.sources.opencode import messages
from debriefd.sources.opencode.database import Signature, file_signature
from debriefd.sources.opencode.messages import Info, Message, Row, Transcript, created_of, info_of, parse
from debriefd.sources.opencode.session_list import SETTLING

_TAIL = 3
_LIVE = 8

_Sizes = dict[str, tuple[object, int]]
"""For each message, its file's signature and its bytes with its parts."""


def is_sharded(path: str) -> bool:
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
        return status.st_mtime_ns // 1_000_000 if (status := stat_of(self.file(id))) else 0

    def file(self, id: str) -> str:
        return f"{self.path}/{id}.json"

    def parts(self, id: str) -> list[str]:
        folder = f"{self.storage}/part/{id}"
        return [f"{folder}/{name}.json" for name in _shards(folder)]

    def load(self, id: str) -> Message:
        # The message first: once it says that it is complete, so are its parts.
        files = [_bytes(self.file(id)), *map(_bytes, self.parts(id))]
        message = messages.from_parts(parse(files[0]), map(parse, files[1:]))
        message.size = sum(len(data or b"") for data in files)
        if messages.NOT_JSON in message.skipped:
            message.torn, message.settled = True, False
        return message


def session_files(storage: str) -> dict[str, str]:
    top = f"{storage}/session"
    return {id: f"{top}/{project}/{id}.json" for project in names(top) for id in _shards(f"{top}/{project}")}


def children(folder: Folder) -> list[str]:
    """A sub-agent's session is filed under its parent's project."""
    project = os.path.dirname(folder.session_file)
    records = ((id, parse(_bytes(f"{project}/{id}.json"))) for id in (_shards(project) if project else ()))
    return [
        f"{folder.storage}/message/{id}" for id, record in records if dig(record, "parentID") == folder.id
    ]


class _Listed(Struct):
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
        loaded = {id: folder.load(id) for id in tail}
        earlier = self._sizes.pop(folder.path, {})
        sizes: _Sizes = {}
        for id, file in files.items():
            if id in loaded:
                sizes[id] = (None, loaded[id].size)  # Its parts may yet change, so it is measured again.
            elif file and id in earlier and earlier[id][0] == file:
                sizes[id] = earlier[id]
            else:
                signatures = filter(None, (file, *map(file_signature, folder.parts(id))))
                sizes[id] = (file, sum(size for _, size, _ in signatures))
        remember(self._sizes, folder.path, sizes, _LIVE)

        signs = [folder.path, folder.session_file]
        newest = max(tail, key=lambda id: loaded[id].created)
        for id, message in loaded.items():
            if id == newest or (message.kind != "user" and not message.settled):
                signs.append(folder.file(id))
                if not message.settled:
                    signs += [f"{folder.storage}/part/{id}", *folder.parts(id)]
        seen = _signature(signs)
        size = sum(size for _, size in sizes.values())
        # Copying a folder renews its files' times, so the activity is taken from their content.
        active = max(message.last_active for message in loaded.values()) or folder.written(newest)
        entry = Entry(folder.path, size, active / 1000, digest(repr((size, files, seen))))
        fresh = any(sign and -SETTLING < began - sign[0] / 1e9 < SETTLING for sign in seen)
        return _Listed(entry, folder.session_file, signs, None if fresh else seen)


def _signature(paths: list[str]) -> Signature:
    return tuple(map(file_signature, paths))


# What `opencode export` writes: one session a file, in the shape of 1.x or of 2.x.

_HEAD = 1 << 14
# The command's own progress line is there if its two outputs went to one file.
_OPENING = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:Exporting session: \w+\s*)?(\{)\s*"(?:info|messages)"\s*:')
_ID = re.compile(rb'"(?:id|sessionID)"\s*:\s*"(?:ses|msg)_')


def is_export(path: str) -> bool:
    with open_regular(path) as file:
        head = file.read(_HEAD)
    return bool(_OPENING.match(head) and _ID.search(head))


def summarise(file: Entry) -> tuple[Entry, Info] | None:
    """The entry and the session of a file, if it is an export."""
    if not is_export(file.path):
        return None
    _, info, rows = exported(file.path)
    # An export is younger than its session, and must not be taken for the later copy.
    active = max((row.load().last_active for row in rows(0)), default=0)
    return file._replace(mtime=active / 1000 or file.mtime), info


def exported(path: str) -> Transcript:
    with open_regular(path) as file:
        data = file.read()
    opening = _OPENING.match(data)
    documents = decode(data[opening.start(1) :] if opening else data)
    if not documents:
        raise SourceError("the export is cut short or is not valid JSON; export it again, straight to a file")
    if len(documents) > 1:
        raise SourceError("the file holds several exports; give each a file of its own")
    info, listed = mapping(documents[0].get("info")), documents[0].get("messages")
    if not isinstance(listed, list):
        raise SourceError("the export has no list of messages")
    records = [mapping(message) for message in listed]
    # 1.x lists messages by id, and ids wrap. 2.x lists them in its own order.
    if all(created_of(record.get("info")) for record in records):
        records.sort(key=lambda record: created_of(record["info"]))
    size = len(data) // max(len(records), 1)

    def rows(since: int) -> Iterator[Row]:
        for index in range(max(since, 0), len(records)):
            id = string((mapping(records[index].get("info")) or records[index]).get("id"))
            yield Row(index, f"{index} {id}", partial(_load, records[index], size))

    name = os.fsencode(Path(path).stem).decode("utf-8", "replace")
    return Transcript("export", info_of(info, name), rows)


def _load(record: Record, size: int) -> Message:
    if "info" in record:
        listed = record["parts"] if isinstance(record.get("parts"), list) else [None]
        parts = (part if isinstance(part, dict) else messages.MISSHAPEN for part in listed)
        message = messages.from_parts(mapping(record["info"]), parts)
    else:
        message = messages.from_flat(record.get("type"), record)
    message.size = size
    return message
