"""Where Codex keeps its rollouts, and whose each file is."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

from debriefd.core.text import epoch, label, string
from debriefd.sources.base import Entry, Identity, Reading, SourceError, Warn
from debriefd.sources.codex import prompts
from debriefd.sources.codex.header import Header, header_of
from debriefd.sources.codex.parser import CodexParser
from debriefd.sources.codex.settings import Settings
from debriefd.sources.jsonl import LineCursor, LineSource, Parser, decode, is_old_version, open_regular, walk

# The names of threads, which Codex keeps apart from the rollouts, a line for each naming.


def thread_name(home: Path, thread: str) -> str:
    """The latest, masked. Empty if there is none, or the index cannot be read."""
    path = f"{home}/session_index.jsonl"
    with suppress(OSError, SourceError):
        status = os.stat(path)
        return label(_names(path, status.st_size, status.st_mtime_ns).get(thread, "").strip())
    return ""


@lru_cache(maxsize=2)
def _names(path: str, size: int, modified: int) -> dict[str, str]:
    with open_regular(path) as file:
        records = (record for line in file for record in decode(line) or ())
        return {string(record.get("id")): string(record.get("thread_name")) for record in records}


_FOLDERS = ("sessions", "archived_sessions")
_PACKED = ".zst"
_ZSTANDARD = b"\x28\xb5\x2f\xfd"
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_NAME = re.compile(rf"rollout-(\d{{4}}-\d\d-\d\d)T[\d-]{{9}}({_UUID})(_{_UUID})?\.jsonl")
_ZONES = 2 * 86400
"""Names hold local dates, which can be this far from a time in UTC."""


def _is_rollout(name: str) -> bool:
    return name.startswith("rollout-") and name.endswith((".jsonl", f".jsonl{_PACKED}"))


def _is_superseded(path: str) -> bool:
    """Of a plain and a compressed file, the plain one is the session."""
    return path.endswith(_PACKED) and os.path.exists(path.removesuffix(_PACKED))


def _folders(root: Path) -> list[Path]:
    """A root is a Codex home, or one of its session folders."""
    if root.name in _FOLDERS and not (root / _FOLDERS[0]).is_dir():
        return [root]
    return [root / name for name in _FOLDERS]


def _home_of(file: Path) -> Path | None:
    return next((folder.parent for folder in file.parents[:4] if folder.name in _FOLDERS), None)


class CodexSource(LineSource):
    agent = "codex"
    title = "Codex"

    def __init__(self) -> None:
        self._identity_of = lru_cache(maxsize=8192)(self._identify_quietly)

    def default_roots(self) -> list[Path]:
        folder = os.environ.get("CODEX_HOME")
        return [Path(folder).expanduser().absolute() if folder else Path.home() / ".codex"]

    def watched(self, root: Path) -> list[tuple[Path, bool]]:
        return [(folder, True) for folder in _folders(root)]

    def scan(self, root: Path, warn: Warn) -> Iterable[Entry]:
        for folder in _folders(root):
            yield from (
                each for each in walk(str(folder), _is_rollout, warn) if not _is_superseded(each.path)
            )

    def touched(self, root: Path, file: str, warn: Warn) -> Iterable[Entry]:
        if not _is_rollout(os.path.basename(file)) or not any(map(Path(file).is_relative_to, _folders(root))):
            return []
        if is_old_version(str(root), file):
            return []
        plain = file.removesuffix(_PACKED)
        entry = self.stat(plain) or self.stat(plain + _PACKED)
        return [entry] if entry else []

    def open(self, path: str) -> BinaryIO:
        file = open_regular(path)
        if os.pread(file.fileno(), len(_ZSTANDARD), 0) != _ZSTANDARD:
            return file
        from debriefd.sources.codex.compressed import decompressed  # Most homes never need the library.

        return decompressed(file)

    def recognises(self, path: str) -> bool:
        return os.path.isfile(path) and any(
            header_of(record)
            or (record.get("type") in ("response_item", "event_msg") and "payload" in record)
            for record in self.head(path, 5)
        )

    def identify(self, path: str) -> Identity | None:
        header, cwd, records = None, "", 0
        for records, record in enumerate(self.head(path, 12), 1):
            header = header or (header_of(record) if records == 1 else None)
            if header and not header.bare:
                break
            # Without a header to say so, the working directory is in what the model was told.
            item = record.get("payload", record)
            blocks = prompts.texts(item.get("content")) if isinstance(item, dict) else []
            if cwd := label(next(filter(None, map(prompts.working_directory, blocks)), "")):
                break
        name = _NAME.match(os.path.basename(path))
        if header is None:
            if not records:
                return None
            header = Header(name[2] if name else label(os.path.basename(path).partition(".jsonl")[0]))
        elif header.bare and not cwd and records < 4:
            return None
        # A reverted thread goes on in a second file, which would otherwise displace the first.
        sequel = name[3] if name and name[3] and name[2] == header.id else ""
        return Identity(self.agent, header.id + sequel, header.parent, header.cwd or cwd, header.started)

    def children(self, path: str, identity: Identity) -> Iterable[str]:
        # A sub-agent is no older than its parent, so older files go unopened. Of the rest, a line is read.
        earliest = epoch(identity.started) - _ZONES
        found: dict[str, dict[str, str]] = {}
        for entry in self._neighbours(Path(path)):
            name = _NAME.match(os.path.basename(entry.path))
            if name and epoch(name[1]) < earliest:
                continue
            child = self._identity_of(entry)
            if child and child.parent and (child.started or identity.started) >= identity.started:
                found.setdefault(child.parent, {})[child.id] = entry.path
        parents = [identity.id.partition("_")[0] if identity.id not in found else identity.id]
        for parent in parents:
            for own, file in sorted(found.pop(parent, {}).items()):
                if own != identity.id:
                    parents.append(own)
                    yield file

    def _neighbours(self, file: Path) -> Iterable[Entry]:
        """The rollouts of the home that holds `file`, or outside a home, of its folder."""
        if home := _home_of(file):
            return self.scan(home, _ignore)
        beside = walk(str(file.parent), _is_rollout, _ignore, depth=0)
        return (entry for entry in beside if not _is_superseded(entry.path))

    def _identify_quietly(self, entry: Entry) -> Identity | None:
        with suppress(OSError, SourceError):
            return self.identify(entry.path)
        return None

    def read(self, path: str, cursor: LineCursor | None, reading: Reading) -> LineCursor:
        cursor = super().read(path, cursor, reading)
        if (
            not reading.more
            and isinstance(parser := cursor.parser, CodexParser)
            and (home := _home_of(Path(path)))
        ):
            parser.entitle(thread_name(home, parser.header.id), reading)
        return cursor

    def parser(self, path: str) -> Parser:
        return CodexParser(settings=Settings(label(str(_home_of(Path(path)) or "~/.codex"))))


def _ignore(path: str, problem: str) -> None:
    pass
