"""What the agents' hooks tell the daemon: a small file for each session and kind, which bears its time.

The hook imports this, so it imports next to nothing. Nothing depends on these files, and any can be lost.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import quote, unquote

Kind = Literal["prompted", "asked", "closed"]
KINDS: tuple[Kind, ...] = ("prompted", "asked", "closed")
_KEPT = 2 * 86400


class Signal(NamedTuple):
    time: float = 0
    text: str = ""
    sub_agent: str = ""
    """The one that asks, if it is not the main agent."""
    call: str = ""
    """Stands for the call that is asked for."""


class Listed(NamedTuple):
    agent: str
    session: str
    kind: str
    time: float


def folder(data: Path) -> Path:
    return data / "signals"


def _path(data: Path, agent: str, session: str, kind: Kind) -> Path:
    return folder(data) / f"{agent}.{quote(session, safe='', errors='replace')}.{kind}"


def leave(data: Path, agent: str, session: str, kind: Kind, *lines: str) -> None:
    """`lines` are a `Signal`'s fields, masked. Raises `OSError` until a daemon has made the folder."""
    path = _path(data, agent, session, kind)
    draft = path.with_name(f".{os.getpid()}")
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.write("\n".join(lines).encode(errors="replace"))
    os.replace(draft, path)


def clear(data: Path, agent: str, session: str, *kinds: Kind) -> None:
    for kind in kinds or KINDS:
        with suppress(OSError):
            _path(data, agent, session, kind).unlink()


def read(data: Path, agent: str, session: str, kind: Kind) -> Signal:
    with suppress(OSError), _path(data, agent, session, kind).open("rb") as file:
        lines = file.read(2000).decode(errors="replace").split("\n")
        return Signal(os.fstat(file.fileno()).st_mtime, *lines[:3])
    return Signal()


def listing(data: Path) -> set[Listed]:
    found = set()
    for path in folder(data).glob("?*.?*.?*"):
        agent, _, session = path.stem.partition(".")
        with suppress(OSError):
            found.add(Listed(agent, unquote(session), path.suffix[1:], path.stat().st_mtime))
    return found


def prune(data: Path, now: float) -> None:
    for path in folder(data).glob("*"):
        with suppress(OSError):
            if abs(now - path.stat().st_mtime) > _KEPT:
                path.unlink()


def wake(data: Path) -> None:
    """Have a daemon that is resting look around now."""
    with suppress(OSError):
        path = folder(data) / f".{os.getpid()}"
        path.touch(0o600)
        path.unlink()
