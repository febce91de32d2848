"""Shows a desktop notification: over D-Bus on Linux, through osascript on macOS."""

import html
import os
import subprocess
import sys

from debriefd.outputs.notifications.wording import Message

_TIMEOUT = 3
# The text goes in as arguments, never as part of the script.
_SCRIPT = ("on run argv", "display notification (item 2 of argv) with title (item 1 of argv)", "end run")


class NoDesktop(Exception):
    """The message says why nothing could be shown."""


def show(message: Message) -> None:
    (_osascript if sys.platform == "darwin" else _dbus)(message)


def osascript_command(message: Message) -> list[str]:
    script = [word for line in _SCRIPT for word in ("-e", line)]
    return ["osascript", *script, "--", message.title, message.body]


def _osascript(message: Message) -> None:
    try:
        subprocess.run(osascript_command(message), check=True, capture_output=True, timeout=_TIMEOUT)
    except (OSError, subprocess.SubprocessError) as error:
        raise NoDesktop(f"osascript failed ({type(error).__name__})") from None


def _dbus(message: Message) -> None:
    address = os.environ.get("DBUS_SESSION_BUS_ADDRESS")
    runtime = os.environ.get("XDG_RUNTIME_DIR")
    if not address and not (runtime and os.path.exists(f"{runtime}/bus")):
        raise NoDesktop("there is no session bus")

    from jeepney import DBusAddress, DBusErrorResponse, new_method_call
    from jeepney.io.blocking import open_dbus_connection
    from jeepney.wrappers import unwrap_msg

    name = "org.freedesktop.Notifications"
    server = DBusAddress("/org/freedesktop/Notifications", bus_name=name, interface=name)
    try:
        with open_dbus_connection(address or f"unix:path={runtime}/bus") as bus:

            def call(method: str, *arguments: object) -> list[list[str]]:
                reply = bus.send_and_get_reply(new_method_call(server, method, *arguments), timeout=_TIMEOUT)
                return list(unwrap_msg(reply))

            reads_markup = "body-markup" in call("GetCapabilities")[0]
            body = html.escape(message.body, quote=False) if reads_markup else message.body
            hints = {"urgency": ("y", 1 if message.urgent else 0)}
            call("Notify", "susssasa{sv}i", ("debriefd", 0, "", message.title, body, [], hints, -1))
    except DBusErrorResponse as error:
        raise NoDesktop(f"no notification server answers ({error.name})") from None
    except (OSError, RuntimeError, ValueError) as error:
        raise NoDesktop(f"the session bus cannot be reached ({type(error).__name__})") from None
