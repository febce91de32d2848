"""Carries notifications to the desktop and to URLs, on threads, so that tailing never waits for them."""

import queue
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from debriefd.config.sections import NotifySettings
from debriefd.core.logs import Health, logger
from debriefd.outputs.notifications import desktop, urls
from debriefd.outputs.notifications.wording import Destination, Message

_PAUSES = (2.0, 10.0, 60.0)
_QUEUED = 20


class _Route:
    """One destination. Its thread starts with its first message."""

    def __init__(self) -> None:
        self._queue: queue.Queue[tuple[Callable[[], None], str] | None] = queue.Queue(_QUEUED)
        self._thread = threading.Thread(target=self._run, daemon=True)

    def put(self, task: Callable[[], None], summary: str) -> None:
        if self._thread.ident is None:
            self._thread.start()
        try:
            self._queue.put_nowait((task, summary))
        except queue.Full:
            logger().warning(f"notification dropped, too many are waiting: {summary}")

    def _run(self) -> None:
        while queued := self._queue.get():
            task, summary = queued
            try:
                task()
            except Exception as error:  # The next message may fare better.
                logger().error(f"notification not sent ({type(error).__name__}): {summary}")

    def close(self, seconds: float) -> None:
        if self._thread.is_alive():
            with suppress(queue.Full):
                self._queue.put_nowait(None)
            self._thread.join(max(0.0, seconds))


class NotificationSender:
    def __init__(self, settings: NotifySettings, health: Health, pauses: Sequence[float] = _PAUSES) -> None:
        self._settings, self._health, self._pauses = settings, health, pauses
        if settings.urls and not urls.installed():
            health.warn("notify.urls", urls.MISSING)
        self._desktop, self._desktop_route = desktop.Desktop(), _Route()
        self._url_routes = {url: _Route() for url in settings.urls}

    def show(self, message: Message, to: Destination) -> None:
        if to == "desktop":
            self._desktop_route.put(partial(self._to_desktop, message), message.summary)
        else:
            for url, route in self._url_routes.items():
                route.put(partial(self._to_url, url, message), message.summary)

    def withdraw(self, tag: Path) -> None:
        self._desktop_route.put(partial(self._desktop.withdraw, tag), "a withdrawal")

    def close(self, seconds: float = 3) -> None:
        """Give what is on its way this long to arrive."""
        deadline = time.monotonic() + seconds
        for route in (self._desktop_route, *self._url_routes.values()):
            route.close(deadline - time.monotonic())

    def _to_desktop(self, message: Message) -> None:
        try:
            if not self._settings.desktop:
                raise desktop.NoDesktop("desktop notifications are off")
            self._desktop.show(message)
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
