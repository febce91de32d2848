"""The globs of the settings. Paths are compared with forward slashes, whichever system wrote them."""

import posixpath
import re
from collections.abc import Iterable
from typing import NamedTuple

_WILDCARD = re.compile(r"(\*\*/|\*\*|\*|\?|\{task\}|\{agent\})")
_MEANING = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def is_windows(path: str) -> bool:
    return path[1:2] == ":" or path.startswith(("\\\\", "//"))


def slashed(path: str) -> str:
    """`path` with forward slashes, no `..` and no slash at its end."""
    path = path.replace("\\", "/")
    return posixpath.normpath(path) if "/.." in path or "/./" in path else path.rstrip("/")


def below(path: str, folder: str) -> str | None:
    """The rest of `path` if it is `folder` or in it. Both are `slashed`."""
    start, rest = path[: len(folder)], path[len(folder) :]
    same = start == folder or (is_windows(folder) and start.lower() == folder.lower())
    return rest[1:] if folder and same and rest[:1] in ("", "/") else None


def translate(glob: str) -> str:
    """A regular expression for `glob`, with a group for each of `{task}` and `{agent}`."""
    parts: list[str] = []
    for part in _WILDCARD.split(glob):
        if part in ("{task}", "{agent}"):
            group = f"(?P<{part[1:-1]}>[^/]+)"
            parts.append(f"(?P={part[1:-1]})" if group in parts else group)
        else:
            parts.append(_MEANING.get(part) or re.escape(part))
    return "".join(parts)


class FileGlobs:
    """A glob matches at any depth unless it starts with `/`. One that starts with `!` makes an exception."""

    def __init__(self, globs: Iterable[str]) -> None:
        globs = [glob.replace("{task}", "*").replace("{agent}", "*") for glob in globs]
        wanted = [glob for glob in globs if not glob.startswith("!")]
        self._names = _any_of(translate(glob) for glob in wanted if "/" not in glob)
        self._paths = _any_path(glob for glob in wanted if "/" in glob)
        self._exceptions = _any_path(glob[1:] for glob in globs if glob.startswith("!"))

    def match(self, path: str) -> bool:
        """`path` is taken from the top of its worktree."""
        rooted = f"/{path}"
        found = self._names.fullmatch(path.rpartition("/")[2]) or self._paths.search(rooted)
        return bool(found) and not self._exceptions.search(rooted)


def _any_of(expressions: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(expressions) or "(?!)", re.DOTALL)


def _any_path(globs: Iterable[str]) -> re.Pattern[str]:
    return _any_of(("^" if glob.startswith("/") else "/") + translate(glob) + r"\Z" for glob in globs)


class Folder(NamedTuple):
    """A folder that a pattern matched."""

    path: str
    base: str
    """What a leading `**` stood for."""
    task: str
    agent: str


class FolderPattern:
    def __init__(self, pattern: str) -> None:
        pattern = slashed(pattern)
        self._floats = pattern.startswith("**/")
        self._rest = pattern[2:] if self._floats else pattern
        expression = ("" if self._floats else "^") + translate(self._rest) + r"(?=/|\Z)"
        self._posix, self._windows = re.compile(expression), re.compile(expression, re.IGNORECASE)

    def around(self, path: str) -> Folder | None:
        """The matching folder that is `path` or holds it."""
        found = (self._windows if is_windows(path) else self._posix).search(path)
        if not found:
            return None
        names = found.groupdict()
        return Folder(
            path[: found.end()], path[: found.start()], names.get("task", ""), names.get("agent", "")
        )

    def fill(self, base: str, task: str = "") -> str | None:
        """The one folder that the pattern then names, unless it has other wildcards."""
        if _WILDCARD.search(self._rest.replace("{task}", "") if task else self._rest):
            return None
        return (base if self._floats else "") + self._rest.replace("{task}", task)
