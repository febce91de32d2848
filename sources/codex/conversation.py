"""Whose turn it is in a rollout: reads the prompts, and numbers the model's responses."""

from collections.abc import Callable
from dataclasses import dataclass, field

from debriefd.core.events import ApiError, Brief, EndReason, Notice, Rewind, Skill, Turn, TurnEnd, UserMessage
from debriefd.core.text import VALUE, clip, count, digest, epoch, iso_time, mapping, one_line, string
from debriefd.sources.base import Reading
from debriefd.sources.codex import prompts
from debriefd.sources.codex.tools import object_in
from debriefd.sources.hooks import Allowance
from debriefd.sources.jsonl import Record
from debriefd.sources.records import At, error_cause, message_text, plan, prose

# How a Codex turn ends, and why a request to the model failed.

ENDS = frozenset({"task_complete", "turn_complete", "turn_aborted"})
ERRORS = frozenset({"error", "stream_error"})
_NOT_THE_MODELS = ("thread_rollback_failed", "active_turn_not_steerable")
_YEAR_8000 = 190_000_000_000

KeyOf = Callable[[str], str]


@dataclass(slots=True)
class Endings:
    owed: bool = False
    """A prompt or a call has not been followed by a reply."""
    told: bool = False
    """An error has ended the turn, ahead of the turn's own last record."""
    resets: str = ""
    """When the allowance comes back, if the latest word on it was that it is spent."""

    def limits(self, limits: Record, time: str) -> list[Allowance]:
        found, now = [], epoch(time)
        for window in (mapping(limits.get(name)) for name in ("primary", "secondary")):
            resets = count(window.get("resets_at")) or now + count(window.get("resets_in_seconds"))
            if isinstance(used := window.get("used_percent"), int | float) and now < resets < _YEAR_8000:
                hours = round(count(window.get("window_minutes")) / 60)
                length = "weekly" if hours == 168 else f"{hours // 24}-day" if hours > 24 else f"{hours}-hour"
                name = f"{one_line(string(limits.get('limit_name')), 40)} {length}"
                found.append(Allowance(name.strip(), used, resets, now))
        if limits.get("primary") or limits.get("secondary"):
            self.resets = max((iso_time(each.resets) for each in found if each.used >= 100), default="")
        return found

    def error(self, event: Record, key_of: KeyOf, at: At, reading: Reading) -> None:
        retrying = event["type"] == "stream_error"
        if not self.told and not any(name in str(event.get("codex_error_info")) for name in _NOT_THE_MODELS):
            reading.events.append(self._failure(event, retrying, key_of, at))
            if not retrying:
                reading.events.append(TurnEnd(key_of("end"), *at, "error"))
                self.told = True

    def end(self, event: Record, answered: bool, key_of: KeyOf, at: At, reading: Reading) -> None:
        """`answered` says that the model has responded at all in this turn."""
        reason: EndReason = "done"
        if event["type"] == "turn_aborted":
            reason = "interrupted"
            if event.get("reason") == "interrupted":
                reading.events.append(Notice(key_of("interrupt"), *at, "interrupt"))
        elif error := event.get("error") or self._unrecorded_limit(at[0]):
            reason = "error"
            if not self.told:
                reading.events.append(self._failure(mapping(error), False, key_of, at))
        elif self.owed and not answered:
            reason = "error"  # Older versions keep no record of a failed request.
        if not self.told:
            reading.events.append(TurnEnd(key_of("end"), *at, reason))
        self.owed = self.told = False

    def _unrecorded_limit(self, time: str) -> Record:
        return {"message": "Usage limit reached"} if self.owed and self.resets > time else {}

    def _failure(self, error: Record, retrying: bool, key_of: KeyOf, at: At) -> ApiError:
        message, info = string(error.get("message")), error.get("codex_error_info")
        text = clip(string(mapping(object_in(message).get("error")).get("message")) or message, VALUE)
        # The kind is a name, or an object with that name as its one key.
        kind, details = next(iter(mapping(info).items()), (string(info), None))
        cause = error_cause(f"{kind} {message}", count(mapping(details).get("http_status_code")))
        resets = self.resets if cause in ("usage-limit", "rate-limit") and self.resets > at[0] else ""
        return ApiError(key_of(f"api-error{text}"), *at, "api-error", text, cause, retrying, resets)


_REWINDABLE = 50

Prompt = UserMessage | Brief | Notice


@dataclass(slots=True)
class Conversation:
    delegated: bool = False
    """The prompts are a parent agent's."""
    turn: int = 0
    responding: bool = False
    """The next item from the model belongs to the current turn."""
    in_task: bool = False
    prompted: bool = False
    """Something has set the current task going."""
    answered: bool = False
    """The model has responded in the current task."""
    has_events: bool = False
    """This rollout has recorded a prompt as an event."""
    unconfirmed: Prompt | None = None
    """What was given to the model in the user's role. It stands in for an event that does not come."""
    skill: str = ""
    prompt_lines: list[int] = field(default_factory=list)
    """Where the latest turns that the model still sees began."""
    endings: Endings = field(default_factory=Endings)

    def begin_task(self, reading: Reading) -> None:
        self.unconfirmed = None  # What comes between tasks, such as a summary, asks for nothing.
        self.end_task(reading)
        self.in_task, self.endings.owed, self.endings.told = True, False, False

    def end_task(self, reading: Reading) -> None:
        self.confirm(reading)
        self.in_task = self.responding = self.prompted = self.answered = False

    def respond(self, key_of: KeyOf, at: At, reading: Reading) -> int:
        """The number of the turn that an item from the model belongs to."""
        self.confirm(reading)
        if not self.responding:
            if self.in_task and not self.prompted:
                reading.events.append(Notice(key_of("wake"), *at, "wake"))
            self.turn += 1
            self.responding = self.prompted = self.answered = True
            reading.events.append(Turn(key_of(f"turn {self.turn}"), *at, self.turn))
        return self.turn

    def prompt(self, text: str, key_of: KeyOf, at: At, reading: Reading) -> None:
        self.unconfirmed, self.has_events = None, True
        if prompt := self._read(text, key_of, at, reading):
            self._send(prompt, key_of(""), reading)
            if type(prompt) is Notice and prompt.text.startswith(prompts.HANDOVER):
                plan(prompt, text.partition(prompts.HANDOVER)[2], reading, approved=True)
        else:
            self.prompted = True  # A picture alone.

    def offer(self, text: str, key_of: KeyOf, at: At, reading: Reading) -> None:
        """Take text in the user's role. Where there are events, only a task's opening can lack one."""
        opens = self.in_task and not self.prompted
        if (opens or not self.has_events) and (prompt := self._read(text, key_of, at, reading)):
            self.unconfirmed = prompt

    def set_skill(self, name: str, folder: str, key: str, at: At, reading: Reading) -> None:
        if name != self.skill:
            self.skill = name
            reading.events.append(Skill(key, *at, name, folder))

    def rewind(self, turns: int, key: str, at: At, reading: Reading) -> None:
        kept = len(self.prompt_lines) - turns
        line = self.prompt_lines[kept] if turns and kept >= 0 else 0
        del self.prompt_lines[max(kept, 0) :]
        reading.events.append(Rewind(key, *at, line))

    def _read(self, text: str, key_of: KeyOf, at: At, reading: Reading) -> Prompt | None:
        key, text = key_of(prompts.keyed(text)), prompts.typed(text)
        if not text:
            return None
        if self.delegated:
            return Brief(key, *at, prose(text, reading))
        if text.startswith("<codex_delegation>"):  # Another thread began this one.
            return Brief(key, *at, prose(prompts.tag(text, "input"), reading))
        if prompts.is_machine(text):
            said = clip(text, VALUE)
            return Notice(key_of(f"wake{said}"), *at, "wake", said)
        if (answer := prompts.question_reply(text)) is not None:
            return UserMessage(key, *at, message_text(answer, reading), "answer") if answer else None
        return UserMessage(
            key, *at, message_text(text, reading), "queued" if self.in_task and self.answered else "prompt"
        )

    def confirm(self, reading: Reading) -> None:
        if prompt := self.unconfirmed:
            self.unconfirmed = None
            self._send(prompt, digest(f"{prompt.key} skill"), reading)

    def _send(self, prompt: Prompt, skill_key: str, reading: Reading) -> None:
        self.responding, self.prompted = False, True
        self.endings.owed, self.endings.told = True, False
        self.prompt_lines = [*self.prompt_lines[1 - _REWINDABLE :], prompt.line]
        reading.events.append(prompt)
        if type(prompt) is UserMessage and prompt.via == "prompt":
            self.set_skill("", "", skill_key, (prompt.time, prompt.line, prompt.offset or 0), reading)
