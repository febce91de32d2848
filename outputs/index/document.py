"""The error index as text: what a batch says, how it is written, and what an existing file holds."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from typing import Any, NamedTuple

import yaml

from debriefd.core.text import writable
from debriefd.processors.outcomes import SessionError

TITLE = "Append-Only Index of LLM Session Errors"
_TAXONOMY = "debriefd analyze --help"
_DEEPEST = 100
_MARKS = re.compile(r"(?<![^\r\n]) *# debriefd((?: [0-9a-f]{12})+)")
_DOCUMENT_END = re.compile(r"(?<![^\r\n])\.\.\.(?:\s|\Z)")
_ID_KEY = re.compile(r"\bid:")
_NUMBER = re.compile(r"(?:line|message) (\d{1,12})")
_SUBJECT = re.compile(r"`([^`]+)`")
# The other types' signals quote a symptom, which is not enough.
_CAUSES = {
    "context-decay": "the agent tries `{}` again after it has failed",
    "regression-to-the-mean": "the agent runs `{}` although the user forbade it",
    "format-loss": "the agent does not answer as asked: `{}`",
    "language-leakage": "the agent writes `{}` against the user's wishes",
    "excessive-reading": "the agent reads `{}` over and over, or page by page",
    "weak-grounding": "the agent guesses where `{}` is or what it holds, and is wrong",
}


class Unusable(Exception):
    """The text cannot be read or added to. The message names the line."""


class IndexLayout(NamedTuple):
    """How a file is indented, and what must come before its next batch."""

    margin: int = 2
    """The column of a batch's dash."""
    gap: int = 2
    """From a dash to its item's keys."""
    nested: int = 2
    """From a key to the dashes of its list."""
    lead: str = f"title: {TITLE}\nbatches:\n"


@dataclass(frozen=True)
class IndexEntry:
    """What the index needs to know of a session."""

    agent: str
    session: str
    root: str
    path: str
    """As the listing gives it."""
    size: int
    context: str
    errors: list[SessionError]
    """All of the session's errors, indexed or not."""
    reach: int = 0
    """The offset of the last event, which is beyond `size` if the file is compressed."""
    faults: dict[str, str] = field(default_factory=dict)
    """By key, the words for each recurring fault that it had."""


class IndexedError(NamedTuple):
    type: str
    signal: str
    certainty: str
    line: int
    """Or the message's number; 0 if the position gives neither."""


@dataclass(slots=True)
class Contents:
    errors: dict[str, list[IndexedError]] = field(default_factory=dict)
    """By each session's path, however often it is listed."""
    dates: dict[str, str] = field(default_factory=dict)
    """By path, that of the last batch to list it."""
    marks: list[str] = field(default_factory=list)
    layout: IndexLayout = field(default_factory=IndexLayout)
    closed: str = ""
    """Why nothing can be appended to this text, although it can be read."""


def position(error: SessionError, entry: IndexEntry) -> str:
    if error.offset is None:
        return f"message {error.line}, session size {entry.size}"
    share = min(100, error.offset * 100 // max(entry.size, entry.reach, 1))
    return f"line {error.line}, offset {error.offset}, {share}%, session size {entry.size}"


class Pattern(NamedTuple):
    pattern: str
    sessions: list[int]
    """Places in the list of sessions, from 1."""


def find_patterns(sessions: Iterable[Iterable[SessionError | IndexedError]]) -> list[Pattern]:
    """The causes proven in two or more of these sessions, each given as its errors. Commonest first.

    The index keeps only an error's type and signal, so a detector that knows the cause names it as the
    signal's first quoted text. Two errors of one type that name the same thing have the same cause.
    """
    return _shared(
        [
            f"{error.type}: {_CAUSES[error.type].format(subject[1])}"
            for error in errors
            if error.type in _CAUSES and error.certainty == "proven"
            if (subject := _SUBJECT.search(error.signal))
        ]
        for errors in sessions
    )


def _shared(sessions: Iterable[Iterable[str]]) -> list[Pattern]:
    """What two or more of these sessions have in common. Commonest first."""
    places: dict[str, set[int]] = {}
    for number, causes in enumerate(sessions, 1):
        for cause in causes:
            places.setdefault(cause, set()).add(number)
    found = [Pattern(cause, sorted(numbers)) for cause, numbers in places.items() if len(numbers) > 1]
    return sorted(found, key=lambda each: (-len(each.sessions), each.pattern))


def render(
    sessions: dict[str, IndexEntry], today: date, sample: str, seed: int | None, layout: IndexLayout
) -> list[str]:
    """The lines of a batch. Each session is given by its marks, and all have one agent and root."""
    entries = list(sessions.values())
    patterns = find_patterns(each.errors for each in entries) + _shared(e.faults.values() for e in entries)
    batch = {
        "date": f"{today:%Y-%m-%d}",
        "ide": entries[0].agent,
        "source": _quoted(entries[0].root),
        "sample": _quoted(sample),
        "seed": "null" if seed is None else seed,
        "taxonomy": _quoted(_TAXONOMY),
        "sessions": [_session(entry, marks) for marks, entry in sessions.items()],
        "patterns": [{"pattern": _quoted(each.pattern), "sessions": str(each.sessions)} for each in patterns],
    }
    return _item(batch, layout.margin, layout)


def _session(entry: IndexEntry, marks: str) -> dict[str, Any]:
    return {
        "id": _quoted(entry.path),
        "ide": entry.agent,
        "size": entry.size,
        "context": _quoted(entry.context),
        "errors": [
            {
                "type": error.type,
                "signal": _quoted(error.signal),
                "position": _quoted(position(error, entry)),
                "evidence": error.certainty,
            }
            for error in entry.errors
        ],
        "#": f"debriefd {marks}",  # Last, so that it vouches only for an entry that is whole.
    }


def _item(fields: dict[str, Any], indent: int, layout: IndexLayout) -> list[str]:
    lines = []
    for key, value in fields.items():
        if value and isinstance(value, list):
            lines += [f"{key}:", *(line for each in value for line in _item(each, layout.nested, layout))]
        else:
            lines.append(f"# {value}" if key == "#" else f"{key}: {value}")
    dash = " " * indent + "-".ljust(layout.gap)
    return [dash + lines[0], *(" " * len(dash) + line for line in lines[1:])]


def _quoted(text: str) -> str:
    text = writable(text).replace("\\", "\\\\").replace('"', '\\"')
    if not text.isprintable():
        text = "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in text)
    # Other tools scan for this key without parsing, so a value must not seem to hold it.
    return '"' + _ID_KEY.sub(r"id\\x3a", text) + '"'


def parse(data: bytes) -> Contents:
    """What an index holds, whoever wrote it. Raises `Unusable`."""
    text, root = _compose(data)
    contents = Contents(marks=[mark for marks in _MARKS.findall(text) for mark in marks.split()])
    lead, layout = "", IndexLayout()
    if root is None or _is_empty(root):
        lead = layout.lead
    elif not isinstance(root, yaml.MappingNode) or not _fields(root).keys() & {"title", "batches"}:
        raise Unusable(f"line {_line(root)}: not an error index, which has the keys `title` and `batches`")
    elif (batches := _fields(root).get("batches")) is None:
        lead = " " * root.start_mark.column + "batches:\n"
        layout = IndexLayout(margin=root.start_mark.column + 2)
        contents.closed = _why_closed(root, None)
    elif not isinstance(batches, yaml.SequenceNode) and batches.tag != "tag:yaml.org,2002:null":
        raise Unusable(f"line {_line(batches)}: `batches` is not a list")
    else:
        _add_sessions(batches, contents)
        contents.closed = _why_closed(root, batches)
        layout = layout if contents.closed else _layout(*root.value[-1])
    if ended := _DOCUMENT_END.search(text):
        line = text.count("\n", 0, ended.start()) + 1
        contents.closed = f"line {line}: nothing can follow `...`; delete that line"
    contents.layout = layout._replace(lead=lead)
    return contents


def _compose(data: bytes) -> tuple[str, yaml.Node | None]:
    try:
        text = data.decode("utf-8-sig")
        loader, depth = getattr(yaml, "CSafeLoader", yaml.SafeLoader), 0
        for event in yaml.parse(text, loader):  # Composing recurses in C, where too deep a file is a crash.
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > _DEEPEST and event.start_mark:
                raise Unusable(f"line {event.start_mark.line + 1}: nested too deeply")
        return text, yaml.compose(text, loader)
    except UnicodeDecodeError as error:
        line, problem = error.object.count(b"\n", 0, error.start) + 1, "not UTF-8 text"
    except yaml.MarkedYAMLError as error:
        # An unclosed quote or bracket is noticed late, and is to be mended where it opens.
        opened = "quoted" in (error.context or "") or "flow" in (error.context or "")
        mark = (error.context_mark if opened else None) or error.problem_mark
        line = mark.line + 1 if mark else 1
        problem = f"not valid YAML ({', '.join(filter(None, (error.context, error.problem)))})"
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, max(text.find(chr(error.character)), 0)) + 1
        problem = "not valid YAML (a control character)"
    raise Unusable(f"line {line}: {problem}")


def _why_closed(root: yaml.MappingNode, batches: yaml.Node | None) -> str:
    if root.flow_style:
        return f"line {_line(root)}: the index is in flow style; rewrite it in block style"
    if batches is None:
        return ""
    last_key, last_value = root.value[-1]
    if last_value is not batches:
        return f"line {_line(last_key)}: `batches` must be the last key; move this one above it"
    if _is_empty(batches) or (isinstance(batches, yaml.SequenceNode) and not batches.flow_style):
        return ""
    remedy = "rewrite it as a block list" if _items(batches) else "delete what follows `batches:`"
    return f"line {_line(batches)}: `batches` is written inline, so it cannot grow; {remedy}"


def _layout(key: yaml.Node, batches: yaml.Node) -> IndexLayout:
    if not _items(batches):
        return IndexLayout(margin=key.start_mark.column + 2)
    margin = _dash_column(key, batches)
    for batch in reversed(_items(batches)):
        if isinstance(batch, yaml.MappingNode) and not batch.flow_style:
            for name, value in batch.value:
                if name.value == "sessions" and _items(value) and not value.flow_style:
                    column = name.start_mark.column
                    gap, nested = column - margin, _dash_column(name, value) - column
                    return IndexLayout(margin, max(2, gap), max(0, nested))
    return IndexLayout(margin, nested=margin - key.start_mark.column)


def _dash_column(key: yaml.Node, items: yaml.Node) -> int:
    # A list that starts on its key's line has an anchor or a tag there.
    anchored = _line(items) <= _line(key)
    return int(max(0, items.value[0].start_mark.column - 2) if anchored else items.start_mark.column)


def _add_sessions(batches: yaml.Node, contents: Contents) -> None:
    for batch in map(_fields, _items(batches)):
        for session in map(_fields, _items(batch.get("sessions"))):
            if path := _text(session.get("id")):
                contents.errors.setdefault(path, []).extend(map(_error, _items(session.get("errors"))))
                contents.dates[path] = _text(batch.get("date"))


def _error(node: yaml.Node) -> IndexedError:
    fields = _fields(node)
    kind, signal, certainty = (_text(fields.get(key)) for key in ("type", "signal", "evidence"))
    number = _NUMBER.search(_text(fields.get("position")))
    return IndexedError(kind, signal, certainty, int(number[1]) if number else 0)


def _fields(node: yaml.Node) -> dict[str, yaml.Node]:
    return {_text(key): value for key, value in node.value} if isinstance(node, yaml.MappingNode) else {}


def _items(node: yaml.Node | None) -> list[yaml.Node]:
    return node.value if isinstance(node, yaml.SequenceNode) else []


def _text(node: yaml.Node | None) -> str:
    return node.value if isinstance(node, yaml.ScalarNode) else ""


def _is_empty(node: yaml.Node) -> bool:
    return node.tag == "tag:yaml.org,2002:null" and not node.value


def _line(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1
