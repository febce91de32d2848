"""Turns pi's entries into events.

No key comes from an entry's id: the first format has none, and gets random ones when the client converts it.
"""

import ntpath
import re
from dataclasses import dataclass, field

from debriefd.core.events import (
    ApiError,
    Brief,
    Context,
    EndReason,
    ErrorCause,
    Mode,
    Notice,
    Reply,
    Rewind,
    Thinking,
    Title,
    Turn,
    TurnEnd,
    Usage,
    UserMessage,
)
from debriefd.core.text import VALUE, clip, count, digest, epoch, event_time, label, mapping, string
from debriefd.sources.base import Reading, add
from debriefd.sources.jsonl import Record
from debriefd.sources.pi.files import children_of
from debriefd.sources.pi.tools import DELEGATES, Calls
from debriefd.sources.records import (
    ActiveSkill,
    At,
    bill,
    error_cause,
    guidance,
    instructions_loaded,
    message_text,
    priced_name,
    prose,
    text_of,
    typed_command,
    typed_words,
)

# Follows whether pi works or waits. It records neither that it is scripted nor that it will retry.

_UNTYPED = 2
"""Seconds from the client's start within which a prompt came from its command line."""
_RETRIES: dict[ErrorCause, int] = {"rate-limit": 3, "overloaded": 3, "network": 3, "context": 1}
"""How often it tries again by default. It meets a full context by compacting."""
_STATUS = re.compile(r"\b[45]\d\d\b")
_CUT_OFF = re.compile(r"terminated|other side closed|stream was interrupted|ENOTFOUND|EAI_AGAIN")
_SPENT = re.compile(r"quota exceeded|out of budget|reached (?:your monthly|today's) ", re.IGNORECASE)


@dataclass(slots=True)
class Waits:
    working: bool = False
    started: str = ""
    """When the client had got ready, until the first prompt after that."""
    headless: bool | None = None
    failures: int = 0

    def prompted(self, at: At, reading: Reading) -> None:
        """A second prompt is taken to show a person, as under `pi "words"`."""
        is_first = bool(self.started) and at[0] >= self.started  # A fork's copies are older.
        self.set_headless(is_first and epoch(at[0]) - epoch(self.started) < _UNTYPED, at, reading)
        self.started = "" if is_first else self.started
        self.working, self.failures = True, 0

    def set_headless(self, headless: bool, at: At, reading: Reading) -> None:
        if headless != self.headless:
            self.headless = headless
            reading.events.append(Mode(digest(str(headless)), *at, headless, asks=False))

    def end(self, reason: EndReason, key: str, at: At, reading: Reading) -> None:
        self.working, self.failures = False, 0
        reading.events.append(TurnEnd(key, *at, reason))

    def failed(self, message: str, key: str, at: At, reading: Reading) -> None:
        status = _STATUS.search(message, 0, 30)
        cause = error_cause(message, int(status[0]) if status else 0)
        if _SPENT.search(message, 0, 1000):
            cause = "usage-limit"
        elif cause == "other" and _CUT_OFF.search(message, 0, 1000):
            cause = "network"
        self.failures += 1
        retrying = self.failures <= _RETRIES.get(cause, 0)
        reading.events.append(ApiError(key, *at, "api-error", clip(message, 2 * VALUE), cause, retrying))
        if not retrying:
            self.end("error", key, at, reading)


_SETTINGS = ("model_change", "thinking_level_change")
_IGNORED = (*_SETTINGS, "context_edit", "custom", "custom_message", "label", "title")
_IGNORED_ROLES = ("branchSummary", "compactionSummary", "custom", "hookMessage")
_LINES = "source.entries"
"""Each entry's line, by the digest of its id."""
_SKILL = re.compile(r'<skill name="([^"\n]*)" location="([^"\n]*)">\n')
_SKILL_FILE = re.compile(
    r"[/\\]\.(?:pi|agents)[/\\](?:.*[/\\])?skills[/\\](?:.*[/\\])?([^/\\]+)[/\\]SKILL\.md$"
)
_LOADED = re.compile(r'<project_instructions path="([^"\n]*)">\n')
_DELIVERY = 2
"""Seconds after a result within which a message was waiting for it."""


@dataclass(slots=True)
class PiParser:
    is_child: bool
    path: str = ""
    began: str = ""
    time: str = ""
    cwd: str = ""
    title: str = ""
    turn: int = 0
    model: str = ""
    provider: str = ""
    leaf: str = ""
    """The digest of the last entry's id."""
    entries: int = 0
    answered: str = ""
    """When the last result came, if nothing has followed it."""
    calls: Calls = field(default_factory=Calls)
    waits: Waits = field(default_factory=Waits)
    skill: ActiveSkill = field(default_factory=ActiveSkill)

    def parse(self, record: Record, line: int, offset: int, reading: Reading) -> None:
        kind = record.get("type")
        if time := event_time(record.get("timestamp")):
            if self.is_child and time < self.began:
                return  # A sub-agent that is a fork opens with its parent's history.
            self.time, self.began = time, self.began or time
            reading.tally.saw(time)
        at, key = (self.time, line, offset), digest(f"{kind} {self.time}")
        if kind == "session":
            self.cwd, self.waits.started = label(record.get("cwd")), self.time
            reading.events.append(Context(key, *at, self.cwd, ""))
            return
        self._follow_tree(record, key, at, reading)
        self.entries += 1
        if kind == "message":
            self._message(record["message"], at, reading)
        elif kind == "compaction":
            reading.events.append(Notice(key, *at, "compaction"))
            self._bill(record, key, at, reading, aside=True)
        elif kind in ("branch_summary", "usage"):
            self._bill(record, key, at, reading, aside=True)
        elif kind == "session_info":
            if (title := label(record.get("name"))) and title != self.title:
                self.title = title
                reading.events.append(Title(digest(title), *at, title))
        elif kind in _SETTINGS and self.entries <= len(_SETTINGS):  # It writes these as it starts.
            self.waits.started = self.waits.started and max(self.waits.started, self.time)
        elif kind not in _IGNORED:
            add(reading.tally.unknown, label(kind)[:60] or "(no type)")

    def finish(self, reading: Reading) -> None:
        """Nothing is held back."""

    def _follow_tree(self, record: Record, key: str, at: At, reading: Reading) -> None:
        """Going back leaves no mark: the next entry just has an earlier one for its parent."""
        if not (own := string(record.get("id"))):
            return
        lines, parent = reading.rows[_LINES], record.get("parentId", "")
        if self.leaf and parent is None:
            reading.events.append(Rewind(key, *at, 1))
        elif (name := digest(string(parent))) != self.leaf and (line := lines.get(name)):
            reading.events.append(Rewind(key, *at, line + 1))
        self.leaf = digest(own)
        lines.put(self.leaf, at[1])

    def _message(self, message: Record, at: At, reading: Reading) -> None:
        role = message["role"]
        key = digest(f"{role} {at[0]} {message.get('timestamp')}")
        if role == "toolResult":
            self.calls.ended(message, at, reading)
            # A sub-agent's own file has its usage too, if the extension keeps one.
            if message.get("usage") and not (message.get("toolName") in DELEGATES and children_of(self.path)):
                self._bill(message, digest(f"{key} {message['toolCallId']}"), at, reading, aside=True)
            self.answered = at[0]
        elif role == "assistant":
            self.answered = ""
            self._response(message, key, at, reading)
        elif role == "user":
            self._prompt(text_of(message["content"]), key, at, reading)
        elif role == "bashExecution":
            self.waits.set_headless(False, at, reading)
            reading.events.append(Notice(key, *at, "command", typed_command(message.get("command"))))
        elif role == "system":
            _instructions(string(mapping(message.get("sections")).get("project_context")), key, at, reading)
        elif role not in _IGNORED_ROLES:
            add(reading.tally.unknown, f"message/{label(role)[:50]}")

    def _prompt(self, text: str, key: str, at: At, reading: Reading) -> None:
        if self.is_child:
            reading.events.append(Brief(key, *at, prose(text.removeprefix("Task: "), reading)))
            return
        if text.strip() and not typed_words(text):
            reading.events.append(Notice(key, *at, "wake", clip(text, VALUE)))
            return
        text = typed_words(text)
        steers = (
            self.waits.working
            and not self.calls.unanswered
            and epoch(at[0]) - epoch(self.answered) < _DELIVERY
        )
        self.calls.cancel(at, reading)
        self.waits.prompted(at, reading)
        if skill := _SKILL.match(text):
            reading.events.append(Notice(key, *at, "command", f"/skill:{label(skill[1])}"))
            if words := text.rpartition("\n</skill>")[2].strip() if "\n</skill>" in text else "":
                reading.events.append(UserMessage(key, *at, message_text(words, reading), "command"))
            self.skill.activate(label(skill[1]), ntpath.dirname(label(skill[2])), at, reading)
            guidance(text, at, reading)
            return
        reading.events.append(
            UserMessage(key, *at, message_text(text, reading), "queued" if steers else "prompt")
        )
        if not steers:
            self.skill.activate("", "", at, reading)

    def _response(self, message: Record, key: str, at: At, reading: Reading) -> None:
        """A request that failed or was stopped is written as a response too, often an empty one."""
        blocks, stop, events = message["content"], message.get("stopReason"), reading.events
        is_cut = stop in ("aborted", "error")
        self.calls.cancel(at, reading)
        self.model = label(message.get("model")) or self.model
        if blocks or not is_cut:
            self.turn += 1
            events.append(Turn(key, *at, self.turn))
        self._bill(message, key, at, reading, aside=is_cut and not blocks)
        for block in blocks:
            kind = block.get("type")
            if kind == "toolCall":
                call = self.calls.made(block, self.turn, self.cwd, at, reading)
                if call.kind == "read" and call.targets and (skill := _SKILL_FILE.search(call.targets[0])):
                    self.skill.activate(skill[1], ntpath.dirname(call.targets[0]), at, reading)
            elif kind == "text" and block["text"].strip():
                events.append(Reply(key, *at, self.turn, prose(block["text"], reading)))
            elif kind == "thinking" and (thought := string(block.get("thinking"))):
                events.append(Thinking(key, *at, self.turn, len(thought)))
        if is_cut:
            self.calls.cancel(at, reading)
        if stop == "aborted":
            events.append(Notice(key, *at, "interrupt"))
            self.waits.end("interrupted", key, at, reading)
        elif stop == "error":
            self.waits.failed(string(message.get("errorMessage")), key, at, reading)
        elif self.calls.unanswered:
            self.waits.working, self.waits.failures = True, 0
        else:
            self.waits.end("done", key, at, reading)

    def _bill(self, holder: Record, key: str, at: At, reading: Reading, *, aside: bool) -> None:
        if not (used := mapping(holder.get("usage"))):
            return
        fresh, output, read, written = (
            count(used.get(name)) for name in ("input", "output", "cacheRead", "cacheWrite")
        )
        hour, cost = min(count(used.get("cacheWrite1h")), written), mapping(used.get("cost")).get("total")
        model = label(holder.get("model")) or self.model
        self.provider = label(holder.get("provider")) or self.provider
        # Two sessions can be answered in the same millisecond.
        own = digest(f"{key} {model} {fresh} {output} {read} {holder.get('responseId')}")
        usage = Usage(
            own,
            *at,
            self.turn,
            priced_name(model, self.provider),
            fresh,
            output,
            read,
            written - hour,
            hour,
            aside=aside,
        )
        # It writes 0 for a model whose price it does not know.
        usage.cost = float(cost) if isinstance(cost, int | float) and 0 < cost < 1e6 else None
        usage.exact = holder.get("stopReason") not in ("aborted", "error")
        bill(usage, reading)


def _instructions(section: str, key: str, at: At, reading: Reading) -> None:
    _, *parts = _LOADED.split(section, maxsplit=100)
    for path, rest in zip(parts[::2], parts[1::2], strict=True):
        content = rest.rpartition("\n</project_instructions>")[0] or None
        reading.events.append(instructions_loaded(digest(key + path), path, content, at))
