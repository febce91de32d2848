"""The quote of a message that goes into the log."""

import re

from debriefd.processors.triggers.cues import complaints, lexicons, tokens_of
from debriefd.processors.triggers.own_words import own_words, tone_of
from debriefd.sources.text import one_line

LONGEST = 240

_SENTENCE_END = re.compile(r"(?<=[.?!])\s+|\n")
_SENTENCES = 12


def quote_of(text: str) -> str:
    """The user's own words on one line; the whole message's, if all of it was pasted.

    A long message is quoted from its start, unless its first complaint would then be cut off.
    """
    words = own_words(text) or text.strip()
    if len(words) > LONGEST:
        start = 0
        for sentence in _SENTENCE_END.split(words)[:_SENTENCES]:
            start = words.index(sentence, start)
            if complaints(lexicons().user.find(tokens_of(tone_of(sentence)))):
                if start > LONGEST // 4 and start + len(sentence) >= LONGEST:
                    words = f"… {words[start:]}"
                break
            start += len(sentence)
    return one_line(words, LONGEST)
