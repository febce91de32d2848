"""How evidence names paths, commands and turns."""

import re
from functools import lru_cache

from debriefd.core.text import one_line


def relative(path: str, folder: str) -> str:
    inside = folder and path.startswith(folder) and path[len(folder) : len(folder) + 1] in ("/", "\\")
    return path[len(folder) + 1 :] if inside else path


def quoted(text: str, limit: int = 80) -> str:
    return f"`{one_line(text, limit).replace('`', chr(39))}`"


def turn_list(turns: list[int]) -> str:
    """As in "turn 4", "turns 4–7" or "turns 2, 5, 9"."""
    turns = sorted(set(turns))
    if len(turns) == 1:
        return f"turn {turns[0]}"
    if turns[-1] - turns[0] == len(turns) - 1 or len(turns) > 6:
        return f"turns {turns[0]}–{turns[-1]}"
    return "turns " + ", ".join(map(str, turns))


# The paths that a prompt names.

_TOKEN = re.compile(r"[\w.~@:\\/-]{3,300}")
_FILE = re.compile(r"[\w-]{2,}\.[a-z][a-z0-9]{0,4}")
_FOLDERS = tuple(f"{name}/" for name in "src lib app apps packages pkg cmd tests test docs services".split())


@lru_cache(maxsize=4)
def paths_in(text: str, cwd: str) -> tuple[str, ...]:
    """Paths with forward slashes, taken from `cwd` where they are inside it."""
    found: dict[str, None] = {}
    pathlike = " ".join(word for word in text.split() if "/" in word or "." in word or "\\" in word)
    for token in _TOKEN.findall(pathlike):
        token = token.rstrip(".:")
        if ("/" not in token and "\\" not in token and "." not in token) or "://" in token:
            continue
        path = relative(token, cwd).replace("\\", "/").removeprefix("./")
        # "and/or" is no path: one that is has a file name, a slash at an end, or three parts.
        shaped = _FILE.fullmatch(path.rpartition("/")[2]) or path != path.strip("/") or path.count("/") > 1
        if (shaped or path.startswith(_FOLDERS)) and token.rstrip("/\\") != cwd and path.strip("/"):
            found[path.rstrip("/")] = None
    return tuple(found)[:40]


def covers(named: str, path: str) -> bool:
    """Whether `path` is the named file, or lies in the named folder."""
    return f"/{named.strip('/')}/" in "/" + path.replace("\\", "/").strip("/") + "/"
