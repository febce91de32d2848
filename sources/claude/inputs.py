"""What reaches the main agent from outside: prompts, commands, queued messages, timers and rewinds."""

from dataclasses import dataclass, field

from debriefd.sources.acts import GUARD_MARK
from debriefd.sources.background import Jobs
from debriefd.sources.base import Reading
from debriefd.sources.claude import prompts
from debriefd.sources.claude.calls import task_ended
from debriefd.sources.claude.queue import Queue
from debriefd.sources.claude.records import SEEN, key_of
from debriefd.sources.claude.skills import Skills
from debriefd.sources.claude.waits import TIMER, Waits
from debriefd.sources.events import Notice, Rewind, UserMessage, Via
from debriefd.sources.jsonl import Record
from debriefd.sources.records import At, prose, text_of
from debriefd.sources.text import VALUE, clip, digest, label, mapping, string


def _is_automatic(record: Record) -> bool:
    """Whether the record itself says that no person sent it."""
    origin = mapping(record.get("origin")).get("kind", "human")
    return origin != "human" or "scheduledTaskId" in record or record.get("promptSource") == "system"


@dataclass(slots=True)
class Inputs:
    skills: Skills
    waits: Waits
    jobs: Jobs
    queue: Queue = field(default_factory=Queue)
    said: int = 0
    """The line of the last response or typed message."""
    woken: bool = False
    """The client has prompted the agent, which has not responded yet."""

    def responding(self, at: At, reading: Reading) -> None:
        self.waits.working, self.said, self.woken = True, at[1], False
        self.jobs.due = False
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
            self.jobs.ended(TIMER)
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
        if author == "interrupt":
            events.append(Notice(key, *at, "interrupt"))
            self.waits.end("interrupted", record, at, reading)
        elif author == "command":
            name = label(prompts.tag(text, "command-name")).removeprefix("/")
            events.append(Notice(key, *at, "command", f"/{name}" if name else ""))
            self.skills.invoked = name
            if name not in prompts.BUILT_IN and (words := prompts.tag(text, "command-args")):
                events.append(UserMessage(key, *at, prose(words, reading), "command"))
            if name in ("exit", "quit"):
                self.waits.signal("closed", at, reading)
            self.skills.activate("", "", at, reading)
        elif author == "person" and not _is_automatic(record) and "planContent" not in record:
            events.append(UserMessage(key, *at, prose(text, reading), via))
            self.said = at[1]
            if via == "prompt":
                self.jobs.others.clear()
                self.skills.activate("", "", at, reading)
        else:
            events.append(Notice(key, *at, "wake", clip(text, VALUE) if author != "task" else ""))
            if author == "task":
                self.jobs.ended(prompts.task_id(text))
                task_ended(text, at, reading)
            for teammate in prompts.idle_teammates(text):
                self.jobs.ended(teammate)

    def queue_operation(self, record: Record, at: At, reading: Reading) -> None:
        operation = record.get("operation")
        author, text = prompts.classify(text_of(record.get("content")))
        if operation == "enqueue":
            typed = author == "person" and not prompts.is_slash_command(text) and not record.get("isMeta")
            message = (
                UserMessage(digest(at[0] + text), *at, prose(text, reading), "queued") if typed else None
            )
            self.queue.enqueue(digest(text), message)
            self.waits.set_queued(self.waits.queued or typed, at, reading)
            if author == "task":
                self.jobs.ended(prompts.task_id(text))
                self.jobs.due = True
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
