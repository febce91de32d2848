"""The globs of settings and guards. Paths are compared with forward slashes, whichever system wrote them."""

import fnmatch
import posixpath
import re
from collections.abc import Iterable
from typing import NamedTuple

_WILDCARD = re.compile(r"(\?|\[[^/\]]+\]|\{task\}|\{agent\})")
_ANY_DEPTH = re.compile(r"(\*\*+/?)")
_CHOICE = re.compile(r"\{([^{}]*,[^{}]*)\}")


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


def choices(glob: str) -> list[str]:
    """`*.{ts,tsx}` as `*.ts` and `*.tsx`."""
    found = [""]
    for at, part in enumerate(_CHOICE.split(glob)):
        found = [start + end for start in found for end in (part.split(",") if at % 2 else [part])][:1000]
    return found


def translate(glob: str) -> str:
    """A regular expression for `glob`, with a group for each of `{task}` and `{agent}`.

    What stands between two stars is matched as early as it can be, and never again: so time stays short.
    """
    first, *rest = _ANY_DEPTH.split(glob)
    expression = _names(first, "?" if rest else "")
    for at in range(0, len(rest), 2):
        lazy = "?" if at + 2 < len(rest) else ""
        depth = f"(?:.*{lazy}/)?{lazy}" if rest[at].endswith("/") else f".*{lazy}"
        step = depth + _names(rest[at + 1], lazy)
        expression += f"(?>{step})" if lazy else step
    for name in ("task", "agent"):
        head, group, tail = expression.partition(f"(?P<{name}>[^/]+)")
        expression = head + group + tail.replace(f"(?P<{name}>[^/]+)", f"(?P={name})")
    return expression


def _names(glob: str, lazy: str) -> str:
    first, *rest = ("".join(map(_piece, _WILDCARD.split(part))) for part in glob.split("*"))
    last = f"[^/]*{lazy}{rest.pop()}" if rest else ""
    return first + "".join(f"(?>[^/]*?{part})" for part in rest) + last


def _piece(part: str) -> str:
    if not _WILDCARD.fullmatch(part):
        return re.escape(part)
    if part[0] == "[":  # A class, or a folder that is named so, as `[id]` often is.
        return f"(?:{re.escape(part)}|(?!/){fnmatch.translate(part.replace('[^', '[!', 1))[:-2]})"
    return "[^/]" if part == "?" else f"(?P<{part[1:-1]}>[^/]+)"


class FileGlobs:
    """A glob matches at any depth unless it starts with `/`. One that starts with `!` makes an exception."""

    def __init__(self, globs: Iterable[str]) -> None:
        globs = [
            glob.replace("{task}", "*").replace("{agent}", "*") for each in globs for glob in choices(each)
        ]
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
        task, agent = (found.groupdict().get(name, "") for name in ("task", "agent"))
        return Folder(path[: found.end()], path[: found.start()], task, agent)

    def fill(self, base: str, task: str = "") -> str | None:
        """The one folder that the pattern then names, unless it has other wildcards."""
        if re.search(r"[*?]|\{(?:task|agent)\}", self._rest.replace("{task}", "") if task else self._rest):
            return None
        return (base if self._floats else "") + self._rest.replace("{task}", task)
