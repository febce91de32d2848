"""Turns OpenCode's messages into events.

A fork gives messages new ids, and an upgrade changes their shape and their time of completion. So
keys and times come only from what both keep: when a message was created, what the user typed, and
each call's id, start and end.
"""

import re

from debriefd.core import events
from debriefd.core.acts import GUARD_MARK
from debriefd.core.events import Call, Event, Result, UserMessage
from debriefd.core.text import count, digest, label, mapping
from debriefd.sources.opencode import tools
from debriefd.sources.opencode.messages import MISSHAPEN, Failure, Info, Message, Text, time_of
from debriefd.sources.opencode.tools import Use
from debriefd.sources.records import typed_words
from debriefd.sources.sender import Sender
from debriefd.sources.tools import Open

_BARE_QUOTE = re.compile(r'(?<!\\)"')
_PLUGINS_MARK = re.compile(r"<!-- ?\w{0,40}INTERNAL_(?:INITIATOR|NOREPLY)\w{0,20} ?-->\Z")
_PLUGINS_OPENINGS = ("[SYSTEM DIRECTIVE", "[SYSTEM REMINDER", "[BACKGROUND TASK ", "[ALL BACKGROUND TASKS ")
_AGENTS = "source.agents"
"""The call that started each background sub-agent."""
_SILENT = ("", "system", "summary", "user-shell", "agent-switched", "model-switched", "location-switched")
_PREAMBLE = "You are a subagent spawned by another session.\n"
_GOES_ON = ("", "tool-calls", "unknown")


class Parser(Sender):
    """Each message needs a `reading` of its own, so that the events in that are the message's."""

    offset = None
    created = ""
    """The time of the last message that had one."""
    prompt = ""
    """A digest of the latest words from the user, which keeps apart sessions that run at one time."""
    last = ""
    """The kind and time of the last message, which `ties` messages before it share."""
    ties = turn = 0
    user_shell = False
    """The next response holds a command that the user ran, and is not the model's."""
    working = False
    """The last response is under way, or its calls all ran and the agent was to go on."""
    stopped = False
    """An interruption or failure has been told since the last response began."""
    ended = False
    """The turn's end has been told. 2.x records it on the last response, and again on the `idle` row."""
    limited: Failure | None = None
    """The last message's refusal by the provider, of which the next will say more."""

    def __init__(self, info: Info) -> None:
        self.directory, self.scripted = label(info.directory), info.scripted
        self.child = digest(info.id) if info.parent else ""
        """A sub-agent's id, which keeps apart two that were given one task at one time."""
        self.awaited: set[str] = set()
        """The background sub-agents whose reports will set the agent going again."""

    def parse(self, message: Message, line: int, over: bool) -> None:
        """`over` says that a call which has not ended never will."""
        kind = message.kind
        if failure := self.limited:  # It is told at the last message's place.
            self.limited, idle = None, message if kind == "idle" else None
            self._failed(failure, idle, idle.created if idle else 0, retrying=kind == "assistant")
        self.ended &= kind not in ("user", "synthetic", "assistant")
        self.time = self.created = time_of(message.created) or self.created
        stored = message.text.removeprefix(_PREAMBLE if self.child else "").strip()
        text = _unquoted(stored).strip()
        if kind == "user" and text:
            self.prompt = digest("".join(text.split()))
        name = digest(f"{kind} {self.time}")
        self.last, self.ties, self.line = name, self.ties + 1 if name == self.last else 0, line
        key = self.stem = digest(f"{self.child} {self.prompt} {name} {self.ties}")

        if kind and (text or kind != "user"):  # A prompt is not known until its text is there.
            self.set_place(label(message.cwd) or self.cwd or self.directory)
        if kind == "assistant" and not self.user_shell:
            self._response(message, over)
        elif kind == "assistant":
            for tool in message.tools[:1]:
                self.user_ran(key, tool.input.get("command"))
        elif kind == "user":
            if text:
                self._user(text, quoted=text != stored)
        elif kind == "idle":
            self._idle(message)
        elif kind == "synthetic":
            self._injected(message.text)
        elif kind == "compaction":
            if message.finish in ("", "completed"):
                self.notice(key, "compaction")
        elif kind == "shell":
            self.user_ran(key, message.text)
        elif kind == "subtask":
            self.notice(key, "command", text and f"/{label(text)}")
        elif kind == "skill":
            self.set_skill(label(text))
        elif kind not in _SILENT:
            message.unknown.append(kind)
        if kind != "assistant":
            self._usage(message)
        if kind == "summary" and message.failure:
            self._idle(message)
        self.user_shell = kind == "user-shell"

    def _user(self, text: str, quoted: bool) -> None:
        from_plugin = _PLUGINS_MARK.search(text[-100:]) or text.startswith((*_PLUGINS_OPENINGS, GUARD_MARK))
        if self.child:
            self.brief(self.stem, text)
        elif from_plugin or not (typed := typed_words(text)):
            self._injected(text)
        else:
            self.set_mode(self.scripted or quoted)
            self.awaited.clear()  # One that died unreported must not silence every later end.
            self.typed(self.stem, typed, "queued" if self.working else "prompt")
            if not self.working:
                self.set_skill("")

    def _injected(self, text: str) -> None:
        child, state, report = tools.handback(text)
        self.awaited.discard(label(child))
        if not self.working or text.startswith(GUARD_MARK):
            self.wake(self.stem, "" if child else text)
        if text.startswith(GUARD_MARK):
            self.hook_said(self.stem, text)
        if child and (call := self.rows[_AGENTS].get(label(child))):
            self.report(call, report, label(child), state == "completed")

    def _response(self, message: Message, over: bool) -> None:
        """Calls and results come in the order of their writing, so that a live read gives a start of them."""
        for number, (path, content) in enumerate(message.instructions):
            self.instructions(self.key(f"instructions {number}"), path, content)
        texts, calls, latest = 0, 0, self.time
        for number, step in enumerate(filter(None, message.steps)):
            self.time, self.turn = latest, self.turn + 1
            self.send(events.Turn, self.key(f"turn {number}"), self.turn)
            ended: dict[str, tuple[str, Call, Use]] = {}
            closing: list[Event] = []
            earlier_calls, at = calls, self.at
            for part in step:
                if isinstance(part, Text):
                    texts += 1
                    key = self.key(f"text {texts}")
                    text: Event = events.Thinking(key, *at, self.turn, len(part.text))
                    if not part.thought:
                        text = events.Reply(key, *at, self.turn, self.prose(part.text))
                    (self.reading.events if calls == earlier_calls else closing).append(text)
                    continue
                calls += 1
                if not (over or part.final or part.status == "running"):
                    continue  # Its input is still on its way.
                self._results(ended, started := time_of(part.started) or at[0])
                self.time = started
                try:
                    call = tools.send(self.key(f"{calls} {part.id}"), self.turn, part, self)
                except RecursionError:
                    message.skipped.append(MISSHAPEN)
                    continue
                if over or part.final:
                    ended[call.key] = (time := time_of(part.ended) or started), call, part
                    latest = max(latest, time)
                elif call.shell and part.metadata:  # 1.x writes it once the command has been let through.
                    self.send(events.Activity, call.key, "running")
            self._results(ended, None)
            self.pass_on(*closing)
        self.time = self.created
        self._usage(message)
        self.time = latest
        self._responded(message, over)

    def _results(self, ended: dict[str, tuple[str, Call, Use]], before: str | None) -> None:
        """Send, and take out of `ended`, the results of the calls that ended before a time, or all."""
        for time, call, part in sorted(ended.values(), key=lambda each: each[0]):
            if before is None or (part.final and time < before):
                del ended[call.key]
                self.time = time
                self._result(call, part)

    def _result(self, call: Call, tool: Use) -> None:
        ending, metadata = tools.ending(tool, call.kind), tool.metadata
        ended = Open.of(call).end(ending.outcome, ending.output, self, certain=ending.certain)
        ended.background = ending.background
        if call.kind == "agent":
            child, state, report = tools.handback(ending.output)
            ended.child = label(metadata.get("sessionId") or metadata.get("sessionID") or child)
            if ending.background:
                self.rows[_AGENTS].put(ended.child, call.key)
                self.awaited.add(ended.child)
            elif ending.outcome == "ok":
                self.report(call.key, report, ended.child, state == "completed")
        elif call.kind == "skill" and ending.outcome == "ok":
            folder = label(metadata.get("dir") or metadata.get("directory"))
            self.set_skill(label(metadata.get("name")) or call.text, folder)
        elif len(call.lines) == 1 and "additions" in (diff := mapping(metadata.get("filediff"))):
            ended.lines = {next(iter(call.lines)): [count(diff["additions"]), count(diff.get("deletions"))]}
        elif call.kind == "read":
            for number, (path, content) in enumerate(tools.instructions(tool)):
                self.instructions(digest(f"{call.key} {number}"), path, content)
        if ending.said and not self.child:
            via: events.Via = "rejection" if ending.outcome == "rejected" else "answer"
            said = self.message(digest(f"{call.key} said"), ending.said, via)
            # One refusal turns down every call that is waiting, each with the same words.
            if not any(type(each) is UserMessage and each.text == said.text for each in self.reading.events):
                self.pass_on(said)

    def _usage(self, message: Message) -> None:
        if any(message.tokens):
            given, made, read, written = message.tokens
            key, model = self.key("usage"), label(message.model)
            usage = self.send(events.Usage, key, self.turn, model, given, made, read, written)
            usage.cost, usage.aside = message.cost, message.kind != "assistant"

    def _responded(self, message: Message, over: bool) -> None:
        results = [each for each in self.reading.events if type(each) is Result]
        rejected = [each for each in results if each.outcome == "rejected"]
        # 2.x ends the turn on a rejection by interrupting it.
        self.stopped = bool(rejected) and message.interrupted
        self._stop(message)
        if message.settled and not self.stopped:
            if rejected and not any(type(each) is UserMessage for each in self.reading.events):
                self._end("interrupted", message)  # With a reason given, it goes on.
            elif message.finish not in _GOES_ON:
                # Some providers say `stop` after calls too, and later clients then go on.
                self._end("done", message, certain=not results)
        went_on = bool(results) and not rejected and message.finish != "stop"
        self.working = not self.stopped and (not over or (went_on and message.settled))
        for each in rejected if self.mode[0] else ():  # `opencode run` refuses by itself.
            each.outcome = "cancelled"

    def _idle(self, message: Message) -> None:
        self._stop(message)
        self._end("error" if message.finish == "failed" else "done", message)
        self.working = self.stopped = False

    def _stop(self, message: Message) -> None:
        failure = message.failure
        if message.interrupted:
            if not self.stopped:
                self.notice(self.stem, "interrupt")
            self._end("interrupted", message)
        elif failure and not self.stopped:
            if failure.wait_follows and message.kind == "assistant":
                self.limited = failure
            else:
                self._failed(failure, message, message.created and message.last_active)
        self.stopped |= message.interrupted or bool(failure)

    def _failed(self, failure: Failure, last: Message | None, since: int, *, retrying: bool = False) -> None:
        """The provider's wait is in `last`, and runs from `since`."""
        wait = last.failure.wait if last and last.failure else 0
        resets = time_of(since + wait) if since and wait else ""
        self.send(events.ApiError, self.stem, "api-error", failure.text, failure.cause, retrying, resets)
        if not retrying:
            self._end("error", last)

    def _end(self, reason: events.EndReason, last: Message | None, *, certain: bool = True) -> None:
        """A wait runs from here, so this alone takes the time of completion, which an upgrade can move."""
        if not self.ended:
            self.ended = certain
            end = self.turn_end(self.key("end"), reason, "agent" if self.awaited else "", certain)
            end.time = max(end.time, time_of(last.last_active) if last else "")


def _unquoted(text: str) -> str:
    """`opencode run` stores an argument with a space in it as a quoted string."""
    inner = text[1:-1]
    if text[:1] == text[-1:] == '"' and " " in inner and not _BARE_QUOTE.search(inner):
        return inner.replace('\\"', '"')
    return text
