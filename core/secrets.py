"""Masks credentials in text.

Nearly all text holds no secret, and all that is kept passes through here. So each pattern runs only
on text that holds its literal cue, and opens with a literal, which the regex engine can skip to.
"""

import re
from collections.abc import Callable

from debriefd.core.named_secrets import MARKER, mask_named

_Shape = tuple[str, re.Pattern[str], str | Callable[[re.Match[str]], str]]


def _prefixed(cue: str, rest: str, tail: str = "") -> _Shape:
    """A token that opens a word with `cue` and `tail`. An escape such as `\\n` or `%20` ends a word too."""
    opening = re.escape(cue)
    starts = "|".join(f"(?<{before}{opening})" for before in ("![A-Za-z0-9]", r"=\\[nrt]", "=%[0-9A-F]{2}"))
    return cue, re.compile(f"({opening}(?:{starts}){tail}){rest}"), r"{REDACTED-\1}"


def _after(cue: str, before: str, value: str) -> _Shape:
    return cue, re.compile(f"({before}){value}"), rf"\1{MARKER}"


def _argument(program: str, flag: str) -> _Shape:
    """What follows a flag that means a password to this program alone."""
    quoted = r"""(?<=")(?!\{R|\$)[^"\n]{1,200}(?=")|(?<=')(?!\{R)[^'\n]{1,200}(?=')"""
    value = rf"""(?:{quoted}|(?![{{$<-])[^\s"'`\\]{{3,}})"""
    return _after(program, rf"""{program}(?:[^\n|;&]|\\\n){{0,200}}? {flag}["']?+""", value)


def _jwt(found: re.Match[str]) -> str:
    return "{REDACTED-jwt}" if found[2] else found[0]


_SCHEME = r"""\\?["']?\]?[:=,] {0,3}\\?["']?(?i:(?:basic|token|bot|api-?key|key) )?+"""
_HEADER_VALUE = r"(?=[A-Za-z_/-]{0,60}[\d+=]|(?<=(?i:basic) )[a-z_]{0,9}[A-Z])[\w+/=.:~-]{8,}+(?![(\[])"

# Grouped under a character that every one of the group holds.
_BY_SHAPE: dict[str, tuple[_Shape, ...]] = {
    "-": (
        (
            "PRIVATE KEY",
            re.compile(
                r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,30}-----"
                r".*?(?:-----END [A-Z0-9 ]{0,70}-----|\Z)",
                re.DOTALL,
            ),
            "{REDACTED-private-key}",
        ),
        _prefixed("sk-", r"[\w-]{8,}"),
        _prefixed("xox", r"[\w-]{8,}", "[abeprs]-"),
        _prefixed("xapp-", r"\d-[\w-]{8,}"),
        _prefixed("glpat-", r"[\w-]{12,}"),
        _prefixed("pypi-", r"AgE[\w-]{20,}"),
        _prefixed("xai-", r"[A-Za-z0-9]{40,}"),
        _prefixed("GOCSPX-", r"[\w-]{20,}"),
        _argument("mysql", "-p"),
        _argument("mariadb", "-p"),
        _argument("sshpass", "(?<=sshpass )-p ?"),
        _argument("login", "-p "),
        _argument("mongo", r"-p (?![\d.:]+\s)"),
        _argument("redis-cli", "-a "),
        _argument("curl", r"""(?:-[a-zA-Z]{0,5}u ?|--(?:proxy-)?user[ =])["']?[^\s:"']{0,100}:"""),
    ),
    "_": (
        _prefixed("gh", r"\w{8,}", "[pousr]_"),
        _prefixed("github_pat_", r"\w{12,}"),
        _prefixed("sk_", r"[A-Za-z0-9]{12,}", "(?:live|test)_"),
        _prefixed("rk_", r"[A-Za-z0-9]{12,}", "(?:live|test)_"),
        _prefixed("gsk_", r"[A-Za-z0-9]{12,}"),
        _prefixed("whsec_", r"[A-Za-z0-9]{16,}"),
        _prefixed("npm_", r"[A-Za-z0-9]{30,}"),
        _prefixed("hf_", r"[A-Za-z0-9]{30,}"),
        _prefixed("dop_v1_", r"[a-f0-9]{40,}"),
        _prefixed("shpat_", r"[a-f0-9]{30,}"),
    ),
    "A": (
        _prefixed("AIza", r"[\w-]{8,}"),
        _prefixed("AKIA", r"[A-Z0-9]{16}"),
        _prefixed("ASIA", r"[A-Z0-9]{16}"),
    ),
    "9": (_prefixed("ya29.", r"[\w.-]{20,}"),),
    "G": (_prefixed("SG.", r"[\w-]{16,}\.[\w-]{16,}"),),
    # A word that turns out to be no JWT is consumed all the same, so that it is scanned only once.
    "J": (("eyJ", _prefixed("eyJ", r"[\w-]{8,}+(\.[\w-]{8,}+(?:\.[\w-]*)?)?")[1], _jwt),),
    "/": (
        _after("hooks.slack", r"hooks\.slack\.com/services/", r"[\w/]+"),
        _after("/api/webhooks/", r"/api/webhooks/\d{10,30}/", r"[\w-]{20,}"),
        _after("sig=", "[?&]sig=", r"[\w%+/=]{30,}"),
    ),
    "@": (
        # A password can hold a slash or an at sign. A port or a drive, with a path after it, is none.
        _after(
            "://",
            r"://[^\s/:@\[]{0,200}:",
            r"""(?:\{REDACTED\}@(?=[^\s/@]{1,200}@)|(?![{$</\\]|\d{1,5}[/?#,]))[^\s"'`<>@]{1,200}+(?<!/)"""
            r"""(?:@[^\s"'`<>@/,]{0,200}+(?=@)){0,5}(?=@)""",
        ),
        _after("://", "://", r"[A-Za-z0-9]{24,200}+(?=@)"),
    ),
    ":": (
        *(_after(cue, cue + _SCHEME, _HEADER_VALUE) for cue in ("uthorization", "UTHORIZATION")),
        _after("ookie: ", r"""ookie: (?=[\w.-]{1,60}=[^\s"'$<{]{8})""", r"""[^\n"'`\\]+"""),
    ),
    # "Bearer token" and "Bearer authentication" are prose; a credential has more than letters, or many.
    " ": (
        (
            "earer ",
            re.compile(r"\b[Bb]earer +(?:(?=[A-Za-z]*[\d_+/=~-]|[A-Za-z]+\.\w)[\w.~+/=-]{6,}|[A-Za-z]{16,})"),
            "{REDACTED-Bearer}",
        ),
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
    return _mask(text)


def _mask(text: str) -> str:
    for character, shapes in _GROUPS:
        if character in text:
            for cue, pattern, marker in shapes:
                if cue in text:
                    text = pattern.sub(marker, text)
    return mask_named(text)
