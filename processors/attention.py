"""Follows whose move it is in a session: the agent's or its user's."""

import math
import re
from dataclasses import replace
from typing import NamedTuple

from debriefd.core import events as e
from debriefd.core.rows import remember
from debriefd.core.text import count, epoch, iso_time
from debriefd.processors.base import Processor
from debriefd.processors.standing import Need, Standing, State, Tick, Wait
from debriefd.processors.wording import (
    closing_question,
    command_line,
    limit_in_brief,
    opening_words,
    subject_of,
)

_LIMITS = ("usage-limit", "rate-limit")
_AT_THE_DESK = 60
"""Seconds after a prompt in which its author sees an error anyway."""
_ANSWERED = 30
"""A file tool that took this many seconds was waiting for a person."""
_USUAL_LIMIT, _LONGEST_LIMIT = 120, 3600
"""Seconds for which the clients let a command run, unless the agent gives it longer."""
_SERVER = re.compile(
    r"\b(?:(?:npm|pnpm|yarn|bun|make|just|task)\b[^;&|\n]{0,60}\s(?:dev|start|serve|preview|storybook)"
    r"|(?:next|nuxt|astro|wrangler|fastapi) dev|(?:flask|streamlit) run|(?:ng|mkdocs|jekyll|artisan) serve"
    r"|runserver|http\.server|uvicorn|gunicorn|nodemon|rails s(?:erver)?|compose up"
    r"|vite(?! build|\.)|tail -f)\b"
)
"""A command that does not end by itself."""
_SKEW = 5
"""Seconds by which a hook and the record of the same thing can differ."""
_SET_BACK = 600
"""A record that is this many seconds out of order shows that the clock was set back."""
_STATES: dict[Need, State] = {
    **dict.fromkeys(("question", "plan", "permission"), "waiting"),
    **dict.fromkeys(("file", "shell", "agent", "job"), "working"),
    **dict.fromkeys(("limit", "error"), "stopped"),
    "reply": "finished",
}


class _Open(NamedTuple):
    """A call with no result yet. With no need, it is at work or may be: nothing says that it waits."""

    need: Need | None
    call: e.Call


def _need_of(call: e.Call) -> Need | None:
    if call.role == "question" or call.role == "plan":
        return call.role
    if call.shell:
        return "shell"
    return "file" if call.kind in ("read", "search", "edit") else None


def _time_limit(call: e.Call) -> float:
    milliseconds = call.input.get("timeout") or call.input.get("timeout_ms")
    return min(count(milliseconds) / 1000, _LONGEST_LIMIT) if call.shell else 0


class Attention(Processor):
    """It comes before the rules, which find `facts.standing` up to date at each tick."""

    def __init__(self) -> None:
        self.cwd = self.prompted = self.typed = self.closed = ""
        self.began = ""
        """When the agent was last left to itself."""
        self.moved = ""
        """When it last did anything."""
        self.settled = ""
        """When it last showed that no request for permission was open."""
        self.mode = e.Mode("", "", 0, None)
        self.open: dict[str, _Open] = {}
        self.requests: dict[str, e.Activity] = {}
        """For permission, where the transcript has them."""
        self.queued = self.is_interrupted = False
        self.said = ""
        self.has_called = False
        """Since it said that, which therefore did not end the turn."""
        self.end: e.TurnEnd | None = None
        self.error: e.ApiError | None = None
        """The first since the user or the model last spoke."""
        self.asked: Wait | None = None
        self.question: e.Call | None = None
        """One that did not stop the turn, and that the user has not spoken since."""
        self.jobs: dict[str, str] = {}
        """The background commands since the last prompt. A monitor, which will report, has no text."""
        self.launched = ""
        """When a call last left a sub-agent at work."""

    def on_event(self, event: e.Event) -> None:
        kind = type(event)
        if kind is e.Turn:
            self._settle_all(event)
            self._went_on(event)
        elif type(event) is e.Call:
            self.has_called = True
            remember(self.open, event.key, _Open(_need_of(event), event), 30)
            self._went_on(event)
        elif type(event) is e.Result:
            self._answered(event)
        elif type(event) is e.Reply:
            self.said, self.has_called = event.text, False
            self._went_on(event)
        elif kind is e.Thinking:
            self._went_on(event)
        elif type(event) is e.TurnEnd:
            if event.certain:
                self._settle_all(event)
            wakes, waits_for = event.wakes, event.waits_for
            if waits_for == "job" and self.jobs:
                wakes = not all(map(_SERVER.search, self.jobs.values()))
                waits_for = "job" if all(self.jobs.values()) else "timer"
            # A client can mark one end twice: the wait runs from the first mark.
            self.end = replace(self.end or event, reason=event.reason, wakes=wakes, waits_for=waits_for)
        elif type(event) is e.UserMessage:
            self.typed = self.began = event.time
            self.question = None
            if event.via in ("prompt", "command"):
                self.prompted, self.said = event.time, ""
                self.jobs.clear()
                self._settle_all(event)
                self._went_on(event)
        elif isinstance(event, e.Notice):
            self._noticed(event)
        elif type(event) is e.Activity:
            self._signalled(event)
        elif type(event) is e.Mode:
            self.mode = event
        elif type(event) is e.Context:
            self.cwd = event.cwd
        elif kind is e.Rewind:
            self._user_took_over(event)

    def _went_on(self, event: e.Event) -> None:
        self.moved, self.began = event.time, self.began or event.time
        self.end = self.error = None
        self.closed, self.is_interrupted = "", False

    def _settle(self, event: e.Event) -> None:
        if event.time > self.settled or epoch(self.settled) - epoch(event.time) > _SET_BACK:
            self.settled = event.time
        if self.asked and self.asked.since < event.time:
            self.asked, self.began = None, event.time

    def _settle_all(self, event: e.Event) -> None:
        self.open.clear()
        self._settle(event)

    def _answered(self, result: e.Result) -> None:
        if opened := self.open.pop(result.key, None):
            was_slow = epoch(result.time) - epoch(self.moved) >= self._longest(opened)
            if result.job or (result.background and opened.call.shell):
                remember(self.jobs, result.job or result.key, opened.call.text * opened.call.shell, 30)
            elif result.background:
                self.launched = opened.call.time
            if opened.need == "question" and result.background:
                self.question = opened.call
            elif was_slow or opened.need in ("question", "plan"):
                self.began = result.time
            self.moved = result.time
            self.is_interrupted |= result.outcome == "rejected"
            # With other calls open, the request may be for one of them. A hook then says when it is over.
            if not self.open or result.outcome == "rejected":
                self._settle(result)

    def _longest(self, opened: _Open) -> float:
        """Seconds after which a call must have waited for a person, so that a new run begins at its end."""
        if opened.need == "file":
            return _ANSWERED
        if opened.need != "shell" or opened.call.role == "poll" or not self.mode.asks:
            return math.inf
        return (_time_limit(opened.call) or _USUAL_LIMIT) + _ANSWERED

    def _noticed(self, notice: e.Notice) -> None:
        if type(notice) is e.ApiError:
            self.error = self.error or (None if notice.retrying else notice)
        elif notice.kind in ("interrupt", "command"):
            self.is_interrupted |= notice.kind == "interrupt"
            self._user_took_over(notice)
        elif notice.kind == "wake" and not self.error:
            if self.end and not self.end.wakes:
                self.began = notice.time
            self._went_on(notice)

    def _user_took_over(self, event: e.Event) -> None:
        """They are at the desk, and the agent rests until it shows otherwise."""
        was_resting = self.end is not None
        self.typed = self.began = event.time
        if was_resting or not self.moved or (isinstance(event, e.Notice) and event.kind == "interrupt"):
            self._settle_all(event)
            self.error, self.end = None, e.TurnEnd(event.key, event.time, event.line, None, "interrupted")

    def _signalled(self, activity: e.Activity) -> None:
        if activity.kind == "running":
            opened = self.open.get(activity.key)
            # Only a command can be slow: any other call that has started and not ended is still asking.
            if opened and opened.need in ("shell", None):
                self.open[activity.key] = opened._replace(need=None)
                self._settle(activity)
                if opened.need and epoch(activity.time) - epoch(self.moved) >= _USUAL_LIMIT:
                    self.began = activity.time
        elif activity.kind == "asking":
            remember(self.requests, activity.key, activity, 30)
        elif activity.kind == "answered":
            request = self.requests.pop(activity.key, None)
            if request and epoch(activity.time) - epoch(request.time) >= _ANSWERED:
                self.began = activity.time
            self.moved = activity.time
        elif activity.kind == "closed":
            self.closed = activity.time
        elif activity.kind in ("job-passed", "job-failed"):
            self.jobs.pop(activity.text, None)
        else:
            self.queued = activity.kind == "queued"

    def wait(self, *, worded: bool = True) -> Wait | None:
        """What the transcript alone says that the session waits for. To word a reply takes time."""
        if self.closed:
            return None
        if self.requests and not self.mode.headless:
            request = next(iter(self.requests.values()))
            return Wait("permission", request.moment, request.time, command_line(request.text))
        if self.open:
            return self._blocked()
        if not self.end or self.end.reason == "interrupted" or self.mode.headless:
            return None
        if self.error or self.end.reason == "error":
            return self._stopped(self.end)
        return None if self.queued else self._ended(self.end, worded)

    def _ended(self, end: e.TurnEnd, worded: bool) -> Wait | None:
        ran = epoch(end.time) - epoch(self.began or end.time)
        if self.question and not end.wakes:
            return Wait("question", self.question.moment, end.time, subject_of(self.question, self.cwd))
        if worded and not self.has_called and (question := closing_question(self.said)):
            return Wait("question", end.moment, end.time, question, ran, in_reply=True)
        need: Need | e.Awaited = end.waits_for if end.wakes else "reply"
        if need == "" or need == "timer":
            return None
        return Wait(need, end.moment, end.time, opening_words(self.said) if worded else "", ran)

    def _stopped(self, end: e.TurnEnd) -> Wait | None:
        error = self.error
        if error and error.cause in _LIMITS:
            return Wait("limit", error.moment, end.time, limit_in_brief(error.text), resets=error.resets)
        if epoch(end.time) - epoch(self.typed) < _AT_THE_DESK:
            return None
        return Wait("error", (error or end).moment, end.time, error.text if error else "")

    def _blocked(self) -> Wait | None:
        """Calls are let through in order, so one that is at work explains why those behind it are not."""
        if any(each.need is None for each in self.open.values()):
            return None
        first, *_ = self.open.values()
        need, call = next((each for each in self.open.values() if each.need == "shell"), first)
        if need in ("file", "shell") and self.mode.headless:
            return None
        if need == "shell" and not (self.mode.asks and (self.mode.marks_starts or call.role != "poll")):
            return None
        allowed = 0 if self.mode.marks_starts else _time_limit(call)
        return need and Wait(need, call.moment, self.moved, subject_of(call, self.cwd), allowed=allowed)

    def on_tick(self, tick: Tick) -> None:
        # A client that resumes the session asks nothing again, so only new work reopens it.
        if tick.closed > epoch(self.moved):
            self.closed = self.closed or iso_time(tick.closed)
        self.scope.facts.standing = self._standing(tick)

    def _standing(self, tick: Tick) -> Standing:
        if self.closed:
            return Standing("finished", self.closed, is_interrupted=self.is_interrupted)
        wait = self._with_hooks(self.wait(), tick)
        if wait and wait.need == "agent":
            wait = self._silence(wait, tick)
        if wait and _STATES[wait.need] != "working":
            return Standing(_STATES[wait.need], wait.since, wait, is_interrupted=self.is_interrupted)
        if not self.end or self.open or ((self.end.wakes or self.queued) and self.end.reason == "done"):
            doing = next((subject_of(each.call, self.cwd) for each in self.open.values()), "")
            return Standing("working", self.began, wait, doing=doing)
        state: State = "stopped" if self.end.reason == "error" else "finished"
        return Standing(state, self.end.time, is_interrupted=self.is_interrupted)

    def _silence(self, wait: Wait, tick: Tick) -> Wait | None:
        """A sub-agent is known to be silent only from its transcript, which may be yet to come."""
        heard = iso_time(tick.helped())
        if heard >= (self.launched or self.prompted):
            return replace(wait, since=max(wait.since, heard))
        return replace(wait, since=iso_time(tick.now)) if tick.now - epoch(wait.since) < AWAY else None

    def _with_hooks(self, wait: Wait | None, tick: Tick) -> Wait | None:
        # Without a user, the client runs the hook and then refuses the call by itself.
        is_open = tick.asked > epoch(self.typed if tick.sub_agent_asked else self.settled)
        if is_open and not self.mode.headless:
            return self._announced(None if tick.sub_agent_asked or not self.open else wait, tick)
        if self.asked and self.open and wait and wait.need in ("question", "plan"):
            return None  # A hook has seen the answer, which is not in the transcript yet.
        hooks_would_say = self.asked or (tick.prompted and tick.prompted >= epoch(self.prompted) - _SKEW)
        return None if wait and wait.need in ("file", "shell") and hooks_would_say else wait

    def _announced(self, blocked: Wait | None, tick: Tick) -> Wait:
        """`blocked` is what the transcript shows of the same wait."""
        since = iso_time(tick.asked)
        if not self.asked or self.asked.since != since:
            # It may be told before the call is in the transcript, and must not be told again after.
            # One call can ask twice.
            moment = blocked.moment if blocked and not self.asked else f"asked@{since}"
            need: Need = "question" if tick.tool_asked else "permission"
            self.asked = Wait(need, moment, since, tick.asked_for, announced=True)
        if blocked and blocked.need in ("question", "plan"):
            return replace(self.asked, need=blocked.need, detail=blocked.detail)
        return self.asked


# How long a session was kept waiting by its user.

_SURE = 120
"""Seconds after which a file tool with no result is taken to be waiting."""
AWAY = 3600
"""Seconds after which a wait is a break, and is not counted."""


def wait_ended_by(event: e.Event, attention: Attention) -> float:
    """Its seconds, or 0. Call it for every event. A slow command cannot be told from a wait, and is none."""
    is_reply = type(event) in (e.UserMessage, e.Result) or (type(event) is e.Notice and event.kind != "wake")
    may_end = attention.requests or (is_reply and (attention.end or _is_slow(attention, event)))
    wait = attention.wait(worded=False) if may_end else None
    attention.on_event(event)
    if wait and wait != attention.wait(worded=False) and wait.need not in ("shell", "agent", "job"):
        seconds = epoch(event.time) - epoch(wait.since)
        if seconds > (_SURE if wait.need == "file" else 0):
            return seconds
    return 0


def _is_slow(attention: Attention, event: e.Event) -> bool:
    """Most results come at once, and need no closer look."""
    return bool(attention.open) and epoch(event.time) - epoch(attention.moved) >= 1
