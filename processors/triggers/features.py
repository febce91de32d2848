"""What the model sees of an exchange. A change here or in `cues.txt` needs the weights trained again."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import combinations, product
from math import log, sqrt
from typing import NamedTuple
from zlib import crc32

from debriefd.processors.triggers.cues import complaints, lexicons, own_words, tokens_of, tone_of

# A message with what came before and after it: all that a decision rests on.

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


BUCKETS = 1 << 18

CONCEDING = frozenset(("reply concedes", "reply apologises", "reply credits"))
_PERSONS = frozenset("i me my we us our you your".split())
_CLAIMS = ("fixed", "should now", "now works", "try it", "try again", "the fix", "should work", "resolved")
_SHOUTED = re.compile(r"\b(?:NOT?|NEVER|DON'?T|STOP|WHY|ONLY|ALL|STILL|SAID|WRONG)\b")
_CAMEL_CASE = re.compile(r"[a-z][A-Z]")


class Features(NamedTuple):
    signs: dict[str, float]
    """Cues and context, by name."""
    grams: list[tuple[float, set[int]]]
    """For each family of n-grams, the value that each has, and their buckets."""


def features_of(exchange: Exchange) -> Features:
    """The factors set how strongly training may lean on each family: n-grams travel worst between people."""
    tokens, cues = exchange.wording.tokens, exchange.wording.cues
    reply = tokens_of(tone_of(exchange.after))
    reply_cues = lexicons().reply.find(reply)
    before = tokens_of(tone_of(exchange.before[-300:]))[-40:]
    context = _context(exchange, reply, before) | _style(exchange, not CONCEDING.isdisjoint(reply_cues))
    # In a long message, any cue is more likely to turn up by chance.
    dilution = min(1.0, (30 / max(len(tokens), 1)) ** 0.35)
    signs = {
        **{name: 0.55 * value for name, value in context.items() if value},
        **{f"cue {group}": 0.4 * dilution for group in cues},
        **{f"opens {group}": 0.3 for group, at in cues.items() if at < 6},
        **{group: 0.5 if at < 12 else 0.25 for group, at in reply_cues.items()},
        "complaints": 0.3 * dilution * sqrt(len(complaints(cues))),
        "concessions": 0.3 * sqrt(len(CONCEDING.intersection(reply_cues))),
    }
    setting = [name for name in ("interrupted", "asked", "claimed", "question", "silent") if context[name]]
    pairs = [*combinations(sorted(cues), 2), *product(cues, [*reply_cues, *setting])]
    return Features(
        signs,
        [
            _family(1, _grams(tokens, 3), 1.5, 10),
            _family(2, _grams(tokens[:6], 3), 0.7, 0),
            _family(3, _grams(reply[:50], 2), 1.0, 10),
            _family(4, _grams(reply[:8], 3), 0.7, 0),
            _family(5, before, 0.7, 0),
            _family(6, list(map("|".join, pairs)), 0.5, 3),
        ],
    )


def _context(exchange: Exchange, reply: list[str], before: list[str]) -> dict[str, float]:
    wording, said = exchange.wording, exchange.before.lower()
    cues, subject = wording.cues, subject_of(wording.tokens)
    claimed = any(claim in said for claim in _CLAIMS)
    likeness = [
        len(subject & gist.subject) / sqrt(len(subject) * len(gist.subject))
        for gist in exchange.earlier
        if len(subject) > 2 and gist.subject
    ]
    return {
        "interrupted": exchange.interrupted,
        "interrupted briefly": exchange.interrupted and wording.length < 12,
        "interrupted to complain": exchange.interrupted and bool(complaints(cues)),
        "rejection": exchange.rejection,
        "working": exchange.working,
        "announced": said.endswith(":"),
        "asked": exchange.asked,
        "asked last": said.endswith("?"),
        "answers no": exchange.asked and "no" in cues,
        "answers yes": exchange.asked and cues.get("assent", 6) < 6,
        "claimed": claimed,
        "claim fails": claimed and any(group in cues for group in ("failing", "broken", "still")),
        "like earlier": max(likeness, default=0.0),
        "complained before": any(gist.complained for gist in exchange.earlier[-1:]),
        "echoes agent": len(subject.intersection(before)) / (len(subject) + 2),
        "echoed": len(subject.intersection(reply)) / (len(subject) + 2),
        "silent": not reply,
        "silent on complaints": 0 if reply else sqrt(len(complaints(cues))),
    }


def _style(exchange: Exchange, conceded: bool) -> dict[str, float]:
    wording = exchange.wording
    tone, tokens, size = wording.tone, wording.tokens, log(wording.length + 1)
    personal, question = not _PERSONS.isdisjoint(tokens), "?" in tokens
    code = tokens.count("§") + len(_CAMEL_CASE.findall(tone))
    # A review comment that the user passes on. Agents concede to these, though nobody corrected them.
    formal = not personal and wording.length > 25 and code > 1
    return {
        f"length {min((wording.length + 1).bit_length(), 9)}": 1,
        "length": size / 3,
        "pasted": wording.pasted,
        "personal": personal,
        "lower case": tone[:1].islower(),
        "numbered": tone[:1].isdigit(),
        "code": min(code, 6) / 6,
        "formal": formal,
        "question": question,
        "ends in question": tokens[-1:] == ["?"],
        "shouted": bool(_SHOUTED.search(tone)),
        "exclaimed": any(marks in tone for marks in ("!!", "??", "?!")),
        "trails off": ".." in tone,
        "no complaint": not complaints(wording.cues),
        "conceded to formal": conceded and formal,
        "conceded to length": conceded * size / 4,
        "conceded to question": conceded and question,
    }


def _grams(tokens: list[str], longest: int) -> list[str]:
    grams, last = tokens.copy(), tokens
    for skip in range(1, longest):
        last = [f"{gram} {token}" for gram, token in zip(last, tokens[skip:], strict=False)]
        grams += last
    return grams


def _family(seed: int, grams: list[str], scale: float, padding: int) -> tuple[float, set[int]]:
    buckets = {crc32(gram.encode(), seed) % BUCKETS for gram in grams}
    return scale / sqrt(len(buckets) + padding or 1), buckets
