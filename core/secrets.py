"""Masks credentials in text.

Nearly all text holds no secret, and all that is kept passes through here. So each pattern runs only
on text that holds its literal cue, and opens with a literal, which the regex engine can skip to.
"""

import re
from collections.abc import Callable
from functools import cache, lru_cache

from debriefd.core.named_secrets import MARKER, SPACED, mask_named

_Shape = tuple[str, str, str | Callable[[re.Match[str]], str]]


def _prefixed(cue: str, rest: str, tail: str = "") -> _Shape:
    """A token that opens a word with `cue` and `tail`. An escape such as `\\n` or `%20` ends a word too."""
    opening = re.escape(cue)
    starts = "|".join(f"(?<{before}{opening})" for before in ("![A-Za-z0-9]", r"=\\[nrt]", "=%[0-9A-F]{2}"))
    return cue, f"({opening}(?:{starts}){tail}){rest}", r"{REDACTED-\1}"


def _after(cue: str, before: str, value: str) -> _Shape:
    return cue, f"({before}){value}", rf"\1{MARKER}"


_ARGUMENT = (
    r"""(?:(?<=")(?!\{R|\$)[^"\n]{1,200}(?=")|(?<=')(?!\{R)[^'\n]{1,200}(?=')"""
    rf"""|(?![{{$<-])(?:{SPACED}[^\s"'`\\]){{3,200}}+)"""
)
_READS_INPUT = ("--password-stdin", "--with-token", "sudo -S")
_SAME_COMMAND = r"(?:[^\n|;&]|\\\n){0,200}?"


def _argument(program: str, flag: str) -> _Shape:
    """What follows a flag that means a password to this program alone."""
    return _after(program, rf"""{program}{_SAME_COMMAND} {flag}["']?+""", _ARGUMENT)


def _echoed(flag: str) -> _Shape:
    """What is piped to a program that `flag` tells to read a credential."""
    echo = r"""(?:echo|printf) (?:-n |["']?%s(?:\\n)?["']? )?+["']?+(?!<)"""
    return _after(flag, echo, rf"""{_ARGUMENT}(?=["']?[\s\\]{{0,20}}+\|{_SAME_COMMAND}{flag})""")


def _jwt(found: re.Match[str]) -> str:
    return "{REDACTED-jwt}" if found[2] else found[0]


_HEADER = r"""\\?["']?\]?[:=,] {0,3}\\?["'`]?"""
_SCHEME = r"(?i:(?:basic|token|bot|api-?key|key|negotiate|ntlm|oauth|ssws) |(?-i:BEARER ))?+"
_HEADER_VALUE = (
    r"(?=[A-Za-z_/-]{0,60}[\d+=]|(?<=[A-Za-z] )[a-z_]{0,9}[A-Z]|[A-Za-z]{20})[\w+/=.:~-]{8,}+(?![(\[])"
)
# A header of short values, such as `theme=dark`, holds no credential.
_COOKIES = (
    r"(?=(?:[\w.-]{1,60}=[^\s;]{0,6}; ?){0,20}(?!(?i:max-age|domain|path|expires)=)"
    rf"""[\w.-]{{1,60}}=[^\s"'$<{{;]{{7}})(?:{SPACED}[^\n"'`\\])++"""
)
# "Bearer token" and "Bearer authentication" are prose; a credential has more than a word's letters, or many.
_BEARER = (
    r"\b[Bb]earer +"
    r"(?:(?=[A-Za-z]*[\d_+/=~-]|[A-Za-z]+\.\w|\w(?:[a-z]*+[A-Z]){2})[\w.~+/=-]{6,}|[A-Za-z]{16,})"
)

# A key that was cut short is masked to the end. A sentence that only quotes its first line is left.
_PEM = (
    r"(?s)-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,30}-----"
    r"(?=.{0,300}?(?:[A-Za-z0-9+/]{24}|-----END |\Z)).*?(?:-----END [A-Z0-9 ]{0,70}-----|\Z)"
)

# Grouped under a few characters that every one of the group holds.
_BY_SHAPE: dict[str, tuple[_Shape, ...]] = {
    "V": (("PRIVATE KEY", _PEM, "{REDACTED-private-key}"),),
    "-": (
        _prefixed("sk-", r"[\w-]{8,}"),
        _prefixed("gl", r"[\w-]{12,}(?:\.\w\w\.\w{9})?", "(?:pat|dt|rt|ptt|cbt)-"),
        _prefixed("pypi-", r"AgE[\w-]{20,}"),
        _prefixed("GOCSPX-", r"[\w-]{20,}"),
        _prefixed("xox", r"[\w-]{8,}", "[abeprs]-"),
        _prefixed("xapp-", r"\d-[\w-]{8,}"),
        _prefixed("xai-", r"[A-Za-z0-9]{40,}"),
    ),
    " -": (
        _argument("redis-cli", "-a "),
        _argument("curl", r"""(?:-[a-zA-Z]{0,5}u ?|--(?:proxy-)?user[ =])["']?[^\s:"']{0,100}:"""),
        _argument("mysql", "-p"),
        _argument("mariadb", "-p"),
        _argument("sshpass", "(?<=sshpass )-p ?"),
        _argument("login", "-p "),
        _argument("mongo", r"-p (?![\d.:]+\s)"),
    ),
    "_": (
        _prefixed("sk_", r"[A-Za-z0-9]{12,}", "(?:live|test)_"),
        _prefixed("rk_", r"[A-Za-z0-9]{12,}", "(?:live|test)_"),
        _prefixed("gsk_", r"[A-Za-z0-9]{12,}"),
        _prefixed("gh", r"\w{8,}", "[pousr]_"),
        _prefixed("github_pat_", r"\w{12,}"),
        _prefixed("whsec_", r"[A-Za-z0-9]{16,}"),
        _prefixed("npm_", r"[A-Za-z0-9]{30,}"),
        _prefixed("hf_", r"[A-Za-z0-9]{30,}"),
        ("_v1_", *_prefixed("do", r"[a-f0-9]{40,}", "[opr]_v1_")[1:]),
        _prefixed("shp", r"[a-fA-F0-9]{30,}", "(?:at|ca|pa|ss)_"),
    ),
    "|": tuple(map(_echoed, _READS_INPUT)),
    "<": (_after("<<<", rf"""(?:{"|".join(_READS_INPUT)}){_SAME_COMMAND}<<< ?+["']?+""", _ARGUMENT),),
    "z": (_prefixed("AIza", r"[\w-]{8,}"),),
    "I": (_prefixed("AKIA", r"[A-Z0-9]{16}"), _prefixed("ASIA", r"[A-Z0-9]{16}")),
    "9": (_prefixed("ya29.", r"[\w.-]{20,}"),),
    "G": (_prefixed("SG.", r"[\w-]{16,}\.[\w-]{16,}"),),
    # A word that turns out to be no JWT is consumed all the same, so that it is scanned only once.
    "J": (("eyJ", _prefixed("eyJ", r"[\w-]{8,}+(\.[\w-]{8,}+(?:\.[\w-]*)?)?")[1], _jwt),),
    "/": (
        _after("hooks.slack", r"hooks\.slack\.com/(?:services|workflows|triggers)/", r"[\w/]+"),
        _after("/webhooks/", r"/api(?:/v\d+)?/webhooks/\d{10,30}/", r"[\w-]{20,}"),
    ),
    "@": (
        # A password can hold a slash or an at sign. A port or a drive, with a path after it, is none.
        _after(
            "://",
            r"://[^\s/:@\[]{0,200}+(?:@[\w.-]{1,100}+)?:",
            r"""(?:\{REDACTED\}@(?=[^\s/@]{1,200}@)|(?![{$</\\]|\d{1,5}[/?#,]))[^\s"'`<>@]{1,200}+(?<!/)"""
            r"""(?:@[^\s"'`<>@/,]{0,200}+(?=@)){0,5}(?=@)""",
        ),
        _after("://", "://", r"[A-Za-z0-9]{24,200}+(?=@)"),
    ),
    "'": (_after("IDENTIFIED ", r"IDENTIFIED (?:WITH \w+ )?BY '", _ARGUMENT),),
    ":": tuple(
        _after(cue, cue + _HEADER + _SCHEME, _HEADER_VALUE) for cue in ("uthorization", "UTHORIZATION")
    ),
    " ": (("earer ", _BEARER, "{REDACTED-Bearer}"),),
    "=": (
        _after("ookie", rf"""ookie(?:(?!, \w){_HEADER}|(?<=--cookie) ["']?)""", _COOKIES),
        _after("sig=", "[?&]sig=", r"[\w%+/=]{30,}"),
    ),
}
_GROUPS = tuple(_BY_SHAPE.items())

_COLOUR = re.compile(r"(?:\x1b|\\u001b|\\x1b)\[[\d;]{0,40}[mK]")


def mask(text: str) -> str:
    """Return `text` with each credential replaced by a marker such as `{REDACTED-sk-}`."""
    if len(text) < 11:
        return text
    if "[" in text and ("\x1b" in text or "1b[" in text):
        # A colour code can stand before a credential, or in the middle of it.
        plain = _COLOUR.sub("", text)
        if (masked := _mask(plain)) != plain:
            return masked
    return _mask(text) if len(text) > 5000 else _mask_short(text)


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """A word is ASCII here, so that a token ends where Chinese or Japanese goes on without a space."""
    return re.compile(pattern, re.ASCII)


def _mask(text: str) -> str:
    for shared, shapes in _GROUPS:
        if shared in text:
            for cue, pattern, marker in shapes:
                if cue in text:
                    text = _compiled(pattern).sub(marker, text)
    return mask_named(text)


# A call's command or path is masked for several of its fields, and comes again in the next calls.
_mask_short = lru_cache(maxsize=128)(_mask)
