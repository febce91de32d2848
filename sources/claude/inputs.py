"""What reaches the main agent from outside: prompts, commands, queued messages, timers and rewinds."""

import ntpath
from dataclasses import dataclass, field

from debriefd.core.acts import GUARD_MARK
from debriefd.core.events import Notice, Rewind, UserMessage, Via
from debriefd.core.text import VALUE, clip, digest, label, mapping, string
from debriefd.sources.base import Reading
from debriefd.sources.claude import prompts
from debriefd.sources.claude.calls import Calls, task_ended
from debriefd.sources.claude.records import SEEN, key_of
from debriefd.sources.claude.waits import Waits
from debriefd.sources.jsonl import Record
from debriefd.sources.records import TIMER, ActiveSkill, At, message_text, plan, text_of, typed_command

# Messages typed mid-turn, which some versions record only as operations on a queue.

_LONGEST = 30


@dataclass(slots=True)
class _Item:
    digest: str
    message: UserMessage | None
    """None if no person typed it, or if another record has carried it since."""


@dataclass(slots=True)
class Queue:
    """Mirrors the client's queue. Its `dequeue` and `remove` seldom say which item they mean."""

    waiting: list[_Item] = field(default_factory=list)
    removed: list[_Item] = field(default_factory=list)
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

    def clear(self) -> None:
        """The user took the queue back to edit it."""
        self.waiting, self.dequeued = [], 0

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

    def release(self) -> list[UserMessage]:
        """The removed messages that no record carried."""
        self._drop_dequeued()
        messages = [item.message for item in self.removed if item.message]
        self.removed = []
        return messages

    def _drop_dequeued(self) -> None:
        del self.waiting[: self.dequeued]
        self.dequeued = 0


# Follows which skill is active.

SKILL_BODY = "Base directory for this skill:"


@dataclass(slots=True)
class Skills(ActiveSkill):
    is_attributed: bool = False
    invoked: str = ""
    """The last skill or command asked for, whose body may follow."""

    def loaded(self, body: str, at: At, reading: Reading) -> None:
        folder = label(body[len(SKILL_BODY) : 1000].strip().partition("\n")[0].strip())
        self.activate(self.invoked or ntpath.basename(folder), folder, at, reading)
        self.invoked, self.is_attributed = "", False

    def attribute(self, name: str, at: At, reading: Reading) -> None:
        """Newer versions name the skill on each response that is made under it."""
        if name or self.is_attributed:
            self.activate(name, "", at, reading)
            self.is_attributed = bool(name)


def _is_automatic(record: Record) -> bool:
    """Whether the record itself says that no person sent it."""
    origin = mapping(record.get("origin")).get("kind", "human")
    return origin != "human" or "scheduledTaskId" in record or record.get("promptSource") == "system"


@dataclass(slots=True)
class Inputs:
    skills: Skills
    waits: Waits
    calls: Calls
    queue: Queue = field(default_factory=Queue)
    said: int = 0
    """The line of the last response or typed message."""
    woken: bool = False
    """The client has prompted the agent, which has not responded yet."""
    interrupt: Notice | None = None
    """Written as a plan's dialog closed. It is a real one only if this session goes on."""

    def responding(self, at: At, reading: Reading) -> None:
        self.waits.working, self.said, self.woken = True, at[1], False
        self.calls.jobs.due = False
        if self.queue.removed or self.queue.dequeued:
            reading.events += self.queue.release()

    def hidden(self, text: str, record: Record, at: At, reading: Reading) -> None:
        """Most `isMeta` records only go with a prompt. A timer's tick or a peer's message is one itself."""
        was_queued = self.queue.recorded(digest(prompts.classify(text).text))
        self._note_queue(at, reading)
        if was_queued or _is_automatic(record) or text.startswith(f"Stop hook feedback:\n{GUARD_MARK}"):
            self.wake(text, record, at, reading)

    def wake(self, text: str, record: Record, at: At, reading: Reading) -> None:
        """A tick can leave two records, and is told once."""
        if not self.woken:
            self.woken = True
            self.calls.jobs.ended(TIMER)
            reading.events.append(Notice(key_of(record), *at, "wake", clip(text, VALUE)))

    def check_rewind(self, record: Record, text: str, at: At, reading: Reading) -> None:
        """A prompt that has the same parent as an earlier one takes that one's place."""
        parent = record.get("parentUuid", "")
        # Version 1.0 starts a new chain at a local command, though nothing was taken back.
        if parent == "" or (parent is None and prompts.classify(text).author != "person"):
            return
        table, key = reading.rows["source.prompts"], digest(string(parent))
        line, time = table.get(key) or (at[1], at[0])
        if at[0] > time and self.said >= line:
            reading.events.append(Rewind(key_of(record), *at, line))
        if at[0] > time or line == at[1]:
            table.put(key, (at[1], at[0]))

    def prompt(self, text: str, record: Record, via: Via, at: At, reading: Reading) -> None:
        author, text = prompts.classify(text)
        self.queue.recorded(digest(text))
        if self.waits.queued:
            self.waits.set_queued(via != "prompt" and self.queue.holds_typed(), at, reading)
        # History can be written again under new uuids, but it keeps its times.
        seen, mark = reading.rows[SEEN], digest(at[0] + text)
        key, events = key_of(record) if "uuid" in record else digest(f"{mark} {at[1]}"), reading.events
        if author == "nobody" or seen.get(key) or (at[0] < reading.tally.last and seen.get(mark)):
            return
        seen.put(key, 1)
        seen.put(mark, 1)
        if self.interrupt and author == "person":
            events.append(self.interrupt)
            self.interrupt = None
        if author == "interrupt":
            if self.calls.left_plan:
                self.interrupt, self.calls.left_plan = Notice(key, *at, "interrupt"), False
            elif self.said or "for tool use" not in text:  # The plan's new session can open with a copy.
                events.append(Notice(key, *at, "interrupt"))
            self.waits.end("interrupted", record, at, reading)
        elif author == "command":
            name = label(prompts.tag(text, "command-name")).removeprefix("/")
            said = f"/{name}" if name else typed_command(prompts.tag(text, "bash-input"))
            events.append(Notice(key, *at, "command", said))
            self.skills.invoked = name
            if name not in prompts.BUILT_IN and (words := prompts.tag(text, "command-args")):
                events.append(UserMessage(key, *at, message_text(words, reading), "command"))
            if name in ("exit", "quit"):
                self.waits.signal("closed", at, reading)
            self.skills.activate("", "", at, reading)
        elif author == "person" and not _is_automatic(record) and "planContent" not in record:
            events.append(UserMessage(key, *at, message_text(text, reading), via))
            self.said = at[1]
            if via == "prompt":
                self.calls.jobs.others.clear()
                self.skills.activate("", "", at, reading)
        else:
            events.append(Notice(key, *at, "wake", clip(text, VALUE) if author != "task" else ""))
            if text.startswith(prompts.HANDOVER) or "planContent" in record:
                whole = text.removeprefix(prompts.HANDOVER).partition("\nIf you need specific details from")[
                    0
                ]
                plan(events[-1], string(record.get("planContent")) or whole, reading, approved=True)
            elif author == "task":
                self.calls.jobs.ended(prompts.task_id(text))
                task_ended(text, at, reading)
            for teammate in prompts.idle_teammates(text):
                self.calls.jobs.ended(teammate)

    def queue_operation(self, record: Record, at: At, reading: Reading) -> None:
        operation = record.get("operation")
        author, text = prompts.classify(text_of(record.get("content")))
        if operation == "enqueue":
            typed = author == "person" and not prompts.is_slash_command(text) and not record.get("isMeta")
            message = (
                UserMessage(digest(at[0] + text), *at, message_text(text, reading), "queued")
                if typed
                else None
            )
            self.queue.enqueue(digest(text), message)
            self.waits.set_queued(self.waits.queued or typed, at, reading)
            if author == "task":
                self.calls.jobs.ended(prompts.task_id(text))
                self.calls.jobs.due = True
        elif operation == "remove":
            self.queue.remove(digest(text) if text else None)
        elif operation == "dequeue":
            self.queue.dequeued += 1
        elif operation == "popAll":
            self.queue.clear()
        self._note_queue(at, reading)

    def _note_queue(self, at: At, reading: Reading) -> None:
        if self.waits.queued:
            self.waits.set_queued(self.queue.holds_typed(), at, reading)
