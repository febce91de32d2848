"""What a user typed, as the detector reads it: their own words, as tokens and the phrases of `cues.txt`."""

import re
from collections.abc import Iterable
from functools import cache
from itertools import islice
from pkgutil import get_data
from typing import NamedTuple

# Splits text into tokens, and finds the phrases of `cues.txt` among them.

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


# Separates the user's own words from the logs, code and quotations that they pasted.

_FIRST_LINES, _LAST_LINES = 60, 20
"""People type above or below a long paste, seldom inside it."""
_FENCES = ("```", '"""', "~~~")
_ELEMENT = re.compile(r"<([a-zA-Z][\w-]{2,40})(?: [^<>\n]{0,200})?>")
_PLACEHOLDER = re.compile(r"\[(?:Image|Pasted text|Attached image)[^\]\n]{0,300}\]|… \[\d+ chars\]")
_BULLET = re.compile(r"(?:[-*•]|\(?\d{1,2}[.)])\s+")
_PASTED_OPENING = re.compile(
    r"""[>|{}\u2190-\u21ff\u2300-\u23ff\u2500-\u25ff\u2713-\u2718\u276f\u279c]
    | (?:\$|\#+)\s | \+(?!\d) | <.*>$ | // | /\* | --- | === | @@ | \*\*[^*]{1,60}(?::\*\*|\*\*:)
    | \[?\d\d(?:\d\d)?[-:/]\d\d[-:/]\d\d | \[[\w .:/-]{1,30}\][ :] | [\w.-]{1,30}@[\w.-]{1,40}:
    | [\w./-]{1,200}\.\w{1,4}[:(]\d+(?:[:,]\d+\)?)?: | at\ \S{1,200}(?:\ \(|:\d) | File\ " | Traceback\ \(
    | (?:Uncaught\ )?[\w.]{0,40}(?:Error|Exception|Warning):
    | (?:error|warning|fatal|panic|hint|remote)(?:\[\w+\])?:
    | (?:ERROR|WARN|WARNING|INFO|DEBUG|FAIL|FAILED|PASS|FATAL)\b | npm\ (?:ERR|WARN|error|warn) | E\ {3}
    """,
    re.VERBOSE,
)
_WORD = re.compile(r"[(\"'“‘*]*[^\W\d_]+(?:['’/-][^\W\d_]+)*[)\"'”’*.,:;!?…]*").fullmatch
_SPAN = re.compile(r"`[^`\n]{1,300}`|\"[^\"\n]{1,600}\"|“[^“”\n]{1,600}”|(?<!\w)'[^'\n]{1,200}'(?!\w)")
_MARKED = re.compile(r"(?<![!-~])[!-~]*[@/._][!-~]+")
_ADDRESS = re.compile(r"^@|/.*/|/.*\.\w|\w\.[a-z]{1,4}\b(?<!e\.g)(?<!i\.e)|\w_\w")

_HANDS_OVER = re.compile(
    r"(?i)(?:\w+ ){0,3}(?:explai|expli[cq](?!it)|erklär|spiega|transl|tradu|übersetz|summari|résum)"
    r"(?![^\n]*\b(?:why|you|your)\b)(?:[^.?!]{0,40}:|\w* (?:these|this|the following)(?: \w+){0,3}[.?]?)"
)
_OTHER_LETTER = re.compile(r"(?![\0-\u036f\u1e00-\u1fff])[^\W\d]")
_OTHER_SCRIPT = re.compile(rf"(?:\S{{1,30}} )?\W{{0,3}}(?:{_OTHER_LETTER.pattern}){{2}}")
_LATIN_SENTENCE = re.compile(r"(?<![!-~])(?:[!-~]++ ){3,}[!-~]+")


def own_words(text: str) -> str:
    """The lines of `text` that read as typed. Short quotations and inline code stay in them."""
    given = list(filter(str.strip, _PLACEHOLDER.sub("", _without_blocks(text)).splitlines()))
    del given[_FIRST_LINES:-_LAST_LINES]
    lines = []
    for number, line in enumerate(given):
        typed = line.strip().removesuffix("\\")
        # A line that is indented under another was copied from a terminal or an editor.
        indented = line.startswith(("  ", "\t")) and number > 0 and not _BULLET.match(typed)
        if typed and not indented and not _is_pasted(typed):
            lines.append(typed)
    return "\n".join(_without_material(lines))


def _without_material(lines: list[str]) -> list[str]:
    """Pasted prose looks typed. It shows by the words that hand it over, or by being in another script."""
    if len(lines) > 1 and _HANDS_OVER.fullmatch(lines[0]):
        return lines[:1]
    ends = lines[:1] + lines[-1:] * (len(lines) > 3 or bool(lines and _BULLET.match(lines[0])))
    if any(_OTHER_SCRIPT.match(line) for line in ends):
        return [_LATIN_SENTENCE.sub(" ", line).strip() for line in lines if _OTHER_LETTER.search(line)]
    return lines


def tone_of(words: str) -> str:
    """`own_words` with a stand-in for each quotation, piece of code, path and address."""
    return _MARKED.sub(_without_address, _SPAN.sub(" § ", words)).replace("’", "'")


def _without_address(found: re.Match[str]) -> str:
    bare = found[0].rstrip(".,:;!?")
    return "§" + found[0][len(bare) :] if _ADDRESS.search(bare[:120]) else found[0]


def _without_blocks(text: str) -> str:
    for fence in _FENCES:
        if fence in text:
            text = "\n".join(text.split(fence)[::2])
    kept, start = [], 0
    for opening in islice(_ELEMENT.finditer(text), 50):
        closing = f"</{opening[1]}>"
        if opening.start() >= start and (end := text.find(closing, opening.end())) >= 0:
            kept.append(text[start : opening.start()])
            start = end + len(closing)
    return " ".join([*kept, text[start:]])


def _is_pasted(line: str) -> bool:
    if _PASTED_OPENING.match(line) or line.endswith(("{", ");", "},", '",')):
        return True
    if bullet := _BULLET.match(line):
        line = line[bullet.end() :]
    # Only the start is judged: people often type a few words and paste on the same line.
    pieces = _SPAN.sub("it", line[:300]).split()[:12]
    words = [bool(_WORD(piece)) or not piece.isascii() for piece in pieces]
    return 2 * sum(words) < len(words) and not all(words[:3])
