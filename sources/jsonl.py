"""Reads on in a file of JSON lines, whatever state its writer left it in."""

import json
import os
import re
import stat
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO
from zlib import crc32

import orjson

from debriefd.core.files import stat_of
from debriefd.sources.base import Entry, Reading, Rewritten, Source, SourceError, Warn, add
from debriefd.sources.sender import Sender

MAX_LINE = 64 << 20
_BLOCK = 1 << 20
_WITNESS = 512
_VERSIONS = frozenset((".stversions", ".sync", ".dropbox.cache", ".SynologyWorkingDirectory"))
"""Where sync tools keep old and deleted files."""
_SURROGATE_ESCAPE = re.compile(
    r"\\\\|\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|(\\u[dD][89a-fA-F][0-9a-fA-F]{2})"
)
_OPENING = re.compile(rb'\{"(?:type|timestamp|parentUuid)":')
_DECODER = json.JSONDecoder(strict=False)

Record = dict[str, Any]
BAD_SHAPE = (AttributeError, LookupError, OverflowError, RecursionError, TypeError, ValueError)
"""What a parser raises on a record with a field missing or of the wrong type."""


def decode(data: bytes) -> list[Record] | None:
    """The objects in one line or document: none if it is blank, and None if it is not JSON objects."""
    try:
        record = orjson.loads(data)
    except orjson.JSONDecodeError:
        return _decode_leniently(data)
    return [record] if isinstance(record, dict) else None


def _decode_leniently(data: bytes) -> list[Record] | None:
    """Accept a BOM, bad UTF-8, half a surrogate pair, NUL padding and objects run together."""
    text = data.decode("utf-8", "replace").strip("\ufeff\x00 \t\r\n")
    text = _SURROGATE_ESCAPE.sub(lambda found: "\ufffd" if found[1] else found[0], text)
    records = []
    while text:
        try:
            record, end = _DECODER.raw_decode(text)
        except (ValueError, RecursionError):
            return None
        if not isinstance(record, dict):
            return None
        records.append(record)
        text = text[end:].lstrip()
    return records


def _glued_on(data: bytes) -> list[Record]:
    """The whole record that a client wrote straight after one that it had left torn."""
    for start in islice(_OPENING.finditer(data, 1), 20):
        if (records := decode(data[start.start() :])) and "timestamp" in records[0]:
            return records
    return []


def open_regular(path: str) -> BinaryIO:
    """Open for reading, without hanging on a FIFO or a device."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise SourceError("not a regular file")
    file = os.fdopen(descriptor, "rb", buffering=1 << 17)
    if os.pread(descriptor, 2, 0) in (b"\xff\xfe", b"\xfe\xff"):
        file.close()
        raise SourceError("saved as UTF-16; convert it to UTF-8")
    return file


def object_in(text: object) -> Record:
    """The JSON object that `text` holds, or is; an empty one if none."""
    if not isinstance(text, str):
        return text if isinstance(text, dict) else {}
    found = decode(text.encode()) if text.startswith("{") else None
    return found[0] if found and len(found) == 1 else {}


def object_at(path: str | Path) -> Record:
    """The same for a small file beside the transcripts, which may be missing or unreadable."""
    with suppress(OSError, SourceError), open_regular(str(path)) as file:
        return next(iter(decode(file.read(_BLOCK)) or ()), {})
    return {}


def file_entry(path: str, status: os.stat_result) -> Entry:
    return Entry(path, status.st_size, status.st_mtime, f"{status.st_size}:{status.st_mtime_ns}")


def walk(folder: str, wanted: Callable[[str], bool], warn: Warn, depth: int = 8) -> Iterator[Entry]:
    """The regular files below `folder` whose names are wanted. Links are followed, each folder once."""
    pending, entered = [(folder, depth)], {os.path.realpath(folder)}
    while pending:
        current, left = pending.pop()
        try:
            with os.scandir(current) as listing:
                items = list(listing)
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            warn(current, error.strerror or "cannot be listed")
            continue
        for item in items:
            if item.name in _VERSIONS:
                continue
            try:
                if wanted(item.name):
                    status = item.stat()
                    if stat.S_ISREG(status.st_mode):
                        yield file_entry(item.path, status)
                    else:
                        warn(item.path, "not a regular file")
                elif left and item.is_dir() and not (item.is_symlink() and _loops(item.path, entered)):
                    pending.append((item.path, left - 1))
            except FileNotFoundError:
                continue
            except OSError as error:
                warn(item.path, error.strerror or "cannot be read")


def _loops(link: str, entered: set[str]) -> bool:
    """Whether a linked folder is in, or holds, one that this walk covers already."""
    target = os.path.realpath(link)
    if any(os.path.commonpath((target, other)) in (target, other) for other in entered):
        return True
    entered.add(target)
    return False


class Parser(Sender):
    """Turns one agent's records into events. It is the cursor's memory, so it must stay small."""

    path = ""

    @abstractmethod
    def parse(self, record: Record) -> None: ...

    def finish(self) -> None:
        """At the end of the file: send what is held back if `reading.final`, else set `reading.held`."""


@dataclass(slots=True)
class LineCursor:
    parser: Parser
    offset: int = 0
    newlines: int = 0
    witness: tuple[int, int] = (0, 0)
    """Checksums of the file's first bytes and of those just before `offset`."""
    inode: int = 0
    checksum: int = 0
    """Of all before `offset`, to tell whether a file that takes this one's place only adds to it.

    After a long line was skipped it fits no file, and a replacement is read from its start.
    """
    discarding: bool = False
    """`offset` is inside a line that was skipped before its end was written."""


class LineSource(Source):
    """A source whose transcripts are files of JSON lines that normally only grow."""

    depth = 8
    """How many folders down they can be."""

    @abstractmethod
    def parser(self, path: str) -> Parser: ...

    def folders(self, root: Path) -> list[Path]:
        """Those of a root's folders that hold the transcripts."""
        return [root]

    def is_transcript(self, name: str) -> bool:
        return name.endswith(".jsonl") and not name.startswith(".")

    @abstractmethod
    def is_placed(self, top: str, path: str) -> bool:
        """Whether a file of such a name is where a transcript would be. `top` is one of `folders`."""

    def scan(self, root: Path, warn: Warn) -> Iterable[Entry]:
        return (entry for top in self.folders(root) for entry in self.below(str(top), warn, self.depth))

    def below(self, top: str, warn: Warn, depth: int) -> Iterator[Entry]:
        return (each for each in walk(top, self.is_transcript, warn, depth) if self.is_placed(top, each.path))

    def touched(self, root: Path, file: str, warn: Warn) -> Iterable[Entry]:
        top, names = str(root), file[len(str(root)) :].split(os.sep)
        wanted = self.is_transcript(names[-1]) and _VERSIONS.isdisjoint(names) and self.is_placed(top, file)
        return [entry] if wanted and (entry := self.stat(file)) else []

    def open(self, path: str) -> BinaryIO:
        """The transcript's bytes, seekable."""
        return open_regular(path)

    def stat(self, path: str) -> Entry | None:
        status = stat_of(path)
        return file_entry(path, status) if status and stat.S_ISREG(status.st_mode) else None

    def supersedes(self, entry: Entry, other: Entry) -> bool:
        """A stale copy can have the later time, but never the greater length.

        A sync tool's conflict copy adds to the name. It may be longer, but the client writes to the other.
        """
        ours, theirs = (os.path.basename(each.path).partition(".jsonl")[0] for each in (entry, other))
        if ours != theirs and (ours.startswith(theirs) or theirs.startswith(ours)):
            return len(ours) < len(theirs)
        return (entry.size, entry.mtime) > (other.size, other.mtime)

    def head(self, path: str, lines: int = 60) -> Iterator[Record]:
        """The first records, for telling what a file is."""
        with self.open(path) as file:
            while lines and (data := file.readline(4 * _BLOCK)):
                lines -= not data.isspace()
                yield from decode(data) or ()

    def read(self, path: str, cursor: LineCursor | None, reading: Reading) -> LineCursor:
        with self.open(path) as file:
            status = os.stat(path)
            if cursor is None:
                cursor = LineCursor(self.parser(path), inode=status.st_ino)
            elif cursor.witness != _witness(file, cursor.offset):
                raise Rewritten
            elif cursor.inode != status.st_ino:
                if status.st_size < cursor.offset or cursor.checksum != _checksum(file, cursor.offset):
                    raise Rewritten
                cursor.inode = status.st_ino
            cursor.offset = file.seek(max(cursor.offset, reading.start))
            cursor.parser.path = path
            cursor.parser.begin(reading)
            _read_lines(file, cursor, reading)
            cursor.witness = _witness(file, cursor.offset)
        if not reading.more:
            cursor.parser.finish()
        return cursor


def _witness(file: BinaryIO, offset: int) -> tuple[int, int]:
    size = min(offset, _WITNESS)
    file.seek(0)
    head = file.read(size)
    file.seek(offset - size)
    return crc32(head), crc32(file.read(size))


def _checksum(file: BinaryIO, end: int) -> int:
    file.seek(0)
    checksum = 0
    for at in range(0, end, _BLOCK):
        checksum = crc32(file.read(min(_BLOCK, end - at)), checksum)
    return checksum


def _read_lines(file: BinaryIO, cursor: LineCursor, reading: Reading) -> None:
    tally, parser = reading.tally, cursor.parser
    stop, skip = cursor.offset + reading.limit, reading.skip
    while cursor.offset < stop:
        data = file.readline(_BLOCK)
        length, ended = len(data), data.endswith(b"\n")
        if not ended:
            if not data:
                return
            length, ended = _measure(file, length)
        if cursor.discarding or skip or length > MAX_LINE:
            if not cursor.discarding:
                add(tally.skipped, "crashed the reader" if skip else "longer than 64 MiB")
            cursor.discarding, skip = not ended, False
        elif not ended and not reading.final:
            reading.held = True
            return
        else:
            if length > len(data):
                file.seek(cursor.offset)
                data = file.read(length)
            records = decode(data)
            if records is None:
                if not ended:
                    return  # Half written: its writer may yet finish it.
                add(tally.skipped, "not JSON")
                records = _glued_on(data)
            for record in records or ():
                parser.line, parser.offset, parser.thread = cursor.newlines + 1, cursor.offset, ""
                try:
                    parser.parse(record)
                except BAD_SHAPE:
                    add(tally.skipped, "unexpected shape")
                else:
                    tally.records += 1
        cursor.offset += length
        cursor.checksum = crc32(data, cursor.checksum)
        cursor.newlines += ended
        if not ended:
            return
    reading.more = bool(file.read(1))


def _measure(file: BinaryIO, length: int) -> tuple[int, bool]:
    """Go to the end of a long line without holding it. Give its length, and whether a newline ends it."""
    while block := file.readline(_BLOCK):
        length += len(block)
        if block.endswith(b"\n"):
            return length, True
    return length, False
