"""Puts a transcript's text into Markdown as text, never as markup."""

import re
from collections.abc import Iterable, Sequence

from debriefd.sources.text import one_line

_MARKUP = re.compile(r"[\\`*\[\]<>|~&#]|(?<![^\W_])_|_(?![^\W_])")


def plain(text: str, limit: int = 300) -> str:
    return _MARKUP.sub(r"\\\g<0>", one_line(text, limit))


def code(text: str, limit: int = 80) -> str:
    """A code span, in which nothing is markup. Backticks become quotes."""
    return f"`{flat}`" if (flat := one_line(text, limit).replace("`", "'")) else ""


def with_code(text: str) -> str:
    """A finding's sentence, whose own backticks stand around what it quotes."""
    parts = one_line(text, 2000).split("`")
    if len(parts) % 2 == 0:
        return plain(text, 2000)
    return "".join(f"`{part}`" if n % 2 else _MARKUP.sub(r"\\\g<0>", part) for n, part in enumerate(parts))


def table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Cells are Markdown already, but a bar ends a cell even inside a code span."""
    lines = [heading, ["---"] * len(heading), *rows]
    return "\n".join(
        "| " + " | ".join(re.sub(r"(?<!\\)\|", r"\|", str(c)) for c in row) + " |" for row in lines
    )
