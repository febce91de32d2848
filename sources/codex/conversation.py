"""Whose turn it is in a rollout: reads the prompts, and numbers the model's responses."""

from dataclasses import dataclass, field

from debriefd.sources.base import Reading
from debriefd.sources.codex import prompts
from debriefd.sources.codex.endings import Endings, KeyOf
from debriefd.sources.events import Brief, Notice, Rewind, Skill, Turn, UserMessage
from debriefd.sources.records import At, prose
from debriefd.sources.text import VALUE, clip, digest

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
        if prompts.is_machine(text):
            said = clip(text, VALUE)
            return Notice(key_of(f"wake{said}"), *at, "wake", said)
        if (answer := prompts.question_reply(text)) is not None:
            return UserMessage(key, *at, prose(answer, reading), "answer") if answer else None
        return UserMessage(
            key, *at, prose(text, reading), "queued" if self.in_task and self.answered else "prompt"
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
