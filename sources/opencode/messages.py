"""One shape for OpenCode's sessions and messages, whichever version stored them and wherever.

Nothing here is masked yet.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from debriefd.core.text import count, iso_time, items, mapping, string
from debriefd.sources.jsonl import MAX_LINE, Record, decode
from debriefd.sources.opencode.parts import (
    Failure,
    Text,
    Tool,
    error_name,
    failure_of,
    millis,
    tool_content,
    tool_part,
)
from debriefd.sources.records import priced_name

TOO_LONG = "longer than 64 MiB"
NOT_JSON = "not JSON"
MISSHAPEN = "unexpected shape"
_SILENT_PARTS = frozenset({"patch", "snapshot", "retry", "file", "agent"})
_RAN_BY_USER = "The following tool was executed by the user"


class Info(NamedTuple):
    id: str
    parent: str = ""
    directory: str = ""
    title: str = ""
    created: int = 0
    scripted: bool = False
    """1.x's `opencode run` began it, which forbids questions."""


@dataclass(slots=True)
class Message:
    kind: str
    """One of 2.x's types, or `summary`, `subtask` or `user-shell` from 1.x. Empty if unreadable."""
    created: int = 0
    completed: int = 0
    settled: bool = True
    """By its own account, the client has finished writing it."""
    torn: bool = False
    """One of its files does not parse, perhaps because it is being written."""
    text: str = ""
    cwd: str = ""
    steps: list[list[Text | Tool]] = field(default_factory=list)
    """Its model responses: one, except in early versions and after a retry."""
    finish: str = ""
    failure: Failure | None = None
    interrupted: bool = False
    streaming: bool = False
    """One of its texts, or a call's input, is still on its way."""
    model: str = ""
    tokens: dict[str, int] = field(default_factory=dict)
    cost: float | None = None
    instructions: list[tuple[str, str]] = field(default_factory=list)
    """The paths and texts of the instruction files that are in force from this response on."""
    size: int = 0
    skipped: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)

    @property
    def tools(self) -> list[Tool]:
        return [part for step in self.steps for part in step if isinstance(part, Tool)]

    @property
    def last_active(self) -> int:
        """Never later than a database's time for the same message, so an old copy does not outrank it."""
        return max(self.created, self.completed)

    def so_far(self) -> "Message | None":
        """Of a response whose calls are under way, the part that nothing written later will change."""
        if self.kind != "assistant" or self.streaming or self.torn or self.failure or self.interrupted:
            return None
        *earlier, step = self.steps
        first = next((n for n, part in enumerate(step) if isinstance(part, Tool)), None)
        if first is None:
            return None
        step = [part for n, part in enumerate(step) if n < first or isinstance(part, Tool)]
        return replace(self, steps=[*earlier, step], tokens={}, skipped=[], unknown=[])


class Row(NamedTuple):
    """A message's place in its session, known without reading it."""

    order: int
    id: str
    load: Callable[[], Message]


class Transcript(NamedTuple):
    generation: str
    """Orders and ids mean nothing in another generation."""
    info: Info
    rows: Callable[[int], Iterator[Row]]
    """The rows whose order is at least this, in order."""


def time_of(milliseconds: int) -> str:
    # Half a millisecond keeps the rounding of a float from taking one off.
    return iso_time((milliseconds + 0.5) / 1000) if milliseconds else ""


def created_of(record: object) -> int:
    return millis(mapping(mapping(record).get("time")).get("created"))


def parse(data: bytes | None) -> Record | str:
    """The object in a row or file, or why there is none. `data` is None if it was too long to fetch."""
    if data is None or len(data) > MAX_LINE:
        return TOO_LONG
    records = decode(data)
    return records[0] if records and len(records) == 1 else NOT_JSON


def info_of(record: Record, fallback_id: str) -> Info:
    """From a session's shard, or from the head of an export."""
    return Info(
        string(record.get("id")) or fallback_id,
        string(record.get("parentID")),
        string(record.get("directory")) or string(mapping(record.get("location")).get("directory")),
        string(record.get("title")),
        created_of(record),
        forbids_questions(record.get("permission")),
    )


def forbids_questions(rules: object) -> bool:
    return any(
        rule.get("permission") == "question" and rule.get("action") == "deny"
        for rule in map(mapping, items(rules))
    )


def from_parts(record: Record | str, parts: Iterable[Record | str]) -> Message:
    """A 1.x message. Each string stands for something unreadable, as `parse` gives it."""
    if isinstance(record, str) or record.get("role") not in ("user", "assistant"):
        role = "" if isinstance(record, str) else string(record.get("role"))
        return Message(role) if role else _unreadable(record)
    message = _begin(record["role"], record)
    message.cwd = string(mapping(record.get("path")).get("cwd"))
    known, steps = [], []
    for part in parts:
        if isinstance(part, str):
            message.skipped.append(part)
        elif part.get("type") == "step-finish":
            steps.append(_tokens(mapping(part.get("tokens"))))
        elif string(part.get("type")) not in _SILENT_PARTS:
            known.append(part)
    if message.kind == "user":
        _prompt(message, known)
    else:
        _response(message, known, tool_part)
        if len(steps) > 1:  # The message has the cost of them all, but only the last one's tokens.
            message.tokens = {name: sum(step[name] for step in steps) for name in steps[0]}
        if record.get("summary") is True:
            message.kind = "summary"
    return message


def from_flat(kind: object, record: Record | str) -> Message:
    """A 2.x message."""
    if isinstance(record, str) or not string(kind):
        return _unreadable(record)
    message = _begin(string(kind), record)
    message.text = string(record.get({"skill": "name", "shell": "command"}.get(message.kind, "text")))
    if kind == "assistant":
        content = record.get("content")
        if not isinstance(content, list):
            message.skipped.append(MISSHAPEN)
        _response(message, map(mapping, items(content)), tool_content)
        if mapping(record.get("time")).get("streamed"):
            message.streaming = any(tool.status == "streaming" for tool in message.tools)
    elif kind == "user" and not isinstance(record.get("text"), str):
        message.skipped.append(MISSHAPEN)
    elif kind == "compaction":
        message.finish = string(record.get("status"))
        message.settled = message.finish != "running"
    elif kind == "idle":
        message.finish = string(record.get("outcome"))
        message.interrupted = message.finish == "interrupted"
    elif kind == "location-switched":
        message.cwd = string(mapping(record.get("location")).get("directory"))
    return message


def _unreadable(record: Record | str) -> Message:
    return Message("", skipped=[record if isinstance(record, str) else MISSHAPEN])


def _begin(kind: str, record: Record) -> Message:
    message = Message(kind, created_of(record), millis(mapping(record.get("time")).get("completed")))
    message.finish, message.tokens = string(record.get("finish")), _tokens(mapping(record.get("tokens")))
    model = mapping(record.get("model"))
    provider = string(record.get("providerID") or model.get("providerID"))
    message.model = priced_name(string(record.get("modelID") or model.get("id")), provider)
    # The client writes 0 for a subscription, and for a model whose price it does not know.
    if type(cost := record.get("cost")) in (int, float) and cost and 0 < cost < 1e6:
        message.cost = float(cost)
    if error := mapping(record.get("error")):
        message.interrupted = error_name(error) in ("MessageAbortedError", "aborted")
        message.failure = failure_of(error, record)
    return message


def _tokens(tokens: Record) -> dict[str, int]:
    cache = mapping(tokens.get("cache"))
    used = {"input": count(tokens.get("input")), "output": count(tokens.get("output"))}
    used |= {"cache_read": count(cache.get("read")), "cache_write": count(cache.get("write"))}
    # Older versions count reasoning within the output as well, which only the total shows.
    if sum(used.values()) != tokens.get("total"):
        used["output"] += count(tokens.get("reasoning"))
    return used


def _prompt(message: Message, parts: list[Record]) -> None:
    # Its parts are written after it, one by one, and nothing marks the last.
    message.settled = False
    typed, injected = list[str](), list[str]()
    for part in parts:
        kind, text = string(part.get("type")), part.get("text")
        if kind == "text" and not isinstance(text, str):
            message.skipped.append(MISSHAPEN)
        elif kind == "text":
            if not part.get("ignored"):
                (injected if part.get("synthetic") else typed).append(string(text))
        elif kind == "compaction":
            message.kind = "compaction"
        elif kind == "subtask":
            message.kind, message.text = "subtask", string(part.get("command"))
        else:
            message.unknown.append(kind)
    if message.kind != "user":
        return
    message.text = "\n\n".join(typed or injected)
    if injected and not typed:
        message.kind = "user-shell" if injected[0] == _RAN_BY_USER else "synthetic"


def _response(message: Message, parts: Iterable[Record], tool: Callable[[Record], Tool]) -> None:
    step: list[Text | Tool] = []
    message.steps.append(step)
    for part in parts:
        kind, text = string(part.get("type")), part.get("text")
        if kind == "tool":
            made = tool(part)
            message.streaming |= made.status in ("pending", "streaming")
            if made.name and made.status:
                step.append(made)
            else:
                message.skipped.append(MISSHAPEN)
        elif kind == "text" or kind == "reasoning":
            time = mapping(part.get("time"))
            message.streaming |= (
                not time.get("end") if "start" in time else not (text or time.get("completed"))
            )
            if not isinstance(text, str):
                message.skipped.append(MISSHAPEN)
            elif text and not text.isspace() and not (part.get("synthetic") or part.get("ignored")):
                step.append(Text(text, kind == "reasoning"))
        elif kind != "step-start":
            message.unknown.append(kind)
        elif step:
            message.steps.append(step := [])
    message.settled = bool(message.completed) and all(each.final for each in message.tools)
