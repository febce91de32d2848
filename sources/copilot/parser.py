"""Turns Copilot CLI's records into events."""

import ntpath
from dataclasses import dataclass, field

from debriefd.core.events import (
    Activity,
    Brief,
    Context,
    Notice,
    Reply,
    Rewind,
    Thinking,
    Title,
    Turn,
    UserMessage,
)
from debriefd.core.rows import Table
from debriefd.core.text import VALUE, clip, digest, event_time, label, mapping, string
from debriefd.sources.base import Reading, add
from debriefd.sources.copilot.calls import Calls, SubAgents
from debriefd.sources.copilot.usage import Meter
from debriefd.sources.copilot.waits import Waits
from debriefd.sources.jsonl import Record
from debriefd.sources.records import (
    ActiveSkill,
    At,
    Jobs,
    guidance,
    hook_said,
    instructions_loaded,
    message_text,
    prose,
    typed_command,
    typed_words,
)
from debriefd.sources.tools import absolute

_IGNORED = frozenset(
    "assistant.turn_start human_response.recorded session.auto_mode_resolved"
    " session.autopilot_objective_changed session.binary_asset session.compaction_start"
    " session.completion_receipt session.handoff session.mode_changed session.mode_notice_delivered"
    " session.model_change session.model_deselected session.permission_recovery session.permissions_changed"
    " session.plan_changed session.remote_steerable_changed session.request_body_compression_disabled"
    " session.session_limits_changed session.usage_checkpoint session.warning session.workspace_file_changed"
    " subagent.configured subagent.deselected subagent.selected tool_search.activated".split()
)
_IGNORED_FAMILIES = tuple(
    "assistant.fusion assistant.reasoning external_tool. mcp. model. permission. session.canvas."
    " session.fusion session.schedule skill.context".split()
)
_CONTEXT_CUTS = ("session.truncation", "session.context_cleared")
_TURNS = "source.turns"
"""The number of each sub-agent's last response, by its thread."""


@dataclass(slots=True)
class CopilotParser:
    at: At = ("", 0, 0)
    """Of the last record."""
    place: tuple[str, str] = ("", "")
    root: str = ""
    title: str = ""
    turn: int = 0
    response: str = ""
    """Names the response that the next message may go on with."""
    jobs: Jobs = field(default_factory=Jobs)
    waits: Waits = field(default_factory=Waits)
    meter: Meter = field(default_factory=Meter)
    skill: ActiveSkill = field(default_factory=ActiveSkill)
    skill_turn: int = 0
    """The last response before the active skill was loaded."""
    calls: Calls = field(init=False)

    def __post_init__(self) -> None:
        self.calls = Calls(self.jobs, SubAgents(self.jobs))

    def parse(self, record: Record, line: int, offset: int, reading: Reading) -> None:
        kind, data = string(record.get("type")), mapping(record.get("data"))
        if time := event_time(record.get("timestamp")):
            reading.tally.saw(time)
        self.at = (time or self.at[0], line, offset)
        if kind in _IGNORED:
            return
        if kind == "hook.start":
            add(reading.tally.hooks, label(data.get("hookType")) or "hook")
            return
        key = digest(string(record.get("id")) or f"{kind} {self.at[0]}")
        thread = label(record.get("agentId") or data.get("parentToolCallId"))
        # These speak to the session or to another thread, whoever wrote them.
        if self._across_threads(kind, data, thread, reading):
            return
        start = len(reading.events)
        try:
            known = self._conversation(kind, data, key, thread, reading)
            known = known or self._session(kind, data, key, thread, reading)
        finally:
            for event in reading.events[start:] if thread else ():
                event.thread = event.thread or ("" if type(event) is UserMessage else thread)
        if not known and not kind.startswith(_IGNORED_FAMILIES):
            add(reading.tally.unknown, label(kind)[:60] or "(no type)")

    def finish(self, reading: Reading) -> None:
        """Nothing waits for the end of the file: a command that is still running may yet be polled."""

    def name(self, title: str, reading: Reading) -> None:
        if title and title != self.title and self.at[1]:
            self.title = title
            reading.events.append(Title(digest(title), *self.at, title))

    def _across_threads(self, kind: str, data: Record, thread: str, reading: Reading) -> bool:
        at, sub_agents = self.at, self.calls.sub_agents
        if kind == "permission.requested":
            self.waits.asking(data, at, reading)
        elif kind == "permission.completed":
            self.waits.answered(digest(data["requestId"]), at, reading)
            if call := self.calls.find(data, thread):
                call.rejected = mapping(data.get("result")).get("kind") == "denied-interactively-by-user"
        elif kind == "subagent.started":
            sub_agents.started(data, thread, reading)
        elif kind in ("subagent.completed", "subagent.failed"):
            if ended := sub_agents.finished(data, kind == "subagent.completed", at, reading):
                self.calls.cancel(ended, at, reading)
        else:
            return False
        return True

    def _conversation(self, kind: str, data: Record, key: str, thread: str, reading: Reading) -> bool:
        at = self.at
        if kind == "assistant.message":
            self._response(data, key, thread, reading)
        elif kind == "tool.execution_start":
            if not self.calls.find(data, thread):  # The response's own line is damaged.
                self.calls.made(data, thread, self._turn_of(thread, reading), self.place[0], at, reading)
            if call := self.calls.find(data, thread):
                self.calls.started(call, at, reading)
        elif kind == "tool.execution_complete":
            self.response = ""
            if self.calls.ended(data, thread, at, reading) == "rejected" and not thread:
                self.waits.refused = True
        elif kind == "assistant.turn_end":
            self.response = ""
            self.meter.release(thread, reading)
            if not thread:
                if self.waits.said_last:
                    self.calls.release("", at, reading)
                self.waits.step_ended(key, self.jobs.pending(at[0]), at, reading)
        elif kind == "session.usage_record":
            self.meter.requested(data["usage"], key, thread, self._turn_of(thread, reading), at, reading)
        elif kind == "user.message":
            self._message(data, key, thread, reading)
        elif kind == "system.notification":
            self._notified(mapping(data.get("kind")), key, reading)
        elif kind == "hook.end":
            output = mapping(data.get("output"))
            if output.get("decision") == "block" and (reason := string(output.get("reason"))):
                reading.events.append(hook_said(key, at, reason))
        elif kind == "session.error":
            self.waits.failed(data, key, thread, at, reading)
        elif kind == "abort":
            self._aborted(key, thread, reading)
        elif kind == "session.compaction_complete":
            if data.get("success") is not False:
                reading.events.append(Notice(key, *at, "compaction"))
            used = mapping(data.get("compactionTokensUsed"))
            self.meter.compacted(used, key, self._turn_of(thread, reading), at, reading)
        elif kind in _CONTEXT_CUTS:
            reading.events.append(Notice(key, *at, "compaction"))
        else:
            return False
        return True

    def _session(self, kind: str, data: Record, key: str, thread: str, reading: Reading) -> bool:
        """Records of the session's own state. A sub-agent's are passed over."""
        at, own = self.at, not thread
        if kind in ("session.start", "session.resume", "session.context_changed"):
            if (
                own
                and kind == "session.resume"
                and not (data.get("sessionWasActive") or data.get("alreadyInUse"))
            ):
                self._closed(key, reading)  # The client may have died without a word.
            if own:
                self._moved(mapping(data.get("context")) or data, key, reading)
        elif kind == "session.shutdown":
            if own:
                self.meter.quit(mapping(data.get("modelMetrics")), key, self.turn, at, reading)
                self._closed(key, reading)
        elif kind == "system.message":
            if own and data.get("role", "system") == "system":
                self.waits.prompted_with(string(data.get("content")), at, reading)
        elif kind == "session.task_complete":
            self.waits.said_last |= own and data.get("success") is not False
        elif kind == "tool.user_requested":
            ran = typed_command(mapping(data.get("arguments")).get("command"))
            reading.events.append(Notice(key, *at, "command", ran))
        elif kind in ("skill.invoked", "skill.invoked_ref"):
            if own:
                self.skill_turn = self.turn
                guidance(string(data.get("content")), at, reading)
                self.skill.activate(
                    label(data.get("name")), ntpath.dirname(label(data.get("path"))), at, reading
                )
        elif kind == "session.info":
            self._informed(data, key, reading)
        else:
            return False
        return True

    def _turn_of(self, thread: str, reading: Reading) -> int:
        turns: Table[int] = reading.rows[_TURNS]
        return (turns.get(thread) or 0) if thread else self.turn

    def _response(self, data: Record, key: str, thread: str, reading: Reading) -> None:
        at, events, requests = self.at, reading.events, data.get("toolRequests") or []
        request = string(data.get("apiCallId"))
        name, turn = request and digest(f"{thread} {request}"), self._turn_of(thread, reading)
        begins = not name or name != self.response
        if begins:
            self.response, turn = name, turn + 1
            if thread:
                reading.rows[_TURNS].put(thread, turn)
            else:
                self.turn = turn
            events.append(Turn(key, *at, turn))
        self.meter.responded(data, key, thread, turn, at, reading)
        if not thread:
            self.waits.said_last = not requests and (begins or self.waits.said_last)
            self.waits.working, self.waits.refused = True, False
        if thought := string(data.get("reasoningText")):
            events.append(Thinking(key, *at, turn, len(thought)))
        if (text := string(data.get("content"))).strip():
            events.append(reply := Reply(key, *at, turn, prose(text, reading)))
            if thread:
                self.calls.sub_agents.replied(thread, reply.text, reading)
        for each in requests:
            self.calls.made(each, thread, turn, self.place[0], at, reading)

    def _message(self, data: Record, key: str, thread: str, reading: Reading) -> None:
        at, text, source = self.at, data["content"].strip(), string(data.get("source"))
        typed = typed_words(text)
        if thread:
            if text and (not source or source.startswith("agent-")):
                reading.events.append(Brief(key, *at, prose(text, reading)))
        elif source not in ("", "user") or data.get("isAutopilotContinuation") or (text and not typed):
            if not self.waits.working:
                reading.events.append(Notice(key, *at, "wake", clip(text, VALUE)))
        elif data.get("delivery") == "steering" and self.waits.working:
            reading.events.append(UserMessage(key, *at, message_text(typed, reading), "queued"))
        else:
            self.calls.cancel("", at, reading)
            self.jobs.others.clear()
            reading.events.append(UserMessage(key, *at, message_text(typed, reading)))
            if self.turn > self.skill_turn:  # One that the user invokes is loaded before their message.
                self.skill.activate("", "", at, reading)
            self.waits.working = True

    def _notified(self, notice: Record, key: str, reading: Reading) -> None:
        kind = notice.get("type")
        if kind == "instruction_discovered":
            path = absolute(notice.get("sourcePath"), self.root or self.place[0])
            reading.events.append(instructions_loaded(key, path, None, self.at))
            return
        if kind in ("shell_completed", "shell_detached_completed"):
            self.calls.shell_completed(notice)
        elif kind in ("agent_idle", "agent_completed"):
            self.calls.sub_agents.rested(notice.get("agentId"))
        reading.events.append(Notice(key, *self.at, "wake"))

    def _aborted(self, key: str, thread: str, reading: Reading) -> None:
        self.calls.cancel(thread, self.at, reading)
        if not thread:
            self.waits.answered(None, self.at, reading)
            reading.events.append(Notice(key, *self.at, "interrupt"))
            self.waits.end("interrupted", key, self.at, reading)

    def _closed(self, key: str, reading: Reading) -> None:
        self.calls.cancel(None, self.at, reading)
        self.waits.answered(None, self.at, reading)
        self.waits.working = self.waits.said_last = False
        self.jobs.agents.clear()
        self.jobs.others.clear()
        reading.events.append(Activity(key, *self.at, "closed"))

    def _moved(self, context: Record, key: str, reading: Reading) -> None:
        place = (label(context.get("cwd")), label(context.get("branch")))
        if place[0]:
            self.root = label(context.get("gitRoot"))
            if place != self.place:
                self.place = place
                reading.events.append(Context(key, *self.at, *place))

    def _informed(self, data: Record, key: str, reading: Reading) -> None:
        if data.get("infoType") == "rewind":  # What was undone has been cut out of the file.
            reading.events.append(Rewind(key, *self.at, self.at[1]))
        elif data.get("infoType") == "fork":
            self.meter.forked |= string(data.get("message")).startswith("Forked from")
            reading.events.append(Notice(key, *self.at, "command", "/fork"))
