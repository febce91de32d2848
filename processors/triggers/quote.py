"""The quote of a message that goes into the log."""

from debriefd.processors.triggers.words import own_words
from debriefd.sources.text import one_line

LONGEST = 240


def quote_of(text: str) -> str:
    """The start of the user's own words on one line; of the whole message, if all of it was pasted."""
    return one_line(own_words(text) or text.strip(), LONGEST)
