"""What a parser sends its events through."""

from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeVar

from debriefd.core import events, text
from debriefd.core.git import waives_hooks
from debriefd.core.rows import Rows
from debriefd.sources.base import Reading, add

E = TypeVar("E", bound=events.Event)
P = ParamSpec("P")
_Maker = Callable[Concatenate[str, str, int, int | None, P], E]

_INSTRUCTIONS, _PLAN, _FEEDBACK = 40_000, 8000, 1500
"""Characters kept of each."""


class Sender:
    """Gives each event the place of the record that is being read. A parser passes it round as `out`.

    Its methods mask and cut the long texts that they are given. Names and paths must be `label`s already.
    """

    reading: Reading
    rows: Rows
    """Those of the read under way. All else is saved with the cursor."""
    time = ""
    line = 0
    offset: int | None = 0
    thread = ""
    stem = ""
    """Names the record in every copy of it, for a parser that makes its keys with `key`."""
    # What has been sent last of the things that are sent only when they change.
    cwd = branch = title = skill = ""
    has_place = False
    mode = (False, True, False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"reading": None, "rows": None}

    def begin(self, reading: Reading) -> None:
        self.reading, self.rows = reading, reading.rows

    @property
    def at(self) -> tuple[str, int, int | None]:
        return self.time, self.line, self.offset

    def key(self, name: str) -> str:
        return text.digest(f"{self.stem} {name}")

    def limit(self, usual: int) -> int:
        return text.UNCUT if self.reading.full else usual

    def prose(self, words: str, limit: int = text.PROSE) -> str:
        return text.clip_prose(words, self.limit(limit))

    def dated(self, timestamp: object) -> None:
        """Take the record's ISO time, if it has one."""
        if time := text.event_time(timestamp):
            self.time = time
            self.reading.tally.saw(time)

    def unknown(self, kind: object) -> None:
        add(self.reading.tally.unknown, text.label(kind)[:60] or "(no type)")

    def hook_ran(self, name: object) -> None:
        add(self.reading.tally.hooks, text.label(name) or "hook")

    def send(self, kind: _Maker[P, E], key: str, /, *values: P.args, **named: P.kwargs) -> E:
        """`values` are the event's own fields, which follow its key and place."""
        event = kind(key, self.time, self.line, self.offset, *values, **named)
        event.thread = self.thread
        self.reading.events.append(event)
        return event

    def pass_on(self, *made: events.Event) -> None:
        """Send events that were made earlier, and held back."""
        self.reading.events += made

    def message(self, key: str, words: str, via: events.Via) -> events.UserMessage:
        """Not sent. It has no thread, even if it answers a sub-agent's question."""
        return events.UserMessage(key, *self.at, self.prose(words, text.TYPED), via)

    def typed(self, key: str, words: str, via: events.Via = "prompt") -> None:
        self.pass_on(self.message(key, words, via))

    def brief(self, key: str, words: str) -> None:
        self.send(events.Brief, key, self.prose(words))

    def reply(self, key: str, turn: int, words: str) -> None:
        self.send(events.Reply, key, turn, self.prose(words))

    def report(
        self, key: str, words: str, child: str = "", ok: bool = True, calls: int | None = None
    ) -> None:
        self.send(events.AgentReport, key, self.prose(words), child, ok, calls)

    def notice(self, key: str, kind: events.NoticeKind, words: str = "") -> None:
        self.send(events.Notice, key, kind, words)

    def wake(self, key: str, words: str = "") -> None:
        self.notice(key, "wake", text.clip(words, text.VALUE))

    def user_ran(self, key: str, command: object) -> None:
        """The user has run a shell command themself."""
        line = text.string(command).strip()
        self.notice(key, "command", line and f"!{text.clip(line, text.COMMAND)}")

    def plan(self, key: str, words: str, *, approved: bool = False) -> None:
        """Send the plan that the event just sent holds, if it holds one."""
        if words := self.prose(words.strip(), _PLAN):
            self.send(events.Plan, key, words, approved)

    def hook_said(self, key: str, words: str) -> None:
        self.send(events.Feedback, key, "hook", text.clip_prose(text.plain(words).strip(), _FEEDBACK))

    def guidance(self, words: str) -> None:
        """Take the text of a skill or a command."""
        if waives_hooks(words):
            self.send(events.HooksWaived, text.digest(words))

    def instructions(self, key: str, path: object, content: object) -> None:
        words = text.clip(content, _INSTRUCTIONS) if isinstance(content, str) else None
        self.send(events.Instructions, key, "instructions", text.label(path), words)

    def turn_end(
        self, key: str, why: events.EndReason, wakes: events.Awaited = "", certain: bool = True
    ) -> events.TurnEnd:
        return self.send(events.TurnEnd, key, why, certain, bool(wakes), wakes)

    def bill(self, usage: events.Usage) -> None:
        """Send a usage that no later one replaces, and add it to the tally. One of nothing is dropped."""
        used = (usage.input, usage.output, usage.cache_read, usage.cache_write + usage.cache_write_1h)
        if any(used):
            self.pass_on(usage)
            self.reading.tally.count_tokens(used)

    def set_place(self, cwd: str, branch: str = "") -> None:
        if cwd != self.cwd or branch != self.branch or not self.has_place:
            self.cwd, self.branch, self.has_place = cwd, branch, True
            self.send(events.Context, self.key(f"cwd {cwd} {branch}"), cwd, branch)

    def set_title(self, title: str, by_model: bool = False) -> events.Title | None:
        if title in ("", self.title):
            return None
        self.title = title
        return self.send(events.Title, text.digest(title), title, by_model)

    def set_skill(self, name: str, folder: str = "") -> None:
        if name != self.skill:
            self.skill = name
            self.send(events.Skill, self.key(f"skill {name} {self.time}"), name, folder)

    def set_mode(self, headless: bool, asks: bool = True, marks_starts: bool = False) -> None:
        """A client that a script runs asks nobody."""
        if (mode := (headless, asks and not headless, marks_starts)) != self.mode:
            self.mode = mode
            self.send(events.Mode, self.key(f"mode {mode}"), *mode)
