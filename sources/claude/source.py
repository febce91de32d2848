"""Where Claude Code keeps its sessions, and whose each file is."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from debriefd.core.text import digest, event_time, label, string
from debriefd.sources.base import Identity, SourceError
from debriefd.sources.claude.client import ClaudeClient
from debriefd.sources.claude.parser import IGNORED, ClaudeParser
from debriefd.sources.jsonl import LineSource, Parser, object_at

_CHAIN = ("user", "assistant", "system", "attachment", "progress")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_CHILD = "agent-"
_COWORK = "local-agent-mode-sessions"
"""The desktop app's folder of Cowork tasks, each of which has a config folder of its own."""
_DESKTOP_APP = ("Library/Application Support/Claude", ".config/Claude")


class ClaudeSource(LineSource):
    agent = "claude"
    title = "Claude Code"

    def default_roots(self) -> list[Path]:
        own = ClaudeClient.folder() / "projects"
        return [own, *filter(os.path.isdir, (Path.home() / app / _COWORK for app in _DESKTOP_APP))]

    def watched(self, root: Path) -> list[tuple[Path, bool]]:
        return [(root, root.name != _COWORK)]

    def folders(self, root: Path) -> list[Path]:
        """The rest of a Cowork task's folder holds its work, which can be any number of files."""
        if root.name != _COWORK:
            return [root]
        return [*root.glob("*/*/local_*/.claude/projects"), *root.glob("*/*/agent/local_*/.claude/projects")]

    def is_transcript(self, name: str) -> bool:
        return super().is_transcript(name) and name != "journal.jsonl"

    def is_placed(self, top: str, path: str) -> bool:
        """A saved tool result, say, is not."""
        is_near = path.count(os.sep, len(top)) <= 2
        return is_near or os.path.basename(path).startswith(_CHILD) or _in_a_root(path)

    def recognises(self, path: str) -> bool:
        if not os.path.isfile(path):
            return False
        if not os.path.getsize(path):  # The client leaves these behind, and only the name can tell.
            return path.endswith(".jsonl") and _UUID.fullmatch(Path(path).stem) is not None
        for record in self.head(path):
            kind = string(record.get("type"))
            if "payload" in record:
                return False
            if kind in ("user", "assistant") and "message" in record:
                return True
            if (kind in IGNORED or kind in _CHAIN) and record.keys() & {"sessionId", "leafUuid", "messageId"}:
                return True
        return False

    def identify(self, path: str) -> Identity | None:
        name, started, first = Path(path).stem, "", None
        if copied := _UUID.match(name):  # Whatever follows it was added by whoever made the copy.
            name = copied[0]
        for record in self.head(path, 5000):
            started = started or event_time(record.get("timestamp"))
            if record.get("type") in _CHAIN:
                first = record
                if "cwd" in record or record["type"] == "assistant":
                    break
        if first is None:
            return None
        session, cwd = label(first.get("sessionId")), label(first.get("cwd"))
        child = label(first.get("agentId")) if first.get("isSidechain") and session != name else ""
        if child or (name.startswith(_CHILD) and first.get("isSidechain")):
            # A resumed session can have a new id, so the folder knows the parent better than the records.
            folder, inside, _ = path.rpartition(f"{os.sep}subagents{os.sep}")
            if inside and (_UUID.fullmatch(os.path.basename(folder)) or os.path.exists(f"{folder}.jsonl")):
                session = label(os.path.basename(folder))
            child = child or label(name.removeprefix(_CHILD))
            call = string(object_at(path.removesuffix(".jsonl") + ".meta.json").get("toolUseId"))
            return Identity(self.agent, child, session or "unknown", cwd, started, call and digest(call))
        # The client resumes by file name, and a fork's first records may still carry the old id.
        own = name if _UUID.fullmatch(name) or not session or _in_a_root(path) else session
        return Identity(self.agent, label(own), "", cwd, started)

    def children(self, path: str, identity: Identity) -> Iterable[str]:
        if identity.parent:
            return
        file = Path(path)
        yield from sorted(map(str, file.with_suffix("").glob(f"subagents/**/{_CHILD}*.jsonl")))
        for beside in sorted(map(str, file.parent.glob(f"{_CHILD}*.jsonl"))):
            with suppress(OSError, SourceError):
                if (child := self.identify(beside)) and child.parent == identity.id:
                    yield beside

    def parser(self, path: str) -> Parser:
        identity = self.identify(path)
        is_child = bool(identity.parent) if identity else Path(path).name.startswith(_CHILD)
        return ClaudeParser(is_child)


def _in_a_root(path: str) -> bool:
    return Path(path).parent.parent.name == "projects"
