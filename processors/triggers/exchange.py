"""A message with what came before and after it: all that a decision rests on."""

from dataclasses import dataclass
from difflib import SequenceMatcher

from debriefd.processors.triggers.cues import complaints, lexicons, tokens_of
from debriefd.processors.triggers.own_words import own_words, tone_of

BEFORE = 600
"""Characters looked at from the end of what the agent had said."""
AFTER = 300
"""Characters looked at from the start of its reply."""
EARLIER = 2
"""Messages that a new one is compared with."""
OPENING = 80
"""Characters by which a message is known when it is sent again."""

_EDITED = 0.75
_HEAD, _TAIL = 90, 30


@dataclass(frozen=True, slots=True)
class Wording:
    """What a user typed in one message."""

    tone: str
    tokens: list[str]
    """Of a long message, the start and the end."""
    length: int
    """In tokens, all of them."""
    cues: dict[str, int]
    """Each group of cues that occurs, and at which token it first does."""
    pasted: bool
    """Much of the message was not typed."""


@dataclass(frozen=True, slots=True)
class Gist:
    """What is remembered of an earlier message."""

    subject: frozenset[str]
    complained: bool


@dataclass(slots=True)
class Exchange:
    wording: Wording
    earlier: tuple[Gist, ...] = ()
    before: str = ""
    working: bool = False
    """The agent's last act was a call, so it had not handed back to the user."""
    interrupted: bool = False
    """The user has just stopped the agent, or turned a call down."""
    rejection: bool = False
    """The message is the reason for turning a call down."""
    after: str = ""
    """Empty if the agent made a call before it said anything."""

    @property
    def asked(self) -> bool:
        return "?" in self.before[-200:]


def wording_of(text: str) -> Wording:
    words = own_words(text)
    tone = tone_of(words)
    tokens = tokens_of(tone)
    length = len(tokens)
    if length > _HEAD + _TAIL:
        tokens = tokens[:_HEAD] + tokens[-_TAIL:]
    return Wording(tone, tokens, length, lexicons().user.find(tokens), len(words) < 0.7 * len(text))


def subject_of(tokens: list[str]) -> frozenset[str]:
    return frozenset(token for token in tokens if len(token) > 3)


def gist_of(wording: Wording) -> Gist:
    return Gist(subject_of(wording.tokens), bool(complaints(wording.cues)))


def is_edit_of(one: str, other: str) -> bool:
    return SequenceMatcher(None, one[:OPENING], other[:OPENING]).ratio() >= _EDITED
