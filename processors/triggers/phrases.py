"""Finds the phrases that a user has configured."""

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache

from debriefd.processors.triggers.settings import TRIGGERS

# Thai to Myanmar, Hangul, Khmer, kana and Han: scripts in which a space need not end a word.
_UNSPACED = "\u0e00-\u109f\u1100-\u11ff\u1780-\u17ff\u2e80-\ud7ff"
_LETTER = rf"[^\W{_UNSPACED}]"


def phrase_trigger(tone: str, phrases: Mapping[str, tuple[str, ...]]) -> str:
    """The type of trigger that has a phrase in `tone`, as whole words and in any case; or else ""."""
    if not phrases:
        return ""
    text = _folded(tone)
    for trigger in TRIGGERS:
        if any(_pattern(phrase).search(text) for phrase in phrases.get(trigger, ())):
            return trigger
    return ""


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("’", "'").split())


@lru_cache(maxsize=4096)
def _pattern(phrase: str) -> re.Pattern[str]:
    phrase = _folded(phrase)
    before = f"(?<!{_LETTER})" if re.match(_LETTER, phrase[0]) else ""
    after = f"(?!{_LETTER})" if re.match(_LETTER, phrase[-1]) else ""
    return re.compile(before + re.escape(phrase) + after)
