"""What a word is: the same for the index, for a query and for the marks in a text that was found."""

import re
import unicodedata
from bisect import bisect_right
from functools import lru_cache

from debriefd.core.secrets import mask
from debriefd.core.text import one_line

Span = tuple[int, int]

# A letter of a folded text, as SQLite's `ascii` tokenizer has it.
_LETTERS = r"a-z0-9\x80-\U0010ffff"
_WORD = re.compile(f"[{_LETTERS}]+")
_BEYOND_ASCII = re.compile(r"[^\0-\x7f][\u1160-\u11ff\u3099\u309a\uff9e\uff9f]*")
"""One character, with the parts that make a Korean syllable or a voiced kana of it."""
_UNSPACED = re.compile("[\u0e00-\u0eff\u1100-\u11ff\u3040-\u30ff\u3400-\u9fff]")
"""These scripts put no spaces between words, or none before an ending, so each character is made a word."""
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\ufe00-\ufe0f]")
_PLAIN_LETTERS = str.maketrans({"ł": "l", "ø": "o", "đ": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe"})
_LANGUAGE = re.compile(rf"\+\+(?<=(?<![{_LETTERS}])[a-z]..)|#(?<=(?<![{_LETTERS}])[cf].)(?![{_LETTERS}])")
_AS_LETTERS = str.maketrans("+#", "＋＃")
_HUMP = re.compile(
    r"[A-Z](?:(?<=[a-z].)(?=[A-Za-z])|(?<=[A-Z0-9].)(?=[a-z]{2}))(?=([A-Za-z0-9]{1,60}(?:[._]\w{1,20}){0,3}))"
)
"""Where a part begins inside a name such as `UserProfileCard.tsx`, and the rest of the name."""
_OPEN_ENDED = 3
"""A query's word of this many letters finds the words that begin with it."""
_PASTED = 100
"""A longer query was copied, and its last letter or two may be the start of a word."""
_BEFORE, _SNIPPET = 50, 160


@lru_cache(maxsize=8192)
def _fold(character: str) -> str:
    if unicodedata.category(character[0])[0] not in "LNM":
        return " "
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", character).casefold()).translate(_PLAIN_LETTERS)
    return f" {bare} " if _UNSPACED.match(bare) else bare


def _folded(text: str) -> str:
    """In lower case, without accents, and with the signs of `C++` and `C#` as letters."""
    text = (text if text.isascii() else _BEYOND_ASCII.sub(lambda found: _fold(found[0]), text)).lower()
    has_signs = "++" in text or "c#" in text or "f#" in text
    return _LANGUAGE.sub(lambda found: found[0].translate(_AS_LETTERS), text) if has_signs else text


def as_indexed(text: str) -> str:
    return _folded(" ".join((text, *dict.fromkeys(found[0] + found[1] for found in _HUMP.finditer(text)))))


def phrases_of(query: str) -> list[list[str]]:
    """For each piece of the query between spaces, its words. They must stand together, in order."""
    phrases = [words for piece in query.split() if (words := _WORD.findall(_folded(piece)))]
    if len(query) > _PASTED and phrases and len(phrases[-1][-1]) < _OPEN_ENDED:
        phrases[-1].pop()
    return [words for words in phrases if words]


def expression(phrases: list[list[str]]) -> str:
    """What asks FTS5 for the texts that have every phrase."""
    return " ".join(f'"{" ".join(words)}"' + "*" * (len(words[-1]) >= _OPEN_ENDED) for words in phrases)


@lru_cache(maxsize=8)
def _pattern(query: str) -> re.Pattern[str]:
    choices = [
        f"[^{_LETTERS}]+".join(words) + f"(?![{_LETTERS}])" * (len(words[-1]) < _OPEN_ENDED)
        for words in sorted(phrases_of(query), key=lambda words: -len("".join(words)))
    ]
    return re.compile("|".join(choices) or "(?!)")


def matches(text: str, query: str) -> list[Span]:
    """Where the text has any of the query's words, in order and without overlap."""
    folded, places = _folded(text), _places(text)
    spans, end = [], 0
    while found := _pattern(query).search(folded, end):
        start, end = found.span()
        if start and _WORD.match(folded, start - 1, start) and not _HUMP.match(text, places[start]):
            end = start + 1
        else:
            end = bisect_right(places, places[end - 1])
            spans.append((places[start], places[end]))
    return spans


def _places(text: str) -> list[int] | range:
    """For each character of the folded text, and for its end, the place in the text that it came from."""
    if text.isascii():
        return range(len(text) + 1)
    places, end = list[int](), 0
    for found in _BEYOND_ASCII.finditer(text):
        places += range(end, found.start())
        places += [found.start()] * len(_fold(found[0]))
        end = found.end()
    return [*places, *range(end, len(text) + 1)]


def snippet(text: str, query: str) -> tuple[str, list[Span]]:
    """The part of the text that has most of the words, on one line, and where they are in it."""
    line = one_line(text, len(text))
    start = 0
    if len(line) > _SNIPPET and (spans := matches(line, query)):

        def words_from(at: int) -> int:
            last = bisect_right(spans, (spans[at][0] + _SNIPPET - _BEFORE, 0))
            return len({line[begin:end].lower() for begin, end in spans[at:last]})

        first = spans[max(range(len(spans)), key=words_from)][0]
        start = max(0, min(first - _BEFORE, len(line) - _SNIPPET + 1))
        start = start and (line.find(" ", start, first) + 1 or start)
    # Today's mask may know more than the one that the text was indexed under.
    shown = one_line("…" * bool(start) + mask(line[start : start + 2 * _SNIPPET]), _SNIPPET)
    return shown, matches(shown, query)
