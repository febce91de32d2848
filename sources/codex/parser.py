"""Turns Codex's records into events. All three generations go through the one parser."""

import ntpath
from dataclasses import dataclass, field, replace

from debriefd.sources.base import Reading, add
from debriefd.sources.codex import agents, prompts
from debriefd.sources.codex.activity import CALLS, OUTPUTS, SIDE_RECORDS, Activity
from debriefd.sources.codex.agents import At, prose
from debriefd.sources.codex.header import Header, ends_the_copy, header_of
from debriefd.sources.codex.tools import object_in
from debriefd.sources.codex.usage import Usage
from debriefd.sources.events import (
    Brief,
    Context,
    Notice,
    NoticeKind,
    Reply,
    Skill,
    Thinking,
    Title,
    Turn,
    UserMessage,
)
from debriefd.sources.jsonl import Record
from debriefd.sources.text import VALUE, clip, digest, event_time, label, mapping, string
from debriefd.sources.tools import absolute

# Second copies of what is read elsewhere, and records that say nothing about the agent's work.
_IGNORED_RECORDS = frozenset("world_state inter_agent_communication_metadata".split())
_IGNORED_ITEMS = frozenset("additional_tools compaction compaction_summary ghost_snapshot".split())
_IGNORED_EVENTS = frozenset(
    "agent_message agent_reasoning agent_reasoning_raw_content context_compacted exited_review_mode"
    " image_generation_end thread_goal_updated thread_settings_applied undo_completed view_image_tool_call"
    " web_search_end collab_agent_spawn_end collab_agent_interaction_end collab_waiting_end collab_close_end"
    " AgentMessage CollabAgentToolCall ContextCompaction ExitedReviewMode HookPrompt ImageGeneration"
    " ImageView Plan Reasoning WebSearch".split()
)
_COMMANDS = {"entered_review_mode": "/review", "EnteredReviewMode": "/review", "thread_rolled_back": "/undo"}


@dataclass(slots=True)
class CodexParser:
    header: Header = field(default_factory=Header)
    at: At = ("", 0, 0)
    records: int = 0
    cwd: str = ""
    copying: bool = False
    """The records are a copy of the parent's history, which the parent's own file accounts for."""
    turn: int = 0
    responding: bool = False
    """The next item from the model belongs to the current turn."""
    in_task: bool = False
    prompted: bool = False
    """Something has set the current task going."""
    answered: bool = False
    """The model has responded in the current task."""
    skill: str = ""
    usage: Usage = field(default_factory=Usage)
    activity: Activity = field(default_factory=Activity)

    def parse(self, record: Record, line: int, offset: int, reading: Reading) -> None:
        kind, latest = string(record.get("type")), self.at[0]
        self.at = (event_time(record.get("timestamp")) or latest, line, offset)
        self.records += 1
        reading.tally.saw(self.at[0])
        if self.copying:
            self.copying = not ends_the_copy(self.header, record, self.at[0], latest)
        if kind == "response_item" or kind == "event_msg":
            payload = record["payload"]
            if not isinstance(payload, dict):
                raise TypeError
            if payload.get("type") == "token_count":
                self._tokens(mapping(payload.get("info")), reading)
            elif not self.copying:
                (self._item if kind == "response_item" else self._event)(payload, reading)
        elif header := header_of(record):
            self._begin(header, reading)
        elif self.copying or kind in _IGNORED_RECORDS:
            return
        elif kind == "turn_context":
            self._move(label(mapping(record.get("payload")).get("cwd")), reading)
        elif kind == "token_usage_record" or record.get("record_type") == "state":
            self.responding = False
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

    def _key(self, name: str) -> str:
        """Made only of what a migration keeps. Records without times are told apart by number."""
        when = self.records if self.header.bare or not self.at[0] else self.at[0]
        return digest(f"{self.header.id} {when} {name}")

    def _notice(self, kind: NoticeKind, text: str, reading: Reading) -> None:
        reading.events.append(Notice(self._key(kind + text), *self.at, kind, text))

    def _begin(self, header: Header, reading: Reading) -> None:
        if not self.header.id:
            self.header, self.copying = header, header.forked
            self.activity.scripts.itemised = header.itemised
            self._move(header.cwd, reading)
        elif header.id != self.header.id:
            self.copying |= not self.turn and not self.prompted
        elif header.branch and header.branch != self.header.branch:
            self.header = replace(self.header, branch=header.branch)
            reading.events.append(Context(self._key("branch"), *self.at, self.cwd, header.branch))

    def _move(self, cwd: str, reading: Reading) -> None:
        if cwd and cwd != self.cwd:
            self.cwd = cwd
            reading.events.append(Context(self._key(cwd), *self.at, cwd, self.header.branch))

    def _respond(self, reading: Reading) -> int:
        """The number of the turn that an item from the model belongs to."""
        if not self.responding:
            if self.in_task and not self.prompted:
                self._notice("wake", "", reading)
            self.turn += 1
            self.responding = self.prompted = self.answered = True
            reading.events.append(Turn(self._key(f"turn {self.turn}"), *self.at, self.turn))
        return self.turn

    def _item(self, item: Record, reading: Reading) -> None:
        kind = string(item.get("type"))
        if kind in CALLS:
            key = self._key(string(item.get("call_id")) or str(self.activity.unnamed()))
            self.activity.call(item, key, self._respond(reading), self.cwd, self.at, reading)
        elif kind in OUTPUTS:
            # The bare format writes each output straight after its call, even within one response.
            self.responding &= self.header.bare
            self.activity.output(item, self.at, reading)
        elif kind == "reasoning":
            turn = self._respond(reading)
            chars = sum(map(len, prompts.texts(item.get("content")) or prompts.texts(item.get("summary"))))
            if chars:
                reading.events.append(Thinking(self._key("thinking"), *self.at, turn, chars))
        elif kind == "message" and item.get("role") == "assistant":
            turn, text = self._respond(reading), prompts.text_of(item.get("content"))
            if text.strip():
                reading.events.append(Reply(self._key(text[:200]), *self.at, turn, prose(text, reading)))
        elif kind == "message":
            if item.get("role") == "user":
                self._user_item(prompts.texts(item.get("content")), reading)
        elif kind == "agent_message":
            self._mail(item, reading)
        elif kind not in _IGNORED_ITEMS:
            _unknown(f"response_item/{kind}", reading)

    def _user_item(self, blocks: list[str], reading: Reading) -> None:
        """Outside the bare format, what was typed is read from its event: only that is sure to be typed."""
        for text in blocks:
            if text.startswith(prompts.INSTRUCTIONS):
                folder = text.partition("\n")[0].removeprefix(prompts.INSTRUCTIONS).strip()
                self._notice("instructions", absolute("AGENTS.md", label(folder)), reading)
            elif text.startswith("<skill>"):
                folder = label(ntpath.dirname(prompts.tag(text, "path")))
                self._set_skill(label(prompts.tag(text, "name")), folder, reading)
            elif text.startswith("<subagent_notification>"):
                notice = text.partition(">")[2].rpartition("</")[0].strip()
                agents.notified(object_in(notice), self.at, reading)
            elif text.startswith("<user_shell_command>"):
                self._notice("command", "", reading)
            elif self.header.bare or not self.cwd:
                self._move(label(prompts.working_directory(text)), reading)
        if self.header.bare:
            self._prompt("\n".join(text for text in blocks if not prompts.is_injected(text)), reading)

    def _prompt(self, text: str, reading: Reading) -> None:
        text = prompts.typed(text)
        if not text:
            self.prompted |= not self.header.bare  # A picture alone.
            return
        key, queued = self._key(text), self.in_task and self.answered
        self.responding, self.prompted = False, True
        if self.header.parent:
            reading.events.append(Brief(key, *self.at, prose(text, reading)))
        elif prompts.is_machine(text):
            self._notice("wake", clip(text, VALUE), reading)
        elif queued:
            reading.events.append(UserMessage(key, *self.at, prose(text, reading), "queued"))
        else:
            reading.events.append(UserMessage(key, *self.at, prose(text, reading)))
            self._set_skill("", "", reading)

    def _set_skill(self, name: str, folder: str, reading: Reading) -> None:
        if name != self.skill:
            self.skill = name
            reading.events.append(Skill(self._key(name), *self.at, name, folder))

    def _mail(self, item: Record, reading: Reading) -> None:
        head, _, text = prompts.text_of(item.get("content")).partition("Payload:\n")
        if head.startswith("Message Type: FINAL_ANSWER"):
            agents.reported(string(item.get("author")), text, True, self.at, reading)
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
            self.activity.side_record(event, self._key, self.turn, self.cwd, self.at, reading)
        elif kind in ("task_started", "turn_started"):
            self._end_task(reading)
            self.in_task = True
        elif kind in ("task_complete", "turn_complete", "turn_aborted"):
            self._end_task(reading)
            if event.get("reason") == "interrupted":
                self._notice("interrupt", "", reading)
            elif error := event.get("error"):
                self._failed(string(mapping(error).get("message")), reading)
        elif kind == "error":
            self._failed(string(event.get("message")), reading)
        elif kind == "thread_name_updated":
            if title := label(event.get("thread_name")):
                reading.events.append(Title(self._key(title), *self.at, title))
        elif kind in _COMMANDS:
            self._notice("command", _COMMANDS[kind], reading)
        else:
            _unknown(f"event_msg/{kind}", reading)

    def _end_task(self, reading: Reading) -> None:
        self.activity.stop_waiting(self.at, reading)
        self.in_task = self.responding = self.prompted = self.answered = False

    def _failed(self, message: str, reading: Reading) -> None:
        inner = string(mapping(object_in(message).get("error")).get("message"))
        self._notice("api-error", clip(inner or message, VALUE), reading)

    def _tokens(self, info: Record, reading: Reading) -> None:
        if used := self.usage.advance(info):
            self.responding = False
            if not self.copying and (self.turn or not self.header.forked):
                for name, amount in used.items():
                    add(reading.tally.tokens, name, amount)


def _unknown(kind: str, reading: Reading) -> None:
    add(reading.tally.unknown, label(kind)[:60] or "(no type)")
