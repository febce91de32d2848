"""The configured model, with what holds for every back end: masking, the cap and the answer's check."""

import os
import sqlite3
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import timedelta

import msgspec

from debriefd.config import Config
from debriefd.config.sections import ModelSettings
from debriefd.core.errors import reason
from debriefd.core.options import show_duration
from debriefd.core.secrets import mask
from debriefd.core.text import one_line
from debriefd.llm import claude, codex, url
from debriefd.llm.base import Model, ModelError, ModelUnavailable, RateLimited, ServerFault, T
from debriefd.llm.prompt import data_text, schema_of, system_text
from debriefd.store.ledger import Ledger

_BACKENDS = {"claude": claude.ask, "codex": codex.ask, "url": url.ask}
"""Each gives the answer, unchecked. Raises `ModelError` or `OSError`; `TimeoutError` at the limit."""
_PATIENCE = 3
"""Failures in a row after which a run stops asking, so that a dead model costs neither hours nor the cap."""
_WAITS = (2, 10)
"""Seconds before each new try of a request that was rate-limited, unless the server names a time."""
_LONGEST_WAIT = 60
_DAY = 86400
Clock = Callable[[], float]
Sleep = Callable[[float], None]


def context_chars(settings: ModelSettings) -> int:
    return settings.context_chars or (24_000 if settings.backend == "url" else 200_000)


def open_model(
    config: Config, ledger: Ledger, clock: Clock = time.time, sleep: Sleep = time.sleep
) -> Model | None:
    """The model for one run of `analyze` or `reflect`; None unless the user has set one. Never fails."""
    return None if config.model.backend == "none" else _Configured(config.model, ledger, clock, sleep)


class _Ready(msgspec.Struct):
    ready: bool


def try_model(config: Config, environment: Mapping[str, str]) -> str:
    """Why the model does not answer, if it does not. The process has `environment` meanwhile."""
    settings = replace(config.model, timeout=min(config.model.timeout, timedelta(minutes=1)))
    own = dict(os.environ)
    with Ledger(config.data_dir) as ledger:
        try:
            os.environ.clear()
            os.environ.update(environment)
            _Configured(settings, ledger, time.time, time.sleep).ask("Say that you are ready.", [], _Ready)
        except ModelError as error:
            return str(error)
        finally:
            os.environ.clear()
            os.environ.update(own)
    return ""


class _Configured:
    def __init__(self, settings: ModelSettings, ledger: Ledger, clock: Clock, sleep: Sleep) -> None:
        if settings.backend == "url":
            self.name = f"{settings.name} at {settings.url.split('/')[2]}"
        else:
            self.name = f"{settings.backend} CLI" + (f" ({settings.name})" if settings.name else "")
        self.context_chars = context_chars(settings)
        self._settings, self._ledger, self._clock, self._sleep = settings, ledger, clock, sleep
        self._failures = 0
        self._given_up = ""

    def ask(self, instructions: str, data: object, form: type[T]) -> T:
        if self._given_up:
            raise ModelUnavailable(self._given_up)
        try:
            answer = self._patient_answer(instructions, data, form)
        except (ModelError, OSError) as error:
            why = reason(error)
            if isinstance(error, TimeoutError):
                why = f"no answer within {show_duration(self._settings.timeout)} (model.timeout)"
            why = one_line(mask(why), 300)
            self._failures += 1
            if isinstance(error, ModelUnavailable) or self._failures >= _PATIENCE:
                self._given_up = why
                raise ModelUnavailable(why) from None
            raise (ServerFault if isinstance(error, ServerFault) else ModelError)(why) from None
        self._failures = 0
        return answer

    def _patient_answer(self, instructions: str, data: object, form: type[T]) -> T:
        """Sits out a short rate limit. A long one ends the run, and later runs respect it too."""
        waits = list(_WAITS)
        while True:
            try:
                return self._answer(instructions, data, form)
            except RateLimited as limit:
                if not waits or (limit.seconds or 0) > _LONGEST_WAIT:
                    until = self._clock() + min(limit.seconds or 0, _DAY)
                    with self._ledger.writing():
                        self._ledger.put("model", "pause", {"name": self.name, "until": until})
                    raise ModelUnavailable(str(limit)) from None
                usual = waits.pop(0)
                self._sleep(usual if limit.seconds is None else limit.seconds)

    def _answer(self, instructions: str, data: object, form: type[T]) -> T:
        asked = schema_of(form)
        try:
            self._count_request()
        except (OSError, sqlite3.Error) as error:
            raise ModelUnavailable(f"the request cannot be counted in the ledger: {reason(error)}") from None
        ask = _BACKENDS[self._settings.backend]
        answer = ask(self._settings, system_text(instructions, asked), data_text(data), asked)
        try:
            return msgspec.convert(answer, form)
        except msgspec.ValidationError as fault:
            raise ModelError(f"invalid answer: {fault}") from None

    def _count_request(self) -> None:
        """Before the request is made, so that no crash gives one for free."""
        with self._ledger.writing():
            pause = self._ledger.get("model", "pause")
            if pause and pause["name"] == self.name and 0 < pause["until"] - self._clock() <= _DAY:
                until = time.strftime("%H:%M", time.localtime(pause["until"]))
                raise ModelUnavailable(f"a limit was reached, so nothing is sent before {until}")
            if self._used() >= self._settings.daily_cap:
                cap = self._settings.daily_cap
                raise ModelUnavailable(f"today's cap of {cap} requests is spent (model.daily_cap)")
            self._ledger.put("model", "requests", {"day": self._today(), "count": self._used() + 1})

    def _used(self) -> int:
        usage = self._ledger.get("model", "requests") or {}
        return int(usage["count"]) if usage.get("day") == self._today() else 0

    def _today(self) -> str:
        return time.strftime("%Y-%m-%d", time.localtime(self._clock()))
