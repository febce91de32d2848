"""Masks a credential that has no shape of its own, by the name that it is given.

A value under a secret's name is masked unless it is plainly code, a reference or a placeholder. Where the
name has other senses, as `token` has, words are left too, and under any other key only noise is masked.
Only a bounded stretch around each name is looked at, so the time is linear in the text's length.
"""

import re
from enum import IntEnum
from functools import cache, lru_cache
from typing import NamedTuple

MARKER = "{REDACTED}"
SPACED = r"(?=[\0-\u07ff\u1e00-\u1eff€])"
"""The next character is Latin, Cyrillic or the like. Chinese or Japanese can follow a value with no space."""


class _Name(IntEnum):
    ORDINARY = 0
    KEY = 1
    TOKEN = 2
    SECRET = 3
    PASSWORD = 4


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


# A literal can be a default, or stand on the next line, which may be numbered or part of a diff.
_WRAP = r"""(?:(?:\(?\r?\n[\s\d→?+-]{1,60}+|[\w.]{1,60}+ (?:\|\||\?\?|or) )(?=[bfr]?["'`]))?"""
_LINK = (
    r"(?P<rest>(?:(?<=[a-z])[a-z0-9_]{0,24}+)?+)(?P<link>"
    # As Kubernetes has it: `name: TOKEN`, then `value:`.
    r"""\\?["']?,?\s{1,40}+"?value"?[:=][ \t]?"""
    # An assignment, perhaps to a quoted name or a lookup, and perhaps with a type or as a YAML block.
    r"""|(?:\\?["'`]|\*\*)?\]?[ \t]{0,40}+(?:(?::[ \t]?+[\w&'\[\]|.<>? ]{1,30}?|(?<= )string) =(?=\s)"""
    rf"""|:=|=>|\?=|===?|: [|>]-?\r?\n|[:=：＝](?!:)(?:\*\*)?)[ \t\u3000\xa0]{{0,40}}+{_WRAP}"""
    # An argument, an element's text, or the next word.
    rf"""|(?P<loose>(?:\\?["'], ?|\(){_WRAP}|>"""
    r"""|[ \t]{1,8}+(?:(?:is|ist|lautet|est?|é|\|):? |\\\n[ \t]{0,40}+)?"""
    r"""| ?(?:[是为為はを는은]|设置?为|改[为成])[:：]? ?|(?<=[码碼])))(?=[^\s=])"""
)
_TRANSLATED = {
    word: kind
    for kind, words in (
        (_Name.PASSWORD, "密码,密碼,口令,パスワード,暗証番号,비밀번호,암호,пароль,mật khẩu,şifre"),
        (_Name.PASSWORD, "kennwort,wachtwoord,contraseña,senha,hasło,lösenord,كلمة المرور,סיסמה,पासवर्ड"),
        (_Name.TOKEN, "密钥,密鑰,秘钥,金鑰,令牌,トークン,シークレット,キー,토큰,키,токен,секрет,ключ"),
    )
    for word in words.split(",")
}
_CUES = ("key", "token", "secret", "pass", "pwd", "credential", "auth", *_TRANSLATED)
_ASCII_CUES = tuple(filter(str.isascii, _CUES))
_ASCII = bytes(range(128))
_FOREIGN = re.compile(r"[\w\xa0：＝]")
_NAME_START = re.compile(r"[\w-]*+", re.ASCII)
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_PASSWORD = re.compile(
    r"(?:passw(?:or)?d|passwort|pass_?(?:phrase|code)|^passe|(?:_|^db|^ssh|^store|^key|^require)pass|._pwd)$"
)
_SECRET = re.compile(
    r"(?:secret|(?:^|_)(?:api|access|private|secret|auth|encryption|signing|master|license|account"
    r"|subscription|app)_?key|apikey|(?:api|access|auth|refresh|bearer|bot|private|github)_?token)$"
)
_API_KEY = re.compile(r"(?i)(?:api|access|secret|license) key$")
_TOKEN = re.compile(r"(?:token|credentials?|(?:^|_)auth|^pass|^pwd)$")
_QUALIFIER = re.compile(r"(?:_(?:base|b|value|hex|prod|production|dev|staging|test|live|old|new|v))+$")
_NOT_A_SECRET = re.compile(
    r"(?:^|_)(?:(?:public|pub|cache|primary|foreign|sort|partition|idempotency|storage|session|s|object)_key"
    r"|(?:first|second|last|one|next|must|should|render|tests?|all|by|to|not|will)_pass)$"
)

_QUOTED = re.compile(
    r"""[bfr]?(\\?["'`])(?!\s|\+\s|[,;)\]}](?![^\s"'`(]{6,}+\1))((?:(?!\1)(?:\\.|[^\n\\])){1,300}+)\1"""
)
_TYPESET = re.compile(r"([“‘「『])([^\n”’」』]{1,300}+)[”’」』]")
_OPENING = re.compile(r"""(?:\\?["'`])?""")
_WORD = (
    rf"""(?:{SPACED}[^\s"'`\\<>,;&)\]}}|]|(?<=\{{REDACTED)\}}"""
    r"""|(?!&&|\|\||\]\()[&,;)\]}<>|]{1,3}+(?![\w.-]{1,40}=)(?=[A-Za-z\d_!@#$%^*+=(-]))"""
)
_BARE, _BARE_REST = re.compile(_WORD + r"{1,200}+|(?<==)\w{1,200}+"), re.compile(_WORD + "*+")
_REFERENCE = re.compile(
    r"(?i)\$[{(a-z_]|\$\d$|&lt;|[{<\[(]|%[\w(]+[%)]|%s$|#\{"
    r"|[~.]{0,2}/[\w.-]*(?:/[a-z.]|$)|[a-z][\w+]*://|-+[a-z-]*$"
    r"|[*x.•…_-]+$|[\^~]?\d+\.\d+\.\d+$|workspace:|[a-z_-]*(?:\.\.\.|…)$|your[_ -]|.*(?:\$\{|\{\{)"
)
# A password can open as a reference does, but goes on with noise, or never closes its bracket.
_SIGIL = re.compile(r"[$/{<\[(]([^\s./(\[{<>)\]}:]{6,})$")
_UNCLOSED = re.compile(r"[{<\[(][^\s>)\]}]*$")
_CODE = re.compile(
    r"[!&*@]?[A-Za-z_]\w*(?:(?:\??\.|::|->)[A-Za-z_]\w*)*[(\[{<]"
    r"|[a-z_][A-Za-z_]*(?>\??\.(?:[A-Z\d]+_[A-Z\d_]+\b|[A-Za-z_]+\d?))+\W?$"
)
_MENTIONS_PASSWORD = re.compile("|".join(("(?i)passw|pwd", *_TRANSLATED)))
_PLACEHOLDER = re.compile(
    r"(?i)key|token|secret|example|sample|dummy|fake|mock|test|password|change.?me|placeholder|invalid|xxx|\.\.\.|…"
)
_NO_VALUE = re.compile(
    r"(?i)(?:password|true|false|null|none|nil|undefined|string|text|bytes|bool(?:ean)?|number|unknown"
    r"|secret(?:str|string)|required|optional|hidden|redacted|masked|skipped|failed"
    r"|option|flag|argument|parameter|instead)\W?$"
)
_RUN = re.compile(r"[A-Za-z0-9+/]{12,}")
_DIGITS = re.compile(r"\d+")
_PIECES = re.compile(r"[A-Za-z][a-z]{2,}|[A-Z]{4,}")
_UNSPEAKABLE = re.compile(r"(?i)^(?!id|db|my|to|is)..?$|^[^aeiouy]{4}|[^aeiouy]{5}|q[^ul]|[jvz][^aeiouyz]")
_ENCODED = re.compile(r"[\w+/=.~!@#$%^&*:()<>|?,;\[\]{}-]+", re.ASCII)


def names_a_secret(field: str) -> bool:
    """Whether a field called this, in a tool's input, holds a credential."""
    return _kind_of(field[-80:]) >= _Name.TOKEN


def mask_named(text: str) -> str:
    if text.isascii():
        lowered, words = text.lower(), _ASCII_CUES
    elif not _FOREIGN.search(text.encode(errors="replace").translate(None, _ASCII).decode()):
        # Arrows and dashes become question marks, as ASCII is lowered and searched far faster.
        lowered, words = text.encode("ascii", "replace").lower().decode(), _ASCII_CUES
    else:  # That letter alone grows when it is lowered, which would shift every position after it.
        lowered, words = text.replace("İ", "I").lower(), _CUES
    cues: list[re.Match[str]] = []
    for word in words:
        if word in lowered:
            cues += _cue(word).finditer(lowered)
    if not cues:
        return text
    pieces, done = [], 0
    for found in sorted(cues, key=re.Match.end):
        if found.end() >= done and (span := _value_after(text, found)):
            pieces += [text[done : span[0]], MARKER]
            done = span[1]
    return "".join([*pieces, text[done:]])


@cache
def _cue(word: str) -> re.Pattern[str]:
    """It opens with a literal, which the regex engine can skip to."""
    return re.compile(word + _LINK)


@lru_cache(maxsize=2048)
def _kind_of(name: str) -> _Name:
    if kinds := [kind for word, kind in _TRANSLATED.items() if name.lower().endswith(word)]:
        return max(kinds)
    words = _QUALIFIER.sub("", "_".join(_WORDS.findall(name)).lower())
    if _NOT_A_SECRET.search(words) or name in ("PASS", "PWD"):  # Of test runners, and of shells.
        return _Name.ORDINARY
    if _PASSWORD.search(words):
        return _Name.PASSWORD
    if _SECRET.search(words):
        return _Name.SECRET
    if _TOKEN.search(words) or (name.isupper() and words.endswith("_key")):
        return _Name.TOKEN
    is_key = {"key", "token", "secret", "pass", "pwd", "password"} & {*words.split("_")}
    return _Name.KEY if is_key else _Name.ORDINARY


def _value_after(text: str, cue: re.Match[str]) -> tuple[int, int] | None:
    """Where the credential is that follows this name, if one does."""
    link, loose = cue["link"], cue["loose"]
    if quoted := _QUOTED.match(text, cue.end()) or _TYPESET.match(text, cue.end()):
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
    is_word = name == "pass" or (value.isalpha() and len(value) < 16)
    if loose not in (None, ">") and is_word and not name.startswith("-"):
        return None  # The next word of a sentence, which is by far the commonest case.
    kind = _kind_of(name)
    if kind is _Name.KEY and _API_KEY.search(text, max(0, cue.start() - 9), cue.end("rest")):
        kind = _Name.TOKEN
    if not kind:
        return None
    following = text[end : end + 2]
    is_element = loose == ">" and following == "</"
    given = _Given(
        name,
        value,
        link,
        loose=loose is not None and not is_element and not name.startswith("--"),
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
    if _is_reference(given):
        return False
    is_password = kind is _Name.PASSWORD or (name.isupper() and name.endswith("SECRET"))
    in_shell = given.link == "=" and (name.isupper() or name.startswith("--"))
    if is_password and in_shell:
        return True  # Any word is a literal there.
    is_code = not given.quoted and _CODE.match(value) and not _is_noise(re.split(r"\W", value)[0])
    if is_code and not (in_shell and _is_mixed(value)):
        return False
    if kind is _Name.KEY:
        # In lower case it is as likely to be a hash or an id.
        return _is_random(value) and (
            given.in_url or name.isupper() or name[:2] in ("X-", "x-") or not value.islower()
        )
    if given.loose:
        has_both_cases = value.lower() != value != value.upper()
        told = is_password and (given.quoted or "is" in given.link or not (name + given.link).isascii())
        if has_both_cases and _is_noise(value) and (given.quoted or not _CODE.match(value)):
            return True
        return _is_random(value) or (_is_mixed(value) and (told or (has_both_cases and len(value) >= 10)))
    if _is_random(value) or _is_noise(value) or (_is_mixed(value) and (is_password or len(value) >= 8)):
        return True
    if _NO_VALUE.match(value):
        return False
    # What is left reads as words, which are a value only where they cannot be a variable or a sentence.
    ends_line = given.is_last and len(value) >= 6 and value.isalnum()
    if is_password:
        is_one_word = given.quoted and value.isascii() and " " not in value
        is_label = not is_one_word and _MENTIONS_PASSWORD.search(value)
        return value.isdigit() or ((given.quoted or name.startswith("--") or ends_line) and not is_label)
    literal = given.quoted or in_shell or given.in_url or (ends_line and ":" in given.link)
    is_sure = kind is _Name.SECRET or (in_shell and name.lower().endswith("token"))
    return is_sure and literal and bool(_ENCODED.fullmatch(value)) and not _PLACEHOLDER.search(value)


def _is_reference(given: _Given) -> bool:
    value = given.value
    if not _REFERENCE.match(value) or (given.quoted and _UNCLOSED.match(value)):
        return False
    if value[0] == "/" and "." not in value and _is_random(value):
        return False
    rest = _SIGIL.match(value)
    return not rest or rest[1].isupper() or not _is_noise(rest[1])


def _end(pattern: re.Pattern[str], text: str, start: int) -> int:
    found = pattern.match(text, start)
    return found.end() if found else start


def _is_mixed(value: str) -> bool:
    return len(value) >= 6 and any(map(str.isdigit, value)) and _ENCODED.fullmatch(value) is not None


def _is_noise(value: str) -> bool:
    """Not made of words, as a name in code is. It can tell from fewer characters than `_is_random`."""
    if len(value) < 8 or not _ENCODED.fullmatch(value) or _PLACEHOLDER.search(value):
        return False
    words = _WORDS.findall(value)
    size = sum(map(len, words))
    return size >= 5 and sum(len(word) for word in words if not _UNSPEAKABLE.search(word)) < 0.6 * size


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
