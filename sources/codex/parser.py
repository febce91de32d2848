"""Turns Codex's records into events."""

from dataclasses import dataclass, field

from debriefd.sources.base import Reading, add
from debriefd.sources.codex import prompts
from debriefd.sources.codex.header import Header, header_of
from debriefd.sources.events import Brief, Context, UserMessage
from debriefd.sources.jsonl import Record
from debriefd.sources.text import clip_prose, digest, event_time, label, mapping, string


@dataclass(slots=True)
class CodexParser:
    header: Header = field(default_factory=Header)
    time: str = ""

    def parse(self, record: Record, line: int, offset: int, reading: Reading) -> None:
        self.time = event_time(record.get("timestamp")) or self.time
        reading.tally.saw(self.time)
        at, payload = (self.time, line, offset), mapping(record.get("payload"))
        item = mapping(payload.get("item"))
        if not self.header.id and (header := header_of(record)):
            self.header = header
            reading.events.append(Context(digest(header.id), *at, header.cwd, header.branch))
        elif payload.get("type") == "user_message" or item.get("type") == "UserMessage":
            text = prompts.typed(string(payload.get("message")) or prompts.text_of(item.get("content")))
            kind = Brief if self.header.parent else UserMessage
            reading.events.append(kind(digest(self.header.id + text), *at, clip_prose(text)))
        else:
            add(reading.tally.unknown, label(record.get("type")))

    def finish(self, reading: Reading) -> None:
        """Nothing is held back."""
