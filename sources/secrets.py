"""Masks credentials in text.

Nearly all text holds no secret, and all that is kept passes through here. So each pattern runs only
on text that holds its literal cue, and opens with a literal, which the regex engine can skip to.
"""

import re

_Shape = tuple[str, re.Pattern[str], str]


def _prefixed(cue: str, rest: str, tail: str = "", name: str = "") -> _Shape:
    """A token that opens a word with `cue` and `tail`. An escape such as `\\n` or `%20` ends a word too."""
    opening = re.escape(cue)
    starts = "|".join(f"(?<{before}{opening})" for before in ("![A-Za-z0-9]", r"=\\[nrt]", "=%[0-9A-F]{2}"))
    return (
        cue,
        re.compile(f"({opening}(?:{starts}){tail}){rest}"),
        f"{{REDACTED-{name}}}" if name else r"{REDACTED-\1}",
    )


# Grouped under a character that every one of the group holds.
_BY_SHAPE: dict[str, tuple[_Shape, ...]] = {
    "-": (
        (
            "PRIVATE KEY",
            re.compile(
                r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z ]*-----|\Z)", re.DOTALL
            ),
            "{REDACTED-private-key}",
        ),
        _prefixed("sk-", r"[\w-]{8,}"),
        _prefixed("xox", r"[\w-]{8,}", "[abeprs]-"),
        _prefixed("xapp-", r"\d-[\w-]{8,}"),
        _prefixed("glpat-", r"[\w-]{12,}"),
        _prefixed("pypi-", r"AgE[\w-]{20,}"),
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
    ),
    "A": (
        _prefixed("AIza", r"[\w-]{8,}"),
        _prefixed("AKIA", r"[A-Z0-9]{16}"),
        _prefixed("ASIA", r"[A-Z0-9]{16}"),
    ),
    "9": (_prefixed("ya29.", r"[\w.-]{20,}"),),
    "G": (_prefixed("SG.", r"[\w-]{16,}\.[\w-]{16,}"),),
    "J": (_prefixed("eyJ", r"[\w-]{8,}\.[\w-]{8,}(?:\.[\w-]*)?", name="jwt"),),
    "k": (("hooks.slack", re.compile(r"(hooks\.slack\.com/services/)[\w/]+"), r"\1{REDACTED}"),),
    "@": (("://", re.compile(r"(://[^\s/:@]{0,200}:)(?![{$<])[^\s/@]{1,200}@"), r"\1{REDACTED}@"),),
    "B": (("Basic ", re.compile(r"(?i)(authorization[\"']?: *[\"']?Basic )[\w+/=]{8,}"), r"\1{REDACTED}"),),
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

_NAME = r"(?:(?:api|access|private|secret|auth)[_-]?key|token|secret|passw(?:or)?d)"
_NAME_ENDS = tuple(
    (end, re.compile(rf"""{end}\\?["']?[ \t]{{0,3}}[:=]"""))
    for end in ("key", "token", "secret", "passwd", "password")
)
# A value must look like a credential, not like code: a digit in it, and no call or lookup after it.
_VALUE = r"(?=[A-Za-z_+/=.~!@#%^*-]{0,80}\d)[\w+/=.~!@#%^*-]{8,}+(?![(\[])"
_ASSIGNED = re.compile(rf"""(?i)({_NAME}\\?["']?[ \t]{{0,3}}[:=][ \t]{{0,3}}\\?["']?){_VALUE}""")
_ASSIGNED_PASSWORD = re.compile(r"""((?:PASSWORD|PASSWD|SECRET|--password)=["']?)(?![{$<])[^\s"']{4,}""")
_SECRET_FIELD = re.compile(rf"(?i){_NAME}$")


def mask(text: str) -> str:
    """Return `text` with each credential replaced by a marker such as `{REDACTED-sk-}`."""
    if len(text) < 11:
        return text
    for character, shapes in _GROUPS:
        if character in text:
            for cue, pattern, marker in shapes:
                if cue in text:
                    text = pattern.sub(marker, text)
    if "=" in text or ":" in text:
        lowered = text.lower()
        for end, assigned in _NAME_ENDS:
            if end in lowered and assigned.search(lowered):
                return _ASSIGNED_PASSWORD.sub(r"\1{REDACTED}", _ASSIGNED.sub(r"\1{REDACTED}", text))
    return text


def names_a_secret(field: str) -> bool:
    """Whether a field called this, in a tool's input, holds a credential."""
    return _SECRET_FIELD.search(field) is not None
