"""The parts of a response, its texts and its calls, in one shape for 1.x and 2.x. Nothing is masked yet."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from debriefd.sources.jsonl import Record
from debriefd.sources.text import count, mapping, string

_YEAR_8000 = 190_000_000_000_000


class Text(NamedTuple):
    text: str
    thought: bool


@dataclass(slots=True)
class Tool:
    id: str
    name: str
    status: str
    input: Record
    metadata: Record
    started: int
    ended: int
    output: str
    """Or the error's message."""
    error: str = ""
    """The error's type, which only 2.x records."""

    @property
    def final(self) -> bool:
        return self.status in ("completed", "error")


def millis(value: object) -> int:
    """A believable time in milliseconds since the epoch, or 0."""
    return int(value) if isinstance(value, int | float) and 1 < value < _YEAR_8000 else 0


def items(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _tool(id: object, name: object, state: Record, started: object, ended: object, output: str) -> Tool:
    status, arguments = string(state.get("status")), mapping(state.get("input"))
    metadata = mapping(state.get("metadata"))
    return Tool(string(id), string(name), status, arguments, metadata, millis(started), millis(ended), output)


def tool_part(part: Record) -> Tool:
    state = mapping(part.get("state"))
    time = mapping(state.get("time"))
    output = string(state.get("error" if state.get("status") == "error" else "output"))
    return _tool(part.get("callID"), part.get("tool"), state, time.get("start"), time.get("end"), output)


def tool_content(part: Record) -> Tool:
    state, time = mapping(part.get("state")), mapping(part.get("time"))
    error = mapping(state.get("error"))
    texts = [string(mapping(block).get("text")) for block in items(state.get("content"))]
    code = count(mapping(state.get("metadata")).get("exit"))
    if code and texts[-1:] == [f"Exited with code {code}"]:
        texts.pop()
    output = string(error.get("message")) or "\n".join(filter(None, texts))
    tool = _tool(part.get("id"), part.get("name"), state, time.get("created"), time.get("completed"), output)
    tool.error = string(error.get("type"))
    return tool
