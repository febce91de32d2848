"""What the agents' hooks tell the daemon: a small file for each session and kind, which bears its time.

The hook imports this, so it imports next to nothing. Nothing depends on these files, and any can be lost.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import quote, unquote

from debriefd.sources.hooks import Allowance

Kind = Literal["prompted", "asked", "closed"]
KINDS: tuple[Kind, ...] = ("prompted", "asked", "closed")
DIALOG = "dialog"
"""Stands for the call where it is a tool that asks, and not the client."""
_KEPT = 2 * 86400
_YEAR_2100 = 4.1e9
_SHELLS = ("sh", "bash", "dash", "zsh", "fish", "ksh")
_TERMINAL = ("TMUX", "TMUX_PANE", "WINDOWID", "__CFBundleIdentifier")


class Signal(NamedTuple):
    time: float = 0
    text: str = ""
    """What is asked for, or for a prompt, the `Terminal` that it was typed in."""
    sub_agent: str = ""
    """The one that asks, if it is not the main agent."""
    call: str = ""
    """Stands for the call that is asked for."""


class Terminal(NamedTuple):
    pid: str = ""
    """The client's."""
    tmux: str = ""
    """The server's socket, its process and the session's number, with commas between."""
    pane: str = ""
    window: str = ""
    """Its X11 id."""
    app: str = ""
    """Its macOS bundle id."""
    device: str = ""


class Listed(NamedTuple):
    agent: str
    session: str
    kind: str
    time: float


def folder(data: Path) -> Path:
    return data / "signals"


def _path(data: Path, agent: str, session: str, kind: Kind) -> str:
    return f"{data}/signals/{agent}.{quote(session, safe='', errors='replace')}.{kind}"


def leave(data: Path, agent: str, session: str, kind: Kind, *lines: str) -> None:
    """`lines` are a `Signal`'s fields, masked. Raises `OSError` until a daemon has made the folder."""
    _write(Path(_path(data, agent, session, kind)), lines)


def _write(path: Path, lines: Iterable[str]) -> None:
    draft = path.with_name(f".{os.getpid()}")
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.write("\n".join(lines).encode(errors="replace"))
    os.replace(draft, path)


def clear(data: Path, agent: str, session: str, *kinds: Kind) -> None:
    for kind in kinds or KINDS:
        with suppress(OSError):
            os.unlink(_path(data, agent, session, kind))


def read(data: Path, agent: str, session: str, kind: Kind) -> Signal:
    with suppress(OSError), open(_path(data, agent, session, kind), "rb") as file:
        lines = file.read(2000).decode(errors="replace").split("\n")
        return Signal(os.fstat(file.fileno()).st_mtime, *lines[:3])
    return Signal()


def own_terminal() -> str:
    """The terminal of the client that runs this hook, as a signal's text. Empty if it has none.

    An editor or a shared server has the variables of the terminal that started it, but is not found there.
    """
    named = [os.environ.get(name, "") for name in _TERMINAL]
    if not "".join(named).isprintable():
        return ""
    import subprocess

    pid = str(os.getppid())
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        while True:
            command = ["ps", "-o", "ppid=", "-o", "tty=", "-o", "comm=", "-p", pid]
            parent, tty, name = subprocess.check_output(command, timeout=1, text=True).split(maxsplit=2)
            if os.path.basename(name.strip()) not in _SHELLS:
                return "" if tty.startswith("?") else "\t".join([pid, *named, f"/dev/{tty}"])
            pid = parent
    return ""


def terminal_of(data: Path, agent: str, session: str) -> Terminal:
    return Terminal(*read(data, agent, session, "prompted").text.split("\t")[: len(Terminal._fields)])


def leave_allowance(data: Path, agent: str, new: Allowance) -> None:
    """It is the account's, so it names no session. The latest word on each window stands."""
    known = [each.time for who, each in allowances(data, 0) if (who, each.window) == (agent, new.window)]
    if all(time < new.time for time in known):
        name = "".join(filter(str.isalnum, new.window))
        with suppress(OSError):
            _write(folder(data) / f"{agent}-{name}.allowance", map(str, new))


def allowances(data: Path, now: float) -> list[tuple[str, Allowance]]:
    """Of the windows that have not ended, each with its agent."""
    found = []
    for path in sorted(folder(data).glob("*.allowance")):
        with suppress(OSError, ValueError):
            window, used, resets, time = path.read_text("utf-8").split("\n")
            found.append((path.name.partition("-")[0], Allowance(window, *map(float, (used, resets, time)))))
    return [each for each in found if now < each[1].resets < _YEAR_2100]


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
