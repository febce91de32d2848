"""Decides what notifies, whom, and when. Nothing else does."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from time import time_ns
from typing import Any, Protocol

import orjson

from debriefd.config import Config
from debriefd.core.deadlines import NEVER
from debriefd.core.files import write_whole
from debriefd.core.text import epoch, iso_time
from debriefd.outputs.notifications.terminal import is_attended
from debriefd.outputs.notifications.wording import Destination, Message, SessionAlert, compose, session_name
from debriefd.outputs.phrasing import allowance_in_words, plural
from debriefd.processors.base import Facts
from debriefd.sources.base import Identity
from debriefd.sources.hooks import Allowance
from debriefd.store.ledger import Ledger

FRESH = 120
"""Seconds after which an event is history, and never notifies."""
FOLD = 5
NOTIFIED = "notified"
WAITS = "notified-waits"
"""Unlike findings, waits are many and soon history, so the ledger keeps them only for a while."""
NIGHTLY = "nightly"
_KEPT = 3 * 86400
_HELD = 5
"""Seconds between looks at whether the user is still at the session's terminal."""
_SAME_WINDOW = 600
"""Seconds by which a client's figures for one window's end can differ."""
_OVER = "${:,.2f} so far at API prices, which is over your budget of ${:,.2f}".format
_MOST_SHOWN = 20
"""Sessions that were abandoned never move on, so the oldest message makes room."""


Echo = Callable[[dict[str, Any]], None]


class Carrier(Protocol):
    def show(self, message: Message, to: Destination) -> None: ...

    def withdraw(self, tag: Path) -> None:
        """Take the message with this tag off the desktop, and delete the tag."""


@dataclass(frozen=True, slots=True)
class Notification:
    alert: SessionAlert
    to: tuple[Destination, ...]
    keys: tuple[str, ...]
    """It is told only if none of these has been."""
    due: float

    def is_cancelled_by(self, session: str, wait: str) -> bool:
        """Whether it tells of a wait that is over, now that the session is in the given one, or in none."""
        return bool(self.alert.wait) and self.alert.subject == session and self.alert.moment != wait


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
        self, config: Config, ledger: Ledger, clock: Callable[[], float], carrier: Carrier, echo: Echo | None
    ) -> None:
        """`echo` gets every notification at once, also those that are folded or muted."""
        self.config, self.ledger, self.clock = config, ledger, clock
        self.woke = 0.0
        """When the machine last woke from sleep."""
        self.shown: dict[Path, dict[str, str]] = {}
        """By tag: the sessions that a message on the desktop tells of, each with the moment of its wait."""
        self._carrier, self._echo, self._tags = carrier, echo, config.data_dir / "shown"
        self._started = iso_time(clock())
        self._later: dict[tuple[str, ...], Notification] = {}
        self._folds: dict[Destination, _Fold] = {"desktop": _Fold(), "urls": _Fold()}
        self._user_is_back = False
        for tag in sorted(self._tags.glob("[0-9]*")):
            try:
                self.shown[tag] = dict(orjson.loads(tag.read_bytes().partition(b"\n")[0]))
            except (OSError, ValueError, TypeError):  # A tag is not synced, so a power cut can empty it.
                carrier.withdraw(tag)

    @property
    def next_due(self) -> float:
        folds = (fold.ends for fold in self._folds.values() if fold.held)
        return min([NEVER, *folds, *(each.due for each in self._later.values())])

    def take(self, alerts: Iterable[SessionAlert]) -> None:
        planned: dict[tuple[str, ...], Notification] = {}
        for alert in alerts:
            # A wait from before the start may be over. If not, the look that follows a start alerts again.
            is_stale = alert.wait and alert.time < self._started
            if not is_stale and abs(self.clock() - epoch(alert.time)) <= FRESH:
                for notification in self._plan(alert):
                    planned.setdefault(notification.keys, notification)
        self._later |= planned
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
            return [Notification(alert, ("desktop", "urls") if interrupts else (), keys, now)]
        # A hook can be ahead of the transcript, so a replay may give its request another moment.
        keys = (key, f"{rule.id} {alert.subject} {alert.wait.since}") if alert.wait.announced else (key,)
        first = Notification(alert, ("desktop",), keys, now)
        due = max(now, max(epoch(alert.wait.since), self.woke) + settings.urls_after.total_seconds())
        later = Notification(alert, ("urls",), tuple(f"{each} urls" for each in keys), due)
        return [first, later] if settings.urls else [first]

    def allowed(self, agent: str, allowance: Allowance) -> None:
        now = self.clock()
        if 0 < self.config.notify.allowance <= allowance.used and now - allowance.time <= FRESH:
            title = "A limit is near" if allowance.used < 100 else "A limit is used up"
            message = Message(title, allowance_in_words(agent, allowance, now), summary=f"{title} ({agent})")
            self._tell_once(f"allowance {agent} {allowance.window}", allowance.resets, message, _SAME_WINDOW)

    def spent(self, who: Identity, facts: Facts, by_session: float, today: float) -> None:
        settings, subject = self.config.notify, f"{who.agent}:{who.id}"
        if 0 < (budget := settings.session_budget) < by_session:
            body, summary = _OVER(by_session, budget), f"the budget of session {who.id} is passed"
            message = Message(session_name(facts, who.id), body, summary=summary, subject=subject)
            self._tell_once(f"budget {subject}", budget, message)
        if 0 < (budget := settings.day_budget) < today:
            message = Message("Today's sessions", _OVER(today, budget), summary="the day's budget is passed")
            self._tell_once(f"budget {budget}", day_start(self.clock()), message)

    def _tell_once(self, key: str, mark: float, message: Message, margin: float = 0) -> None:
        """It is told again only with a higher mark. While notifications are silenced, it is not used up."""
        if mark > (self.ledger.get(NOTIFIED, key) or 0) + margin and not self._is_silenced():
            self.ledger.put(NOTIFIED, key, mark)
            self._tell(message)

    def _tell(self, message: Message) -> None:
        for to in self._folds:
            self._carrier.show(message, to)

    def moved(self, session: str, wait: str) -> None:
        """Cancel what tells of the session's earlier waits. `wait` is the moment of its present one."""
        self._later = {keys: n for keys, n in self._later.items() if not n.is_cancelled_by(session, wait)}
        for fold in self._folds.values():
            fold.held = [each for each in fold.held if not each.is_cancelled_by(session, wait)]
        for tag, waits in list(self.shown.items()):
            if waits.get(session, wait) != wait:
                del waits[session]
            if not waits:
                self._withdraw(tag)

    def _withdraw(self, tag: Path) -> None:
        del self.shown[tag]
        self._carrier.withdraw(tag)

    def wake(self) -> None:
        """The machine has slept. The waits that still stand will alert again, and be planned from now."""
        self.woke, self._later = self.clock(), {}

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
                title, report = f"{plural(news['causes'], 'new lesson')} from your sessions", news["report"]
                self._tell(Message(title, f"{news['subjects']}\n{report}", False, f"{title}: {report}"))

    def flush(self) -> None:
        for to in self._folds:
            self._send(to)

    def _release(self) -> None:
        now = self.clock()
        for notification in self._claim([each for each in self._later.values() if each.due <= now], now):
            if self._echo and notification.to != ("urls",):  # That one follows the desktop's.
                self._echo(notification.alert.as_json())
            for to in notification.to if not self._is_silenced() else ():
                fold = self._folds[to]
                fold.held.append(notification)
                if len(fold.held) == 1 and not fold.is_open(now):
                    self._send(to)

    def _claim(self, due: list[Notification], now: float) -> list[Notification]:
        """Those to tell now. They are noted first, so a crash can lose one and never repeats it.

        The ledger waits for the disk, which is most of an alert's delay, so one write notes them all.
        """
        claimed, noted = [], dict[tuple[str, str], int | None]()
        for each in due:
            del self._later[each.keys]
            alert, entries = each.alert, [(WAITS if each.alert.wait else NOTIFIED, key) for key in each.keys]
            if now > each.due + FRESH or any(entry in noted or self.ledger.get(*entry) for entry in entries):
                continue
            if alert.wait and is_attended(self.config.data_dir, alert.subject, epoch(alert.wait.since), now):
                self._later[each.keys] = replace(each, due=now + _HELD)
                continue
            claimed.append(each)
            noted |= dict.fromkeys(entries, int(now))
        if any(each.alert.wait for each in claimed):
            noted |= {(WAITS, key): None for key, at in self.ledger.all(WAITS).items() if at < now - _KEPT}
        if noted:
            self.ledger.update(noted)
        return claimed

    def _send(self, to: Destination) -> None:
        fold, now = self._folds[to], self.clock()
        told, fold.held = [each.alert for each in fold.held if now <= each.due + FRESH], []
        if not told or self._is_silenced():
            return
        fold.ends, message = now + FOLD, compose(told, now)
        if to == "desktop" and all(alert.wait for alert in told):
            tag = self._tags / str(time_ns())
            message, self.shown[tag] = replace(message, tag=tag), {each.subject: each.moment for each in told}
            with suppress(OSError):
                write_whole(tag, orjson.dumps(self.shown[tag]), sync=False)
            if len(self.shown) > _MOST_SHOWN:
                self._withdraw(next(iter(self.shown)))
        self._carrier.show(message, to)

    def _is_silenced(self) -> bool:
        now = self.clock()
        start, _, end = self.config.notify.quiet_hours.partition("-")
        time = f"{datetime.fromtimestamp(now).astimezone():%H:%M}"
        quiet = start <= time < end if start <= end else time >= start or time < end
        return quiet or now < muted_until(self.config.data_dir)
