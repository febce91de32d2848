"""Where Codex keeps its rollouts, and whose each file is."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

from debriefd.core.text import epoch, label
from debriefd.sources.base import Entry, Identity, SourceError, Warn
from debriefd.sources.codex.client import CodexClient
from debriefd.sources.codex.conversation import texts, working_directory
from debriefd.sources.codex.header import FOLDERS, Header, header_of, home_of
from debriefd.sources.codex.parser import CodexParser
from debriefd.sources.jsonl import LineSource, Parser, open_regular

_ENVELOPES = ("response_item", "event_msg")
_PACKED = ".zst"
_ZSTANDARD = b"\x28\xb5\x2f\xfd"
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_NAME = re.compile(rf"rollout-(\d{{4}}-\d\d-\d\d)T[\d-]{{9}}({_UUID})(_{_UUID})?\.jsonl")
_ZONES = 2 * 86400
"""Names hold local dates, which can be this far from a time in UTC."""


class CodexSource(LineSource):
    agent = "codex"
    title = "Codex"

    def __init__(self) -> None:
        self._identity_of = lru_cache(maxsize=8192)(self._identify_quietly)

    def default_roots(self) -> list[Path]:
        return [CodexClient.folder()]

    def folders(self, root: Path) -> list[Path]:
        """A root is a Codex home, or one of its session folders."""
        is_one = root.name in FOLDERS and not (root / FOLDERS[0]).is_dir()
        return [root] if is_one else [root / name for name in FOLDERS]

    def watched(self, root: Path) -> list[tuple[Path, bool]]:
        return [(folder, True) for folder in self.folders(root)]

    def is_transcript(self, name: str) -> bool:
        return name.startswith("rollout-") and name.endswith((".jsonl", f".jsonl{_PACKED}"))

    def is_placed(self, top: str, path: str) -> bool:
        """Of a plain and a compressed file, the plain one is the session."""
        return not (path.endswith(_PACKED) and os.path.exists(path.removesuffix(_PACKED)))

    def touched(self, root: Path, file: str, warn: Warn) -> Iterable[Entry]:
        plain, touched = file.removesuffix(_PACKED), super().touched
        is_inside = any(map(Path(file).is_relative_to, self.folders(root)))
        return (touched(root, plain, warn) or touched(root, plain + _PACKED, warn)) if is_inside else []

    def open(self, path: str) -> BinaryIO:
        file = open_regular(path)
        if os.pread(file.fileno(), len(_ZSTANDARD), 0) != _ZSTANDARD:
            return file
        from debriefd.sources.codex.compressed import decompressed  # Most homes never need the library.

        return decompressed(file)

    def recognises(self, path: str) -> bool:
        records = self.head(path, 5) if os.path.isfile(path) else ()
        return any(
            header_of(each) or (each.get("type") in _ENVELOPES and "payload" in each) for each in records
        )

    def identify(self, path: str) -> Identity | None:
        header, cwd, records = None, "", 0
        for records, record in enumerate(self.head(path, 12), 1):
            header = header or (header_of(record) if records == 1 else None)
            if header and not header.bare:
                break
            # Without a header to say so, the working directory is in what the model was told.
            item = record.get("payload", record)
            blocks = texts(item.get("content")) if isinstance(item, dict) else []
            if cwd := label(next(filter(None, map(working_directory, blocks)), "")):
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
        # The rollouts of the home that holds it, or outside a home, of its folder.
        home = home_of(path)
        tops = [(home / name, self.depth) for name in FOLDERS] if home else [(Path(path).parent, 0)]
        for entry in (each for top, depth in tops for each in self.below(str(top), lambda *_: None, depth)):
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

    def _identify_quietly(self, entry: Entry) -> Identity | None:
        with suppress(OSError, SourceError):
            return self.identify(entry.path)
        return None

    def parser(self, path: str) -> Parser:
        return CodexParser()
