"""Masks a credential that has no shape of its own, by the name that it is given.

How much a value must look like a credential depends on how sure its name is: almost anything given
to a password is one, a token must not read like code or prose, and some other key must look random.
Only a bounded stretch around each name is looked at, so the time is linear in the text's length.
"""

import re
from enum import IntEnum
from typing import NamedTuple

MARKER = "{REDACTED}"


class _Name(IntEnum):
    ORDINARY = 0
    KEY = 1
    TOKEN = 2
    PASSWORD = 3


class _Given(NamedTuple):
    """A value, and how it is given to its name."""

    name: str
    value: str
    link: str
    loose: bool
    """It only follows the name, as an argument or the next word."""
    quoted: bool
    is_last: bool
    """Nothing follows it on its line, or in its part of a URL."""
    in_url: bool


_LINK = (
    r"(?P<rest>[a-z0-9_]{0,24}+)(?P<link>"
    # As Kubernetes has it: `name: TOKEN`, then `value:`.
    r"""\\?["']?,?\s{1,40}+"?value"?[:=][ \t]?"""
    # An assignment, perhaps to a quoted name or a lookup, and perhaps with a type.
    r"""|(?:\\?["'`]|\*\*)?\]?[ \t]{0,40}+"""
    r"""(?:(?::[ \t]?+[\w&'\[\]|.<>? ]{1,30}?|(?<= )string) = |:=|=>|\?=|===?|[:=](?:\*\*)?)[ \t]{0,40}+"""
    # An argument, an element's text, or the next word.
    r"""|(?P<loose>\\?["'], ?|\(|>|[ \t]{1,8}+(?:is:? )?))(?=[^\s=])"""
)
# Each opens with a literal, which the regex engine can skip to.
_CUES = tuple(
    (word, re.compile(word + _LINK))
    for word in ("key", "token", "secret", "pass", "pwd", "credential", "auth")
)
_NAME_START = re.compile(r"[\w-]*+")
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_PASSWORD = re.compile(r"(?:passw(?:or)?d|passphrase|(?:_|^db|^ssh|^store|^key|^require)pass|._pwd)$")
_TOKEN = re.compile(
    r"(?:token|secret|credentials?|(?:^|_)auth|(?:^|_)(?:api|access|private|secret|auth|encryption|signing"
    r"|master|license|account|subscription|app)_?key|apikey)$"
)
_QUALIFIER = re.compile(r"(?:_(?:base|b|value|hex|prod|production|dev|staging|test|live|old|new|v))+$")
_NOT_A_SECRET = re.compile(
    r"(?:^|_)(?:(?:public|pub|cache|primary|foreign|sort|partition|idempotency|storage|session|s|object)_key"
    r"|(?:first|second|last|one|next|must|should|render|tests?|all|by|to|not|will)_pass)$"
)

_QUOTED = re.compile(r"""[bfr]?(\\?["'`])(?![\s,;)\]}]|\+\s)((?:(?!\1)(?:\\.|[^\n\\])){1,300}+)\1""")
_OPENING = re.compile(r"""(?:\\?["'`])?""")
_WORD = r"""(?:[^\s"'`\\<>,;&)\]}|]|(?<=\{REDACTED)\}|[&,;)\]}](?![\w.-]{1,40}=)(?=[\w!@#$%^*]))"""
_BARE, _BARE_REST = re.compile(_WORD + "{1,200}+"), re.compile(_WORD + "*+")
_REFERENCE = re.compile(
    r"(?i)\$[{(a-z_]|\$\d$|[{<\[(]|%[\w(]+[%)]|%s$|#\{|[~.]{0,2}/[\w.-]*(?:/[a-z.]|$)|[a-z][\w+]*://|-+[a-z-]*$"
    r"|[*x.•…_-]+$|your[_ -]|.*(?:\$\{|\{\{)"
)
_CODE = re.compile(
    r"[!&*@]?[A-Za-z_]\w*(?:(?:\??\.|::|->)[A-Za-z_]\w*)*[(\[{]"
    r"|[a-z_][A-Za-z_]*(?>\??\.(?:[A-Z\d]+_[A-Z\d_]+\b|[A-Za-z_]+\d?))+\W?$"
)
_MENTIONS_PASSWORD = re.compile(r"(?i)passw|pwd")
_NO_VALUE = re.compile(
    r"(?i)(?:password|true|false|null|none|nil|undefined|string|text|bytes|bool(?:ean)?"
    r"|secret(?:str|string)|required|optional|hidden|redacted|masked|skipped|failed"
    r"|option|flag|argument|parameter|instead)\W?$"
)
_RUN = re.compile(r"[A-Za-z0-9+/]{12,}")
_DIGITS = re.compile(r"\d+")
_PIECES = re.compile(r"[A-Za-z][a-z]{2,}|[A-Z]{4,}")
_ENCODED = re.compile(r"[\w+/=.~!@#$%^&*:()-]+")


def names_a_secret(field: str) -> bool:
    """Whether a field called this, in a tool's input, holds a credential."""
    return _kind_of(field[-80:]) >= _Name.TOKEN


def mask_named(text: str) -> str:
    # That letter alone grows when it is lowered, which would shift every position after it.
    lowered = text.replace("İ", "I").lower()
    cues: list[re.Match[str]] = []
    for word, cue in _CUES:
        if word in lowered:
            cues += cue.finditer(lowered)
    if not cues:
        return text
    pieces, done = [], 0
    for found in sorted(cues, key=re.Match.end):
        if found.end() >= done and (span := _value_after(text, found)):
            pieces += [text[done : span[0]], MARKER]
            done = span[1]
    return "".join([*pieces, text[done:]])


def _kind_of(name: str) -> _Name:
    words = _QUALIFIER.sub("", "_".join(_WORDS.findall(name)).lower())
    if _NOT_A_SECRET.search(words) or name == "PASS":  # As test runners print it.
        return _Name.ORDINARY
    if _PASSWORD.search(words):
        return _Name.PASSWORD
    if _TOKEN.search(words) or (name.isupper() and words.endswith("_key")):
        return _Name.TOKEN
    return (
        _Name.KEY
        if {"key", "token", "secret", "pass", "pwd", "password"} & {*words.split("_")}
        else _Name.ORDINARY
    )


def _value_after(text: str, cue: re.Match[str]) -> tuple[int, int] | None:
    """Where the credential is that follows this name, if one does."""
    link, loose = cue["link"], cue["loose"]
    if quoted := _QUOTED.match(text, cue.end()):
        start, end = quoted.span(2)
    elif bare := _BARE.match(text, _end(_OPENING, text, cue.end())):
        start, end = bare.span()
    else:
        return None
    value = text[start:end]
    if len(value) < 4:
        return None
    before = text[max(0, cue.start() - 60) : cue.start()][::-1]
    name = text[cue.start() - _end(_NAME_START, before, 0) : cue.end("rest")]
    if loose and loose != ">" and value.isalpha() and len(value) < 16 and not name.startswith("-"):
        return None  # The next word of a sentence, which is by far the commonest case.
    kind = _kind_of(name)
    if not kind:
        return None
    following = text[end : end + 2]
    is_element = loose == ">" and following == "</"
    given = _Given(
        name,
        value,
        link,
        loose=bool(loose) and not is_element and not name.startswith("--"),
        quoted=bool(quoted) or is_element,
        is_last=following[:1] in ("", "\n", "\r", "&"),
        in_url=text.endswith(("?", "&"), 0, cue.end("rest") - len(name)),
    )
    if not _is_credential(kind, given):
        return None
    return start, end if quoted else _end(_BARE_REST, text, end)


def _is_credential(kind: _Name, given: _Given) -> bool:
    name, value = given.name, given.value
    if value.startswith(MARKER):
        # An earlier release masked some values only up to their first odd character.
        return " " not in value and any(map(str.isalnum, value.removeprefix(MARKER)))
    if _REFERENCE.match(value) and not (value[0] == "/" and "." not in value and _is_random(value)):
        return False
    is_password = kind is _Name.PASSWORD or (name.isupper() and name.endswith("SECRET"))
    if is_password and given.link == "=" and (name.isupper() or name.startswith("--")):
        return True  # As a shell has it, where any word is a literal.
    if not given.quoted and _CODE.match(value):
        return False
    if kind is _Name.KEY:
        # In lower case it is as likely to be a hash or an id.
        return _is_random(value) and (
            given.in_url or name.isupper() or name[:2] in ("X-", "x-") or not value.islower()
        )
    if given.loose:
        has_both_cases = value.lower() != value != value.upper()
        told = is_password and (given.quoted or "is" in given.link)
        return _is_random(value) or (_is_mixed(value) and (told or (has_both_cases and len(value) >= 10)))
    if not is_password:
        return _is_random(value) or (_is_mixed(value) and len(value) >= 8)
    literal = given.quoted or name.startswith("--") or (given.is_last and len(value) >= 6 and value.isalnum())
    is_label = (" " in value or not given.quoted) and _MENTIONS_PASSWORD.search(value)
    return _is_mixed(value) or value.isdigit() or (literal and not is_label and not _NO_VALUE.match(value))


def _end(pattern: re.Pattern[str], text: str, start: int) -> int:
    found = pattern.match(text, start)
    return found.end() if found else start


def _is_mixed(value: str) -> bool:
    return len(value) >= 6 and any(map(str.isdigit, value)) and _ENCODED.fullmatch(value) is not None


def _is_random(value: str) -> bool:
    """Mostly noise, where a name in code, a model's name or a path is mostly words."""
    if len(value) < 16 or not _ENCODED.fullmatch(value) or not any(map(str.isalpha, value)):
        return False
    noise = (
        run
        for run in _RUN.findall(value)
        if len(_DIGITS.findall(run)) > 1 or sum(map(len, _PIECES.findall(run))) < 0.6 * len(run)
    )
    return sum(map(len, noise)) * 3 >= len(value)
