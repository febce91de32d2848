"""The error that is shown to the user as one line, without a traceback."""

import os
import traceback

from debriefd.outputs.controls import without_controls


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
