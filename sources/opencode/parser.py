"""Turns OpenCode's messages into events.

A fork gives messages new ids, and an upgrade changes their shape and their time of completion. So
keys and times come only from what both keep: when a message was created, what the user typed, and
each call's id, start and end.
"""

import re
from dataclasses import dataclass, field
from itertools import compress

from debriefd.core.acts import GUARD_MARK
from debriefd.core.events import (
    Activity,
    AgentReport,
    Brief,
    Call,
    Context,
    Event,
    Mode,
    Notice,
    Reply,
    Result,
    Skill,
    Thinking,
    Turn,
    Usage,
    UserMessage,
    Via,
)
from debriefd.core.text import VALUE, clip, count, digest, label, mapping
from debriefd.sources.base import Reading
from debriefd.sources.opencode import tools
from debriefd.sources.opencode.messages import MISSHAPEN, Message, time_of
from debriefd.sources.opencode.parts import Text, Tool
from debriefd.sources.opencode.turns import At, Turns
from debriefd.sources.records import (
    hook_said,
    instructions_loaded,
    message_text,
    prose,
    typed_command,
    typed_words,
)
from debriefd.sources.tools import result

# Tells what a person typed from all else that OpenCode stores as a user's message.

_BARE_QUOTE = re.compile(r'(?<!\\)"')
_PLUGINS_MARK = re.compile(r"<!-- ?\w{0,40}INTERNAL_(?:INITIATOR|NOREPLY)\w{0,20} ?-->\Z")
_PLUGINS_OPENINGS = ("[SYSTEM DIRECTIVE", "[SYSTEM REMINDER", "[BACKGROUND TASK ", "[ALL BACKGROUND TASKS ")


def unquoted(text: str) -> str:
    """`opencode run` stores an argument with a space in it as a quoted string."""
    inner = text[1:-1]
    if text[:1] == text[-1:] == '"' and " " in inner and not _BARE_QUOTE.search(inner):
        return inner.replace('\\"', '"')
    return text


def typed_text(text: str) -> str:
    """A message without the reminders that a plugin put round it. Empty if a plugin sent it."""
    if _PLUGINS_MARK.search(text[-100:]) or text.startswith((*_PLUGINS_OPENINGS, GUARD_MARK)):
        return ""
    return typed_words(text)


_AGENTS = "source.agents"
"""The call that started each background sub-agent."""
_SILENT = frozenset(
    {"", "system", "summary", "user-shell", "agent-switched", "model-switched", "location-switched"}
)
_PREAMBLE = "You are a subagent spawned by another session.\n"


@dataclass(slots=True)
class Parser:
    child: str
    """A sub-agent's id, which keeps apart two that were given one task at one time."""
    directory: str
    scripted: bool = False
    headless: bool = False
    cwd: str | None = None
    time: str = ""
    prompt: str = ""
    """A digest of the latest words from the user, which keeps apart sessions that run at one time."""
    last: str = ""
    """The kind and time of the last message, which `ties` messages before it share."""
    ties: int = 0
    turn: int = 0
    skill: str = ""
    turns: Turns = field(default_factory=Turns)
    user_shell: bool = False
    """The next response holds a command that the user ran, and is not the model's."""

    def parse(self, message: Message, line: int, over: bool, reading: Reading) -> list[Event]:
        """The message's events. `over` says that a call which has not ended never will."""
        kind, events = message.kind, list[Event]()
        self.time = time_of(message.created) or self.time
        stored = message.text.removeprefix(_PREAMBLE if self.child else "").strip()
        text = unquoted(stored).strip()
        if kind == "user" and text:
            self.prompt = digest("".join(text.split()))
        name = digest(f"{kind} {self.time}")
        self.last, self.ties = name, self.ties + 1 if name == self.last else 0
        key = digest(f"{self.child} {self.prompt} {name} {self.ties}")
        at = (self.time, line, None)

        self.turns.before(message, events)
        cwd = label(message.cwd) or self.cwd or self.directory
        # A prompt's key is not known until its text is there.
        if kind and cwd != self.cwd and (text or kind != "user"):
            self.cwd = cwd
            events.append(Context(digest(f"{key} cwd"), *at, cwd, ""))
        if kind == "assistant" and self.user_shell:
            for tool in message.tools[:1]:
                events.append(Notice(key, *at, "command", typed_command(tool.input.get("command"))))
        elif kind == "assistant":
            self._response(message, key, at, over, reading, events)
        elif kind == "user":
            self._user(text, text != stored, key, at, reading, events)
        elif kind == "idle":
            self.turns.idle(message, key, at, events)
        elif kind == "synthetic":
            self._injected(message.text, key, at, reading, events)
        elif kind == "compaction":
            if message.finish in ("", "completed"):
                events.append(Notice(key, *at, "compaction"))
        elif kind in ("shell", "subtask"):
            command = f"/{label(text)}" if kind == "subtask" and text else typed_command(message.text)
            events.append(Notice(key, *at, "command", command))
        elif kind == "skill":
            self._set_skill(label(text), "", key, at, events)
        elif kind not in _SILENT:
            message.unknown.append(kind)
        if kind != "assistant":
            self._usage(message, key, at, events)
        if kind == "summary" and message.failure:
            self.turns.idle(message, key, at, events)
        self.user_shell = kind == "user-shell"
        return events

    def _user(self, text: str, quoted: bool, key: str, at: At, reading: Reading, events: list[Event]) -> None:
        if not text:
            return
        if self.child:
            events.append(Brief(key, *at, prose(text, reading)))
            return
        if not (typed := typed_text(text)):
            self._injected(text, key, at, reading, events)
            return
        if self.headless != (self.scripted or quoted):
            self.headless = not self.headless
            events.append(Mode(digest(f"{key} mode"), *at, self.headless, asks=not self.headless))
        working = self.turns.working
        self.turns.awaited.clear()  # One that died unreported must not silence every later end.
        events.append(UserMessage(key, *at, message_text(typed, reading), "queued" if working else "prompt"))
        if not working:
            self._set_skill("", "", key, at, events)

    def _injected(self, text: str, key: str, at: At, reading: Reading, events: list[Event]) -> None:
        child, state, report = tools.handback(text)
        self.turns.awaited.discard(label(child))
        if not self.turns.working or text.startswith(GUARD_MARK):
            events.append(Notice(key, *at, "wake", "" if child else clip(text, VALUE)))
        if text.startswith(GUARD_MARK):
            events.append(hook_said(key, at, text))
        if child and (call := reading.rows[_AGENTS].get(label(child))):
            events.append(AgentReport(call, *at, prose(report, reading), label(child), state == "completed"))

    def _response(
        self, message: Message, key: str, at: At, over: bool, reading: Reading, events: list[Event]
    ) -> None:
        """Calls and results come in the order of their writing, so that a live read gives a start of them."""
        for number, (path, content) in enumerate(message.instructions):
            events.append(instructions_loaded(digest(f"{key} instructions {number}"), path, content, at))
        began, line = at, at[1]
        texts = calls = 0
        for number, step in enumerate(filter(None, message.steps)):
            self.turn += 1
            events.append(Turn(digest(f"{key} turn {number}"), *at, self.turn))
            ended: list[tuple[str, Call, Tool]] = []
            closing: list[Event] = []
            earlier_calls, latest = calls, at[0]
            for part in step:
                if isinstance(part, Text):
                    texts += 1
                    text = self._text(part, digest(f"{key} text {texts}"), at, reading)
                    (events if calls == earlier_calls else closing).append(text)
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
                self._results(ended, started, reading, events)
                events.append(call)
                if over or part.final:
                    ended.append((time_of(part.ended) or started, call, part))
                    latest = max(latest, ended[-1][0])
                elif call.shell and part.metadata:  # 1.x writes it once the command has been let through.
                    events.append(Activity(own, started, line, None, "running"))
            self._results(ended, None, reading, events)
            events += closing
            at = (latest, line, None)
        self._usage(message, key, began, events)
        self.turns.after_response(message, key, at, over, events)
        for event in events if self.headless else ():
            if type(event) is Result and event.outcome == "rejected":  # `opencode run` refuses by itself.
                event.outcome = "cancelled"

    def _results(
        self, ended: list[tuple[str, Call, Tool]], before: str | None, reading: Reading, events: list[Event]
    ) -> None:
        """Send, and take out of `ended`, the results of the calls that ended before a time, or all."""
        ended.sort(key=lambda each: each[0])
        due = [before is None or (part.final and time < before) for time, _, part in ended]
        sent, ended[:] = (
            list(compress(ended, due)),
            [each for each, is_due in zip(ended, due, strict=True) if not is_due],
        )
        for time, call, part in sent:
            self._ended(call, part, (time, call.line, None), reading, events)

    def _usage(self, message: Message, key: str, at: At, events: list[Event]) -> None:
        if any(used := list(message.tokens.values())):
            own, (given, made, read, written) = digest(f"{key} usage"), used
            model = label(message.model)
            events.append(
                Usage(
                    own,
                    *at,
                    self.turn,
                    model,
                    given,
                    made,
                    read,
                    written,
                    cost=message.cost,
                    aside=message.kind != "assistant",
                )
            )

    def _text(self, part: Text, key: str, at: At, reading: Reading) -> Event:
        if part.thought:
            return Thinking(key, *at, self.turn, len(part.text))
        return Reply(key, *at, self.turn, prose(part.text, reading))

    def _ended(self, call: Call, tool: Tool, at: At, reading: Reading, events: list[Event]) -> None:
        ending, metadata = tools.ending(tool, call.kind), tool.metadata
        command = call.command if call.shell else ""
        ended = result(call.key, *at, ending.outcome, ending.output, command, full=reading.full)
        ended.certain, ended.background = ending.certain, ending.background
        events.append(ended)
        if call.kind == "agent":
            child, state, report = tools.handback(ending.output)
            ended.child = label(metadata.get("sessionId") or metadata.get("sessionID") or child)
            if ending.background:
                reading.rows[_AGENTS].put(ended.child, call.key)
                self.turns.awaited.add(ended.child)
            elif ending.outcome == "ok":
                events.append(
                    AgentReport(call.key, *at, prose(report, reading), ended.child, state == "completed")
                )
        elif call.kind == "skill" and ending.outcome == "ok":
            folder = label(metadata.get("dir") or metadata.get("directory"))
            self._set_skill(label(metadata.get("name")) or call.text, folder, call.key, at, events)
        elif len(call.lines) == 1 and "additions" in (diff := mapping(metadata.get("filediff"))):
            ended.lines = {
                path: [count(diff["additions"]), count(diff.get("deletions"))] for path in call.lines
            }
        elif call.kind == "read":
            for number, (path, content) in enumerate(tools.instructions(tool)):
                events.append(instructions_loaded(digest(f"{call.key} {number}"), path, content, at))
        # One refusal turns down every call that is waiting, each with the same words.
        said = message_text(ending.said, reading)
        if said and not self.child and not any(type(e) is UserMessage and e.text == said for e in events):
            via: Via = "rejection" if ending.outcome == "rejected" else "answer"
            events.append(UserMessage(digest(f"{call.key} said"), *at, said, via))

    def _set_skill(self, name: str, folder: str, key: str, at: At, events: list[Event]) -> None:
        if name != self.skill:
            self.skill = name
            events.append(Skill(digest(f"{key} skill"), *at, name, folder))
