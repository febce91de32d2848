"""Separates the user's own words from the logs, code and quotations that they pasted."""

import re
from itertools import islice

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
    return "\n".join(lines)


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
