"""Decides what notifies, whom, and when. Nothing else does."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any, Protocol

from debriefd.config import Config
from debriefd.core.deadlines import NEVER, Deadlines
from debriefd.core.files import write_whole
from debriefd.core.text import epoch, iso_time
from debriefd.hooks.signals import terminal_of
from debriefd.outputs.notifications import wording
from debriefd.outputs.notifications.alerts import SessionAlert
from debriefd.outputs.notifications.terminal import is_attended
from debriefd.outputs.notifications.wording import Destination, Message
from debriefd.processors.base import Facts
from debriefd.sources.base import Identity
from debriefd.sources.hooks import Allowance
from debriefd.store.ledger import Ledger

# A notification, and those that the desktop still shows.

_MOST_SHOWN = 20
"""Sessions that were abandoned never move on, so the oldest message makes room."""


class Carrier(Protocol):
    def show(self, message: Message, to: Destination) -> None: ...

    def withdraw(self, tag: int) -> None:
        """Take the message with this tag off the desktop."""


@dataclass(frozen=True, slots=True)
class Notification:
    alert: SessionAlert
    to: tuple[Destination, ...]
    echoed: bool
    """`run --json` prints it."""
    keys: tuple[str, ...]
    """It is told only if none of these has been."""
    due: float
    expires: float

    @property
    def kind(self) -> str:
        """Of its keys in the ledger."""
        return WAITS if self.alert.wait else NOTIFIED

    def is_cancelled_by(self, session: str, wait: str) -> bool:
        """Whether it tells of a wait that is over, now that the session is in the given one, or in none."""
        return bool(self.alert.wait) and self.alert.subject == session and self.alert.moment != wait


class Shown:
    """Shows messages, and withdraws those whose waits are over. It outlasts a fault of the store."""

    def __init__(self, carrier: Carrier) -> None:
        self._carrier = carrier
        self._waits: dict[int, list[Notification]] = {}
        """By tag: the waits that a message on the desktop tells of, and that are not over."""
        self._tags = count(1)

    def show(self, message: Message, to: Destination, told: list[Notification]) -> None:
        if to == "desktop" and told and all(each.alert.wait for each in told):
            message = replace(message, tag=next(self._tags))
            self._waits[message.tag] = told
            if len(self._waits) > _MOST_SHOWN:
                self._withdraw(next(iter(self._waits)))
        self._carrier.show(message, to)

    def moved(self, session: str, wait: str) -> None:
        for tag, told in list(self._waits.items()):
            self._waits[tag] = [each for each in told if not each.is_cancelled_by(session, wait)]
            if not self._waits[tag]:
                self._withdraw(tag)

    def _withdraw(self, tag: int) -> None:
        del self._waits[tag]
        self._carrier.withdraw(tag)


FRESH = 120
"""Seconds after which an event is history, and never notifies."""
FOLD = 5
NOTIFIED = "notified"
WAITS = "notified-waits"
"""Unlike findings, waits are many and soon history, so the ledger keeps them only for a while."""
NIGHTLY = "nightly"
_WAITS_KEPT = 3 * 86400
_HELD = 5
"""Seconds between looks at whether the user is still at the session's pane."""
_SAME_WINDOW = 600
"""Seconds by which a client's figures for one window's end can differ."""


@dataclass(slots=True)
class _Fold:
    """After a message, what follows within a few seconds is gathered into one."""

    ends: float = 0
    held: list[Notification] = field(default_factory=list)

    def is_open(self, now: float) -> bool:
        return now < self.ends <= now + FOLD


def muted_until(data_dir: Path) -> float:
    with suppress(OSError, ValueError):
        return float((data_dir / "mute").read_bytes())
    return 0


def day_start(now: float) -> int:
    return int(datetime.combine(datetime.fromtimestamp(now).astimezone(), datetime.min.time()).timestamp())


def mute(data_dir: Path, until: float) -> None:
    write_whole(data_dir / "mute", f"{until}\n".encode())


class Notifier:
    def __init__(
        self,
        config: Config,
        ledger: Ledger,
        clock: Callable[[], float],
        shown: Shown,
        echo: Callable[[dict[str, Any]], None] | None = None,
    ) -> None:
        """`echo` gets every notification at once, also those that are folded or muted."""
        self.config, self.ledger, self.clock = config, ledger, clock
        self.woke = 0.0
        """When the machine last woke from sleep."""
        self._shown, self._echo = shown, echo
        self._started = iso_time(clock())
        self._later: dict[tuple[str, ...], Notification] = {}
        self._deadlines = Deadlines[tuple[str, ...]]()
        self._folds: dict[Destination, _Fold] = {"desktop": _Fold(), "urls": _Fold()}
        self._user_is_back = False

    @property
    def next_due(self) -> float:
        return min(
            self._deadlines.next, *(fold.ends if fold.held else NEVER for fold in self._folds.values())
        )

    def take(self, alert: SessionAlert) -> None:
        if alert.wait and alert.time < self._started:
            return  # It may be over by now. If not, the look that follows a start alerts again.
        if abs(self.clock() - epoch(alert.time)) <= FRESH:
            for notification in self._plan(alert):
                self._later[notification.keys] = notification
                self._deadlines.set(notification.keys, notification.due)
            self._release()

    def _plan(self, alert: SessionAlert) -> list[Notification]:
        settings, rule, now = self.config.notify, alert.rule, self.clock()
        interrupts = rule.interrupts if settings.rules is None else rule.id in settings.rules
        if not (interrupts or (settings.rules is None and rule.severity == "WARN")):
            return []
        # A moment is the same in a fork, which therefore repeats nothing.
        key = f"{rule.id} {alert.moment}"
        if not alert.wait:
            keys: tuple[str, ...] = (key, f"{alert.key} {alert.subject}")
            return [
                Notification(alert, ("desktop", "urls") if interrupts else (), True, keys, now, now + FRESH)
            ]
        # A hook can be ahead of the transcript, so a replay may give its request another moment.
        keys = (key, f"{rule.id} {alert.subject} {alert.wait.since}") if alert.wait.announced else (key,)
        first = Notification(alert, ("desktop",), True, keys, now, now + FRESH)
        due = max(now, max(epoch(alert.wait.since), self.woke) + settings.urls_after.total_seconds())
        later = Notification(
            alert, ("urls",), False, tuple(f"{each} urls" for each in keys), due, due + FRESH
        )
        return [first, later] if settings.urls else [first]

    def allowed(self, agent: str, allowance: Allowance) -> None:
        now = self.clock()
        if 0 < self.config.notify.allowance <= allowance.used and now - allowance.time <= FRESH:
            message = wording.allowance_message(agent, allowance, now)
            self._tell_once(f"allowance {agent} {allowance.window}", allowance.resets, message, _SAME_WINDOW)

    def spent(self, who: Identity, facts: Facts, by_session: float, today: float) -> None:
        settings = self.config.notify
        if 0 < settings.session_budget < by_session:
            message = wording.budget_message(by_session, settings.session_budget, (who, facts))
            self._tell_once(f"budget {who.agent}:{who.id}", settings.session_budget, message)
        if 0 < settings.day_budget < today:
            message = wording.budget_message(today, settings.day_budget)
            self._tell_once(f"budget {settings.day_budget}", day_start(self.clock()), message)

    def _tell_once(self, key: str, mark: float, message: Message, margin: float = 0) -> None:
        """It is told again only with a higher mark. While notifications are silenced, it is not used up."""
        if mark > (self.ledger.get(NOTIFIED, key) or 0) + margin and not self._is_silenced():
            self.ledger.put(NOTIFIED, key, mark)
            for to in self._folds:
                self._shown.show(message, to, [])

    def moved(self, session: str, wait: str) -> None:
        """Cancel what tells of the session's earlier waits. `wait` is the moment of its present one."""
        for keys in [keys for keys, each in self._later.items() if each.is_cancelled_by(session, wait)]:
            del self._later[keys]
            self._deadlines.cancel(keys)
        for fold in self._folds.values():
            fold.held = [each for each in fold.held if not each.is_cancelled_by(session, wait)]
        self._shown.moved(session, wait)

    def wake(self) -> None:
        """The machine has slept. The waits that still stand will alert again, and be planned from now."""
        self.woke = self.clock()
        self._later, self._deadlines = {}, Deadlines()

    def user_is_back(self) -> None:
        self._user_is_back = True

    def step(self) -> None:
        self._release()
        for to, fold in self._folds.items():
            if fold.held and not fold.is_open(self.clock()):
                self._send(to)
        if self._user_is_back:
            self._user_is_back = False
            news = self.ledger.get(NIGHTLY, "news")
            if news and not self._is_silenced():
                self.ledger.put(NIGHTLY, "news", None)
                for to in self._folds:
                    self._shown.show(wording.reflection_message(**news), to, [])

    def flush(self) -> None:
        for to in self._folds:
            self._send(to)

    def _release(self) -> None:
        now = self.clock()
        while keys := self._deadlines.pop(now):
            notification = self._later.pop(keys)
            if now > notification.expires or self._was_told(notification):
                continue
            alert = notification.alert
            if alert.wait and is_attended(terminal_of(self.config.data_dir, alert.agent, alert.session), now):
                self._later[keys] = replace(notification, expires=now + FRESH)
                self._deadlines.set(keys, now + _HELD)
                continue
            self._claim(notification)
            if self._echo and notification.echoed:
                self._echo(notification.alert.as_json())
            for to in notification.to if not self._is_silenced() else ():
                fold = self._folds[to]
                fold.held.append(notification)
                if len(fold.held) == 1 and not fold.is_open(now):
                    self._send(to)

    def _was_told(self, notification: Notification) -> bool:
        return any(self.ledger.get(notification.kind, key) for key in notification.keys)

    def _claim(self, notification: Notification) -> None:
        """Noted before it is told: a crash can lose a notification, and never repeats one."""
        kind, now = notification.kind, int(self.clock())
        old = [key for key, told in self.ledger.all(WAITS).items() if now - told > _WAITS_KEPT]
        self.ledger.update(
            {(WAITS, key): None for key in old} | {(kind, key): now for key in notification.keys}
        )

    def _send(self, to: Destination) -> None:
        fold, now = self._folds[to], self.clock()
        told, fold.held = [each for each in fold.held if now <= each.expires], []
        if not told or self._is_silenced():
            return
        fold.ends = now + FOLD
        self._shown.show(wording.compose([each.alert for each in told], now), to, told)

    def _is_silenced(self) -> bool:
        now = self.clock()
        start, _, end = self.config.notify.quiet_hours.partition("-")
        time = f"{datetime.fromtimestamp(now).astimezone():%H:%M}"
        quiet = start <= time < end if start <= end else time >= start or time < end
        return quiet or now < muted_until(self.config.data_dir)
