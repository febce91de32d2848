"""A transcript's text as HTML: Markdown, code, diffs and a search's words. None can run or fetch anything."""

import html
import re
from collections.abc import Iterator
from difflib import unified_diff
from functools import lru_cache
from itertools import accumulate, zip_longest

import pygments
from markdown_it import MarkdownIt
from markupsafe import Markup, escape
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_all_lexers, get_lexer_by_name

from debriefd.core.acts import Edit
from debriefd.search.words import matches

_MOST_COLOURED, _MOST_DRAWN = 10_000, 100_000
"""Characters of code and of Markdown. More are shown as they are."""
_MOST_COMPARED = 1500
"""Lines on a side of an edit. With more, all the old are shown and then all the new."""
_LANGUAGES = {alias for _, aliases, _, _ in get_all_lexers(plugins=False) for alias in aliases}
_SPANS = HtmlFormatter(nowrap=True, classprefix="t-")
_MARKDOWN = MarkdownIt(
    "js-default", {"breaks": True, "highlight": lambda text, name, _: str(code(text, name))}
)
_MARKDOWN.disable("image")
_TAG = re.compile(r"(<[^>]*>)")


def code(text: str, language: str) -> Markup:
    if language.lower() not in _LANGUAGES or len(text) > _MOST_COLOURED:
        return escape(text)
    return Markup(pygments.highlight(text, get_lexer_by_name(language), _SPANS))


@lru_cache(maxsize=400)
def markdown(text: str) -> Markup:
    """HTML in it stays text, and a link or a picture becomes its words, with its address as their title."""
    if len(text) > _MOST_DRAWN:
        return Markup("<pre>{}</pre>").format(text)
    tokens = _MARKDOWN.parse(text)
    for token in (each for block in tokens for each in (block, *(block.children or ()))):
        if token.tag == "a":
            token.tag, token.attrs = "u", {"title": token.attrs["href"]} if token.attrs else {}
        elif token.type.startswith("heading"):  # The page has the greater ones.
            token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"
        elif style := token.attrs.pop("style", None):  # A column's alignment, which the policy would refuse.
            token.attrs["class"] = str(style).removeprefix("text-align:")
    return Markup(_MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {}))


def diff(edit: Edit) -> Iterator[str]:
    """Lines that each begin with `+`, `-` or a space."""
    old, new = edit.old.splitlines(), edit.new.splitlines()
    if max(len(old), len(new)) > _MOST_COMPARED:
        yield from (sign + line for sign, lines in (("-", old), ("+", new)) for line in lines)
    else:
        yield from (" ⋯" if line[0] == "@" else line for line in list(unified_diff(old, new, n=5))[3:])


def marked(drawn: str, query: str) -> Markup:
    """Our own HTML with the query's words marked, also where a word runs across tags."""
    if not query:
        return Markup(drawn)
    pieces = _TAG.split(drawn)
    texts = [html.unescape(piece) for piece in pieces[::2]]
    # Any other tag parts two words.
    ended = [text + " " * ("span" not in tag) for text, tag in zip_longest(texts, pieces[1::2], fillvalue="")]
    inside = {at for start, end in matches("".join(ended), query) for at in range(start, end)}
    pieces[::2] = [
        "".join(
            f"<mark>{html.escape(char)}</mark>" if at in inside else html.escape(char)
            for at, char in enumerate(text, start)
        ).replace("</mark><mark>", "")
        for text, start in zip(texts, accumulate(map(len, ended), initial=0), strict=False)
    ]
    return Markup("".join(pieces))
