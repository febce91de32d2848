"""Pairs pi's calls with their results."""

from dataclasses import dataclass, field
from typing import NamedTuple

from debriefd.sources.base import Reading
from debriefd.sources.events import AgentReport, Call, Kind, UserMessage
from debriefd.sources.jsonl import Record
from debriefd.sources.pi import tools
from debriefd.sources.records import At, prose, text_of
from debriefd.sources.rows import remember
from debriefd.sources.text import digest, label, mapping, string
from debriefd.sources.tools import result


class Unanswered(NamedTuple):
    key: str
    kind: Kind
    command: str
    is_question: bool
    in_background: bool


@dataclass(slots=True)
class Calls:
    unanswered: dict[str, Unanswered] = field(default_factory=dict)
    """By the digest of the call's id, which some providers use again."""

    def made(self, block: Record, turn: int, cwd: str, at: At, reading: Reading) -> Call:
        name, tool, arguments = (
            digest(block["id"]),
            string(block.get("name")),
            mapping(block.get("arguments")),
        )
        call = Call(digest(f"{name} {at[0]}"), *at, turn, label(tool) or "unknown", "other", "", {}, "")
        tools.describe(call, tool, arguments, cwd, reading.full)
        command, later = call.command if call.shell else "", arguments.get("async") is True
        remember(
            self.unanswered,
            name,
            Unanswered(call.key, call.kind, command, call.role == "question", later),
            100,
        )
        reading.events.append(call)
        return call

    def ended(self, message: Record, at: At, reading: Reading) -> None:
        content = message.get("content")
        text = text_of(content)
        call = self.unanswered.pop(digest(message["toolCallId"]), None)
        if call is None:
            return
        outcome, output, certain = tools.ending_of(message, text, call.command)
        ended = result(call.key, *at, outcome, output, full=reading.full)
        ended.certain = certain
        reading.events.append(ended)
        if outcome != "ok":
            return
        if call.kind == "read" and isinstance(content, list) and len(content) > 1:
            ended.digest = digest(str(content))  # A picture, whose text says only what type it is.
        elif call.kind == "agent" and call.in_background:
            ended.background, ended.certain = True, False
        elif call.kind == "agent":
            reading.events.append(AgentReport(call.key, *at, prose(output, reading)))
        elif call.is_question and (answer := string(mapping(message.get("details")).get("answer"))):
            reading.events.append(UserMessage(call.key, *at, prose(answer, reading), "answer"))

    def cancel(self, at: At, reading: Reading) -> None:
        """End the calls that never ran, or that died with the client."""
        for call in self.unanswered.values():
            reading.events.append(result(call.key, *at, "cancelled", "", full=reading.full))
        self.unanswered.clear()
