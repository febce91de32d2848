"""Follows whose move it is in a session: the agent's or its user's."""

import re
from dataclasses import replace
from typing import NamedTuple

from debriefd.core.events import (
    Activity,
    ApiError,
    Call,
    Context,
    Event,
    Mode,
    Notice,
    Reply,
    Result,
    Rewind,
    Thinking,
    Turn,
    TurnEnd,
    UserMessage,
)
from debriefd.core.rows import remember
from debriefd.core.text import count, epoch, iso_time, one_line
from debriefd.processors.base import Processor
from debriefd.processors.shared.wording import relative
from debriefd.processors.standing import Need, Standing, State, Tick, Wait

# The few words that say what a session waits for.

_LONGEST = 160
_PATH = 60
_MARKUP = re.compile(r"^(?:\s|[#>*+-]+\s)+|\*\*|\]\([^)\s]{0,500}\)|\[(?=[^\[\]]{0,200}\]\()")
_SENTENCE_END = re.compile(r"(?<=[.!?:])\s+(?=[^\sa-z])")
_ORNAMENT = re.compile(r"─{3}|-{3}|```|^\s*\|")


def subject_of(call: Call, cwd: str) -> str:
    if call.role == "plan":
        return _cut(_lines(call.text)[0])
    if call.role == "question":
        first, *others = _lines(call.detail or call.text)
        return _cut(first) + (f" (and {len(others)} more)" if others else "")
    if call.shell:
        return command_line(call.text)
    target = relative(call.targets[0], cwd) if call.targets else call.text
    return _cut(f"{call.tool} {target if len(target) <= _PATH else f'…{target[-_PATH:]}'}")


def command_line(command: str) -> str:
    start, is_cut, _ = command.partition("<<")
    return _cut(f"{start}<< …" if is_cut else start)


def closing_words(reply: str) -> str:
    """How a last reply opens, which tends to be the outcome, and any question that it ends on."""
    lines = _lines(reply)
    opening = lines[0]
    for line in lines[1:4]:
        if len(opening) >= 25 and not opening.endswith(":"):
            break
        opening += f" {line}" if opening[-1] in ".:!" else f": {line}"
    question = _SENTENCE_END.split(lines[-1])[-1]
    if not question.endswith(("?", "？")) or (opening.endswith(question) and len(opening) <= _LONGEST):
        return _cut(opening)
    room = _LONGEST - len(question) - 3
    return (
        f"{_cut(opening, room).removesuffix('…')} … {one_line(question, _LONGEST)}"
        if room >= 30
        else _cut(question)
    )


def _cut(text: str, limit: int = _LONGEST) -> str:
    """On one line, and not cut inside a word if that can be helped."""
    line = one_line(text, limit)
    words = line.rpartition(" ")[0]
    return f"{words}…" if line.endswith("…") and len(line) >= limit - 1 and len(words) > limit // 2 else line


def _lines(text: str) -> list[str]:
    lines = (_MARKUP.sub("", line).strip() for line in text.split("\n") if not _ORNAMENT.search(line))
    return [line for line in lines if line] or [""]


_LIMITS = ("usage-limit", "rate-limit")
_AT_THE_DESK = 60
"""Seconds after a prompt in which its author sees an error anyway."""
_ANSWERED = 30
"""A file tool that took this many seconds was waiting for a person."""
_LONGEST_LIMIT = 3600
_SKEW = 5
"""Seconds by which a hook and the record of the same thing can differ."""
_SET_BACK = 600
"""A record that is this many seconds out of order shows that the clock was set back."""
_STATES: dict[Need, State] = {
    **dict.fromkeys(("question", "plan", "permission"), "waiting"),
    **dict.fromkeys(("file", "shell"), "working"),
    **dict.fromkeys(("limit", "error"), "stopped"),
    "reply": "finished",
}


class _Open(NamedTuple):
    """A call with no result yet. With no need, it is at work or may be: nothing says that it waits."""

    need: Need | None
    call: Call


def _need_of(call: Call) -> Need | None:
    if call.role == "question" or call.role == "plan":
        return call.role
    if call.shell:
        return "shell"
    return "file" if call.kind in ("read", "search", "edit") else None


def _time_limit(call: Call) -> float:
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
        self.mode = Mode("", "", 0, None)
        self.open: dict[str, _Open] = {}
        self.requests: dict[str, Activity] = {}
        """For permission, where the transcript has them."""
        self.queued = self.is_interrupted = False
        self.said = ""
        self.end: TurnEnd | None = None
        self.error: ApiError | None = None
        """The first since the user or the model last spoke."""
        self.asked: Wait | None = None
        self.question: Call | None = None
        """One that did not stop the turn, and that the user has not spoken since."""

    def on_event(self, event: Event) -> None:
        kind = type(event)
        if kind is Turn:
            self._settle_all(event)
            self._went_on(event)
        elif type(event) is Call:
            remember(self.open, event.key, _Open(_need_of(event), event), 30)
            self._went_on(event)
        elif type(event) is Result:
            self._answered(event)
        elif type(event) is Reply:
            self.said = event.text
            self._went_on(event)
        elif kind is Thinking:
            self._went_on(event)
        elif type(event) is TurnEnd:
            if event.certain:
                self._settle_all(event)
            # A client can mark one end twice: the wait runs from the first mark.
            self.end = replace(self.end, reason=event.reason, wakes=event.wakes) if self.end else event
        elif type(event) is UserMessage:
            self.typed = self.began = event.time
            self.question = None
            if event.via in ("prompt", "command"):
                self.prompted = event.time
                self._settle_all(event)
                self._went_on(event)
        elif isinstance(event, Notice):
            self._noticed(event)
        elif type(event) is Activity:
            self._signalled(event)
        elif type(event) is Mode:
            self.mode = event
        elif type(event) is Context:
            self.cwd = event.cwd
        elif kind is Rewind:
            self._user_took_over(event)

    def _went_on(self, event: Event) -> None:
        self.moved, self.began = event.time, self.began or event.time
        self.end = self.error = None
        self.closed, self.is_interrupted = "", False

    def _settle(self, event: Event) -> None:
        if event.time > self.settled or epoch(self.settled) - epoch(event.time) > _SET_BACK:
            self.settled = event.time
        if self.asked and self.asked.since < event.time:
            self.asked, self.began = None, event.time

    def _settle_all(self, event: Event) -> None:
        self.open.clear()
        self._settle(event)

    def _answered(self, result: Result) -> None:
        if opened := self.open.pop(result.key, None):
            was_slow = opened.need == "file" and epoch(result.time) - epoch(self.moved) >= _ANSWERED
            if opened.need == "question" and result.background:
                self.question = opened.call
            elif was_slow or opened.need in ("question", "plan"):
                self.began = result.time
            self.moved = result.time
            self.is_interrupted |= result.outcome == "rejected"
            # With other calls open, the request may be for one of them. A hook then says when it is over.
            if not self.open or result.outcome == "rejected":
                self._settle(result)

    def _noticed(self, notice: Notice) -> None:
        if type(notice) is ApiError:
            self.error = self.error or (None if notice.retrying else notice)
        elif notice.kind in ("interrupt", "command"):
            self.is_interrupted |= notice.kind == "interrupt"
            self._user_took_over(notice)
        elif notice.kind == "wake" and not self.error:
            if self.end and not self.end.wakes:
                self.began = notice.time
            self._went_on(notice)

    def _user_took_over(self, event: Event) -> None:
        """They are at the desk, and the agent rests until it shows otherwise."""
        was_resting = self.end is not None
        self.typed = self.began = event.time
        if was_resting or not self.moved or (isinstance(event, Notice) and event.kind == "interrupt"):
            self._settle_all(event)
            self.error, self.end = None, TurnEnd(event.key, event.time, event.line, None, "interrupted")

    def _signalled(self, activity: Activity) -> None:
        if activity.kind == "running":
            opened = self.open.get(activity.key)
            # Only a command can be slow: any other call that has started and not ended is still asking.
            if opened and opened.need in ("shell", None):
                self.open[activity.key] = opened._replace(need=None)
                self._settle(activity)
        elif activity.kind == "asking":
            remember(self.requests, activity.key, activity, 30)
        elif activity.kind == "answered":
            request = self.requests.pop(activity.key, None)
            if request and epoch(activity.time) - epoch(request.time) >= _ANSWERED:
                self.began = activity.time
            self.moved = activity.time
        elif activity.kind == "closed":
            self.closed = activity.time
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
        if self.end.wakes or self.queued:
            return None
        if self.question:
            return Wait("question", self.question.moment, self.end.time, subject_of(self.question, self.cwd))
        ran = epoch(self.end.time) - epoch(self.began or self.end.time)
        return Wait("reply", self.end.moment, self.end.time, closing_words(self.said) if worded else "", ran)

    def _stopped(self, end: TurnEnd) -> Wait | None:
        error = self.error
        if error and error.cause in _LIMITS:
            return Wait("limit", error.moment, end.time, error.text, resets=error.resets)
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
        if wait and _STATES[wait.need] != "working":
            return Standing(_STATES[wait.need], wait.since, wait, is_interrupted=self.is_interrupted)
        if not self.end or self.open or ((self.end.wakes or self.queued) and self.end.reason == "done"):
            doing = next((subject_of(each.call, self.cwd) for each in self.open.values()), "")
            return Standing("working", self.began, wait, doing=doing)
        state: State = "stopped" if self.end.reason == "error" else "finished"
        return Standing(state, self.end.time, is_interrupted=self.is_interrupted)

    def _with_hooks(self, wait: Wait | None, tick: Tick) -> Wait | None:
        # Without a user, the client runs the hook and then refuses the call by itself.
        if (
            tick.asked > epoch(self.typed if tick.sub_agent_asked else self.settled)
            and not self.mode.headless
        ):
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
            self.asked = Wait("permission", moment, since, tick.asked_for, announced=True)
        if blocked and blocked.need in ("question", "plan"):
            return replace(self.asked, need=blocked.need, detail=blocked.detail)
        return self.asked


# How long a session was kept waiting by its user.

_SURE = 120
"""Seconds after which a file tool with no result is taken to be waiting."""
AWAY = 3600
"""Seconds after which a wait is a break, and is not counted."""


def wait_ended_by(event: Event, attention: Attention) -> float:
    """Its seconds, or 0. Call it for every event. A slow command cannot be told from a wait, and is none."""
    is_reply = isinstance(event, UserMessage | Result) or (type(event) is Notice and event.kind != "wake")
    may_end = attention.requests or (is_reply and (attention.end or _is_slow(attention, event)))
    wait = attention.wait(worded=False) if may_end else None
    attention.on_event(event)
    if wait and wait != attention.wait(worded=False) and wait.need != "shell":
        seconds = epoch(event.time) - epoch(wait.since)
        if seconds > (_SURE if wait.need == "file" else 0):
            return seconds
    return 0


def _is_slow(attention: Attention, event: Event) -> bool:
    """Most results come at once, and need no closer look."""
    return bool(attention.open) and epoch(event.time) - epoch(attention.moved) >= 1
