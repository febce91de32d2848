"""Takes apart what people and models write."""

import re
from functools import lru_cache
from zlib import crc32

from debriefd.core.text import PROSE
from debriefd.processors.wording import relative

_FENCED = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_NOT_OWN = re.compile(r"^[ \t]*>.*", re.MULTILINE)
_CODE = re.compile(r"`[^`\n]*`|https?://\S+")
_BREAK = re.compile(r"(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)(?<!\betc\.)(?<!\d\.)\s+|\n+")
_REQUEST = re.compile(r"(?:can|could|would|will) you\b|please\b")
HEDGE = re.compile(
    r"\b(?:should|might|may|maybe|could|would|probably|likely|perhaps|possibly|hopefully|seems?|appears?"
    r"|think|guess|suspect|if|whether|once|try)\b|\?"
)
ORDER = (
    r"(?:^|[,;:(—–-] ?|\b(?:please|and|but|so|just|also|now|you must|you should) )"
    r"(?:don'?t|do not|never|stop|avoid|(?:must|should) ?not)(?: ever)? "
)
"""The start of a prohibition. "I don't use it" and "why don't we" are none."""
_FILLER = re.compile(
    r"\b(?:please|ever|again|any ?more|anything|it|this|them|at all|here|anywhere|yet|for now"
    r"|directly|yourself|commands?"
    r"|(?:in|for|on) (?:this|the|my|our) (?:repo|repository|project|session|codebase))\b"
)
_CLAUSE_END = re.compile(r"[,;.!(—–]| - | and | or | because | since | as | use | instead")
_EXCEPTION = re.compile(r"\b(?:unless|until|except|without|before|only|if|when|while)\b")


def own_words(text: str) -> str:
    """A message without its code blocks and quoted lines."""
    text = text if len(text) <= 2 * PROSE else f"{text[:PROSE]}\n{text[-PROSE:]}"
    text = _FENCED.sub("\n", text) if "```" in text else text
    return (_NOT_OWN.sub("", text) if ">" in text else text).replace("’", "'")


def without_code(text: str) -> str:
    return _CODE.sub(" ", own_words(text))


def sentences(text: str) -> list[str]:
    return [sentence for part in _BREAK.split(text) if (sentence := part.strip(" \t\r*-#_"))]


def orders(text: str, cues: tuple[str, ...]) -> list[str]:
    """The sentences of a lower-case message that hold a cue, less questions that are not requests."""
    if not has_any(text, cues):
        return []
    held = (each for each in sentences(text) if has_any(each, cues))
    return [each for each in held if not each.endswith("?") or _REQUEST.match(each)]


def has_any(text: str, cues: tuple[str, ...]) -> bool:
    return any(map(text.__contains__, cues))


def is_outright(rest: str) -> bool:
    """Whether a prohibition whose sentence goes on with `rest` has no condition or limit."""
    clause = _CLAUSE_END.split(rest, 1)[0]
    return not _FILLER.sub("", clause).strip(" *_") and not _EXCEPTION.search(rest)


# Remembers which words a tool's output held, without keeping the output.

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


# The paths that a prompt names.

_TOKEN = re.compile(r"[\w.~@:\\/-]{3,300}")
_FILE = re.compile(r"[\w-]{2,}\.[a-z][a-z0-9]{0,4}")
_FOLDERS = tuple(f"{name}/" for name in "src lib app apps packages pkg cmd tests test docs services".split())


@lru_cache(maxsize=4)
def paths_in(text: str, cwd: str) -> tuple[str, ...]:
    """Paths with forward slashes, taken from `cwd` where they are inside it."""
    found: dict[str, None] = {}
    pathlike = " ".join(word for word in text.split() if "/" in word or "." in word or "\\" in word)
    for token in _TOKEN.findall(pathlike):
        token = token.rstrip(".:")
        if ("/" not in token and "\\" not in token and "." not in token) or "://" in token:
            continue
        path = relative(token, cwd).replace("\\", "/").removeprefix("./")
        # "and/or" is no path: one that is has a file name, a slash at an end, or three parts.
        shaped = _FILE.fullmatch(path.rpartition("/")[2]) or path != path.strip("/") or path.count("/") > 1
        if (shaped or path.startswith(_FOLDERS)) and token.rstrip("/\\") != cwd and path.strip("/"):
            found[path.rstrip("/")] = None
    return tuple(found)[:40]


def covers(named: str, path: str) -> bool:
    """Whether `path` is the named file, or lies in the named folder."""
    return f"/{named.strip('/')}/" in "/" + path.replace("\\", "/").strip("/") + "/"
