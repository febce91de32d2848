"""Keeps control characters, which a terminal would obey, out of finished outputs."""

import re

_IN_TEXT = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202d\u202e]|\r(?!\n)")
# JSON escapes the others by itself.
_IN_JSON = re.compile(rb"\x7f|\xc2[\x80-\x9f]|\xe2\x80[\xad\xae]")


def without_controls(text: str) -> str:
    """Each is shown as the replacement character. Tabs and line ends stay."""
    return _IN_TEXT.sub("\ufffd", text)


def escape_controls(json: bytes) -> bytes:
    """The same JSON value, with each written as an escape."""
    if b"\x7f" in json or not json.isascii():
        return _IN_JSON.sub(lambda found: b"\\u%04x" % ord(found[0].decode()), json)
    return json
