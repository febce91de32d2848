"""One shape for OpenCode's sessions and messages, whichever version stored them and wherever.

Nothing here is masked yet.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from debriefd.core.events import ErrorCause
from debriefd.core.text import VALUE, clip, count, dig, iso_time, items, mapping, string
from debriefd.sources.jsonl import MAX_LINE, Record, decode
from debriefd.sources.opencode.tools import Use
from debriefd.sources.records import error_cause, own_cost, priced_name, without_ours

START = -(1 << 63)
"""Comes before every message's order."""
TOO_LONG = "longer than 64 MiB"
NOT_JSON = "not JSON"
MISSHAPEN = "unexpected shape"
_SILENT_PARTS = frozenset({"patch", "snapshot", "retry", "file", "agent"})
_RAN_BY_USER = "The following tool was executed by the user"
_A_YEAR = 366 * 86_400_000
_YEAR_8000 = 190_000_000_000_000


class Info(NamedTuple):
    id: str
    parent: str = ""
    directory: str = ""
    title: str = ""
    created: int = 0
    scripted: bool = False
    """1.x's `opencode run` began it, which forbids questions."""


class Text(NamedTuple):
    text: str
    thought: bool


class Failure(NamedTuple):
    text: str
    """Masked and clipped."""
    cause: ErrorCause
    wait: int = 0
    """The milliseconds until the provider will take a request again, if it said."""
    wait_follows: bool = False
    """2.x has that only on the `idle` row that comes next."""


class Message(Struct):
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
    steps: list[list[Text | Use]] = []
    """Its model responses: one, except in early versions and after a retry."""
    finish: str = ""
    failure: Failure | None = None
    interrupted: bool = False
    streaming: bool = False
    """One of its texts, or a call's input, is still on its way."""
    model: str = ""
    tokens: tuple[int, ...] = (0, 0, 0, 0)
    """As in a tally."""
    cost: float | None = None
    instructions: list[tuple[str, str]] = []
    """The paths and texts of the instruction files that are in force from this response on."""
    size: int = 0
    skipped: list[str] = []
    unknown: list[str] = []

    @property
    def tools(self) -> list[Use]:
        return [part for step in self.steps for part in step if isinstance(part, Use)]

    @property
    def last_active(self) -> int:
        """Never later than a database's time for the same message, so an old copy does not outrank it."""
        return max(self.created, self.completed)

    def so_far(self) -> "Message | None":
        """Of a response whose calls are under way, the part that nothing written later will change."""
        if self.kind != "assistant" or self.streaming or self.torn or self.failure or self.interrupted:
            return None
        *earlier, step = self.steps
        first = next((n for n, part in enumerate(step) if isinstance(part, Use)), None)
        if first is None:
            return None
        step = [part for n, part in enumerate(step) if n < first or isinstance(part, Use)]
        return replace(self, steps=[*earlier, step], tokens=(0, 0, 0, 0), skipped=[], unknown=[])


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


def millis(value: object) -> int:
    """A believable time in milliseconds since the epoch, or 0."""
    return int(value) if isinstance(value, int | float) and 1 < value < _YEAR_8000 else 0


def time_of(milliseconds: int) -> str:
    # Half a millisecond keeps the rounding of a float from taking one off.
    return iso_time((milliseconds + 0.5) / 1000) if milliseconds else ""


def created_of(record: object) -> int:
    return millis(dig(record, "time", "created"))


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
        string(record.get("directory")) or string(dig(record, "location", "directory")),
        string(record.get("title")),
        created_of(record),
        forbids_questions(record.get("permission")),
    )


def forbids_questions(rules: object) -> bool:
    denied = (dig(rule, "permission") for rule in items(rules) if dig(rule, "action") == "deny")
    return "question" in denied


def from_parts(record: Record | str, parts: Iterable[Record | str]) -> Message:
    """A 1.x message. Each string stands for something unreadable, as `parse` gives it."""
    if isinstance(record, str) or record.get("role") not in ("user", "assistant"):
        role = "" if isinstance(record, str) else string(record.get("role"))
        return Message(role) if role else _unreadable(record)
    message = _begin(record["role"], record)
    message.cwd = string(dig(record, "path", "cwd"))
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
        _response(message, known, _use_in_part)
        if len(steps) > 1:  # The message has the cost of them all, but only the last one's tokens.
            message.tokens = tuple(map(sum, zip(*steps, strict=True)))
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
        _response(message, map(mapping, items(content)), _use_in_content)
        if dig(record, "time", "streamed"):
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
        message.cwd = string(dig(record, "location", "directory"))
    return message


def _unreadable(record: Record | str) -> Message:
    return Message("", skipped=[record if isinstance(record, str) else MISSHAPEN])


def _begin(kind: str, record: Record) -> Message:
    message = Message(kind, created_of(record), millis(dig(record, "time", "completed")))
    message.finish, message.tokens = string(record.get("finish")), _tokens(mapping(record.get("tokens")))
    model = mapping(record.get("model"))
    provider = string(record.get("providerID") or model.get("providerID"))
    message.model = priced_name(string(record.get("modelID") or model.get("id")), provider)
    message.cost = own_cost(record.get("cost"))
    if error := mapping(record.get("error")):
        name = string(error.get("name")) or string(error.get("type"))
        message.interrupted = name in ("MessageAbortedError", "aborted")
        message.failure = _failure(name, error, record)
    return message


def _tokens(tokens: Record) -> tuple[int, ...]:
    given, made = count(tokens.get("input")), count(tokens.get("output"))
    cached = count(dig(tokens, "cache", "read")), count(dig(tokens, "cache", "write"))
    # Older versions count reasoning within the output as well, which only the total shows.
    if given + made + sum(cached) != tokens.get("total"):
        made += count(tokens.get("reasoning"))
    return given, made, *cached


def _failure(name: str, error: Record, row: Record) -> Failure:
    details = mapping(error.get("data")) or error
    text = string(details.get("message")) or name or "error"
    status = count(details.get("statusCode") or details.get("status"))
    headers = mapping(details.get("responseHeaders"))
    wait = (
        count(row.get("retryAfterMs") or error.get("retryAfterMs"))
        or _number(headers.get("retry-after-ms"))
        or _number(headers.get("retry-after")) * 1000
    )
    cause = error_cause(f"{name} {text[:500]} {string(details.get('responseBody'))}", status)
    return Failure(clip(text, VALUE), cause, wait if wait < _A_YEAR else 0, error.get("status") == 429)


def _number(header: object) -> int:
    whole = string(header).partition(".")[0]
    return int(whole) if whole.isdecimal() and len(whole) < 12 else 0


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


def _response(message: Message, parts: Iterable[Record], tool: Callable[[Record], Use]) -> None:
    step: list[Text | Use] = []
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
            is_whole = time.get("end") if "start" in time else text or time.get("completed")
            message.streaming |= not is_whole
            if not isinstance(text, str):
                message.skipped.append(MISSHAPEN)
            elif text and not text.isspace() and not (part.get("synthetic") or part.get("ignored")):
                step.append(Text(text, kind == "reasoning"))
        elif kind != "step-start":
            message.unknown.append(kind)
        elif step:
            message.steps.append(step := [])
    message.settled = bool(message.completed) and all(each.final for each in message.tools)


def _use(id: object, name: object, state: Record, started: object, ended: object, output: str) -> Use:
    status, arguments = string(state.get("status")), mapping(state.get("input"))
    metadata = mapping(state.get("metadata"))
    return Use(string(id), string(name), status, arguments, metadata, millis(started), millis(ended), output)


def _use_in_part(part: Record) -> Use:
    state = mapping(part.get("state"))
    time = mapping(state.get("time"))
    output = string(state.get("error" if state.get("status") == "error" else "output"))
    output = without_ours(output)
    return _use(part.get("callID"), part.get("tool"), state, time.get("start"), time.get("end"), output)


def _use_in_content(part: Record) -> Use:
    state, time = mapping(part.get("state")), mapping(part.get("time"))
    error = mapping(state.get("error"))
    blocks = (string(mapping(block).get("text")) for block in items(state.get("content")))
    texts = [*filter(None, map(without_ours, blocks))]
    code = count(dig(state, "metadata", "exit"))
    if code and texts[-1:] == [f"Exited with code {code}"]:
        texts.pop()
    output = without_ours(string(error.get("message"))) or "\n".join(texts)
    tool = _use(part.get("id"), part.get("name"), state, time.get("created"), time.get("completed"), output)
    tool.error = string(error.get("type"))
    return tool
