"""What a report takes from a transcript, beyond the log's words, is fenced so that it can be taken out."""

import re
from collections.abc import Container

from markupsafe import Markup

# Values are escaped, so no text can close a fence.
_FENCED = re.compile(rb"<!--session ([0-9a-f]{12})-->.*?<!--/session-->", re.DOTALL)


def fence(mark: str, html: str) -> Markup:
    return Markup("<!--session {}-->{}<!--/session-->").format(mark, html)


def keep_only(page: bytes, marks: Container[str]) -> bytes:
    """The page without its excerpts of any other session."""
    return _FENCED.sub(lambda found: found[0] if found[1].decode() in marks else b"", page)
