"""The error that is shown to the user as one line, and text that is safe to show on a terminal."""

import os
import re
import traceback

# Keeps control characters, which a terminal would obey, out of finished outputs.

_IN_TEXT = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202d\u202e](?<!\r(?=\n))")
# JSON escapes the others by itself.
_IN_JSON = re.compile(rb"\x7f|\xc2[\x80-\x9f]|\xe2\x80[\xad\xae]")


def without_controls(text: str) -> str:
    """Each is shown as the replacement character. Tabs and line ends stay."""
    return _IN_TEXT.sub("\ufffd", text)


def escape_controls(json: bytes) -> bytes:
    """The same JSON value, with each written as an escape."""
    if any(mark in json for mark in (b"\x7f", b"\xc2", b"\xe2\x80\xad", b"\xe2\x80\xae")):
        return _IN_JSON.sub(lambda found: b"\\u%04x" % ord(found[0].decode()), json)
    return json


class Problem(Exception):
    """Something that the user can put right. The message names the cause."""

    def __str__(self) -> str:
        return without_controls(super().__str__())  # It often quotes a file's name.


def reason(error: BaseException) -> str:
    """Why something failed, in words. An OSError gives its file, if it knows it."""
    if isinstance(error, OSError) and error.strerror:
        return without_controls(f"{error.filename}: {error.strerror}") if error.filename else error.strerror
    return str(error) or type(error).__name__


def internal_error(error: BaseException) -> str:
    """Names a bug by its place alone: an exception's message could quote a transcript."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"internal error ({type(error).__name__} at {os.path.basename(frame.filename)}:{frame.lineno})"
