"""Where Copilot CLI keeps its sessions, and whose each file is."""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from debriefd.core.text import event_time, label, mapping
from debriefd.sources.base import Entry, Identity, Reading, SourceError, Warn
from debriefd.sources.copilot.client import config_folder
from debriefd.sources.copilot.parser import CopilotParser
from debriefd.sources.jsonl import LineCursor, LineSource, Parser, is_old_version, open_regular, walk

_EVENTS = "events.jsonl"
_OPENINGS = ("session.start", "session.resume", "user.message", "assistant.message")


def _is_transcript(name: str) -> bool:
    return name.endswith(".jsonl") and not name.startswith(".")


def _is_placed(root: str, path: str) -> bool:
    """`ID/events.jsonl`, or an older `ID.jsonl`. The rest of a session's folder is the agent's own."""
    depth = path.count(os.sep, len(root))
    return depth == 1 or (depth == 2 and os.path.basename(path) == _EVENTS)


class CopilotSource(LineSource):
    agent = "copilot"
    title = "Copilot CLI"

    def default_roots(self) -> list[Path]:
        return [config_folder() / "session-state"]

    def scan(self, root: Path, warn: Warn) -> Iterable[Entry]:
        top = str(root)
        return (entry for entry in walk(top, _is_transcript, warn, depth=1) if _is_placed(top, entry.path))

    def touched(self, root: Path, file: str, warn: Warn) -> Iterable[Entry]:
        top = str(root)
        wanted = _is_transcript(os.path.basename(file)) and _is_placed(top, file)
        entry = wanted and not is_old_version(top, file) and self.stat(file)
        return [entry] if entry else []

    def recognises(self, path: str) -> bool:
        return os.path.isfile(path) and any(
            record.get("type") in _OPENINGS and isinstance(record.get("data"), dict)
            for record in self.head(path)
        )

    def identify(self, path: str) -> Identity | None:
        """A file that has lost its first line is known by its name."""
        for record in self.head(path):
            if record.get("type") in _OPENINGS:
                data, file = mapping(record.get("data")), Path(path)
                name = label(data.get("sessionId")) or label(
                    file.parent.name if file.name == _EVENTS else file.stem
                )
                cwd = label(mapping(data.get("context")).get("cwd"))
                return Identity(self.agent, name, "", cwd, event_time(record.get("timestamp")))
        return None

    def children(self, path: str, identity: Identity) -> Iterable[str]:
        """Sub-agents write into the session's own file."""
        return ()

    def parser(self, path: str) -> Parser:
        return CopilotParser()

    def read(self, path: str, cursor: LineCursor | None, reading: Reading) -> LineCursor:
        cursor = super().read(path, cursor, reading)
        parser = cursor.parser
        if isinstance(parser, CopilotParser) and not reading.more and os.path.basename(path) == _EVENTS:
            parser.name(_title(os.path.join(os.path.dirname(path), "workspace.yaml")), reading)
        return cursor


def _title(path: str) -> str:
    with suppress(OSError, SourceError):
        return _name_in(path, os.stat(path).st_mtime_ns)
    return ""


@lru_cache(maxsize=16)
def _name_in(path: str, modified: int) -> str:
    import yaml

    with open_regular(path) as file, suppress(yaml.YAMLError, RecursionError):
        return label(mapping(yaml.load(file.read(1 << 16), yaml.BaseLoader)).get("name")).strip()
    return ""
