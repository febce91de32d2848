"""Turns Claude Code's records into events."""

from dataclasses import dataclass, field

from debriefd.core.events import Brief, Context, Cost, Notice, Reply, Thinking, Title, TurnEnd
from debriefd.core.text import PROSE, UNCUT, clip, digest, event_time, items, label, mapping, string
from debriefd.sources.base import Reading, add
from debriefd.sources.claude import prompts
from debriefd.sources.claude.calls import Calls
from debriefd.sources.claude.inputs import SKILL_BODY, Inputs, Skills
from debriefd.sources.claude.records import SEEN, Sidechains, first_origin, key_of
from debriefd.sources.claude.responses import Response, Responses
from debriefd.sources.claude.waits import Waits, fatal_error, lets_stop, retried_error
from debriefd.sources.jsonl import Record
from debriefd.sources.records import At, guidance, hook_said, instructions_loaded, prose, text_of

IGNORED = frozenset(
    "agent-color agent-name agent-setting api-request api-request-blob api-request-route api-request-shape"
    " atis-latch attribution-snapshot bridge-session call-started continued-in cost-state file-history-delta"
    " file-history-snapshot frame-link last-prompt mode permission-mode pr-link summary tag tools-used"
    " worktree-state".split()
)
_CLIENT_STATE = ("call-started", "cost-state", "permission-mode")
_PATIENCE = 50
"""Lines to wait for the call of a result that came first."""


@dataclass(slots=True)
class ClaudeParser:
    is_child: bool
    """The whole file is one sub-agent's."""
    folder: str = ""
    time: str = ""
    place: tuple[str, str] = ("", "")
    title: str = ""
    titled_by_user: bool = False
    retrying: str = ""
    """The cause of the error that is being retried."""
    responses: Responses = field(default_factory=Responses)
    waits: Waits = field(default_factory=Waits)
    stop_hooks_summarised: bool = False
    calls: Calls = field(default_factory=Calls)
    skills: Skills = field(default_factory=Skills)
    sidechains: Sidechains = field(default_factory=Sidechains)
    inputs: Inputs = field(init=False)

    def __post_init__(self) -> None:
        self.inputs = Inputs(self.skills, self.waits, self.calls)

    def parse(self, record: Record, line: int, offset: int, reading: Reading) -> None:
        kind = record.get("type")
        if time := event_time(record.get("timestamp")):
            self.time = time
            reading.tally.saw(time)
        at = (self.time, line, offset)
        if "forkedFrom" in record:
            record["forkedFrom"] = first_origin(self.folder, mapping(record["forkedFrom"]))
        if kind == "assistant" or kind == "user":
            self._message(record, at, reading)
        elif kind == "progress":
            data = mapping(record.get("data"))
            if data.get("type") == "hook_progress":
                add(reading.tally.hooks, label(data.get("hookEvent")) or "hook")
            elif not record.get("isSidechain"):
                self.calls.started(record.get("parentToolUseID"), at, reading)
            if (nested := mapping(data.get("message"))).get("type") == "assistant":
                self.responses.count_delegated(nested, at, reading)
        elif kind == "attachment":
            self._attachment(record, at, reading)
        elif kind == "system":
            self._system(record, at, reading)
        elif kind == "queue-operation":
            if not self.is_child:
                self.inputs.queue_operation(record, at, reading)
        elif kind in _CLIENT_STATE:
            if not self.is_child:
                self._client_state(record, at, reading)
        elif kind == "custom-title" or (kind == "ai-title" and not self.titled_by_user):
            self.titled_by_user = kind == "custom-title"
            title = label(record.get("customTitle") or record.get("aiTitle"))
            if title and title != self.title:
                self.title = title
                reading.events.append(Title(digest(title), *at, title, not self.titled_by_user))
        elif kind not in IGNORED and kind != "ai-title":
            add(reading.tally.unknown, label(kind)[:60] or "(no type)")

    def finish(self, reading: Reading) -> None:
        if reading.final:
            self.calls.release(reading)
            reading.events += self.inputs.queue.release() if self.inputs.queue.removed else ()
        elif self.inputs.queue.removed or self.calls.early:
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
            thread = self.sidechains.thread_of(record, text_of(blocks))
        elif cwd := label(record.get("cwd")):
            place = (cwd, label(record.get("gitBranch")) or self.place[1])
            if place != self.place:
                self.place = place
                reading.events.append(Context(key_of(record), *at, *place))
        if record["type"] == "user" and not thread and not self.is_child:
            self.waits.configure(record)
            self.waits.send_mode(at, reading)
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
        is_main, self.retrying = not thread and not self.is_child, ""
        if message.get("model") == "<synthetic>":
            text = text_of(blocks)
            if record.get("isApiErrorMessage") or text.startswith("API Error"):
                events.append(fatal_error(record, text, at))
                if is_main:
                    self.waits.end("error", record, at, reading)
                return
            if text == "No response requested.":
                return
        response = self.responses.find(record, at, reading) or self._begin(thread, record, at, reading)
        if not response.replayed:
            response.count_tokens(message, at, reading)
        spoke = False
        for block in blocks:
            kind = block.get("type")
            if kind == "tool_use":
                call = self.calls.made(block, response, self.place[0], at, reading)
                if call and call.kind == "agent":
                    self.sidechains.expect(string(mapping(block.get("input")).get("prompt")), call.key)
                elif call and call.kind == "skill":
                    self.skills.invoked = call.text
            elif (kind == "text" or kind == "thinking") and not response.replayed and block.get(kind):
                if not response.is_new(text := block[kind]):
                    continue
                if kind == "text":
                    events.append(Reply(key_of(record), *at, response.turn, prose(text, reading)))
                    spoke = True
                else:
                    events.append(Thinking(response.key, *at, response.turn, len(text)))
        if is_main and spoke and not response.calls and self.waits.may_be_last(message):
            wakes = self.calls.jobs.pending(at[0])
            events.append(TurnEnd(key_of(record), *at, "done", False, bool(wakes), wakes))

    def _begin(self, thread: str, record: Record, at: At, reading: Reading) -> Response:
        if not thread:
            self.inputs.responding(at, reading)
            self.skills.attribute(label(record.get("attributionSkill")), at, reading)
        return self.responses.begin(record, thread, at, reading)

    def _user(self, record: Record, blocks: list[Record], thread: str, at: At, reading: Reading) -> None:
        texts, answered = [], False
        for block in blocks:
            if block.get("type") == "tool_result":
                self.calls.ended(block, record, thread, at, reading)
                answered = True
            elif block.get("type") == "text":
                texts.append(block["text"])
        if not record.get("isMeta"):
            self.responses.heard(at, answered)
        if not texts or record.get("isCompactSummary"):
            return
        text = "\n".join(texts)
        if prompts.is_hook_feedback(text):
            self._hook_said(prompts.tag(text, "system-reminder") or text, record, at, reading)
        if not answered and not thread and not self.is_child:
            self.inputs.check_rewind(record, text, at, reading)
        if record.get("isMeta"):
            guidance(text, at, reading)
            if text.startswith(SKILL_BODY) and not record.get("isSidechain"):
                self.skills.loaded(text, at, reading)
            elif not thread and not self.is_child:
                self.inputs.hidden(text, record, at, reading)
        elif thread or self.is_child:
            if not answered:
                reading.events.append(
                    Brief(key_of(record), *at, clip(text, UNCUT if reading.full else PROSE))
                )
        else:
            self.inputs.prompt(text, record, "queued" if answered else "prompt", at, reading)

    def _attachment(self, record: Record, at: At, reading: Reading) -> None:
        item = record["attachment"]
        kind = string(item.get("type"))
        if record.get("isSidechain") and not self.is_child:
            return
        if kind == "hook_blocking_error":
            self._hook_said(
                string(mapping(item.get("blockingError")).get("blockingError")), record, at, reading
            )
        elif kind == "hook_additional_context" and "ToolUse" in string(item.get("hookEvent")):
            self._hook_said("\n".join(map(string, items(item.get("content")))), record, at, reading)
        if kind == "queued_command" and not self.is_child:
            typed = item.get("commandMode", "prompt") == "prompt" and not item.get("isMeta")
            origin = item.get("origin") if typed else {"kind": "task"}
            self.inputs.prompt(text_of(item["prompt"]), record | {"origin": origin}, "queued", at, reading)
        elif kind.startswith("hook_") and kind not in ("hook_additional_context", "hook_system_message"):
            add(reading.tally.hooks, label(item.get("hookEvent")) or "hook")
        elif kind == "edited_text_file":
            reading.events.append(Notice(key_of(record), *at, "file-changed", label(item.get("filename"))))
        elif kind == "nested_memory":
            content = mapping(item.get("content")).get("content")
            reading.events.append(instructions_loaded(key_of(record), item.get("path"), content, at))
        elif kind == "instructions":
            for file in map(mapping, item["files"][:100]):
                key = digest(key_of(record) + string(file.get("path")))
                reading.events.append(instructions_loaded(key, file.get("path"), file.get("content"), at))

    def _hook_said(self, text: str, record: Record, at: At, reading: Reading) -> None:
        if text and not reading.rows[SEEN].get(key := digest(f"{key_of(record)} hook")):
            reading.rows[SEEN].put(key, 1)
            reading.events.append(hook_said(key, at, text))

    def _system(self, record: Record, at: At, reading: Reading) -> None:
        subtype = record.get("subtype")
        if record.get("isSidechain") and not self.is_child:
            return
        if subtype == "compact_boundary" or subtype == "microcompact_boundary":
            reading.events.append(Notice(key_of(record), *at, "compaction"))
        elif subtype == "stop_hook_summary":
            # Versions that record each hook as it runs have counted these already.
            self.stop_hooks_summarised |= "Stop" not in reading.tally.hooks
            add(reading.tally.hooks, "Stop", self.stop_hooks_summarised)
            if lets_stop(record):
                self._done(record, at, reading)
        elif subtype == "turn_duration":
            self._done(record, at, reading)
        elif subtype == "scheduled_task_fire":
            self.inputs.wake(string(record.get("content")), record, at, reading)
        elif subtype == "api_error":
            error = retried_error(record, at)
            if error.cause != self.retrying:
                self.retrying = error.cause
                reading.events.append(error)
        elif subtype is None and string(record.get("content")).startswith("Running "):
            add(reading.tally.hooks, "hook")

    def _done(self, record: Record, at: At, reading: Reading) -> None:
        if not self.is_child:
            counted = record.get("pendingBackgroundAgentCount") or record.get("pendingWorkflowCount")
            wakes = self.calls.jobs.pending(at[0])
            self.waits.end("done", record, at, reading, "agent" if counted and wakes != "timer" else wakes)

    def _client_state(self, record: Record, at: At, reading: Reading) -> None:
        if record["type"] == "call-started":
            self.calls.started(record.get("toolUseId"), at, reading)
        elif record["type"] == "permission-mode":
            self.waits.configure(record)
            if self.time:
                self.waits.send_mode(at, reading)
        else:
            total = record.get("totalCostUSD")
            if isinstance(total, int | float) and 0 < total < 1e9 and not record.get("hasUnknownModelCost"):
                reading.events.append(Cost(digest(str(total)), *at, float(total)))
            if self.waits.headless:  # It is the last thing that such a run writes.
                self.waits.end("done", record, at, reading)
                self.waits.signal("closed", at, reading)
