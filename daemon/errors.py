"""The error that is shown to the user as one line, without a traceback."""


class Problem(Exception):
    """Something that the user can put right. The message names the cause."""


def reason(error: BaseException) -> str:
    """Why something failed, in words. An OSError gives its file, if it knows it."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error) or type(error).__name__
