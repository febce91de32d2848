"""Masks credentials in text.

Each pattern has a literal cue, and runs only on text that holds it: a substring test is some
fifty times faster than a regular expression, and nearly all text holds no secret.
"""

import re

_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"


def _prefixed(prefix: str, rest: str) -> tuple[str, re.Pattern[str], str]:
    return prefix, re.compile(_START + re.escape(prefix) + rest), f"{{REDACTED-{prefix}}}"


def _family(cue: str, prefix: str, rest: str) -> tuple[str, re.Pattern[str], str]:
    return cue, re.compile(f"{_START}({prefix}){rest}"), r"{REDACTED-\1}"


_BY_SHAPE = (
    (
        "PRIVATE KEY",
        re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z ]*-----|\Z)", re.DOTALL),
        "{REDACTED-private-key}",
    ),
    _prefixed("sk-", r"[\w-]{8,}"),
    _family("gh", "gh[pousr]_", r"\w{8,}"),
    _prefixed("github_pat_", r"\w{12,}"),
    _family("xox", "xox[abeprs]-", r"[\w-]{8,}"),
    _prefixed("xapp-", r"\d-[\w-]{8,}"),
    _prefixed("AIza", r"[\w-]{8,}"),
    _prefixed("ya29.", r"[\w.-]{20,}"),
    _family("IA", "AKIA|ASIA", r"[A-Z0-9]{16}"),
    _prefixed("glpat-", r"[\w-]{12,}"),
    _family("k_", "[sr]k_(?:live|test)_|gsk_", r"[A-Za-z0-9]{12,}"),
    _prefixed("whsec_", r"[A-Za-z0-9]{16,}"),
    _prefixed("npm_", r"[A-Za-z0-9]{30,}"),
    _prefixed("hf_", r"[A-Za-z0-9]{30,}"),
    _prefixed("pypi-", r"AgE[\w-]{20,}"),
    _prefixed("SG.", r"[\w-]{16,}\.[\w-]{16,}"),
    ("eyJ", re.compile(_START + r"eyJ[\w-]{8,}\.[\w-]{8,}(?:\.[\w-]*)?"), "{REDACTED-jwt}"),
    ("hooks.slack", re.compile(r"(hooks\.slack\.com/services/)[\w/]+"), r"\1{REDACTED}"),
    ("://", re.compile(r"(://[^\s/:@]{0,200}:)(?![{$<])[^\s/@]{1,200}@"), r"\1{REDACTED}@"),
    # "Bearer token" and "Bearer authentication" are prose; a credential has more than letters, or many.
    (
        "earer ",
        re.compile(r"\b[Bb]earer +(?:(?=[A-Za-z]*[\d_+/=~-]|[A-Za-z]+\.\w)[\w.~+/=-]{6,}|[A-Za-z]{16,})"),
        "{REDACTED-Bearer}",
    ),
    ("Basic ", re.compile(r"(?i)(authorization[\"']?: *[\"']?Basic )[\w+/=]{8,}"), r"\1{REDACTED}"),
)

_NAME_CUES = ("key", "token", "secret", "passw")
_NAME = r"(?:(?:api|access|private|secret|auth)[_-]?key|token|secret|passw(?:or)?d)"
# A value must look like a credential, not like code: a digit in it, and no call or lookup after it.
_VALUE = r"(?=[A-Za-z_+/=.~!@#%^*-]{0,80}\d)[\w+/=.~!@#%^*-]{8,}+(?![(\[])"
_ASSIGNED = re.compile(rf"""(?i)({_NAME}\\?["']?[ \t]{{0,3}}[:=][ \t]{{0,3}}\\?["']?){_VALUE}""")
_ASSIGNED_PASSWORD = re.compile(r"""((?:PASSWORD|PASSWD|SECRET|--password)=["']?)(?![{$<])[^\s"']{4,}""")
_SECRET_FIELD = re.compile(rf"(?i){_NAME}$")


def mask(text: str) -> str:
    """Return `text` with each credential replaced by a marker such as `{REDACTED-sk-}`."""
    if len(text) < 11:
        return text
    for cue, pattern, marker in _BY_SHAPE:
        if cue in text:
            text = pattern.sub(marker, text)
    if "=" in text or ":" in text:
        lowered = text.lower()
        for cue in _NAME_CUES:
            if cue in lowered:
                return _ASSIGNED_PASSWORD.sub(r"\1{REDACTED}", _ASSIGNED.sub(r"\1{REDACTED}", text))
    return text


def names_a_secret(field: str) -> bool:
    """Whether a field called this, in a tool's input, holds a credential."""
    return _SECRET_FIELD.search(field) is not None
