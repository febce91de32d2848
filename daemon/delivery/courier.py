"""Carries notifications to the desktop and to URLs, on threads, so that tailing never waits for them."""

import queue
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from debriefd.daemon.config.notify import NotifySettings
from debriefd.daemon.health import Health
from debriefd.daemon.logs import logger
from debriefd.outputs.notifications import desktop, urls
from debriefd.outputs.notifications.wording import Message

_PAUSES = (2.0, 10.0, 60.0)
_QUEUED = 20


class _Route:
    """One destination. Its thread starts with its first message."""

    def __init__(self, send: Callable[[Message], None]) -> None:
        self._send = send
        self._queue: queue.Queue[Message | None] = queue.Queue(_QUEUED)
        self._thread = threading.Thread(target=self._run, daemon=True)

    def put(self, message: Message) -> None:
        if self._thread.ident is None:
            self._thread.start()
        try:
            self._queue.put_nowait(message)
        except queue.Full:
            logger().warning(f"notification dropped, too many are waiting: {message.summary}")

    def _run(self) -> None:
        while message := self._queue.get():
            try:
                self._send(message)
            except Exception as error:  # The next message may fare better.
                logger().error(f"notification not sent ({type(error).__name__}): {message.summary}")

    def close(self, seconds: float) -> None:
        if self._thread.is_alive():
            with suppress(queue.Full):
                self._queue.put_nowait(None)
            self._thread.join(max(0.0, seconds))


class Courier:
    def __init__(self, settings: NotifySettings, health: Health, pauses: Sequence[float] = _PAUSES) -> None:
        self._settings, self._health, self._pauses = settings, health, pauses
        if settings.urls and not urls.installed():
            health.warn("notify.urls", urls.MISSING)
        self._routes = [
            _Route(self._to_desktop),
            *(_Route(partial(self._to_url, url)) for url in settings.urls),
        ]

    def show(self, message: Message) -> None:
        for route in self._routes:
            route.put(message)

    def close(self, seconds: float = 3) -> None:
        """Give what is on its way this long to arrive."""
        deadline = time.monotonic() + seconds
        for route in self._routes:
            route.close(deadline - time.monotonic())

    def _to_desktop(self, message: Message) -> None:
        try:
            if not self._settings.desktop:
                raise desktop.NoDesktop("desktop notifications are off")
            desktop.show(message)
        except desktop.NoDesktop as why:
            logger().warning(f"notification: {message.summary}", not_shown=why)
        else:
            logger().info(f"notification: {message.summary}")

    def _to_url(self, url: str, message: Message) -> None:
        subject = f"notify.urls, number {self._settings.urls.index(url) + 1}"
        for pause in (*self._pauses, None):
            try:
                urls.send(url, message)
                return self._health.clear(subject)
            except urls.Undelivered as why:
                if why.lasting or pause is None:
                    logger().warning(f"notification to {urls.name_of(url)} not sent: {why}")
                    return self._health.warn(subject, f"the last notification was not sent: {why}")
                time.sleep(pause)
        return None
