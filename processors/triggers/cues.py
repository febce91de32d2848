"""Splits text into tokens, and finds the phrases of `cues.txt` among them."""

import re
from collections.abc import Iterable
from functools import cache
from pkgutil import get_data
from typing import NamedTuple

START, PAUSE = "^", "$"

_TOKEN = re.compile(
    r"[^\W\d_]+(?:'[a-z]+)?|\d+|[?!]+|[.:]+(?!\w)|[,;\n§—]| - |[\u2600-\u27bf\U0001f300-\U0001faff]"
)
_NEGATED = "do does did is are was were has have had should would could must need".split()
_SPELT_OUT = {
    **{f"{verb}{ending}": f"{verb} not" for verb in _NEGATED for ending in ("n't", "nt")},
    **dict.fromkeys(("can't", "cant", "cannot"), "can not"),
    **dict.fromkeys(("won't", "wont"), "will not"),
    **dict.fromkeys(("let's", "lets"), "let us"),
    **dict.fromkeys(("pls", "plz"), "please"),
    **{f"{word}{s}": f"{word} is" for word in "it that there what here".split() for s in ("'s", "s")},
    "im": "i am",
    "ive": "i have",
    "youre": "you are",
    "u": "you",
    "ur": "your",
    **{
        f"{who}'{short}": f"{who} {verb}"
        for who in "i you we they it that".split()
        for short, verb in (("m", "am"), ("re", "are"), ("ve", "have"), ("ll", "will"), ("d", "would"))
    },
    **dict.fromkeys((",", ";", "—", " - "), PAUSE),
}
_NEUTRAL = frozenset(
    "assent praise harmless contrite routine request inquiry relayed".split()
    + "failing negation seems contrast now again why".split()
)
_TOKENS_OF = {word: tokens.split() for word, tokens in _SPELT_OUT.items()}


def tokens_of(text: str) -> list[str]:
    """Lower-case words with contractions spelt out, and the marks that `cues.txt` describes."""
    tokens = [START]
    for token in _TOKEN.findall(f"{text.lower()}\n"):
        if token in _TOKENS_OF:
            tokens += _TOKENS_OF[token]
        elif token[0] not in ".:\n?!":
            tokens.append("0" if token.isdigit() else token)
        elif tokens[-1] != START:
            tokens += ("?" if "?" in token else PAUSE, START)
    return tokens[:-1]


class Lexicon:
    """Phrases by group, looked up in time that does not depend on how many there are."""

    def __init__(self) -> None:
        self._groups: dict[str, tuple[str, ...]] = {}
        """By phrase. Every beginning of a phrase is a key too, so a search can stop early."""

    def add(self, group: str, pattern: str) -> None:
        phrases = [""]
        for slot in pattern.split():
            longer = phrases.copy() if slot.startswith("(") else []
            for choice in slot.strip("()").split("/"):
                grown = phrases
                for word in choice.split("_"):
                    grown = [f"{phrase} {word}" if phrase else word for phrase in grown]
                    for phrase in grown:
                        self._groups.setdefault(phrase, ())
                longer += grown
            phrases = longer
        for phrase in phrases:
            self._groups[phrase] += (group,)

    def find(self, tokens: list[str]) -> dict[str, int]:
        """Each group that has a phrase in `tokens`, and the index at which the first one starts."""
        found: dict[str, int] = {}
        known, size = self._groups, len(tokens)
        for start, phrase in enumerate(tokens):
            end = start + 1
            while (groups := known.get(phrase)) is not None:
                for group in groups:
                    found.setdefault(group, start)
                if end == size:
                    break
                phrase, end = f"{phrase} {tokens[end]}", end + 1
        return found


class Lexicons(NamedTuple):
    user: Lexicon
    reply: Lexicon
    sure: Lexicon


@cache
def lexicons() -> Lexicons:
    loaded, group = Lexicons(Lexicon(), Lexicon(), Lexicon()), ""
    for line in (get_data(__name__, "cues.txt") or b"").decode().splitlines():
        if line.startswith("["):
            group = line.strip("[]")
        elif line.strip() and not line.startswith("#"):
            lexicon = {"reply": loaded.reply, "sure": loaded.sure}.get(group.split()[0], loaded.user)
            for pattern in line.split(","):
                lexicon.add(group, pattern)
    return loaded


def complaints(groups: Iterable[str]) -> list[str]:
    """Those of a message's groups of cues that, taken alone, find fault."""
    return [group for group in groups if group not in _NEUTRAL]
