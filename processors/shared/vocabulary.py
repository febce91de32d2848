"""Remembers which words a tool's output held, without keeping the output."""

import re
from zlib import crc32

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\x00-\x7f]+")
_BITS = 1 << 15
_LONGEST = 200_000


def words_in(text: str) -> set[str]:
    """The words of prose or code: `getUserID` and `get_user_id` have the same three."""
    return {word.lower() for word in set(_WORD.findall(text))}


class Words:
    """May claim a word that was not there, but never misses one.

    Most outputs are never asked about, so the text is only digested when it is, or when saved.
    """

    __slots__ = ("_held",)

    def __init__(self, text: str | None) -> None:
        self._held: str | int = text if text is not None and len(text) <= _LONGEST else -1

    def _filter(self) -> int:
        if isinstance(self._held, str):
            bits = bytearray(_BITS // 8)
            for word in words_in(self._held):
                place = crc32(word.encode()) % _BITS
                bits[place >> 3] |= 1 << (place & 7)
            self._held = int.from_bytes(bits, "little")
        return self._held

    def __contains__(self, word: str) -> bool:
        return bool(self._filter() >> (crc32(word.encode()) % _BITS) & 1)

    def __getstate__(self) -> tuple[None, dict[str, int]]:
        return None, {"_held": self._filter()}
