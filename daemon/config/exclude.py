"""What a pattern of `daemon.exclude` matches."""

import os
import re
from fnmatch import translate
from functools import cache
from glob import escape, iglob
from unicodedata import normalize

_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)\})")


def expand(pattern: str) -> str:
    """With `~` and variables filled in. Raises `ValueError` for a pattern that cannot be meant."""
    if not pattern.strip():
        raise ValueError('exclude has an empty pattern. Remove it, or write "*" to exclude everything')
    for found in _VARIABLE.finditer(pattern):
        if not os.environ.get(name := found[1] or found[2]):
            raise ValueError(
                f"exclude has {pattern!r}, but ${name} is not set here, as under a service it may not be."
                " Write the path out, or [$] for a dollar sign"
            )
    return os.path.expanduser(os.path.expandvars(pattern))


def spellings(glob: str) -> set[str]:
    """An expanded pattern as it is, and with the links on its way followed. This looks at the disk.

    A client records its real working directory, which a pattern that leads through a link would miss.
    """
    found = {glob}
    parts = glob.replace("**", "*").split("/") if os.path.isabs(glob) else []
    for end in range(2, len(parts) + 1):
        for link in filter(os.path.islink, iglob("/".join(parts[:end]), include_hidden=True)):
            found.add(os.path.join(escape(os.path.realpath(link)), *parts[end:]))
    return found


def matches(glob: str, folder: str) -> bool:
    """Whether an expanded pattern names the folder or one above it, going by their text alone.

    Letter case and the way an accent is encoded never count: most users' file systems ignore both,
    a transcript can come from one that does, and to store too little is the lesser harm.
    """
    parts = _folded(folder).rstrip("/").split("/")
    above = ["/".join(parts[:end]) for end in range(1, len(parts) + 1)]
    expression, is_path = _compiled(glob)
    names = above if is_path else above + parts
    return bool(folder) and any(expression.match(name) or expression.match(f"{name}/") for name in names)


@cache
def _compiled(glob: str) -> tuple[re.Pattern[str], bool]:
    glob = re.sub("/+", "/", _folded(glob)).removesuffix("/**").rstrip("/")
    if "/" in glob and not glob.startswith(("/", "*")) and glob[1] != ":":
        glob = f"*/{glob}"
    return re.compile(translate(glob)), "/" in glob


def _folded(path: str) -> str:
    return normalize("NFC", path).replace("\\", "/").lower()
