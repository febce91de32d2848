"""Turns OpenCode's messages into events.

A fork gives messages new ids, and an upgrade changes their shape and their time of completion. So
keys and times come only from what both keep: when a message was created, what the user typed, and
each call's id, start and end.
"""

import re
from dataclasses import dataclass

from debriefd.sources.base import Reading
from debriefd.sources.events import (
    AgentReport,
    Brief,
    Call,
    Context,
    Event,
    Notice,
    Reply,
    Result,
    Skill,
    Thinking,
    Turn,
    UserMessage,
    Via,
)
from debriefd.sources.opencode import tools
from debriefd.sources.opencode.messages import MISSHAPEN, Message, Text, Tool, items, time_of
from debriefd.sources.text import PROSE, UNCUT, VALUE, clip, clip_prose, digest, label
from debriefd.sources.tools import result

_AGENTS = "source.agents"
"""The call that started each background sub-agent."""
_SILENT = frozenset({"", "system", "summary", "agent-switched", "model-switched", "location-switched"})
_PREAMBLE = "You are a subagent spawned by another session.\n"
_BARE_QUOTE = re.compile(r'(?<!\\)"')

At = tuple[str, int, None]
"""An event's time, line and offset."""


def _prose(text: str, reading: Reading) -> str:
    return clip_prose(text, UNCUT if reading.full else PROSE)


def unquoted(text: str) -> str:
    """`opencode run` stores an argument with a space in it as a quoted string."""
    inner = text[1:-1]
    if text[:1] == text[-1:] == '"' and " " in inner and not _BARE_QUOTE.search(inner):
        return inner.replace('\\"', '"')
    return text


@dataclass(slots=True)
class Parser:
    """Holds only scalars, so a shallow copy can read ahead."""

    child: str
    """A sub-agent's id, which keeps apart two that were given one task at one time."""
    directory: str
    cwd: str | None = None
    time: str = ""
    prompt: str = ""
    """A digest of the latest words from the user, which keeps apart sessions that run at one time."""
    last: str = ""
    """The kind and time of the last message, which `ties` messages before it share."""
    ties: int = 0
    turn: int = 0
    skill: str = ""
    working: bool = False
    """The last response is under way, or its calls all ran and the agent was to go on."""
    stopped: bool = False
    """An interruption or failure has been told since the last response began."""
    user_shell: bool = False
    """The next response holds a command that the user ran, and is not the model's."""

    def parse(self, message: Message, line: int, over: bool, reading: Reading) -> list[Event]:
        """The message's events. `over` says that a call which has not ended never will."""
        kind, events = message.kind, list[Event]()
        self.time = time_of(message.created) or self.time
        text = unquoted(message.text.removeprefix(_PREAMBLE if self.child else "").strip()).strip()
        if kind == "user" and text:
            self.prompt = digest("".join(text.split()))
        name = digest(f"{kind} {self.time}")
        self.last, self.ties = name, self.ties + 1 if name == self.last else 0
        key = digest(f"{self.child} {self.prompt} {name} {self.ties}")
        at = (self.time, line, None)

        cwd = label(message.cwd) or self.cwd or self.directory
        # A prompt's key is not known until its text is there.
        if kind and cwd != self.cwd and (text or kind != "user"):
            self.cwd = cwd
            events.append(Context(digest(f"{key} cwd"), *at, cwd, ""))
        if kind == "assistant":
            if not self.user_shell:
                self._response(message, key, at, over, reading, events)
        elif kind == "user":
            self._user(text, key, at, reading, events)
        elif kind == "idle":
            self._stop(message, key, at, events)
            self.working = self.stopped = False
        elif kind == "synthetic":
            self._injected(message.text, key, at, reading, events)
        elif kind == "compaction":
            if message.finish in ("", "completed"):
                events.append(Notice(key, *at, "compaction"))
        elif kind in ("shell", "user-shell", "subtask"):
            command = f"/{label(text)}" if kind == "subtask" and text else ""
            events.append(Notice(key, *at, "command", command))
        elif kind == "skill":
            self._set_skill(label(text), "", key, at, events)
        elif kind not in _SILENT:
            message.unknown.append(kind)
        self.user_shell = kind == "user-shell"
        return events

    def _user(self, text: str, key: str, at: At, reading: Reading, events: list[Event]) -> None:
        if not text:
            return
        if self.child:
            events.append(Brief(key, *at, _prose(text, reading)))
            return
        events.append(UserMessage(key, *at, _prose(text, reading), "queued" if self.working else "prompt"))
        if not self.working:
            self._set_skill("", "", key, at, events)

    def _injected(self, text: str, key: str, at: At, reading: Reading, events: list[Event]) -> None:
        child, state, report = tools.handback(text)
        if not self.working:
            events.append(Notice(key, *at, "wake", "" if child else clip(text, VALUE)))
        if child and (call := reading.rows[_AGENTS].get(label(child))):
            events.append(AgentReport(call, *at, _prose(report, reading), label(child), state == "completed"))

    def _response(
        self, message: Message, key: str, at: At, over: bool, reading: Reading, events: list[Event]
    ) -> None:
        self.stopped, line = False, at[1]
        texts = calls = 0
        for number, step in enumerate(filter(None, message.steps)):
            self.turn += 1
            events.append(Turn(digest(f"{key} turn {number}"), *at, self.turn))
            ended: list[tuple[str, Call, Tool]] = []
            for part in step:
                if isinstance(part, Text):
                    texts += 1
                    events.append(self._text(part, digest(f"{key} text {texts}"), at, reading))
                    continue
                calls += 1
                if not (over or part.final or part.status == "running"):
                    continue  # Its input is still on its way.
                own, started = digest(f"{key} {calls} {part.id}"), time_of(part.started) or at[0]
                call = Call(own, started, line, None, self.turn, label(part.name), "other", "", {}, "")
                try:
                    tools.describe(call, part, self.cwd or "", reading.full)
                except RecursionError:
                    message.skipped.append(MISSHAPEN)
                    continue
                events.append(call)
                if over or part.final:
                    ended.append((time_of(part.ended) or started, call, part))
            for time, call, part in sorted(ended, key=lambda each: each[0]):
                at = (max(at[0], time), line, None)
                self._ended(call, part, (time, line, None), reading, events)
        outcomes = {event.outcome for event in events if type(event) is Result}
        # 2.x ends the turn on a rejection by interrupting it.
        self.stopped = "rejected" in outcomes and message.interrupted
        self._stop(message, key, at, events)
        went_on = bool(outcomes) and "rejected" not in outcomes and message.finish != "stop"
        self.working = not self.stopped and (not over or (went_on and message.settled))

    def _text(self, part: Text, key: str, at: At, reading: Reading) -> Event:
        if part.thought:
            return Thinking(key, *at, self.turn, len(part.text))
        return Reply(key, *at, self.turn, _prose(part.text, reading))

    def _ended(self, call: Call, tool: Tool, at: At, reading: Reading, events: list[Event]) -> None:
        ending, metadata = tools.ending(tool, call.kind), tool.metadata
        ended = result(call.key, *at, ending.outcome, ending.output, full=reading.full)
        ended.certain, ended.background = ending.certain, ending.background
        events.append(ended)
        if call.kind == "agent":
            child, state, report = tools.handback(ending.output)
            ended.child = label(metadata.get("sessionId") or metadata.get("sessionID") or child)
            if ending.background:
                reading.rows[_AGENTS].put(ended.child, call.key)
            elif ending.outcome == "ok":
                events.append(
                    AgentReport(call.key, *at, _prose(report, reading), ended.child, state == "completed")
                )
        elif call.kind == "skill" and ending.outcome == "ok":
            folder = label(metadata.get("dir") or metadata.get("directory"))
            self._set_skill(label(metadata.get("name")) or call.text, folder, call.key, at, events)
        elif call.kind == "read":
            for number, path in enumerate(filter(None, map(label, items(metadata.get("loaded"))))):
                events.append(Notice(digest(f"{call.key} {number}"), *at, "instructions", path))
        # One refusal turns down every call that is waiting, each with the same words.
        said = _prose(ending.said, reading)
        if said and not self.child and not any(type(e) is UserMessage and e.text == said for e in events):
            via: Via = "rejection" if ending.outcome == "rejected" else "answer"
            events.append(UserMessage(digest(f"{call.key} said"), *at, said, via))

    def _stop(self, message: Message, key: str, at: At, events: list[Event]) -> None:
        """2.x records how a turn stopped twice: on its last response, and on the `idle` after it."""
        if self.stopped or not (message.interrupted or message.error):
            return
        self.stopped = True
        if message.interrupted:
            events.append(Notice(key, *at, "interrupt"))
        else:
            events.append(Notice(key, *at, "api-error", clip(message.error, VALUE)))

    def _set_skill(self, name: str, folder: str, key: str, at: At, events: list[Event]) -> None:
        if name != self.skill:
            self.skill = name
            events.append(Skill(digest(f"{key} skill"), *at, name, folder))
