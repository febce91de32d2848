"""The reflection log's format: one entry a line, among lines that are none of our business.

People and other programs write to the log too, so reading is lenient and a status change touches
only the status and the end of its line. Nothing here opens a file.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from debriefd.core.secrets import mask
from debriefd.core.text import digest, one_line

UNKNOWN = "unknown"
QUOTE = 300
"""The most characters of a quote that are written."""

_SHOWN = 1000
_LINE = re.compile(r"[^\r\n]+")
_HEAD = re.compile(r"[\ufeff\s]*+[-*+]\s++\*\*\s*+(\d[^*|]{5,60})\*\*\s*+(?=\|)")
_CELL = re.compile(r"\|((?:\\\||[^|])*+)")
_FIELD = re.compile(r"\s*+([A-Za-z][\w-]{0,30})\s?:\s*+(.*)", re.DOTALL)
_OPENING = ("context", "trigger")
_CLOSING = ("status", "session", "story", "declined")
_FIELD_NAME = re.compile(rf"(?i)\b({'|'.join(_OPENING + _CLOSING)}) ?:")
_STATUS = re.compile(r"(?i)\s*+status\s?:\s*+(open\b)?")
_PLAIN_STATUS = re.compile(r"(?i)open|reported(?:\s*\(.*\))?")
_ANSWER = re.compile(r"(?i) ?\| *(?:story|declined):(?:[^|]*[^|\s])?")
_REPORT = re.compile(r"(?i)\(\s*report:\s*+(.*?)(?:,\s*at:\s*+([^,]*))?\)$")
_TAG = re.compile(r"(?<!\\)(\\*+)<(?=[A-Za-z/!?])")


@dataclass(frozen=True, slots=True)
class LogEntry:
    """Its strings are masked and printable, whoever wrote the line."""

    timestamp: str
    context: str
    trigger: str
    quote: str
    session: str = UNKNOWN
    open: bool = True
    report: str = ""
    reported_at: str = ""
    story: str = ""
    declined: str = ""
    key: str = field(default="", compare=False, repr=False)
    """Names the entry whatever its status and its place in the file, and gives no text away.
    It is taken before masking, so that it outlasts a change of the mask."""

    @property
    def id(self) -> str:
        """What the user calls it."""
        return self.key[-6:]


@dataclass(frozen=True, slots=True)
class Cover:
    """How an open entry becomes a reported one."""

    report: str
    at: str
    story: str = ""
    declined: bool = False
    anew: bool = False
    """Its earlier answer goes first. With no `report`, it is left open."""


@dataclass(frozen=True, slots=True)
class _Parsed:
    entry: LogEntry
    status: tuple[int, int] | None
    """Where the word `open` is in the line, or would be after an empty `status:`."""
    quote_end: int


def format_entry(timestamp: str, context: str, trigger: str, quote: str, session: str) -> str:
    """An open entry's line, without its ending."""
    return (
        f"- **{timestamp}** | context: {_cell(context, 120) or UNKNOWN} | trigger: {_cell(trigger, 40)}"
        f" | {_cell(quote, QUOTE)} | status: open | session: {_cell(session, 120) or UNKNOWN}"
    )


def parse_log(data: bytes, *, since: str = "") -> list[LogEntry]:
    """The entries in a log's bytes, in order. Those dated before `since` are passed over unparsed."""
    return [parsed.entry for _, parsed in _entries(data.decode(errors="surrogateescape"), since)]


def parse_line(line: str) -> LogEntry | None:
    parsed = _parse(line, "")
    return parsed.entry if parsed else None


def cover_entries(data: bytes, covers: Mapping[str, Cover]) -> bytes:
    """The log with the entries that have these keys reported, and any answer added. It never gets shorter."""
    text, pieces, done = data.decode(errors="surrogateescape"), [], 0
    for line, parsed in _entries(text, ""):
        if cover := covers.get(parsed.entry.key):
            pieces += [text[done : line.start()], _covered(line[0], parsed, cover)]
            done = line.end()
    return "".join([*pieces, text[done:]]).encode(errors="surrogateescape")


def _entries(text: str, since: str) -> Iterator[tuple[re.Match[str], _Parsed]]:
    for line in _LINE.finditer(text):
        if parsed := _parse(line[0], since):
            yield line, parsed


def _parse(line: str, since: str) -> _Parsed | None:
    head = _HEAD.match(line)
    if not head or head[1] < since:
        return None
    cells = list(_CELL.finditer(line, head.end(), _end_of_text(line)))
    named = [_name_and_value(cell[1]) for cell in cells]
    fields: dict[str, str] = {}
    first = 0
    while first < len(cells) and named[first][0] in _OPENING and named[first][0] not in fields:
        fields[named[first][0]] = named[first][1]
        first += 1
    if not fields:
        return None
    closing = _closing_fields(named, first)
    fields |= {name: named[index][1] for name, index in closing.items()}
    last = min(closing.values(), default=len(cells)) - 1
    quote = line[cells[first].start(1) : cells[last].end()] if first <= last else ""

    is_open, span = True, None
    if "status" in closing and (status := _STATUS.match(line, *cells[closing["status"]].span(1))):
        is_open = bool(status[1]) or not fields["status"]
        span = status.span(1) if status[1] else (status.end(), status.end())
    report = _REPORT.search(fields.get("status", "")[:5000])
    context, quote = _unescape(fields.get("context", "")), _unescape(quote)
    names = (head[1], fields.get("session") or UNKNOWN, context or UNKNOWN, quote)
    entry = LogEntry(
        timestamp=_shown(head[1]),
        context=_shown(context) or UNKNOWN,
        trigger=_shown(fields.get("trigger", "")) or UNKNOWN,
        quote=_shown(quote),
        session=_shown(fields.get("session", "")) or UNKNOWN,
        open=is_open,
        report=_shown(report[1]) if report else "",
        reported_at=_shown(report[2] or "") if report else "",
        story=_shown(_unescape(fields.get("story", ""))),
        declined=_shown(fields.get("declined", "")),
        key=digest("|".join(one_line(name, _SHOWN) for name in names)),
    )
    return _Parsed(entry, span, cells[last].start(1) + len(cells[last][1].rstrip()))


def _end_of_text(line: str) -> int:
    """Where the last field ends: before any trailing blanks or closing bar."""
    text = line.rstrip()
    return len(text[:-1].rstrip() if text[-2:-1].isspace() and text[-1] == "|" else text)


def _name_and_value(cell: str) -> tuple[str, str]:
    found = _FIELD.match(cell)
    return (found[1].lower(), found[2].strip()) if found else ("", "")


def _closing_fields(named: list[tuple[str, str]], first: int) -> dict[str, int]:
    """The cell of each field after the quote. Read from the right, as others' quotes can hold bars."""
    found: dict[str, int] = {}
    for index in range(len(named) - 1, first - 1, -1):
        name, value = named[index]
        is_status = name == "status" and _PLAIN_STATUS.fullmatch(value)
        if name in found or (index == first and not is_status) or (not name and "status" in found):
            break
        if name in _CLOSING:
            found[name] = index
    return found


def _covered(line: str, parsed: _Parsed, cover: Cover) -> str:
    if cover.anew:
        end = _end_of_text(line)
        fields = _ANSWER.sub("", line[parsed.quote_end : end])
        new = line[: parsed.quote_end] + re.sub(r"(?i)(?<=status:)[^|]*[^|\s]", " open", fields)
        if cover.report and (reopened := _parse(new, "")):
            new = _covered(new, reopened, replace(cover, anew=False))
        # The file is edited in place, so blanks make up for what is taken out.
        room = len(line[:end].encode(errors="replace")) - len(new.encode(errors="replace"))
        return f"{new}{' ' * room}{line[end:]}"
    status = f"reported (report: {_printable(cover.report)}, at: {cover.at})"
    outcome = ""
    if not (parsed.entry.story or parsed.entry.declined):
        if cover.story:
            outcome = f" | story: {_cell(cover.story, 200)}"
        elif cover.declined:
            outcome = f" | declined: {cover.at}"
    if not parsed.entry.open:
        end = _end_of_text(line)
        return f"{line[:end]}{outcome}{line[end:]}"
    start, stop = parsed.status or (parsed.quote_end, parsed.quote_end)
    end = max(stop, _end_of_text(line))
    label = "" if parsed.status else " | status: "
    return f"{line[:start]}{label}{status}{line[stop:end]}{outcome}{line[end:]}"


def _printable(path: str) -> str:
    return "".join(char if char.isprintable() else "?" for char in path).replace("|", "¦")


def _shown(text: str) -> str:
    return one_line(mask(text), _SHOWN)


def _cell(text: str, limit: int) -> str:
    """Text that cannot pass for a field, nor for a tag or a link where the log is shown as Markdown."""
    text = _FIELD_NAME.sub(r"\1∶", one_line(mask(text), limit).replace("|", "¦"))
    return _TAG.sub(lambda tag: tag[1] * 2 + "\\<", text).replace("](", "]\\(")


def _unescape(text: str) -> str:
    if "\\" not in text:
        return text
    text = _TAG.sub(lambda tag: tag[1][: len(tag[1]) // 2] + "<", text)
    return text.replace("]\\(", "](").replace("\\|", "|")
