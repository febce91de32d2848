"""Shows a desktop notification: over D-Bus on Linux, through osascript on macOS."""

import html
import os
import subprocess
import sys
from contextlib import suppress
from typing import Any

from debriefd.outputs.notifications.wording import Message

MAC_ADVICE = ' Run `display notification "x"` once in Script Editor, and allow it in System Settings.'
"""osascript never asks for permission, and until Script Editor has, macOS drops its notifications."""
_TIMEOUT = 3
# The text goes in as arguments, never as part of the script.
_SCRIPT = ("on run argv", "display notification (item 2 of argv) with title (item 1 of argv)", "end run")
_SERVER = "org.freedesktop.Notifications"
_USUAL_TIME, _UNTIL_CLOSED = -1, 0


class NoDesktop(Exception):
    """The message says why nothing could be shown."""


class Desktop:
    """It keeps its connection, since a server may let only a notification's sender close it."""

    def __init__(self) -> None:
        self._bus: Any = None
        self._ids: dict[int, int] = {}
        """The server's id of each message that can be withdrawn, by its tag."""

    def show(self, message: Message) -> None:
        if sys.platform == "darwin":
            return _osascript(message)
        try:
            (capabilities,) = self._call("GetCapabilities")
        except NoDesktop:  # The bus may have been started anew, as at a login.
            (capabilities,) = self._call("GetCapabilities")
        body = html.escape(message.body, quote=False) if "body-markup" in capabilities else message.body
        hints = {"urgency": ("y", 1 if message.urgent else 0)}
        # Someone who has walked away must find it on their return.
        lasts = _UNTIL_CLOSED if message.tag and message.urgent else _USUAL_TIME
        (id,) = self._call(
            "Notify", "susssasa{sv}i", ("debriefd", 0, "", message.title, body, [], hints, lasts)
        )
        if message.tag:
            self._ids[message.tag] = id
        return None

    def withdraw(self, tag: int) -> None:
        """osascript cannot, so on macOS this does nothing."""
        if id := self._ids.pop(tag, 0):
            with suppress(NoDesktop):  # The user has dismissed it already.
                self._call("CloseNotification", "u", (id,))

    def close(self) -> None:
        if self._bus:
            self._bus.close()
        self._bus, self._ids = None, {}

    def _call(self, method: str, *arguments: object) -> tuple[Any, ...]:
        address = _bus_address()

        from jeepney import DBusAddress, DBusErrorResponse, new_method_call
        from jeepney.io.blocking import open_dbus_connection
        from jeepney.wrappers import unwrap_msg

        server = DBusAddress("/org/freedesktop/Notifications", bus_name=_SERVER, interface=_SERVER)
        try:
            self._bus = self._bus or open_dbus_connection(address)
            call = new_method_call(server, method, *arguments)
            return tuple(unwrap_msg(self._bus.send_and_get_reply(call, timeout=_TIMEOUT)))
        except DBusErrorResponse as error:
            raise NoDesktop(f"no notification server answers ({error.name})") from None
        except (OSError, RuntimeError, ValueError) as error:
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


def _osascript(message: Message) -> None:
    try:
        subprocess.run(osascript_command(message), check=True, capture_output=True, timeout=_TIMEOUT)
    except (OSError, subprocess.SubprocessError) as error:
        raise NoDesktop(f"osascript failed ({type(error).__name__})") from None
