"""Decides what notifies, whom, and when. Nothing else does."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from debriefd.daemon.config import Config
from debriefd.daemon.deadlines import NEVER
from debriefd.daemon.storage.ledger import Ledger
from debriefd.outputs.files import write_whole
from debriefd.outputs.notifications.alerts import SessionAlert
from debriefd.outputs.notifications.wording import Message, compose, reflection_message
from debriefd.sources.text import epoch

FRESH = 120
"""Seconds after which an event is history, and never notifies."""
FOLD = 5
NOTIFIED = "notified"
NIGHTLY = "nightly"


@dataclass(frozen=True, slots=True)
class Notification:
    alert: SessionAlert
    due: float
    expires: float
    """If it has not been shown by then, it never is."""

    @property
    def keys(self) -> tuple[str, str]:
        """It is shown only if neither has been: the first stops a fork's copy, the second a repeat."""
        alert = self.alert
        return f"{alert.rule.id} {alert.moment}", f"{alert.key} {alert.agent}:{alert.session}"


def muted_until(data_dir: Path) -> float:
    with suppress(OSError, ValueError):
        return float((data_dir / "mute").read_bytes())
    return 0


def mute(data_dir: Path, until: float) -> None:
    write_whole(data_dir / "mute", f"{until}\n".encode())


class Notifier:
    def __init__(
        self,
        config: Config,
        ledger: Ledger,
        clock: Callable[[], float],
        show: Callable[[Message], None],
        echo: Callable[[dict[str, Any]], None] | None = None,
    ) -> None:
        """`echo` gets every notification at once, also those that are folded or muted."""
        self.config, self.ledger, self.clock = config, ledger, clock
        self._show, self._echo = show, echo
        self._folded: list[SessionAlert] = []
        self._fold_ends = 0.0
        self._user_is_back = False

    @property
    def next_due(self) -> float:
        return self._fold_ends if self._folded else NEVER

    def take(self, alert: SessionAlert) -> None:
        now, time = self.clock(), epoch(alert.time)
        notification = Notification(alert, now, time + FRESH)
        if alert.rule.id not in self.config.notify.rules or not time - FRESH <= now <= notification.expires:
            return
        if any(self.ledger.get(NOTIFIED, key) for key in notification.keys):
            return
        # Noted first: a crash here loses a notification, and never repeats one.
        self.ledger.update({(NOTIFIED, key): int(now) for key in notification.keys})
        if self._echo:
            self._echo(alert.as_json())
        if self._is_silenced():
            return
        if now < self._fold_ends <= now + FOLD or self._folded:
            self._folded.append(alert)
        else:
            self._fold_ends = now + FOLD
            self._show(compose([alert]))

    def user_is_back(self) -> None:
        self._user_is_back = True

    def step(self) -> None:
        now = self.clock()
        if self._folded and not now < self._fold_ends <= now + FOLD:
            self.flush()
        if self._user_is_back:
            self._user_is_back = False
            news = self.ledger.get(NIGHTLY, "news")
            if news and not self._is_silenced():
                self.ledger.put(NIGHTLY, "news", None)
                self._show(reflection_message(**news))

    def flush(self) -> None:
        folded, self._folded = self._folded, []
        if folded and not self._is_silenced():
            self._fold_ends = self.clock() + FOLD
            self._show(compose(folded))

    def _is_silenced(self) -> bool:
        now = self.clock()
        start, _, end = self.config.notify.quiet_hours.partition("-")
        time = f"{datetime.fromtimestamp(now).astimezone():%H:%M}"
        quiet = start <= time < end if start <= end else time >= start or time < end
        return quiet or now < muted_until(self.config.data_dir)
