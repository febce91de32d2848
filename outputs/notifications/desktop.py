"""Shows a desktop notification: over D-Bus on Linux, through terminal-notifier or osascript on macOS."""

import html
import os
import shlex
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from debriefd.core.rows import remember
from debriefd.outputs.notifications.terminal import go_command, start_going
from debriefd.outputs.notifications.wording import Message

MAC_ADVICE = ' Run `display notification "x"` once in Script Editor, and allow it in System Settings.'
"""osascript never asks for permission, and until Script Editor has, macOS drops its notifications."""
_TIMEOUT = 3
# The text goes in as arguments, never as part of the script.
_SCRIPT = ("on run argv", "display notification (item 2 of argv) with title (item 1 of argv)", "end run")
_SERVER, _BUS = "org.freedesktop.Notifications", "org.freedesktop.DBus"
_NOTIFIER = "terminal-notifier"
_USUAL_TIME, _UNTIL_CLOSED = -1, 0


class NoDesktop(Exception):
    """The message says why nothing could be shown."""


class Desktop:
    """It keeps its connection, since a server may let only a notification's sender close it."""

    def __init__(self) -> None:
        self._bus: Any = None
        self._subjects: dict[str, str] = {}
        """The session that a click goes to, by the server's id."""

    def show(self, message: Message) -> None:
        if sys.platform == "darwin":
            with suppress(NoDesktop):  # It need not be installed.
                return _run(notifier_command(message))
            return _run(osascript_command(message))
        try:
            (capabilities,) = self._call("GetCapabilities")
        except NoDesktop:  # The bus may have been started anew, as at a login.
            (capabilities,) = self._call("GetCapabilities")
        body = html.escape(message.body, quote=False) if "body-markup" in capabilities else message.body
        hints = {"urgency": ("y", 1 if message.urgent else 0)}
        # Someone who has walked away must find it on their return.
        lasts = _UNTIL_CLOSED if message.tag and message.urgent else _USUAL_TIME
        actions = ["default", "Go to the session"] if message.subject and "actions" in capabilities else []
        notification = ("debriefd", 0, "", message.title, body, actions, hints, lasts)
        (id,) = self._call("Notify", "susssasa{sv}i", notification)
        if actions:
            remember(self._subjects, str(id), message.subject, 100)
        if message.tag:
            with suppress(OSError), message.tag.open("a", encoding="utf-8") as file:
                file.write(f"\n{self._server()}\n{id}")
        return None

    def _server(self) -> str | None:
        """Names this run of the server, if one runs. The next gives our ids to other programs' messages."""
        if not self._call("NameHasOwner", "s", (_SERVER,), to=_BUS)[0]:
            return None
        (bus,), (owner,) = self._call("GetId", to=_BUS), self._call("GetNameOwner", "s", (_SERVER,), to=_BUS)
        return f"{bus} {owner}"

    def _clicked(self, signal: Any) -> None:
        if subject := self._subjects.get(str(signal.body[0])):
            start_going(subject)

    def withdraw(self, tag: Path) -> None:
        """osascript cannot. A process that cannot reach the desktop leaves the tag to one that can."""
        with suppress(NoDesktop, OSError):
            _, *known = tag.read_text("utf-8", "replace").split("\n")
            is_ours = len(known) == 2 and known[0] == self._server()
            tag.unlink()  # If what follows fails, the user has dismissed it already.
            if sys.platform == "darwin":
                _run([_NOTIFIER, "-remove", f"debriefd-{tag.name}"])
            elif is_ours and known[1].isdecimal():
                self._call("CloseNotification", "u", (int(known[1]),))

    def close(self) -> None:
        if self._bus:
            self._bus.close()
            self._bus.conn.close()
        self._bus, self._subjects = None, {}

    def _call(self, method: str, *arguments: object, to: str = _SERVER) -> tuple[Any, ...]:
        address = _bus_address()

        from jeepney import DBusAddress, DBusErrorResponse, MatchRule, new_method_call
        from jeepney.io.common import RouterClosed
        from jeepney.io.threading import DBusRouter, open_dbus_connection
        from jeepney.wrappers import unwrap_msg

        try:
            if not self._bus:  # The router's thread sleeps until the bus has something for it.
                self._bus = DBusRouter(open_dbus_connection(address))
                clicks = MatchRule(type="signal", interface=_SERVER, member="ActionInvoked")
                self._bus.filter(clicks, queue=SimpleNamespace(put_nowait=self._clicked))
                self._call("AddMatch", "s", (clicks.serialise(),), to=_BUS)
            call = new_method_call(DBusAddress(f"/{to.replace('.', '/')}", to, to), method, *arguments)
            return tuple(unwrap_msg(self._bus.send_and_get_reply(call, timeout=_TIMEOUT)))
        except DBusErrorResponse as error:
            raise NoDesktop(f"no notification server answers ({error.name})") from None
        except (OSError, RouterClosed, RuntimeError, ValueError) as error:
            self.close()
            raise NoDesktop(f"the session bus cannot be reached ({type(error).__name__})") from None


def _bus_address() -> str:
    if address := os.environ.get("DBUS_SESSION_BUS_ADDRESS"):
        return address
    runtime = os.environ.get("XDG_RUNTIME_DIR")
    if runtime and os.path.exists(f"{runtime}/bus"):
        return f"unix:path={runtime}/bus"
    raise NoDesktop("there is no session bus")


def osascript_command(message: Message) -> list[str]:
    script = [word for line in _SCRIPT for word in ("-e", line)]
    return ["osascript", *script, "--", message.title, message.body]


def notifier_command(message: Message) -> list[str]:
    # It reads a value that begins with a bracket, a quote or a dash as something other than text.
    command = [_NOTIFIER, "-title", f"\u200b{message.title}", "-message", f"\u200b{message.body}"]
    command += ["-group", f"debriefd-{message.tag.name}"] if message.tag else []
    return command + (["-execute", shlex.join(go_command(message.subject))] if message.subject else [])


def _run(command: list[str]) -> None:
    try:
        subprocess.run(command, check=True, stdin=subprocess.DEVNULL, capture_output=True, timeout=_TIMEOUT)
    except (OSError, subprocess.SubprocessError) as error:
        raise NoDesktop(f"{command[0]} failed ({type(error).__name__})") from None
