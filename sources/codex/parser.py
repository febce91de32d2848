"""Turns Codex's records into events. All three generations go through the one parser."""

import ntpath
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from debriefd.core.acts import GUARD_MARK
from debriefd.core.events import Context, Feedback, Notice, NoticeKind, Reply, Thinking, Title, TurnEnd, Usage
from debriefd.core.text import VALUE, clip, count, digest, event_time, label, mapping, string
from debriefd.sources.base import Reading, add
from debriefd.sources.codex import calls, prompts
from debriefd.sources.codex.activity import CALLS, OUTPUTS, SIDE_RECORDS, ToolUse
from debriefd.sources.codex.conversation import ENDS, ERRORS, Conversation
from debriefd.sources.codex.header import Header, ends_the_copy, header_of, is_replayed, is_unmarked_copy
from debriefd.sources.codex.settings import INSTRUCTIONS, Settings
from debriefd.sources.codex.tools import object_in
from debriefd.sources.jsonl import Record
from debriefd.sources.records import At, guidance, hook_said, plan, priced_name, prose, typed_command

# Counts tokens from a running total that repeats, restarts, and in a fork is inherited.

_FIELDS = ("input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens")


class Tokens(NamedTuple):
    """Named as in a tally, and ordered as in a `Usage`."""

    input: int
    output: int
    cache_read: int
    cache_write: int


@dataclass(slots=True)
class TokenCounter:
    total: list[int] | None = None

    def advance(self, info: Record) -> Tokens | None:
        """What a `token_count` adds. None if it only repeats the last one."""
        total, before = _amounts(info.get("total_token_usage")), self.total
        if total == before or not any(total):
            return None
        self.total, used = total, _amounts(info.get("last_token_usage"))
        if before and total != used:
            # The rise also covers an interrupted request, which has no record of its own.
            rise = [now - then for now, then in zip(total, before, strict=True)]
            used = rise if min(rise) >= 0 else used
        given, made, read, written = used
        return Tokens(max(given - read - written, 0), made, read, written)


def _amounts(usage: object) -> list[int]:
    fields = mapping(usage)
    return [count(fields.get(name)) for name in _FIELDS]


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
_COMMANDS = {"entered_review_mode": "/review", "EnteredReviewMode": "/review"}
_IMPORTED = "external-import-turn"


@dataclass(slots=True)
class CodexParser:
    header: Header = field(default_factory=Header)
    at: At = ("", 0, 0)
    records: int = 0
    cwd: str = ""
    copying: bool = False
    """The records are a copy of the parent's history, which the parent's own file accounts for."""
    importing: bool = False
    """The task is another agent's, imported under fresh times. That agent's transcript accounts for it."""
    title: str = ""
    """The name last taken from the index of threads."""
    searched: bool = False
    """The response has searched the web, for a fee that no record shows."""
    talk: Conversation = field(default_factory=Conversation)
    tokens: TokenCounter = field(default_factory=TokenCounter)
    settings: Settings = field(default_factory=Settings)
    activity: ToolUse = field(default_factory=ToolUse)

    def parse(self, record: Record, line: int, offset: int, reading: Reading) -> None:
        kind, latest = string(record.get("type")), self.at[0]
        self.at = (event_time(record.get("timestamp")) or latest, line, offset)
        self.records += 1
        if not (self.talk.turn or self.talk.prompted) and is_replayed(self.header, self.at[0]):
            self.copying = True
        else:
            reading.tally.saw(self.at[0])
            self.copying = self.copying and not ends_the_copy(self.header, record, self.at[0], latest)
        if kind == "response_item" or kind == "event_msg":
            payload = record["payload"]
            if not isinstance(payload, dict):
                raise TypeError
            if (
                kind == "response_item"
                and not self.talk.prompted
                and is_unmarked_copy(self.header, payload, self.at[0])
            ):
                self.copying, self.talk.unconfirmed = True, None
            elif payload.get("type") == "task_started":
                self.importing = string(payload.get("turn_id")).startswith(_IMPORTED)
            if payload.get("type") == "token_count":
                self._tokens(payload, reading)
            elif not (self.copying or self.importing) or payload.get("type") == "thread_settings_applied":
                (self._item if kind == "response_item" else self._event)(payload, reading)
        elif header := header_of(record):
            self._begin(header, reading)
        elif self.copying or kind in _IGNORED_RECORDS:
            return
        elif kind == "turn_context":
            context = mapping(record.get("payload"))
            self._move(label(context.get("cwd")), reading)
            self.settings.turn_context(context)
            self.settings.send_mode(self._key, self.at, reading)
        elif kind == "token_usage_record" or record.get("record_type") == "state":
            self.talk.responding = False
            self.settings.model = label(mapping(record.get("payload")).get("model")) or self.settings.model
        elif kind == "compacted":
            self._notice("compaction", "", reading)
        elif self.header.bare and kind:
            self._item(record, reading)
        else:
            _unknown(kind, reading)

    def finish(self, reading: Reading) -> None:
        if reading.final:
            self.activity.stop_waiting(self.at, reading)
        elif self.activity.held:
            reading.held = True

    def entitle(self, name: str, reading: Reading) -> None:
        if name and name != self.title:
            self.title = name
            reading.events.append(Title(digest(f"{self.header.id} {name}"), self.header.started, 1, 0, name))

    def _key(self, name: str) -> str:
        """Made only of what a migration keeps. Records without times are told apart by number."""
        when = self.records if self.header.bare or not self.at[0] else self.at[0]
        return digest(f"{self.header.id} {when} {name}")

    def _notice(self, kind: NoticeKind, text: str, reading: Reading) -> None:
        reading.events.append(Notice(self._key(kind + text), *self.at, kind, text))

    def _begin(self, header: Header, reading: Reading) -> None:
        if not self.header.id:
            self.header, self.copying = header, header.forked
            self.talk.delegated = bool(header.parent)
            self.activity.scripts.itemised = header.itemised
            self._move(header.cwd, reading)
            self.settings.scripted = header.scripted
            self.settings.send_mode(self._key, self.at, reading)
        elif header.id != self.header.id:
            self.copying |= not self.talk.turn and not self.talk.prompted
        elif header.branch and header.branch != self.header.branch:
            self.header = replace(self.header, branch=header.branch)
            reading.events.append(Context(self._key("branch"), *self.at, self.cwd, header.branch))

    def _move(self, cwd: str, reading: Reading) -> None:
        if cwd and cwd != self.cwd:
            self.cwd = cwd
            reading.events.append(Context(self._key(cwd), *self.at, cwd, self.header.branch))

    def _item(self, item: Record, reading: Reading) -> None:
        kind = string(item.get("type"))
        if kind in CALLS:
            key = self._key(string(item.get("call_id")) or str(self.activity.unnamed()))
            self.searched |= kind == "web_search_call"
            self.settings.calling(string(item.get("name")))
            self.settings.send_mode(self._key, self.at, reading)
            self.activity.call(
                item, key, self.talk.respond(self._key, self.at, reading), self.cwd, self.at, reading
            )
            self.talk.endings.owed = True
        elif kind in OUTPUTS:
            # The bare format writes each output straight after its call, even within one response.
            self.talk.responding &= self.header.bare
            self.activity.output(item, self.at, reading)
        elif kind == "reasoning":
            turn = self.talk.respond(self._key, self.at, reading)
            chars = sum(map(len, prompts.texts(item.get("content")) or prompts.texts(item.get("summary"))))
            if chars:
                reading.events.append(Thinking(self._key("thinking"), *self.at, turn, chars))
        elif kind == "message" and item.get("role") == "assistant":
            turn, text = self.talk.respond(self._key, self.at, reading), prompts.text_of(item.get("content"))
            if text.strip():
                reading.events.append(Reply(self._key(text[:200]), *self.at, turn, prose(text, reading)))
                plan(reading.events[-1], prompts.tag(text, "proposed_plan"), reading)
            self.talk.endings.owed = item.get("phase") == "commentary"
            if not self.talk.in_task and not self.talk.endings.owed:
                # Old versions mark no end, and a call may yet follow in the same response.
                reading.events.append(TurnEnd(self._key("end"), *self.at, "done", certain=False))
        elif kind == "message":
            if item.get("role") == "user":
                self._user_item(item, reading)
        elif kind == "agent_message":
            self._mail(item, reading)
        elif kind not in _IGNORED_ITEMS:
            _unknown(f"response_item/{kind}", reading)

    def _user_item(self, item: Record, reading: Reading) -> None:
        """What was typed is read from its event if it has one: only that is sure to be typed."""
        if refusal := prompts.refused_stop(item):
            key = self._key(f"wake{self.talk.turn}")
            reading.events.append(hook_said(key, self.at, refusal))
            if refusal.startswith(GUARD_MARK):
                reading.events.append(Notice(key, *self.at, "wake", clip(refusal, VALUE)))
        blocks = prompts.texts(item.get("content"))
        for text in blocks:
            if text.startswith(INSTRUCTIONS):
                self.settings.send_instructions(text, self.cwd, self._key, self.at, reading)
            elif text.startswith("<skill>"):
                folder = label(ntpath.dirname(prompts.tag(text, "path")))
                name = label(prompts.tag(text, "name"))
                self.talk.confirm(reading)
                self.talk.set_skill(name, folder, self._key(name), self.at, reading)
                guidance(text, self.at, reading)
            elif text.startswith("<subagent_notification>"):
                notice = text.partition(">")[2].rpartition("</")[0].strip()
                calls.notified(object_in(notice), self.at, reading)
            elif text.startswith("<user_action>") and (found := prompts.tag(text, "results")):
                reading.events.append(
                    Feedback(self._key("review"), *self.at, "review", prose(found, reading))
                )
            elif text.startswith("<user_shell_command>"):
                ran = typed_command(prompts.tag(text, "command"))
                reading.events.append(Notice(self._key("command"), *self.at, "command", ran))
            elif self.header.bare or not self.cwd:
                self._move(label(prompts.working_directory(text)), reading)
        if not self.header.bare:
            self.talk.offer(prompts.untagged(item), self._key, self.at, reading)
        elif typed := "\n".join(text for text in blocks if not prompts.is_injected(text)):
            self._prompt(typed, reading)

    def _prompt(self, text: str, reading: Reading) -> None:
        self.talk.prompt(text, self._key, self.at, reading)

    def _mail(self, item: Record, reading: Reading) -> None:
        head, _, text = prompts.text_of(item.get("content")).partition("Payload:\n")
        if head.startswith("Message Type: FINAL_ANSWER"):
            calls.reported(string(item.get("author")), text, True, self.at, reading)
        elif head.startswith("Message Type: NEW_TASK") and self.header.parent:
            # The task's text is usually encrypted, which leaves its name.
            self._prompt(text.strip() or string(item.get("recipient")), reading)

    def _event(self, event: Record, reading: Reading) -> None:
        if event.get("type") == "item_completed":
            event = event["item"]
        kind = string(event.get("type"))
        if kind in _IGNORED_EVENTS:
            return
        if kind == "user_message":
            if event.get("kind") in (None, "plain"):
                self._prompt(string(event.get("message")), reading)
        elif kind == "UserMessage":
            self._prompt(prompts.text_of(event.get("content")), reading)
        elif kind in SIDE_RECORDS:
            self.activity.side_record(event, self._key, self.talk.turn, self.cwd, self.at, reading)
        elif kind in ("task_started", "turn_started"):
            self.activity.stop_waiting(self.at, reading)
            self.talk.begin_task(reading)
        elif kind in ENDS:
            answered = self.talk.answered
            self.activity.stop_waiting(self.at, reading)
            self.talk.end_task(reading)
            self.talk.endings.end(event, answered, self._key, self.at, reading)
        elif kind in ERRORS:
            self.talk.confirm(reading)
            self.talk.endings.error(event, self._key, self.at, reading)
        elif kind == "thread_rolled_back":
            self._notice("command", "/undo", reading)
            self.talk.rewind(count(event.get("num_turns")), self._key("rewind"), self.at, reading)
        elif kind == "thread_settings_applied":
            self.settings.tier = label(mapping(event.get("thread_settings")).get("service_tier"))
        elif kind == "thread_name_updated":
            if title := label(event.get("thread_name")):
                reading.events.append(Title(self._key(title), *self.at, title))
        elif kind in _COMMANDS:
            self._notice("command", _COMMANDS[kind], reading)
        else:
            _unknown(f"event_msg/{kind}", reading)

    def _tokens(self, event: Record, reading: Reading) -> None:
        allowances = self.talk.endings.limits(mapping(event.get("rate_limits")), self.at[0])
        if used := self.tokens.advance(mapping(event.get("info"))):
            self.talk.responding = False
            if (
                any(used)
                and not (self.copying or self.importing)
                and (self.talk.turn or not self.header.forked)
            ):
                key = self._key(f"usage {self.tokens.total}")
                model = priced_name(self.settings.model, self.header.provider, self.settings.tier)
                reading.events.append(
                    Usage(key, *self.at, self.talk.turn, model, *used, exact=not self.searched)
                )
                self.searched = False
                # Only now are they new: a copy or a repeat has old figures under a fresh time.
                reading.allowances |= {each.window: each for each in allowances}
                for name, amount in used._asdict().items():
                    add(reading.tally.tokens, name, amount)


def _unknown(kind: str, reading: Reading) -> None:
    add(reading.tally.unknown, label(kind)[:60] or "(no type)")
