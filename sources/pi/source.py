"""Where pi keeps its sessions, and whose each file is."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from debriefd.core.text import event_time, label, string
from debriefd.sources.base import Entry, Identity, SourceError, Warn
from debriefd.sources.jsonl import LineSource, Parser, Record, decode, is_old_version, open_regular, walk
from debriefd.sources.pi.client import config_folder
from debriefd.sources.pi.parser import PiParser

_STEM = r"\d{4}-\d\d-\d\dT[\d-]+Z_([^/]+)"
_is_session = re.compile(rf"{_STEM}\.jsonl").fullmatch
_CHILD = "session.jsonl"
_as_child = re.compile(rf".*/{_STEM}/[^/]+/run-[^/]+/session\.jsonl").fullmatch
"""Where the pi-subagents extension puts a sub-agent: in a folder named like its parent's file."""


def _is_transcript(name: str) -> bool:
    return name == _CHILD or bool(_is_session(name))


def _is_placed(path: str) -> bool:
    return bool(_is_session(os.path.basename(path)) or _as_child(path))


def _moved_root() -> Path | None:
    """A relative folder is one for each project, and so no root."""
    folder = os.environ.get("PI_CODING_AGENT_SESSION_DIR", "")
    with suppress(OSError, SourceError), open_regular(str(config_folder() / "settings.json")) as file:
        for settings in decode(file.read(1 << 20)) or ():
            folder = folder or string(settings.get("sessionDir"))
    folder = os.path.expanduser(folder)
    return Path(os.path.normpath(folder)) if os.path.isabs(folder) and "\0" not in folder else None


class PiSource(LineSource):
    agent = "pi"
    title = "pi"

    def default_roots(self) -> list[Path]:
        """Moving the sessions leaves the earlier ones where they were."""
        usual, moved = config_folder() / "sessions", _moved_root()
        return [usual, moved] if moved and not moved.is_relative_to(usual) else [usual]

    def scan(self, root: Path, warn: Warn) -> Iterable[Entry]:
        return (entry for entry in walk(str(root), _is_transcript, warn) if _is_placed(entry.path))

    def touched(self, root: Path, file: str, warn: Warn) -> Iterable[Entry]:
        entry = _is_placed(file) and not is_old_version(str(root), file) and self.stat(file)
        return [entry] if entry else []

    def recognises(self, path: str) -> bool:
        return os.path.isfile(path) and self._header(path) is not None

    def identify(self, path: str) -> Identity | None:
        header = self._header(path)
        if header is None:
            return None
        parent = label(child[1]) if (child := _as_child(path)) else ""
        started = event_time(header.get("timestamp"))
        return Identity(self.agent, label(header["id"]), parent, label(header["cwd"]), started)

    def children(self, path: str, identity: Identity) -> Iterable[str]:
        files = map(str, Path(path.removesuffix(".jsonl")).glob(f"*/run-*/{_CHILD}"))
        return sorted(filter(_as_child, files))

    def parser(self, path: str) -> Parser:
        return PiParser(is_child=bool(_as_child(path)))

    def _header(self, path: str) -> Record | None:
        """A fork of pi can put a title before it."""
        headers = (record for record in self.head(path, 3) if record.get("type") == "session")
        return next((each for each in headers if string(each.get("id")) and "cwd" in each), None)
