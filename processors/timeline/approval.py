"""Whether what a person typed lets the work go on."""

import re
from collections.abc import Iterable

_QUOTED = re.compile(r"```.*?```|`[^`\n]*`|^>[^\n]*", re.DOTALL | re.MULTILINE)
_CLAUSE_END = re.compile(r"[.,;:!?\n(—–]| - |\b(?:and|but|so|then)\b")
_HARMLESS = re.compile(
    r"\b(?:no (?:problems?|worries|objections?)|why not|not bad|never mind|don'?t worry)\b"
)
_NEGATIONS = frozenset(
    "not no never cannot dont doesnt didnt cant wont shouldnt neither nor nothing none hardly".split()
)
_DEFERRALS = frozenset("before until unless without".split())
_NEGATED_AFTER = re.compile(r" ?[?:]? ?(?:not yet|not|no|never) ?(?:[.!]|\Z)")
_ASIDE = re.compile(r"(\bnot|n't|\bnever),[^,.;!?\n]{1,40},")
"""As in "do not, under any circumstances, proceed"."""
_DOUBT = re.compile(r"(?:\bnot|n't|\bdont) (?:\w+ )?(?:think|believe|want|ready|convinced)\b")
_OTHER_WORK_FIRST = re.compile(r"\W*no\W[^\n]{0,80}\b(?:first|instead)\b")
_REACH = 5
"""How many words before an approval a negation can stand. A doubt reaches to the end of its clause."""


class Approvals:
    def __init__(self, phrases: Iterable[str]) -> None:
        split = [phrase.lower().split() for phrase in phrases]
        self._cues = [words[0] for words in split]
        either = "|".join(r"\s+".join(map(re.escape, words)) for words in split)
        # Flags, paths and compounds such as --yes, continue.py and auto-approve are other words.
        self._phrase = re.compile(rf"(?:{either})(?!\w|[-/.]\w)")

    def verdict(self, text: str) -> bool | None:
        """True for an approval, False if one is negated anywhere in the text, None if it holds neither."""
        text = text.lower()
        if not any(cue in text for cue in self._cues):
            return None
        text = _QUOTED.sub(" ", text).replace("’", "'")
        verdict = None
        for found in self._phrase.finditer(text):
            before = text[max(found.start() - 80, 0) : found.start()]
            if before[-1:].isalnum() or before.endswith(("_", "-", "/")):
                continue
            clause = _CLAUSE_END.split(_ASIDE.sub(r"\1", _HARMLESS.sub(",", before)))[-1]
            words = [word.strip("*_\"'") for word in clause.split()[-_REACH:]]
            negated = any(word in _NEGATIONS or word.endswith("n't") for word in words)
            if negated or _DOUBT.search(clause) or _NEGATED_AFTER.match(text, found.end()):
                return False
            if _DEFERRALS.isdisjoint(words[-3:]):
                verdict = True
        return None if _OTHER_WORK_FIRST.match(text) else verdict
