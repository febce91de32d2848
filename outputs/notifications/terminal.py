"""Whether the user is at a session's terminal, and how to take them to it.

Run as a module, this is what a click on a notification does.
"""

import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from threading import Thread

from debriefd.config import Config, load_config
from debriefd.core import locations
from debriefd.core.files import write_whole
from debriefd.hooks.signals import Terminal, terminal_of
from debriefd.store.write_ups import report_paths

_ACTIVE = 30
"""Seconds after a key for which its user is taken to be looking."""
_REDRAWN, _LONGEST_HOLD = 10, 600
"""Seconds into a wait between which a terminal's input is taken for keys. A terminal also answers its
client's queries, which come as a turn ends, and which must never hold an alert for good."""
_CARRIED = ("PATH", "DEBRIEFD_CONFIG", "XDG_CONFIG_HOME", "XDG_DATA_HOME")
# What the service starts is killed with it, and a browser must not be.
_APART = ("systemd-run", "--user", "--quiet", "--collect", "--property=KillMode=process")


def _run(*command: str, timeout: float = 1) -> str | None:
    """Its output, or None if it fails."""
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        unused = subprocess.DEVNULL
        return subprocess.check_output(
            command, stdin=unused, stderr=unused, timeout=timeout, encoding="utf-8"
        )
    return None


def _is_open(terminal: Terminal) -> bool:
    """Once the client has ended, its pane or window is something else's."""
    with suppress(OSError, ValueError, OverflowError):
        os.kill(int(terminal.pid), 0)
        return True
    return False


def _tmux(terminal: Terminal, *words: str) -> str | None:
    is_named = terminal.tmux and re.fullmatch(r"%\d+", terminal.pane)
    return _run("tmux", "-N", "-S", terminal.tmux.rsplit(",", 2)[0], *words) if is_named else None


def _viewers(terminal: Terminal) -> list[list[str]]:
    """For each terminal that is attached to the tmux server: its pane, its last key's time and its flags."""
    listed = _tmux(terminal, "list-clients", "-F", "#{pane_id} #{client_activity} #{client_flags}")
    return [line.split(" ", 2) for line in (listed or "").splitlines()]


def is_attended(data: Path, subject: str, since: float, now: float) -> bool:
    """Of a session that has waited since then. Outside tmux, the device's time shows its last input."""
    terminal = terminal_of(data, *subject.split(":", 1))
    if not _is_open(terminal):
        return False
    if terminal.tmux:
        return any(
            pane == terminal.pane and "focused" in flags and abs(now - int(typed)) < _ACTIVE
            for pane, typed, flags in _viewers(terminal)
        )
    with suppress(OSError, ValueError):
        read = os.stat(terminal.device).st_atime
        return _REDRAWN < read - since < _LONGEST_HOLD and abs(now - read) < _ACTIVE
    return False


def _bring_forward(terminal: Terminal) -> bool:
    if not _is_open(terminal):
        return False
    if terminal.tmux:  # The window that its variables name is the one in which the server was started.
        target = ("-t", terminal.pane)
        _tmux(terminal, "select-window", *target, ";", "select-pane", *target)
        is_shown = any(pane == terminal.pane for pane, _, _ in _viewers(terminal))
        if not is_shown and _tmux(terminal, "switch-client", *target) is None:
            return False
    elif terminal.window.isdecimal() and _run("xdotool", "windowactivate", terminal.window) is not None:
        return True
    is_raised = sys.platform == "darwin" and _run("open", "-b", terminal.app, timeout=5) is not None
    return is_raised or bool(terminal.tmux)


def go_to(config: Config, agent: str, session: str) -> None:
    """Show the session's pane or terminal, or else its page, unless it has been forgotten or excluded."""
    if _bring_forward(terminal_of(config.data_dir, agent, session)):
        return
    from debriefd.ingest.sessions import Sessions

    with Sessions(config) as sessions:
        if not sessions.row(agent, session):
            return
    page = report_paths(config, agent, session)[0].with_suffix(".html").absolute()
    if text := _run(*locations.command(), "report", f"--session={session}", "--html", timeout=60):
        write_whole(page, text.encode())
        apart = _APART if "NOTIFY_SOCKET" in os.environ else ()
        subprocess.run([*apart, sys.executable, "-P", "-m", "webbrowser", "-t", page.as_uri()])


def go_command(subject: str) -> list[str]:
    """For `AGENT:ID`. macOS gives it to a shell, with none of our variables, so the id goes as hex digits."""
    carried = [f"{name}={os.environ[name]}" for name in _CARRIED if name in os.environ]
    return ["/usr/bin/env", *carried, sys.executable, "-P", "-m", __name__, subject.encode().hex()]


def start_going(subject: str) -> None:
    """A page takes a while, and some browsers return only when they are closed."""
    options = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL) | {"start_new_session": True}
    Thread(target=subprocess.run, args=(go_command(subject),), kwargs=options, daemon=True).start()


if __name__ == "__main__":
    go_to(load_config(), *bytes.fromhex(sys.argv[1]).decode().split(":", 1))
