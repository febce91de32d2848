"""Where Copilot CLI keeps its sessions, and whose each file is."""

import os
from pathlib import Path

from debriefd.core.text import dig, event_time, label
from debriefd.sources.base import Identity
from debriefd.sources.copilot.client import CopilotClient
from debriefd.sources.copilot.parser import EVENTS, CopilotParser
from debriefd.sources.jsonl import LineSource, Parser

_OPENINGS = ("session.start", "session.resume", "user.message", "assistant.message")


class CopilotSource(LineSource):
    """Its sub-agents write into the session's own file."""

    agent = "copilot"
    title = "Copilot CLI"
    depth = 1

    def default_roots(self) -> list[Path]:
        return [CopilotClient.folder() / "session-state"]

    def is_placed(self, top: str, path: str) -> bool:
        """`ID/events.jsonl`, or an older `ID.jsonl`. The rest of a session's folder is the agent's own."""
        depth = path.count(os.sep, len(top))
        return depth == 1 or (depth == 2 and os.path.basename(path) == EVENTS)

    def recognises(self, path: str) -> bool:
        records = self.head(path) if os.path.isfile(path) else ()
        return any(each.get("type") in _OPENINGS and isinstance(each.get("data"), dict) for each in records)

    def identify(self, path: str) -> Identity | None:
        """A file that has lost its first line is known by its name."""
        for record in self.head(path):
            if record.get("type") in _OPENINGS:
                file, cwd = Path(path), label(dig(record, "data", "context", "cwd"))
                name = label(dig(record, "data", "sessionId"))
                name = name or label(file.parent.name if file.name == EVENTS else file.stem)
                return Identity(self.agent, name, "", cwd, event_time(record.get("timestamp")))
        return None

    def parser(self, path: str) -> Parser:
        return CopilotParser()
