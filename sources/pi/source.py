"""Where pi keeps its sessions, and whose each file is."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from debriefd.core.text import event_time, label, string
from debriefd.sources.base import Identity, SourceError
from debriefd.sources.jsonl import LineSource, Parser, Record, decode, object_at, open_regular
from debriefd.sources.pi.client import PiClient
from debriefd.sources.pi.parser import PiParser

_STEM = r"\d{4}-\d\d-\d\dT[\d-]+Z_([^/\\]+)"
_SESSION = re.compile(rf"{_STEM}\.jsonl\Z")
_as_child = re.compile(rf".*/{_STEM}/(?:[^/]+/run-[^/]+/session|forks/{_STEM})\.jsonl").fullmatch
"""Where pi-subagents puts a sub-agent: in a folder named like its parent's file."""
_is_agents_name = re.compile(r"[\w .:-]+#[0-9a-f]{8}").fullmatch
"""Another extension of that name keeps one beside its parent, like a user's fork but for this title."""


class PiSource(LineSource):
    agent = "pi"
    title = "pi"

    def default_roots(self) -> list[Path]:
        """Moving the sessions leaves the earlier ones where they were."""
        usual, settings = PiClient.folder() / "sessions", object_at(PiClient.folder() / "settings.json")
        named = os.environ.get("PI_CODING_AGENT_SESSION_DIR") or string(settings.get("sessionDir"))
        moved = Path(os.path.normpath(os.path.expanduser(named)))
        # A relative folder is one for each project, and so no root.
        is_root = moved.is_absolute() and "\0" not in named and not moved.is_relative_to(usual)
        return [usual, moved] if is_root else [usual]

    def is_transcript(self, name: str) -> bool:
        return name == "session.jsonl" or bool(_SESSION.match(name))

    def is_placed(self, top: str, path: str) -> bool:
        return bool(_SESSION.match(os.path.basename(path)) or _as_child(path))

    def recognises(self, path: str) -> bool:
        return os.path.isfile(path) and self._header(path) is not None

    def identify(self, path: str) -> Identity | None:
        header = self._header(path)
        if header is None:
            return None
        started = event_time(header.get("timestamp"))
        return Identity(self.agent, label(header["id"]), _parent_of(path), label(header["cwd"]), started)

    def children(self, path: str, identity: Identity) -> Iterable[str]:
        file, own = Path(path), _SESSION.search(path)
        below = [each for each in file.with_suffix("").rglob("*.jsonl") if _as_child(str(each))]
        later = (each for each in file.parent.glob("*.jsonl") if each.name > file.name)
        return sorted(map(str, below + [each for each in later if own and _parent_of(str(each)) == own[1]]))

    def parser(self, path: str) -> Parser:
        return PiParser(self.identify(path) or Identity(self.agent, "", _parent_of(path)))

    def _header(self, path: str) -> Record | None:
        """A fork of pi can put a title before it."""
        headers = (record for record in self.head(path, 3) if record.get("type") == "session")
        return next((each for each in headers if string(each.get("id")) and "cwd" in each), None)


def _parent_of(path: str) -> str:
    """The id of the session whose sub-agent this is, if it is one."""
    if child := _as_child(path):
        return label(child[1])
    with suppress(OSError, SourceError), open_regular(path) as file:
        records = (record for _ in range(5) for record in decode(file.readline(1 << 16)) or ())
        parent = _SESSION.search(string(next(records, {}).get("parentSession")))
        if parent and any(_is_agents_name(string(record.get("name"))) for record in records):
            return label(parent[1])
    return ""
