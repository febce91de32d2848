"""Tells systemd that we are ready and alive. Under anything else it does nothing."""

import os
import socket
from contextlib import suppress


class SdNotify:
    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = f"\0{address[1:]}" if address.startswith("@") else address
        microseconds = os.environ.get("WATCHDOG_USEC", "")
        ours = os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
        self.interval = int(microseconds) / 3e6 if ours and microseconds.isdecimal() else 0.0
        """Seconds between pings; 0 if none are wanted."""
        self._pinged = float("-inf")

    def tell(self, state: str) -> None:
        if self._address:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
                channel.setblocking(False)
                channel.sendto(state.encode(), self._address)

    def ping(self, now: float) -> None:
        if self.interval and now - self._pinged >= self.interval:
            self._pinged = now
            self.tell("WATCHDOG=1")
