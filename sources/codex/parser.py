"""Turns Codex's records into events. All three generations go through the one parser."""

import ntpath
import os
from contextlib import suppress
from functools import lru_cache

from debriefd.core.acts import GUARD_MARK
from debriefd.core.events import Feedback, NoticeKind, Thinking, Title, Usage
from debriefd.core.text import count, dig, event_time, label, mapping, string
from debriefd.sources.base import SourceError
from debriefd.sources.codex import calls, conversation, tools
from debriefd.sources.codex.activity import CALLS, OUTPUTS, SIDE_RECORDS, ToolUse
from debriefd.sources.codex.conversation import ENDS, ERRORS, Conversation, tag, text_of, texts
from debriefd.sources.codex.header import Header, header_of, home_of
from debriefd.sources.jsonl import Parser, Record, decode, object_in, open_regular
from debriefd.sources.records import priced_name
from debriefd.sources.tools import absolute

# Second copies of what is read elsewhere, and records that say nothing about the agent's work.
_IGNORED_RECORDS = frozenset("world_state inter_agent_communication_metadata".split())
_IGNORED_ITEMS = frozenset("additional_tools compaction compaction_summary ghost_snapshot".split())
_IGNORED_EVENTS = frozenset(
    "agent_message agent_reasoning agent_reasoning_raw_content context_compacted exited_review_mode"
    " image_generation_end thread_goal_updated undo_completed view_image_tool_call"
    " web_search_end collab_agent_spawn_end collab_agent_interaction_end collab_waiting_end collab_close_end"
    " AgentMessage CollabAgentToolCall ContextCompaction ExitedReviewMode HookPrompt ImageGeneration"
    " ImageView Plan Reasoning WebSearch".split()
)
_IMPORTED = "external-import-turn"
_INSTRUCTIONS = ("# AGENTS.md instructions", "<user_instructions>")
_PROJECT_PART = "\n\n--- project-doc ---\n\n"
_TOKENS = ("input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens")


class CodexParser(Parser):
    records = 0
    copying = False
    """The records are a copy of the parent's history, which the parent's own file accounts for."""
    importing = False
    """The task is another agent's, imported under fresh times. That agent's transcript accounts for it."""
    searched = False
    """The response has searched the web, for a fee that no record shows."""
    model = tier = ""
    total: list[int] | None = None
    """Of `_TOKENS`, as last recorded. It repeats, restarts, and in a fork is inherited."""
    scripted = False
    """`codex exec` began the session."""
    asks = True
    yields = False
    """The shell tool in use answers within seconds, even if its command goes on."""

    def __init__(self) -> None:
        self.header, self.talk, self.activity = Header(), Conversation(), ToolUse()

    def parse(self, record: Record) -> None:
        kind, latest = string(record.get("type")), self.time
        self.time = event_time(record.get("timestamp")) or latest
        self.records += 1
        self._name_record()
        if not (self.talk.turn or self.talk.prompted) and self.header.is_replayed(self.time):
            self.copying = True
        else:
            self.reading.tally.saw(self.time)
            self.copying = self.copying and not self.header.ends_the_copy(record, self.time, latest)
        if kind == "response_item" or kind == "event_msg":
            payload = record["payload"]
            inner, is_item = payload.get("type"), kind == "response_item"
            if is_item and not self.talk.prompted and self.header.is_unmarked_copy(payload, self.time):
                self.copying, self.talk.unconfirmed = True, None
            elif inner == "task_started":
                self.importing = string(payload.get("turn_id")).startswith(_IMPORTED)
            if inner == "token_count":
                self._tokens(payload)
            elif not (self.copying or self.importing) or inner == "thread_settings_applied":
                (self._item if is_item else self._event)(payload)
        elif header := header_of(record):
            self._begin(header)
        elif self.copying or kind in _IGNORED_RECORDS:
            return
        elif kind == "turn_context":
            self._context(mapping(record.get("payload")))
        elif kind == "token_usage_record" or record.get("record_type") == "state":
            self.talk.responding = False
            self.model = label(dig(record, "payload", "model")) or self.model
        elif kind == "compacted":
            self._notice("compaction")
        elif self.header.bare and kind:
            self._item(record)
        else:
            self.unknown(kind)

    def finish(self) -> None:
        if self.reading.final:
            self.activity.scripts.stop_waiting(self)
        elif self.activity.held:
            self.reading.held = True
        with suppress(OSError, SourceError):
            if home := home_of(self.path):
                status = os.stat(index := f"{home}/session_index.jsonl")
                name = _thread_names(index, status.st_size, status.st_mtime_ns).get(self.header.id, "")
                if title := self.set_title(label(name.strip())):
                    title.time, title.line, title.offset = self.header.started, 1, 0

    def _name_record(self) -> None:
        """Only by what a migration keeps. Records without times are told apart by number."""
        self.stem = f"{self.header.id} {self.records if self.header.bare or not self.time else self.time}"

    def _notice(self, kind: NoticeKind, text: str = "") -> None:
        self.notice(self.key(kind + text), kind, text)

    def _begin(self, header: Header) -> None:
        if not self.header.id:
            self.header, self.copying, self.scripted = header, header.forked, header.scripted
            self.talk.delegated, self.activity.scripts.itemised = bool(header.parent), header.itemised
            self._name_record()
            self._move(header.cwd)
            self._send_mode()
        elif header.id != self.header.id:
            self.copying |= not self.talk.turn and not self.talk.prompted
        elif header.branch and header.branch != self.header.branch:
            self.header.branch = header.branch
            self.set_place(self.cwd, header.branch)

    def _context(self, context: Record) -> None:
        self._move(context.get("cwd"))
        self.model = label(context.get("model")) or self.model
        self.tier = label(context.get("service_tier", self.tier))
        if policy := context.get("approval_policy"):
            self.asks = policy != "never" and context.get("approvals_reviewer") in (None, "user")
            # The header vouches for the first task. At a later one, a policy that asks means a person.
            is_under_way = self.talk.in_task and self.talk.answered
            self.scripted &= not self.asks or not self.talk.turn or is_under_way
        self._send_mode()

    def _move(self, cwd: object) -> None:
        if label(cwd):
            self.set_place(label(cwd), self.header.branch)

    def _send_mode(self) -> None:
        self.set_mode(self.scripted, self.asks, self.asks and self.yields and not self.scripted)

    def _item(self, item: Record) -> None:
        kind = string(item.get("type"))
        if kind in CALLS:
            self.searched |= kind == "web_search_call"
            if (tool := string(item.get("name"))) in tools.SHELLS or tool == tools.SCRIPT:
                self.yields = tool == "exec_command"
                self._send_mode()
            self.activity.call(item, self.talk.respond(self), self)
            self.talk.owed = True
        elif kind in OUTPUTS:
            # The bare format writes each output straight after its call, even within one response.
            self.talk.responding &= self.header.bare
            self.activity.output(item, self)
        elif kind == "reasoning":
            turn = self.talk.respond(self)
            if chars := sum(map(len, texts(item.get("content")) or texts(item.get("summary")))):
                self.send(Thinking, self.key("thinking"), turn, chars)
        elif kind == "message" and item.get("role") == "assistant":
            turn, text = self.talk.respond(self), text_of(item.get("content"))
            if text.strip():
                self.reply(key := self.key(text[:200]), turn, text)
                self.plan(key, tag(text, "proposed_plan"))
            self.talk.owed = item.get("phase") == "commentary"
            if not self.talk.in_task and not self.talk.owed:
                # Old versions mark no end, and a call may yet follow in the same response.
                self.turn_end(self.key("end"), "done", certain=False)
        elif kind == "message":
            if item.get("role") == "user":
                self._user_item(item, texts(item.get("content")))
        elif kind == "agent_message":
            head, _, text = text_of(item.get("content")).partition("Payload:\n")
            if head.startswith("Message Type: FINAL_ANSWER"):
                calls.reported(string(item.get("author")), text, True, self)
            elif head.startswith("Message Type: NEW_TASK") and self.header.parent:
                # The task's text is usually encrypted, which leaves its name.
                self.talk.prompt(text.strip() or string(item.get("recipient")), self)
        elif kind not in _IGNORED_ITEMS:
            self.unknown(f"response_item/{kind}")

    def _user_item(self, item: Record, blocks: list[str]) -> None:
        """What was typed is read from its event if it has one: only that is sure to be typed."""
        opening, _, rest = "\n".join(blocks).partition(">")
        if opening.startswith("<hook_prompt") and (refusal := rest.removesuffix("</hook_prompt>")):
            self.hook_said(key := self.key(f"wake{self.talk.turn}"), refusal)  # It has refused a stop.
            if refusal.startswith(GUARD_MARK):
                self.wake(key, refusal)
        for text in blocks:
            if text.startswith(_INSTRUCTIONS):
                self._instructed(text)
            elif text.startswith("<skill>"):
                self.talk.confirm(self)
                self.set_skill(label(tag(text, "name")), label(ntpath.dirname(tag(text, "path"))))
                self.guidance(text)
            elif text.startswith("<subagent_notification>"):
                told = object_in(text.partition(">")[2].rpartition("</")[0].strip())
                agent = string(told.get("agent_path") or told.get("agent_id"))
                calls.take_status(agent, told.get("status"), self)
            elif text.startswith("<user_action>") and (found := tag(text, "results")):
                self.send(Feedback, self.key("review"), "review", self.prose(found))
            elif text.startswith("<user_shell_command>"):
                self.user_ran(self.key("command"), tag(text, "command"))
            elif self.header.bare or not self.cwd:
                self._move(conversation.working_directory(text))
        if not self.header.bare:
            self.talk.offer(conversation.untagged(item), self)
        elif typed := "\n".join(text for text in blocks if not conversation.is_injected(text)):
            self.talk.prompt(typed, self)

    def _instructed(self, block: str) -> None:
        """Codex joins a project's files, from its root down, and names only the working directory."""
        heading, _, body = block.partition("\n")
        folder = label(heading.partition(" for ")[2].strip())
        body = body.strip().removeprefix("<INSTRUCTIONS>")
        body = body.removesuffix("</INSTRUCTIONS>").removesuffix("</user_instructions>")
        personal, _, project = body.rpartition(_PROJECT_PART)
        if heading.strip() == _INSTRUCTIONS[0] and not personal:
            personal, project = project, ""
        home = label(str(home_of(self.path) or "~/.codex"))
        for place, content in ((home, personal), (folder or self.cwd, project)):
            if content or place == folder != "":
                path = absolute("AGENTS.md", place)
                self.instructions(self.key(f"instructions{path}"), path, content.strip("\n"))

    def _event(self, event: Record) -> None:
        if event.get("type") == "item_completed":
            event = event["item"]
        kind = string(event.get("type"))
        if kind in _IGNORED_EVENTS:
            return
        if kind == "user_message":
            if event.get("kind") in (None, "plain"):
                self.talk.prompt(string(event.get("message")), self)
        elif kind == "UserMessage":
            self.talk.prompt(text_of(event.get("content")), self)
        elif kind in SIDE_RECORDS:
            self.activity.side_record(event, self.talk.turn, self)
        elif kind in ("task_started", "turn_started"):
            self.activity.scripts.stop_waiting(self)
            self.talk.begin_task(self)
        elif kind in ENDS:
            self.activity.scripts.stop_waiting(self)
            self.talk.end(event, self)
        elif kind in ERRORS:
            self.talk.error(event, self)
        elif kind == "thread_rolled_back":
            self._notice("command", "/undo")
            self.talk.rewind(count(event.get("num_turns")), self)
        elif kind == "thread_settings_applied":
            self.tier = label(dig(event, "thread_settings", "service_tier"))
        elif kind == "thread_name_updated":
            if title := label(event.get("thread_name")):
                self.send(Title, self.key(title), title)
        elif kind in ("entered_review_mode", "EnteredReviewMode"):
            self._notice("command", "/review")
        else:
            self.unknown(f"event_msg/{kind}")

    def _tokens(self, event: Record) -> None:
        allowances = self.talk.limits(mapping(event.get("rate_limits")), self.time)
        totals, last = dig(event, "info", "total_token_usage"), dig(event, "info", "last_token_usage")
        total, used = ([count(dig(usage, name)) for name in _TOKENS] for usage in (totals, last))
        if total == self.total or not any(total):
            return
        if self.total and total != used:
            # The rise also covers an interrupted request, which has no record of its own.
            rise = [now - then for now, then in zip(total, self.total, strict=True)]
            used = rise if min(rise) >= 0 else used
        self.total, self.talk.responding = total, False
        if any(used) and not (self.copying or self.importing) and (self.talk.turn or not self.header.forked):
            model = priced_name(self.model, self.header.provider, self.tier)
            given, made, read, written = used
            fresh, key = max(given - read - written, 0), self.key(f"usage {total}")
            usage = Usage(key, *self.at, self.talk.turn, model, fresh, made, read, written)
            usage.exact, self.searched = not self.searched, False
            self.bill(usage)
            # Only now are they new: a copy or a repeat has old figures under a fresh time.
            self.reading.allowances |= {each.window: each for each in allowances}


@lru_cache(maxsize=2)
def _thread_names(index: str, size: int, modified: int) -> dict[str, str]:
    """Codex keeps them apart from the rollouts, a line for each naming."""
    with open_regular(index) as file:
        records = (record for line in file for record in decode(line) or ())
        return {string(record.get("id")): string(record.get("thread_name")) for record in records}
