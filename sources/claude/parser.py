"""Turns Claude Code's records into events."""

from msgspec import Struct

from debriefd.core.events import Brief, Cost, Thinking
from debriefd.core.rows import remember
from debriefd.core.text import PROSE, clip, dig, digest, items, label, mapping, string
from debriefd.sources.base import add
from debriefd.sources.claude.calls import Calls
from debriefd.sources.claude.inputs import SKILL_BODY, Inputs
from debriefd.sources.claude.records import SEEN, first_key, is_hook_feedback, key_of, tag
from debriefd.sources.claude.responses import Responses
from debriefd.sources.claude.waits import Waits, fatal_error, lets_stop
from debriefd.sources.jsonl import Parser, Record
from debriefd.sources.records import own_cost, text_of, without_ours

IGNORED = frozenset(
    "agent-color agent-name agent-setting api-request api-request-blob api-request-route api-request-shape"
    " atis-latch attribution-snapshot bridge-session call-started continued-in cost-state file-history-delta"
    " file-history-snapshot frame-link last-prompt mode permission-mode pr-link summary tag tools-used"
    " worktree-state".split()
)
_CLIENT_STATE = ("call-started", "cost-state", "permission-mode", "queue-operation")
_PATIENCE = 50
"""Lines to wait for the call of a result that came first."""


class Sidechains(Struct):
    """Version 1.0 writes sub-agents into the parent's file, told apart only by `parentUuid`."""

    prompts: dict[str, str] = {}
    """The key of each recent sub-agent call, by its prompt's digest."""
    threads: dict[str, str] = {}
    """The thread of each recent record, by its uuid's digest."""

    def thread_of(self, record: Record, text: str) -> str:
        """A thread is named after its call, where the prompt shows which that is."""
        own = digest(string(record.get("uuid")))
        thread = self.threads.get(digest(string(record.get("parentUuid"))))
        if thread is None:
            thread = self.prompts.pop(digest(text), None) or digest(string(record.get("agentId")) or own)
        remember(self.threads, own, thread, 100)
        return thread


class ClaudeParser(Parser):
    titled_by_user = stop_hooks_summarised = False

    def __init__(self, is_child: bool) -> None:
        self.is_child = is_child
        """The whole file is one sub-agent's."""
        self.responses, self.waits, self.calls = Responses(), Waits(), Calls()
        self.inputs, self.sidechains = Inputs(self.waits, self.calls), Sidechains()

    def parse(self, record: Record) -> None:
        kind = record.get("type")
        self.dated(record.get("timestamp"))
        if "forkedFrom" in record:
            record["forkedFrom"] = first_key(record, self.path, self)
        if kind == "assistant" or kind == "user":
            self._message(record)
        elif kind == "progress":
            data = mapping(record.get("data"))
            if data.get("type") == "hook_progress":
                self.hook_ran(data.get("hookEvent"))
            elif not record.get("isSidechain"):
                self.calls.started(record.get("parentToolUseID"), self)
            if dig(data, "message", "type") == "assistant":
                self.responses.count_delegated(data["message"], self)
        elif kind == "attachment" or kind == "system":
            if self.is_child or not record.get("isSidechain"):
                (self._system if kind == "system" else self._attachment)(record)
        elif kind in _CLIENT_STATE:
            if not self.is_child:
                self._client_state(record)
        elif kind == "custom-title" or (kind == "ai-title" and not self.titled_by_user):
            self.titled_by_user = kind == "custom-title"
            self.set_title(label(record.get("customTitle") or record.get("aiTitle")), not self.titled_by_user)
        elif kind not in IGNORED and kind != "ai-title":
            self.unknown(kind)

    def finish(self) -> None:
        if self.reading.final:
            self.calls.release(self)
            if self.inputs.queue.removed:
                self.inputs.queue.release(self)
        elif self.inputs.queue.removed or self.calls.early:
            self.reading.held = True

    def _message(self, record: Record) -> None:
        content = record["message"]["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        if not isinstance(blocks, list):
            raise TypeError
        if self.calls.early:
            self.calls.release(self, self.line - _PATIENCE)
        if record.get("isSidechain") and not self.is_child:
            self.thread = self.sidechains.thread_of(record, text_of(blocks))
        elif cwd := label(record.get("cwd")):
            self.set_place(cwd, label(record.get("gitBranch")) or self.branch)
        is_main = not self.thread and not self.is_child
        (self._user if record["type"] == "user" else self._assistant)(record, blocks, is_main)

    def _assistant(self, record: Record, blocks: list[Record], is_main: bool) -> None:
        message, self.waits.retrying = record["message"], None
        if message.get("model") == "<synthetic>":
            text = text_of(blocks)
            if record.get("isApiErrorMessage") or text.startswith("API Error"):
                fatal_error(record, text, self)
                if is_main:
                    self.waits.end("error", record, self)
                return
            if text == "No response requested.":
                return
        if not (response := self.responses.find(record, self)):
            if not self.thread:
                self.inputs.responding(label(record.get("attributionSkill")), self)
            response = self.responses.begin(record, self)
        if not response.replayed:
            response.count_tokens(message, self)
        spoke = False
        for block in blocks:
            kind = block.get("type")
            if kind == "tool_use":
                call = self.calls.made(block, response, self)
                if call and call.kind == "agent":
                    prompt = string(dig(block, "input", "prompt"))
                    remember(self.sidechains.prompts, digest(prompt), call.key, 20)
                elif call and call.kind == "skill":
                    self.inputs.invoked = call.text
            elif (kind == "text" or kind == "thinking") and not response.replayed and block.get(kind):
                if not response.is_new(text := block[kind]):
                    continue
                if kind == "text":
                    self.reply(key_of(record), response.turn, text)
                    spoke = True
                else:
                    self.send(Thinking, response.key, response.turn, len(text))
        if is_main and spoke and not response.calls and self.waits.may_be_last(message):
            self.turn_end(key_of(record), "done", self.calls.jobs.pending(self.time), certain=False)

    def _user(self, record: Record, blocks: list[Record], is_main: bool) -> None:
        if is_main:
            self.waits.configure(record)
            self.waits.send_mode(self)
        texts, answered = [], False
        for block in blocks:
            if block.get("type") == "tool_result":
                self.calls.ended(block, record, self)
                answered = True
            elif block.get("type") == "text":
                texts.append(block["text"])
        if not record.get("isMeta"):
            self.responses.heard(self.line, answered)
        if not texts or record.get("isCompactSummary"):
            return
        text = "\n".join(texts)
        if is_hook_feedback(text):
            self._hook_said(tag(text, "system-reminder") or text, record)
        if is_main and not answered:
            self.inputs.check_rewind(record, text, self)
        if record.get("isMeta"):
            self.guidance(text)
            if text.startswith(SKILL_BODY) and not record.get("isSidechain"):
                self.inputs.skill_loaded(text, self)
            elif is_main:
                self.inputs.hidden(text, record, self)
        elif is_main:
            self.inputs.prompt(text, record, "queued" if answered else "prompt", self)
        elif not answered:
            self.send(Brief, key_of(record), clip(text, self.limit(PROSE)))

    def _attachment(self, record: Record) -> None:
        item = record["attachment"]
        kind = string(item.get("type"))
        if kind == "hook_blocking_error":
            self._hook_said(string(dig(item, "blockingError", "blockingError")), record)
        elif kind == "hook_additional_context" and "ToolUse" in string(item.get("hookEvent")):
            said = (without_ours(f"\n\n{string(each)}").strip() for each in items(item.get("content")))
            self._hook_said("\n".join(filter(None, said)), record)
        if kind == "queued_command" and not self.is_child:
            typed = item.get("commandMode", "prompt") == "prompt" and not item.get("isMeta")
            origin = item.get("origin") if typed else {"kind": "task"}
            self.inputs.prompt(text_of(item["prompt"]), record | {"origin": origin}, "queued", self)
        elif kind.startswith("hook_") and kind not in ("hook_additional_context", "hook_system_message"):
            self.hook_ran(item.get("hookEvent"))
        elif kind == "edited_text_file":
            self.notice(key_of(record), "file-changed", label(item.get("filename")))
        elif kind == "nested_memory":
            self.instructions(key_of(record), item.get("path"), dig(item, "content", "content"))
        elif kind == "instructions":
            for file in map(mapping, item["files"][:100]):
                key = digest(key_of(record) + string(file.get("path")))
                self.instructions(key, file.get("path"), file.get("content"))

    def _hook_said(self, text: str, record: Record) -> None:
        if text and not self.rows[SEEN].get(key := digest(f"{key_of(record)} hook")):
            self.rows[SEEN].put(key, 1)
            self.hook_said(key, text)

    def _system(self, record: Record) -> None:
        subtype, hooks = record.get("subtype"), self.reading.tally.hooks
        if subtype == "compact_boundary" or subtype == "microcompact_boundary":
            self.notice(key_of(record), "compaction")
        elif subtype == "stop_hook_summary":
            # Versions that record each hook as it runs have counted these already.
            self.stop_hooks_summarised |= "Stop" not in hooks
            add(hooks, "Stop", self.stop_hooks_summarised)
            if lets_stop(record):
                self._done(record)
        elif subtype == "turn_duration":
            self._done(record)
        elif subtype == "scheduled_task_fire":
            self.inputs.wake(string(record.get("content")), record, self)
        elif subtype == "api_error":
            self.waits.retried(record, self)
        elif subtype is None and string(record.get("content")).startswith("Running "):
            self.hook_ran("")

    def _done(self, record: Record) -> None:
        if not self.is_child:
            counted = record.get("pendingBackgroundAgentCount") or record.get("pendingWorkflowCount")
            wakes = self.calls.jobs.pending(self.time)
            self.waits.end("done", record, self, "agent" if counted and wakes != "timer" else wakes)

    def _client_state(self, record: Record) -> None:
        if record["type"] == "queue-operation":
            self.inputs.queue_operation(record, self)
        elif record["type"] == "call-started":
            self.calls.started(record.get("toolUseId"), self)
        elif record["type"] == "permission-mode":
            self.waits.configure(record)
            if self.time:
                self.waits.send_mode(self)
        else:
            if (total := own_cost(record.get("totalCostUSD"))) and not record.get("hasUnknownModelCost"):
                self.send(Cost, digest(str(record["totalCostUSD"])), total)
            if self.waits.headless:  # It is the last thing that such a run writes.
                self.waits.end("done", record, self)
                self.waits.signal("closed", self)
