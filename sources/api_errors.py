"""Tells why a request to a model failed, from its HTTP status and the words of the client or provider."""

import re

from debriefd.sources.events import ErrorCause

# In order: a spent allowance and an empty account both come as a 429 too.
_WORDINGS: dict[ErrorCause, str] = {
    "usage-limit": r"usage.?limit|provider\.quota|(?:daily|weekly|monthly) (?:limit|quota)",
    "billing": r"insufficient.(?:quota|balance|credit|funds)|credit balance|billing|payment|out of credits",
    "context": r"context.?(?:window|length|overflow)|prompt is too long",
    "rate-limit": r"rate.?limit|too many requests",
    "overloaded": r"overloaded|at capacity|high demand|internal.?server.?error",
    "auth": r"unauthori[sz]ed|authenticat|provider.?auth|api.key|(?:log|sign) in again",
    "network": r"connect|timed? ?out|network|transport|socket|fetch failed",
}
_PATTERNS = {cause: re.compile(wording, re.IGNORECASE) for cause, wording in _WORDINGS.items()}
_STATUSES: dict[int, ErrorCause] = {
    401: "auth",
    402: "billing",
    403: "auth",
    413: "context",
    429: "rate-limit",
}


def error_cause(words: str, status: int = 0) -> ErrorCause:
    """`words` are the error's type and message."""
    named = next((cause for cause, pattern in _PATTERNS.items() if pattern.search(words, 0, 1000)), None)
    if named in ("usage-limit", "billing", "context"):
        return named
    return _STATUSES.get(status) or ("overloaded" if status >= 500 else named or "other")
