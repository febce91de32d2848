"""Plain tables that fit a terminal, whatever script their text is in."""

from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size

from debriefd.sources.text import one_line

_GAP = "  "
_NARROWEST = 12


def _width(text: str) -> int:
    return len(text) if text.isascii() else cell_len(text)


def fitted(text: str, width: int) -> str:
    text = one_line(text, 1000)
    return text if cell_len(text) <= width else set_cell_size(text, max(width - 1, 0)).rstrip() + "…"


def columns(rows: Sequence[Sequence[str]], layout: str, width: int) -> list[str]:
    """`layout` has a character for each column: `<` or `>` aligns it, and `~` is left and may be cut."""
    cells = [[one_line(cell, 1000) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    flexible = [n for n, kind in enumerate(layout) if kind == "~" and widths]
    for _ in range(sum(widths) + len(_GAP) * (len(widths) - 1) - width if flexible else 0):
        widest = max(flexible, key=widths.__getitem__)
        widths[widest] -= widths[widest] > _NARROWEST

    def padded(cell: str, size: int, kind: str) -> str:
        cell = fitted(cell, size) if _width(cell) > size else cell
        padding = " " * (size - _width(cell))
        return padding + cell if kind == ">" else cell + padding

    return [_GAP.join(map(padded, row, widths, layout)).rstrip() for row in cells]
