"""What reaches the main agent from outside: prompts, commands, queued messages, timers and rewinds."""

import ntpath
import re

from msgspec import Struct, field

from debriefd.core.acts import GUARD_MARK
from debriefd.core.events import Notice, Rewind, UserMessage, Via
from debriefd.core.text import dig, digest, label, string
from debriefd.sources.claude.calls import Calls, task_ended
from debriefd.sources.claude.records import HANDOVER, SEEN, classify, key_of, tag, task_id
from debriefd.sources.claude.waits import Waits
from debriefd.sources.jsonl import Record
from debriefd.sources.records import TIMER, text_of
from debriefd.sources.sender import Sender

SKILL_BODY = "Base directory for this skill:"
_IDLE = re.compile(r'"type":"(?:idle_notification|shutdown_approved)"[^{}]{0,200}?"from":"([^"]{1,100})"')
_SLASH_COMMAND = re.compile(r"/[\w:-]+(?:\s|$)")
_BUILT_IN = frozenset(
    "add-dir agents cd clear color compact config context cost doctor effort exit export fast help hooks ide"
    " login logout mcp memory model output-style permissions plugin reload-plugins rename resume rewind"
    " skills status statusline theme usage".split()
)
"""Commands that drive the client. Their arguments are not words to the agent."""
_LONGEST = 30


class _Item(Struct):
    digest: str
    message: UserMessage | None
    """None if no person typed it, or if another record has carried it since."""


class Queue(Struct):
    """Mirrors the client's queue, since some versions record a message typed mid-turn in no other way.

    Its `dequeue` and `remove` seldom say which item they mean.
    """

    waiting: list[_Item] = []
    removed: list[_Item] = []
    """Taken into the running turn. A record of their own may follow, up to the next response."""
    dequeued: int = 0

    def enqueue(self, digest: str, message: UserMessage | None) -> None:
        self.waiting = [*self.waiting[-_LONGEST:], _Item(digest, message)]

    def remove(self, digest: str | None) -> None:
        self._drop_dequeued()
        item = next((item for item in self.waiting if digest in (None, item.digest)), None)
        if item:
            self.waiting.remove(item)
            self.removed = [*self.removed[-_LONGEST:], item]

    def recorded(self, digest: str) -> bool:
        """A record has this text, so the queue's copy is not needed. Gives whether it had one."""
        if item := next((item for item in self.removed if item.digest == digest), None):
            self.removed.remove(item)
        elif item := next((item for item in self.waiting if item.digest == digest), None):
            item.message = None
            if self.dequeued:
                self.waiting.remove(item)
                self.dequeued -= 1
        return item is not None

    def holds_typed(self) -> bool:
        return any(item.message for item in self.waiting[self.dequeued :])

    def release(self, out: Sender) -> None:
        """Send the removed messages that no record carried."""
        self._drop_dequeued()
        out.pass_on(*(item.message for item in self.removed if item.message))
        self.removed = []

    def _drop_dequeued(self) -> None:
        del self.waiting[: self.dequeued]
        self.dequeued = 0


def _is_automatic(record: Record) -> bool:
    """Whether the record itself says that no person sent it."""
    origin = dig(record, "origin", "kind") or "human"
    return origin != "human" or "scheduledTaskId" in record or record.get("promptSource") == "system"


class Inputs(Struct):
    waits: Waits
    calls: Calls
    queue: Queue = field(default_factory=Queue)
    said: int = 0
    """The line of the last response or typed message."""
    woken: bool = False
    """The client has prompted the agent, which has not responded yet."""
    interrupt: Notice | None = None
    """Written as a plan's dialog closed. It is a real one only if this session goes on."""
    invoked: str = ""
    """The last skill or command asked for, whose body may follow."""
    is_attributed: bool = False

    def responding(self, skill: str, out: Sender) -> None:
        """Newer versions name the skill on each response that is made under it."""
        self.waits.working, self.said, self.woken, self.calls.jobs.due = True, out.line, False, False
        if self.queue.removed or self.queue.dequeued:
            self.queue.release(out)
        if skill or self.is_attributed:
            out.set_skill(skill)
            self.is_attributed = bool(skill)

    def skill_loaded(self, body: str, out: Sender) -> None:
        folder = label(body[len(SKILL_BODY) : 1000].strip().partition("\n")[0].strip())
        out.set_skill(self.invoked or ntpath.basename(folder), folder)
        self.invoked, self.is_attributed = "", False

    def hidden(self, text: str, record: Record, out: Sender) -> None:
        """Most `isMeta` records only go with a prompt. A timer's tick or a peer's message is one itself."""
        was_queued = self.queue.recorded(digest(classify(text)[1]))
        self._note_queue(out)
        if was_queued or _is_automatic(record) or text.startswith(f"Stop hook feedback:\n{GUARD_MARK}"):
            self.wake(text, record, out)

    def wake(self, text: str, record: Record, out: Sender) -> None:
        """A tick can leave two records, and is told once."""
        if not self.woken:
            self.woken = True
            self.calls.jobs.ended(TIMER)
            out.wake(key_of(record), text)

    def check_rewind(self, record: Record, text: str, out: Sender) -> None:
        """A prompt that has the same parent as an earlier one takes that one's place."""
        parent = record.get("parentUuid", "")
        # Version 1.0 starts a new chain at a local command, though nothing was taken back.
        if parent == "" or (parent is None and classify(text)[0] != "person"):
            return
        table, key = out.rows["source.prompts"], digest(string(parent))
        line, time = table.get(key) or (out.line, out.time)
        if out.time > time and self.said >= line:
            out.send(Rewind, key_of(record), line)
        if out.time > time or line == out.line:
            table.put(key, (out.line, out.time))

    def prompt(self, text: str, record: Record, via: Via, out: Sender) -> None:
        author, text = classify(text)
        self.queue.recorded(digest(text))
        if self.waits.queued:
            self.waits.set_queued(via != "prompt" and self.queue.holds_typed(), out)
        # History can be written again under new uuids, but it keeps its times.
        seen, mark = out.rows[SEEN], digest(out.time + text)
        key = key_of(record) if "uuid" in record else digest(f"{mark} {out.line}")
        if author == "nobody" or seen.get(key) or (out.time < out.reading.tally.last and seen.get(mark)):
            return
        seen.put(key, 1)
        seen.put(mark, 1)
        if self.interrupt and author == "person":
            out.pass_on(self.interrupt)
            self.interrupt = None
        if author == "interrupt":
            if self.calls.left_plan:
                self.interrupt, self.calls.left_plan = Notice(key, *out.at, "interrupt"), False
            elif self.said or "for tool use" not in text:  # The plan's new session can open with a copy.
                out.notice(key, "interrupt")
            self.waits.end("interrupted", record, out)
        elif author == "command":
            name = label(tag(text, "command-name")).removeprefix("/")
            if name:
                out.notice(key, "command", f"/{name}")
            else:
                out.user_ran(key, tag(text, "bash-input"))
            self.invoked = name
            if name not in _BUILT_IN and (words := tag(text, "command-args")):
                out.typed(key, words, "command")
            if name in ("exit", "quit"):
                self.waits.signal("closed", out)
            out.set_skill("")
        elif author == "person" and not _is_automatic(record) and "planContent" not in record:
            out.typed(key, text, via)
            self.said = out.line
            if via == "prompt":
                self.calls.jobs.others.clear()
                out.set_skill("")
        else:
            out.wake(key, text if author != "task" else "")
            if text.startswith(HANDOVER) or "planContent" in record:
                whole = text.removeprefix(HANDOVER).partition("\nIf you need specific details from")[0]
                out.plan(key, string(record.get("planContent")) or whole, approved=True)
            elif author == "task":
                self.calls.jobs.ended(task_id(text))
                task_ended(text, out)
            for teammate in _IDLE.findall(text):
                self.calls.jobs.ended(teammate)

    def queue_operation(self, record: Record, out: Sender) -> None:
        operation = record.get("operation")
        author, text = classify(text_of(record.get("content")))
        if operation == "enqueue":
            # A queued command has no tags yet.
            typed = author == "person" and not _SLASH_COMMAND.match(text) and not record.get("isMeta")
            message = out.message(digest(out.time + text), text, "queued") if typed else None
            self.queue.enqueue(digest(text), message)
            self.waits.set_queued(self.waits.queued or typed, out)
            if author == "task":
                self.calls.jobs.ended(task_id(text))
                self.calls.jobs.due = True
        elif operation == "remove":
            self.queue.remove(digest(text) if text else None)
        elif operation == "dequeue":
            self.queue.dequeued += 1
        elif operation == "popAll":  # The user took the queue back to edit it.
            self.queue.waiting, self.queue.dequeued = [], 0
        self._note_queue(out)

    def _note_queue(self, out: Sender) -> None:
        if self.waits.queued:
            self.waits.set_queued(self.queue.holds_typed(), out)
