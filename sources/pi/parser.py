"""Turns pi's entries into events.

No key comes from an entry's id: the first format has none, and gets random ones when the client converts it.
"""

import ntpath
import re

from debriefd.core.events import ApiError, EndReason, ErrorCause, Rewind, Thinking, Turn, Usage
from debriefd.core.text import VALUE, clip, count, dig, digest, epoch, event_time, label, mapping, string
from debriefd.sources.base import Identity
from debriefd.sources.jsonl import Parser, Record
from debriefd.sources.pi.tools import DELEGATES, Calls
from debriefd.sources.records import error_cause, own_cost, priced_name, text_of, typed_words
from debriefd.sources.registry import source_for

_UNTYPED = 2
"""Seconds from the client's start within which a prompt came from its command line."""
_RETRIES: dict[ErrorCause, int] = {"rate-limit": 3, "overloaded": 3, "network": 3, "context": 1}
"""How often it tries again by default. It meets a full context by compacting."""
_STATUS = re.compile(r"\b[45]\d\d\b")
_CUT_OFF = re.compile(r"terminated|other side closed|stream was interrupted|ENOTFOUND|EAI_AGAIN")
_SPENT = re.compile(r"quota exceeded|out of budget|reached (?:your monthly|today's) ", re.IGNORECASE)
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
_TOKENS = ("input", "output", "cacheRead", "cacheWrite", "cacheWrite1h")
_DELIVERY = 2
"""Seconds after a result within which a message was waiting for it."""


class PiParser(Parser):
    """pi records neither that it is scripted nor that it will retry."""

    began = model = provider = ""
    turn = entries = failures = 0
    leaf = ""
    """The digest of the last entry's id."""
    answered = ""
    """When the last result came, if nothing has followed it."""
    started = ""
    """When the client had got ready, until the first prompt after that."""
    working = False

    def __init__(self, identity: Identity) -> None:
        self.identity, self.calls = identity, Calls()

    def parse(self, record: Record) -> None:
        kind, time = record.get("type"), event_time(record.get("timestamp"))
        if self.identity.parent and "" < time < self.began:
            return  # A sub-agent that is a fork opens with its parent's history.
        self.dated(time)
        self.began, key = self.began or time, digest(f"{kind} {self.time}")
        if kind == "session":
            self.started = self.time
            self.set_place(label(record.get("cwd")))
            return
        self._follow_tree(record, key)
        self.entries += 1
        if kind == "message":
            self._message(record["message"])
        elif kind in ("compaction", "branch_summary", "usage"):
            if kind == "compaction":
                self.notice(key, "compaction")
            self._bill(record, key, aside=True)
        elif kind == "session_info":
            self.set_title(label(record.get("name")))
        elif kind in _SETTINGS and self.entries <= len(_SETTINGS):  # It writes these as it starts.
            self.started = self.started and max(self.started, self.time)
        elif kind not in _IGNORED:
            self.unknown(kind)

    def _follow_tree(self, record: Record, key: str) -> None:
        """Going back leaves no mark: the next entry just has an earlier one for its parent."""
        if not (own := string(record.get("id"))):
            return
        lines, parent = self.rows[_LINES], record.get("parentId", "")
        if self.leaf and parent is None:
            self.send(Rewind, key, 1)
        elif (name := digest(string(parent))) != self.leaf and (line := lines.get(name)):
            self.send(Rewind, key, line + 1)
        self.leaf = digest(own)
        lines.put(self.leaf, self.line)

    def _message(self, message: Record) -> None:
        role = message["role"]
        key = digest(f"{role} {self.time} {message.get('timestamp')}")
        if role == "toolResult":
            self.calls.ended(message, self)
            # A sub-agent's own file has its usage too, if the extension keeps one.
            may_have_file = message.get("usage") and message.get("toolName") in DELEGATES
            if not (may_have_file and source_for(self.identity.agent).children(self.path, self.identity)):
                self._bill(message, digest(f"{key} {message['toolCallId']}"), aside=True)
            self.answered = self.time
        elif role == "assistant":
            self.answered = ""
            self._response(message, key)
        elif role == "user":
            self._prompt(text_of(message["content"]), key)
        elif role == "bashExecution":
            self.set_mode(False, asks=False)
            # The user keeps a `!!command` from the model, which a search through MCP would undo.
            self.user_ran(key, "" if message.get("excludeFromContext") else message.get("command"))
        elif role == "system":
            _, *parts = _LOADED.split(string(dig(message, "sections", "project_context")), maxsplit=100)
            for path, rest in zip(parts[::2], parts[1::2], strict=True):
                content = rest.rpartition("\n</project_instructions>")[0]
                self.instructions(digest(key + path), path, content or None)
        elif role not in _IGNORED_ROLES:
            self.unknown(f"message/{string(role)}")

    def _prompt(self, text: str, key: str) -> None:
        if self.identity.parent:
            self.brief(key, text.removeprefix("Task: "))
            return
        if text.strip() and not typed_words(text):
            self.wake(key, text)
            return
        text, now = typed_words(text), epoch(self.time)
        steers = self.working and not self.calls.unanswered and now - epoch(self.answered) < _DELIVERY
        self.calls.cancel(self)
        # A second prompt is taken to show a person, as under `pi "words"`. A fork's copies are older.
        is_first = "" < self.started <= self.time
        self.set_mode(is_first and now - epoch(self.started) < _UNTYPED, asks=False)
        self.started, self.working, self.failures = "" if is_first else self.started, True, 0
        if skill := _SKILL.match(text):
            self.notice(key, "command", f"/skill:{label(skill[1])}")
            if words := text.rpartition("\n</skill>")[2].strip() if "\n</skill>" in text else "":
                self.typed(key, words, "command")
            self.set_skill(label(skill[1]), ntpath.dirname(label(skill[2])))
            self.guidance(text)
        elif steers:
            self.typed(key, text, "queued")
        else:
            self.typed(key, text)
            self.set_skill("")

    def _response(self, message: Record, key: str) -> None:
        """A request that failed or was stopped is written as a response too, often an empty one."""
        blocks, stop = message["content"], message.get("stopReason")
        is_cut = stop in ("aborted", "error")
        self.calls.cancel(self)
        self.model = label(message.get("model")) or self.model
        if blocks or not is_cut:
            self.turn += 1
            self.send(Turn, key, self.turn)
        self._bill(message, key, aside=is_cut and not blocks)
        for block in blocks:
            kind = block.get("type")
            if kind == "toolCall":
                call = self.calls.made(block, self.turn, self)
                if call.kind == "read" and call.targets and (skill := _SKILL_FILE.search(call.targets[0])):
                    self.set_skill(skill[1], ntpath.dirname(call.targets[0]))
            elif kind == "text" and block["text"].strip():
                self.reply(key, self.turn, block["text"])
            elif kind == "thinking" and (thought := string(block.get("thinking"))):
                self.send(Thinking, key, self.turn, len(thought))
        if is_cut:
            self.calls.cancel(self)
        if stop == "aborted":
            self.notice(key, "interrupt")
            self._end(key, "interrupted")
        elif stop == "error":
            self._failed(string(message.get("errorMessage")), key)
        elif self.calls.unanswered:
            self.working, self.failures = True, 0
        else:
            self._end(key, "done")

    def _end(self, key: str, reason: EndReason) -> None:
        self.working, self.failures = False, 0
        self.turn_end(key, reason)

    def _failed(self, message: str, key: str) -> None:
        status = _STATUS.search(message, 0, 30)
        cause = error_cause(message, int(status[0]) if status else 0)
        if _SPENT.search(message, 0, 1000):
            cause = "usage-limit"
        elif cause == "other" and _CUT_OFF.search(message, 0, 1000):
            cause = "network"
        self.failures += 1
        retrying = self.failures <= _RETRIES.get(cause, 0)
        self.send(ApiError, key, "api-error", clip(message, 2 * VALUE), cause, retrying)
        if not retrying:
            self._end(key, "error")

    def _bill(self, holder: Record, key: str, *, aside: bool) -> None:
        if not (used := mapping(holder.get("usage"))):
            return
        fresh, output, read, written, hour = (count(used.get(name)) for name in _TOKENS)
        model, hour = label(holder.get("model")) or self.model, min(hour, written)
        self.provider = label(holder.get("provider")) or self.provider
        # Two sessions can be answered in the same millisecond.
        own = digest(f"{key} {model} {fresh} {output} {read} {holder.get('responseId')}")
        usage = Usage(own, *self.at, self.turn, priced_name(model, self.provider), fresh, output, read)
        usage.cache_write, usage.cache_write_1h, usage.aside = written - hour, hour, aside
        usage.cost = own_cost(dig(used, "cost", "total"))
        usage.exact = holder.get("stopReason") not in ("aborted", "error")
        self.bill(usage)
