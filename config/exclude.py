"""What a pattern of `daemon.exclude` matches."""

import os
import re
from contextlib import suppress
from fnmatch import translate
from functools import cache
from glob import escape, iglob
from itertools import islice
from pathlib import PurePath
from unicodedata import normalize

_DOLLAR = re.compile(r"\$(?:(\w+)|\{(\w+)\})")
_WINDOWS = re.compile(r"[A-Za-z]:[\\/]|\\\\")
_TRIED = 20
"""Entries of a folder, among which one is taken to have a letter in its name."""


def expand(pattern: str) -> str:
    """With `~` and variables filled in. Raises `ValueError` for a pattern that cannot be meant."""
    if not pattern.strip():
        raise ValueError('exclude has an empty pattern. Remove it, or write "*" to exclude everything')
    return os.path.expanduser(_DOLLAR.sub(_filled_in, pattern))


def _filled_in(found: re.Match[str]) -> str:
    """The spelling decides whether a `$` begins a variable. The environment must not.

    If whatever is not set were plain text, `$WORK/*` would hold in the user's shell and match nothing
    under a service, which would store and send the very projects that it names. So `$WORK`, `${work}`
    and a leading `$work/` must be set. Any other, as in `/srv/$cash`, is part of a folder's name.
    """
    pattern, name = found.string, found[1] or found[2]
    value, leads = os.environ.get(name), pattern.startswith(f"{found[0]}/") and not found.start()
    if found[2] or name.isupper() or leads:
        if value:
            return value
        raise ValueError(
            f"exclude has {pattern!r}, but ${name} is not set here, as under a service it may not be."
            " Write the path out, or [$] for a dollar sign"
        )
    if value:
        raise ValueError(
            f"exclude has {pattern!r}, and ${name} is set."
            f" Write ${{{name}}} for the variable, or [$] for a dollar sign"
        )
    return found[0]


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


def matches(glob: str, folder: str, *, any_case: bool = False) -> bool:
    """Whether an expanded pattern names the folder or one above it, going by their text alone.

    OutboxItem case never counts in a Windows path, and the way an accent is encoded never counts at all.
    """
    parts = _plain(folder).rstrip("/").split("/")
    above = ["/".join(parts[:end]) for end in range(1, len(parts) + 1)]
    expression, is_path = _compiled(glob, any_case or bool(_WINDOWS.match(folder)))
    names = above if is_path else above + parts
    return bool(folder) and any(expression.match(name) or expression.match(f"{name}/") for name in names)


def matches_on_disk(glob: str, folder: str) -> bool:
    """Like `matches`, and in any letter case if the folder's file system ignores it."""
    return matches(glob, folder) or (matches(glob, folder, any_case=True) and _ignores_case(folder))


def _ignores_case(folder: str) -> bool:
    """Whether it is ignored anywhere on the way to the folder: to store too little is the lesser harm.

    A folder that is gone is judged by what is left above it. That can be a drive's mount point, whose
    own name is on another file system, so what it holds is tried too. Nothing is written.
    """
    if not os.path.isabs(folder):
        return False
    deepest = "/"
    for path in (*reversed(PurePath(folder).parents), PurePath(folder)):
        if not os.path.isdir(path):
            break
        if _has_other_case(path):
            return True
        deepest = str(path)
    with suppress(OSError), os.scandir(deepest) as entries:
        return any(_has_other_case(PurePath(entry)) for entry in islice(entries, _TRIED))
    return False


def _has_other_case(path: PurePath) -> bool:
    """Whether the same entry is found with the case of its name swapped."""
    with suppress(OSError):
        other = path.parent / path.name.swapcase()
        return other != path and os.path.samestat(os.lstat(path), os.lstat(other))
    return False


@cache
def _compiled(glob: str, any_case: bool) -> tuple[re.Pattern[str], bool]:
    glob = re.sub("/+", "/", _plain(glob)).removesuffix("/**").rstrip("/")
    if "/" in glob and not glob.startswith(("/", "*")) and glob[1] != ":":
        glob = f"*/{glob}"
    return re.compile(translate(glob), re.IGNORECASE if any_case else 0), "/" in glob


def _plain(path: str) -> str:
    return normalize("NFC", path).replace("\\", "/")
