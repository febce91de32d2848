"""What the model sees of an exchange. A change here or in `cues.txt` needs the weights trained again."""

import re
from itertools import combinations, product
from math import log, sqrt
from typing import NamedTuple
from zlib import crc32

from debriefd.processors.triggers.cues import complaints, lexicons, tokens_of
from debriefd.processors.triggers.exchange import Exchange, subject_of
from debriefd.processors.triggers.own_words import tone_of

BUCKETS = 1 << 18

_CONCEDING = frozenset(("reply concedes", "reply apologises", "reply credits"))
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
    context = _context(exchange, reply, before) | _style(exchange, not _CONCEDING.isdisjoint(reply_cues))
    # In a long message, any cue is more likely to turn up by chance.
    dilution = min(1.0, (30 / max(len(tokens), 1)) ** 0.35)
    signs = {
        **{name: 0.55 * value for name, value in context.items() if value},
        **{f"cue {group}": 0.4 * dilution for group in cues},
        **{f"opens {group}": 0.3 for group, at in cues.items() if at < 6},
        **{group: 0.5 if at < 12 else 0.25 for group, at in reply_cues.items()},
        "complaints": 0.3 * dilution * sqrt(len(complaints(cues))),
        "concessions": 0.3 * sqrt(len(_CONCEDING.intersection(reply_cues))),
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
