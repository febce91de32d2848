"""Where pi keeps its sessions, and whose each file is."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from debriefd.core.text import event_time, label, string
from debriefd.sources.base import Entry, Identity, SourceError, Warn
from debriefd.sources.jsonl import LineSource, Parser, Record, decode, is_old_version, open_regular, walk
from debriefd.sources.pi import files
from debriefd.sources.pi.client import config_folder
from debriefd.sources.pi.parser import PiParser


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
        return (entry for entry in walk(str(root), files.is_transcript, warn) if files.is_placed(entry.path))

    def touched(self, root: Path, file: str, warn: Warn) -> Iterable[Entry]:
        entry = files.is_placed(file) and not is_old_version(str(root), file) and self.stat(file)
        return [entry] if entry else []

    def recognises(self, path: str) -> bool:
        return os.path.isfile(path) and self._header(path) is not None

    def identify(self, path: str) -> Identity | None:
        header = self._header(path)
        if header is None:
            return None
        started = event_time(header.get("timestamp"))
        return Identity(self.agent, label(header["id"]), files.parent_of(path), label(header["cwd"]), started)

    def children(self, path: str, identity: Identity) -> Iterable[str]:
        return files.children_of(path)

    def parser(self, path: str) -> Parser:
        return PiParser(bool(files.parent_of(path)), path)

    def _header(self, path: str) -> Record | None:
        """A fork of pi can put a title before it."""
        headers = (record for record in self.head(path, 3) if record.get("type") == "session")
        return next((each for each in headers if string(each.get("id")) and "cwd" in each), None)
