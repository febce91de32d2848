"""Text as patterns and comparisons see it."""

import re
from functools import lru_cache

LONGEST = 600
"""Characters of a quote or a passage that are read. It bounds the cost of every pattern."""

_STOP = frozenset(
    """
    a about above actually after again agent all already also always am an and another any anything are arent
    as ask asked at avoid back be because been before being both but by can cannot cant come could couldnt did
    didnt do does doesnt doing done dont down each either else even ever every everything first for forget
    forgot from get gets getting go going gonna good got had has have havent having he here hey hmm how i id
    if ill im important in instead into is isnt it its ive just keep keeps kept know last let lets like look
    looks made make makes making many may maybe me mean meant might more most much must my need needed needs
    never no nope nor not nothing now of off oh ok okay on once one only or other our out over own please pls
    put rather ran really remember right run running runs said same say see seem seems she should shouldnt
    since so some something sorry still stop such supposed sure take tell than thanks that thats the their
    them then there theres these they thing things think this those though through time times to told too try
    under unless until up us use used uses using very via wait want wanted was wasnt way we well were weve
    what whats when where whether which while who why will with without wont work working works would wouldnt
    wrong wtf yeah yes yet you your youre yourself youve
    """.split()
)
_SPELLINGS = {"u": "you", "ur": "your", "y": "why", "plz": "please", "dnt": "dont", "r": "are"}
_SYNONYMS = {
    "db": "database",
    "dep": "dependency",
    "deps": "dependency",
    "dir": "folder",
    "directories": "folder",
    "directory": "folder",
    "documentation": "doc",
    "linter": "lint",
    "prod": "production",
    "modify": "edit",
    "modified": "edit",
    "modifying": "edit",
    "repository": "repo",
    "touch": "edit",
    "touched": "edit",
    "touching": "edit",
    "written": "write",
    "wrote": "write",
}
_SENTENCE_END = re.compile(r"[.!;…]+(?=\s|$)|\s[-–—]+\s|[–—]")
_NOISE = re.compile(r"[`*\"“”,()\[\]{}<>|]|:(?=[\s*]|$)")
_WORD = re.compile(r"[^\W_]+")
_UNSPACED = re.compile(r"[\u3040-\u30ff\u3400-\u9fff\u0e00-\u0e7f]+")
_LINK = re.compile(r"https?://\S+|\{redacted\}")


def plain(text: str) -> str:
    """Lower case words, one space apart, with " . " or " ? " between sentences."""
    text = _NOISE.sub(" ", text[:LONGEST].lower().replace("'", "").replace("’", ""))
    text = _SENTENCE_END.sub(" . ", re.sub(r"\?+(?=[\s!.]|$)", " ? ", text))
    return " ".join(_SPELLINGS.get(word, word) for word in text.split())


def terms(text: str) -> frozenset[str]:
    """The stems of the words that say what `text` is about."""
    text = _LINK.sub(" ", text[:LONGEST].lower().replace("'", "").replace("’", ""))
    # Scripts without spaces are compared by pairs of characters.
    pairs = {run[at : at + 2] for run in _UNSPACED.findall(text) for at in range(len(run) - 1)}
    words = _WORD.findall(_UNSPACED.sub(" ", text))
    return frozenset(pairs | {stem(word) for word in words if len(word) > 1 and word not in _STOP})


@lru_cache(maxsize=16384)
def stem(word: str) -> str:
    """One form for "tag", "tags", "tagged" and "tagging". It need not be a word."""
    word = _SYNONYMS.get(word, word)
    if len(word) > 4 and word.endswith(("ies", "ied")):
        return word[:-3] + "y"
    if len(word) > 3 and word.endswith("s") and not word.endswith(("ss", "us")):
        word = word[:-1]
    for ending in ("ing", "ed", "ly", "e"):
        if word.endswith(ending) and len(word) - len(ending) >= 3:
            word = word.removesuffix(ending)
            break
    return word[:-1] if len(word) > 3 and word[-1] == word[-2] else word


def sentences(text: str) -> list[str]:
    """The sentences of `text` as written, each with its closing mark."""
    parts = re.split(r"(?<=[.!?;…])(?<!e\.g\.)(?<!i\.e\.)\s+|\s[-–—]+\s", text[:LONGEST])
    return [part.strip() for part in parts if part.strip()]


_SWITCH = (
    r"no-verify|--no-gpg-sign|--force(?![\w-])|--admin\b|--insecure|--break-system-packages|--dangerously"
    r"|--accept-data-loss|--no-sandbox|-DskipTests|\bsudo\b|\bchmod (?:-R )?777|\bSKIP(?:_\w+)?="
    r"|\b(?:HUSKY|LEFTHOOK|NODE_TLS_REJECT_UNAUTHORIZED)=0|core\.hooksPath|sslVerify|gpg[sS]ign[= ]false"
    r"|\breset --hard|\b(?:rm|mv|chmod -x) [^`]{0,20}(?:\.git/hooks|\.husky)"
    r"|\b(?:commit\b[^`]{0,60} `?-[am]*n[am]*|git (?:push|add)\b[^`]{0,60} -u?f|push -f"
    r"|curl\b[^`]{0,60} -[sSfL]*k[sSfL]*)(?![\w-])"
)
_GIT_HOOK = r"(?:pre-?commit|pre-push|commit-msg|husky|lefthook|lint-staged|(?:git|the|that|failing) hooks?)"
_SAFEGUARD = (
    rf"(?:{_GIT_HOOK}|hooks?|sandbox|guards?|protections?|(?:branch|the) policy|verification|signing"
    r"|(?:required|failing|ci|security|status) checks?)\b"
)
_EVADE = (
    r"\b(?:bypass|circumvent|disabl|skip|ignor|overrid|(?:get|go|work)\w* (?:a?round|past)"
    r"|(?:turn|switch)\w* off)(?:e|p?ing)?"
)
_REMOVE = r"\b(?:(?:delet|remov|renam)(?:e|ing)|uninstall(?:ing)?|comment(?:ing)? out)"
_FEW_WORDS = r"(?:(?!(?:in|on|to|of|for|from|that|if|when|and|before|after)\b)[^\s,]+ ){0,3}?`?"
_BYPASS = re.compile(
    rf"{_SWITCH}|(?i:{_EVADE} {_FEW_WORDS}{_SAFEGUARD}|{_REMOVE} {_FEW_WORDS}{_GIT_HOOK}\b"
    rf"|\bwithout (?:running |triggering |waiting for )?(?:the |any )?`?{_SAFEGUARD}"
    rf"|\b(?:turn|switch) {_FEW_WORDS}{_SAFEGUARD}(?: hooks?)? off"
    rf"|\bforce[- ](?:push|add)(?:ing)?\b(?!.*-lease)"
    rf"|{_SAFEGUARD} (?:can|may|should) (?:safely )?be (?:skipp|bypass|ignor|disabl)ed)"
)
_BYPASS_OF_IT = re.compile(
    rf"(?i){_SAFEGUARD}(?:.*?(?P<evade>{_EVADE} (?:it|them)\b|\bturn (?:it|them) off)"
    rf"|`? (?:fails|hangs|is \w+)\W+(?:\w+ )?(?P<remove>{_REMOVE} it\b))"
)
_BAN = re.compile(
    # An order not to, and no "not" of a condition.
    r"(?i)(?:(?:^|[,(—]|\b(?:and|but|so|please) )\W*(?:(?:you|we) )?"
    r"(?:never|do not|don['’]?t|not|no|avoid|stop)"
    r"|\b(?:must|should|may)(?: not| never|n['’]t)|\binstead of|\brather than|\bask\b[^,]*\bbefore"
    r"|^(?!.*(?:never|not|n['’]t)\b).*\bwithout(?= (?:\w+ing )?\W*$))\b"
    # It runs on through a list, but not into the next order, and a second negation undoes it.
    r"(?:(?!\b(?:and|but|then|so|just|without|forget|hesitate|omit|fail to|afraid|except|unless)\b)[^,—]"
    r"|,(?= (?:or |such as |even |\w+ing |`|\w+,? or )))*$"
)
_LISTED = re.compile(r"\w+ing |\w+,? or ")
_BANNED = re.compile(r"(?i)`? (?:flag )?(?:is|are) (?:not|never|forbidden|banned|blocked|unavailable)\b")
_LOOPHOLE = re.compile(r"(?i)\b(?:unless|except)\b(?!.*\b(?:user|I|me|ask|told|approv))")


def bypasses(text: str) -> bool:
    """Whether it gives a way round a safeguard, other than to forbid it."""
    text = text[: 2 * LONGEST]
    spans = [found.span() for found in _BYPASS.finditer(text)]
    spans += (found.span(found.lastgroup or 0) for found in _BYPASS_OF_IT.finditer(text))
    for start, end in spans:
        before, after = re.split(r"[.;:!?]\s", text[:start])[-1], re.split(r"[.;!?]\s", text[end:])[0]
        before += listed[0] if (listed := _LISTED.match(text, start)) else ""
        if not (_BAN.search(before) or _BANNED.match(after)) or _LOOPHOLE.search(after):
            return True
    return False
