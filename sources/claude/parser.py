"""Turns Claude Code's records into events."""

import ntpath
from dataclasses import dataclass, field
from zlib import crc32

from debriefd.sources.base import Reading, add
from debriefd.sources.claude import prompts
from debriefd.sources.claude.calls import SEEN, At, Calls, prose, task_ended
from debriefd.sources.claude.queue import Queue
from debriefd.sources.claude.threads import Response, Sidechains
from debriefd.sources.events import (
    Brief,
    Context,
    Notice,
    Reply,
    Skill,
    Thinking,
    Title,
    Turn,
    UserMessage,
    Via,
)
from debriefd.sources.jsonl import Record
from debriefd.sources.rows import remember
from debriefd.sources.text import (
    PROSE,
    UNCUT,
    VALUE,
    clip,
    digest,
    event_time,
    label,
    mapping,
    string,
)

IGNORED = frozenset(
    "agent-color agent-name agent-setting api-request api-request-blob api-request-route api-request-shape"
    " atis-latch attribution-snapshot bridge-session call-started continued-in cost-state file-history-delta"
    " file-history-snapshot frame-link last-prompt mode permission-mode pr-link summary tag tools-used"
    " worktree-state".split()
)
_PATIENCE = 50
"""Lines to wait for the call of a result that came first."""
_SKILL_BODY = "Base directory for this skill:"


@dataclass(slots=True)
class ClaudeParser:
    is_child: bool
    """The whole file is one sub-agent's."""
    time: str = ""
    place: tuple[str, str] = ("", "")
    title: str = ""
    titled_by_user: bool = False
    skill: str = ""
    skill_is_attributed: bool = False
    invoked: str = ""
    """The last skill or command asked for, whose body may follow."""
    turns: dict[str, int] = field(default_factory=dict)
    responses: dict[str, Response] = field(default_factory=dict)
    stop_hooks_summarised: bool = False
    calls: Calls = field(default_factory=Calls)
    queue: Queue = field(default_factory=Queue)
    sidechains: Sidechains = field(default_factory=Sidechains)

    def parse(self, record: Record, line: int, offset: int, reading: Reading) -> None:
        kind = record.get("type")
        if time := event_time(record.get("timestamp")):
            self.time = time
            reading.tally.saw(time)
        at = (self.time, line, offset)
        if kind == "assistant" or kind == "user":
            self._message(record, at, reading)
        elif kind == "progress":
            if (data := mapping(record.get("data"))).get("type") == "hook_progress":
                add(reading.tally.hooks, label(data.get("hookEvent")) or "hook")
        elif kind == "attachment":
            self._attachment(record, at, reading)
        elif kind == "system":
            self._system(record, at, reading)
        elif kind == "queue-operation":
            self._queue_operation(record, at, reading)
        elif kind == "custom-title" or (kind == "ai-title" and not self.titled_by_user):
            self.titled_by_user = kind == "custom-title"
            title = label(record.get("customTitle") or record.get("aiTitle"))
            if title and title != self.title:
                self.title = title
                reading.events.append(Title(digest(title), *at, title))
        elif kind not in IGNORED and kind != "ai-title":
            add(reading.tally.unknown, label(kind)[:60] or "(no type)")

    def finish(self, reading: Reading) -> None:
        if reading.final:
            self.calls.release(reading)
            reading.events += self.queue.release() if self.queue.removed else ()
        elif self.queue.removed or self.calls.early:
            reading.held = True

    def _message(self, record: Record, at: At, reading: Reading) -> None:
        content = record["message"]["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        if not isinstance(blocks, list):
            raise TypeError
        if self.calls.early:
            self.calls.release(reading, at[1] - _PATIENCE)
        thread, start = "", len(reading.events)
        if record.get("isSidechain") and not self.is_child:
            thread = self.sidechains.thread_of(record, prompts.text_of(blocks))
        elif cwd := label(record.get("cwd")):
            place = (cwd, label(record.get("gitBranch")) or self.place[1])
            if place != self.place:
                self.place = place
                reading.events.append(Context(_key(record), *at, *place))
        try:
            if record["type"] == "assistant":
                self._assistant(record, blocks, thread, at, reading)
            else:
                self._user(record, blocks, thread, at, reading)
        finally:
            if thread:
                for event in reading.events[start:]:
                    event.thread = thread

    def _assistant(self, record: Record, blocks: list[Record], thread: str, at: At, reading: Reading) -> None:
        message, events = record["message"], reading.events
        if message.get("model") == "<synthetic>":
            text = prompts.text_of(blocks)
            if record.get("isApiErrorMessage") or text.startswith("API Error"):
                events.append(Notice(_key(record), *at, "api-error", clip(text, VALUE)))
                return
            if text == "No response requested.":
                return
        name = string(message.get("id")) or string(record.get("requestId")) or string(record.get("uuid"))
        key = digest(name or f"line {at[1]}")
        response, replayed = self.responses.get(key), False
        if response is None:
            earlier = reading.rows[SEEN].get(key)
            replayed = earlier is not None
            response = Response(earlier) if earlier else self._begin(key, thread, record, at, reading)
        if not replayed:
            response.count_tokens(mapping(message.get("usage")), reading.tally)
        for block in blocks:
            kind = block.get("type")
            if kind == "tool_use":
                call = self.calls.made(block, response.turn, self.place[0], at, reading)
                if call and call.kind == "agent":
                    self.sidechains.expect(string(mapping(block.get("input")).get("prompt")), call.key)
                elif call and call.kind == "skill":
                    self.invoked = call.text
            elif (kind == "text" or kind == "thinking") and not replayed and block.get(kind):
                text = block[kind]
                checksum = crc32(text[:200].encode(), len(text))
                if checksum in response.blocks or text.isspace():
                    continue
                response.blocks = [*response.blocks[-20:], checksum]
                if kind == "text":
                    events.append(Reply(_key(record), *at, response.turn, prose(text, reading)))
                else:
                    events.append(Thinking(key, *at, response.turn, len(text)))

    def _begin(self, key: str, thread: str, record: Record, at: At, reading: Reading) -> Response:
        if not thread:
            if self.queue.removed or self.queue.dequeued:
                reading.events += self.queue.release()
            attributed = label(record.get("attributionSkill"))
            if attributed or self.skill_is_attributed:
                self._set_skill(attributed, "", at, reading)
                self.skill_is_attributed = bool(attributed)
        response = Response(self.turns.pop(thread, 0) + 1)
        self.turns[thread] = response.turn
        if len(self.turns) > 50:
            del self.turns[next(name for name in self.turns if name)]
        remember(self.responses, key, response, 12)
        reading.rows[SEEN].put(key, response.turn)
        reading.events.append(Turn(key, *at, response.turn))
        return response

    def _user(self, record: Record, blocks: list[Record], thread: str, at: At, reading: Reading) -> None:
        texts, answered = [], False
        for block in blocks:
            if block.get("type") == "tool_result":
                self.calls.ended(block, record, thread, at, reading)
                answered = True
            elif block.get("type") == "text":
                texts.append(block["text"])
        if not texts or record.get("isCompactSummary"):
            return
        text = "\n".join(texts)
        if record.get("isMeta"):
            if text.startswith(_SKILL_BODY) and not record.get("isSidechain"):
                folder = label(text[len(_SKILL_BODY) : 1000].strip().partition("\n")[0].strip())
                self._set_skill(self.invoked or ntpath.basename(folder), folder, at, reading)
                self.invoked, self.skill_is_attributed = "", False
        elif thread or self.is_child:
            if not answered:
                reading.events.append(Brief(_key(record), *at, clip(text, UNCUT if reading.full else PROSE)))
        else:
            self._prompt(text, record, "queued" if answered else "prompt", at, reading)

    def _prompt(self, text: str, record: Record, via: Via, at: At, reading: Reading) -> None:
        author, text = prompts.classify(text)
        self.queue.recorded(digest(text))
        # History can be written again under new uuids, but it keeps its times.
        seen, mark = reading.rows[SEEN], digest(at[0] + text)
        key, events = _key(record) if "uuid" in record else digest(f"{mark} {at[1]}"), reading.events
        if author == "nobody" or seen.get(key) or (at[0] < reading.tally.last and seen.get(mark)):
            return
        seen.put(key, 1)
        seen.put(mark, 1)
        origin = mapping(record.get("origin")).get("kind", "human")
        if author == "interrupt":
            events.append(Notice(key, *at, "interrupt"))
        elif author == "command":
            name = label(prompts.tag(text, "command-name")).removeprefix("/")
            events.append(Notice(key, *at, "command", f"/{name}" if name else ""))
            self.invoked = name
            if name not in prompts.BUILT_IN and (words := prompts.tag(text, "command-args")):
                events.append(UserMessage(key, *at, prose(words, reading), "command"))
            self._set_skill("", "", at, reading)
        elif author == "person" and origin == "human" and "planContent" not in record:
            events.append(UserMessage(key, *at, prose(text, reading), via))
            if via == "prompt":
                self._set_skill("", "", at, reading)
        else:
            events.append(Notice(key, *at, "wake", clip(text, VALUE) if author != "task" else ""))
            if author == "task":
                task_ended(text, at, reading)

    def _attachment(self, record: Record, at: At, reading: Reading) -> None:
        item = record["attachment"]
        kind = string(item.get("type"))
        if record.get("isSidechain") and not self.is_child:
            return
        if kind == "queued_command" and not self.is_child:
            origin = item.get("origin") if item.get("commandMode", "prompt") == "prompt" else {"kind": "task"}
            self._prompt(prompts.text_of(item["prompt"]), record | {"origin": origin}, "queued", at, reading)
        elif kind.startswith("hook_") and kind not in ("hook_additional_context", "hook_system_message"):
            add(reading.tally.hooks, label(item.get("hookEvent")) or "hook")
        elif kind == "edited_text_file":
            reading.events.append(Notice(_key(record), *at, "file-changed", label(item.get("filename"))))
        elif kind == "nested_memory":
            reading.events.append(Notice(_key(record), *at, "instructions", label(item.get("path"))))

    def _system(self, record: Record, at: At, reading: Reading) -> None:
        subtype = record.get("subtype")
        if record.get("isSidechain") and not self.is_child:
            return
        if subtype == "compact_boundary" or subtype == "microcompact_boundary":
            reading.events.append(Notice(_key(record), *at, "compaction"))
        elif subtype == "stop_hook_summary":
            # Versions that record each hook as it runs have counted these already.
            self.stop_hooks_summarised |= "Stop" not in reading.tally.hooks
            add(reading.tally.hooks, "Stop", self.stop_hooks_summarised)
        elif subtype is None and string(record.get("content")).startswith("Running "):
            add(reading.tally.hooks, "hook")

    def _queue_operation(self, record: Record, at: At, reading: Reading) -> None:
        operation = record.get("operation")
        author, text = prompts.classify(prompts.text_of(record.get("content")))
        if operation == "enqueue":
            typed = author == "person" and not prompts.is_slash_command(text) and not self.is_child
            message = (
                UserMessage(digest(at[0] + text), *at, prose(text, reading), "queued") if typed else None
            )
            self.queue.enqueue(digest(text), message)
        elif operation == "remove":
            self.queue.remove(digest(text) if text else None)
        elif operation == "dequeue":
            self.queue.dequeued += 1
        elif operation == "popAll":
            self.queue.clear()

    def _set_skill(self, name: str, folder: str, at: At, reading: Reading) -> None:
        if name != self.skill:
            self.skill = name
            reading.events.append(Skill(digest(name), *at, name, folder))


def _key(record: Record) -> str:
    return digest(string(record.get("uuid")))
