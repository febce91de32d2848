"""What can be searched in a session, and how a query's words meet it."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator
from typing import Literal, NamedTuple

from debriefd.core.events import Brief, Call, Event, Reply, Turn, UserMessage
from debriefd.core.text import one_line
from debriefd.processors.session import Session

Kind = Literal["message", "reply", "command", "path"]

# These scripts put no spaces between words, so each character is made one.
_UNSPACED = re.compile("([\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff])")
_TOKEN = re.compile(r"[^\W_]+")
_BEFORE, _SNIPPET = 50, 160


class Text(NamedTuple):
    kind: Kind
    moment: str
    turn: int
    """A message has the turn that answers it, and a sub-agent's text the turn that was under way."""
    in_sub_agent: bool
    text: str

    @property
    def time(self) -> str:
        return self.moment.rpartition("@")[2]


def texts_of(session: Session) -> Iterator[Text]:
    turns = [event for event in session.main.events if type(event) is Turn]
    last, turn = turns[-1].turn if turns else 0, 0
    for event in session.main.events:
        turn = event.turn if isinstance(event, Turn | Reply | Call) else turn
        if found := _text_of(event):
            kind, text = found
            yield Text(kind, event.moment, min(turn + 1, last) if kind == "message" else turn, False, text)
    times = [each.time for each in turns]
    for child in session.children:
        for event in child.events:
            if found := _text_of(event):
                begun = bisect_right(times, event.time)
                yield Text(found[0], event.moment, turns[begun - 1].turn if begun else 0, True, found[1])


def _text_of(event: Event) -> tuple[Kind, str] | None:
    if isinstance(event, UserMessage | Brief):
        return "message", event.text
    if type(event) is Reply:
        return "reply", event.text
    if type(event) is Call and event.shell:
        return "command", event.text
    if type(event) is Call and event.targets:
        return "path", " ".join(event.targets)
    return None


def as_indexed(text: str) -> str:
    return text if text.isascii() else _UNSPACED.sub(r" \1 ", text)


def phrases_of(query: str) -> list[str]:
    """Each word of the query that holds a letter or digit. Its parts must stand together, in order."""
    return [as_indexed(word) for word in query.split() if _TOKEN.search(word)]


def snippet(text: str, query: str) -> tuple[str, list[tuple[int, int]]]:
    """The part of the text around the first match, on one line, and the spans of the matches in it."""
    words = (r"[\W_]*".join(map(re.escape, _TOKEN.findall(_folded(each)))) for each in phrases_of(query))
    pattern = re.compile(f"(?<![a-z0-9])(?:{'|'.join(words)})")
    line = one_line(text, len(text))
    first = pattern.search(_folded(line))
    start = max(0, min(first.start() - _BEFORE, len(line) - _SNIPPET)) if first else 0
    if first and start:
        start = line.find(" ", start, first.start()) + 1 or start
    shown = one_line("…" * bool(start) + line[start:], _SNIPPET)
    return shown, [found.span() for found in pattern.finditer(_folded(shown)) if found[0]]


def _folded(text: str) -> str:
    """In lower case and without accents, character for character."""
    if text.isascii():
        return text.lower()
    return "".join(unicodedata.normalize("NFD", char)[0].lower()[0] for char in text)
