"""Turns Copilot CLI's records into events."""

import ntpath
import os
from contextlib import suppress
from functools import lru_cache

from debriefd.core import events
from debriefd.core.text import COMMAND, VALUE, clip, count, dig, digest, label, mapping, string
from debriefd.sources.base import SourceError
from debriefd.sources.copilot.calls import REPLIES, Calls
from debriefd.sources.copilot.usage import Meter
from debriefd.sources.jsonl import Parser, Record, open_regular
from debriefd.sources.records import Jobs, error_cause, typed_words
from debriefd.sources.tools import absolute

EVENTS = "events.jsonl"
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
_TURNS = "source.turns"
"""The number of each sub-agent's last response, by its thread."""
_OWN_STATE = (
    *("session.start", "session.resume", "session.context_changed", "session.shutdown"),
    *("session.task_complete", "system.message", "skill.invoked", "skill.invoked_ref"),
)
"""A sub-agent's records of these types are passed over."""
_SCRIPTED = "You are running in non-interactive mode"
_AFTER_SYSTEM_PROMPT = ("assistant.", "user.", "abort", "session.error", "session.shutdown", "session.resume")
_SUBJECTS = ("fullCommandText", "fileName", "path", "url", "toolName", "intention", "kind")
_MOST_REQUESTS = 30
_CAUSES: dict[str, events.ErrorCause] = {
    "quota": "usage-limit",
    "rate_limit": "rate-limit",
    "context_limit": "context",
    "authentication": "auth",
    "authorization": "auth",
}


class CopilotParser(Parser):
    root = ""
    turn = 0
    response = ""
    """Names the response that the next message may go on with."""
    skill_turn = 0
    """The last response before the active skill was loaded."""
    working = False
    said_last = False
    """The main agent's last response made no call, or declared the task complete."""
    refused = False
    """Since that response, the user has rejected a call."""
    opening: tuple[events.UserMessage, ...] = ()
    """The first prompt, held back: 1.0.102 writes it before the record that says whether a script sent it."""

    def __init__(self) -> None:
        self.calls, self.meter = Calls(), Meter()
        self.requests: list[str] = []
        """The keys of the open requests for permission, sub-agents' too."""

    def parse(self, record: Record) -> None:
        kind, data = string(record.get("type")), mapping(record.get("data"))
        self.dated(record.get("timestamp"))
        if self.opening and kind.startswith(_AFTER_SYSTEM_PROMPT):
            self._release()
        if kind in _IGNORED:
            return
        key = digest(string(record.get("id")) or f"{kind} {self.time}")
        thread = self.thread = label(record.get("agentId") or data.get("parentToolCallId"))
        if kind in _OWN_STATE:
            if not thread:
                self._session(kind, data, key)
        elif kind == "assistant.message":
            self._response(data, key)
        elif kind == "tool.execution_start":
            # It is not found if the response's own line is damaged.
            call = self.calls.find(data, self) or self.calls.made(data, self._turn(), self)
            # It may yet ask for permission, but then a record says so.
            if call.kind == "shell" and not thread:
                self.send(events.Activity, call.key, "running")
        elif kind == "tool.execution_complete":
            self.response = ""
            self.refused |= self.calls.ended(data, self) == "rejected" and not thread
        elif kind == "assistant.turn_end":
            self._step_ended(key)
        elif kind == "session.usage_record":
            self.meter.requested(data["usage"], key, self._turn(), self)
        elif kind == "user.message":
            self._message(data, key)
        elif kind == "permission.requested":
            self._asking(data)
        elif kind == "permission.completed":
            self._answered(digest(data["requestId"]))
            if asked := self.calls.find(data, self):
                asked.rejected = dig(data, "result", "kind") == "denied-interactively-by-user"
        elif kind == "subagent.started":
            self.calls.agent_started(data["toolCallId"], self)
        elif kind in ("subagent.completed", "subagent.failed"):
            self.calls.agent_finished(data, kind == "subagent.completed", self)
        else:
            self._aside(kind, data, key)

    def finish(self) -> None:
        """A command that is still running stays open even at a final read: it may yet be polled."""
        if self.reading.final:
            self._release()
        self.reading.held = bool(self.opening)
        folder, name = os.path.split(self.path)
        self.thread, workspace = "", os.path.join(folder, "workspace.yaml")
        with suppress(OSError, SourceError):
            if name == EVENTS and self.line:
                self.set_title(_name_in(workspace, os.stat(workspace).st_mtime_ns))

    def _release(self) -> None:
        self.pass_on(*self.opening)
        self.opening = ()

    def _aside(self, kind: str, data: Record, key: str) -> None:
        """What the client notes beside the conversation."""
        if kind == "hook.start":
            self.hook_ran(data.get("hookType"))
        elif kind == "hook.end":
            reason = string(dig(data, "output", "reason"))
            if reason and dig(data, "output", "decision") == "block":
                self.hook_said(key, reason)
        elif kind == "system.notification":
            self._notified(mapping(data.get("kind")), key)
        elif kind == "session.error":
            message, name = string(data.get("message")), string(data.get("errorType"))
            cause = _CAUSES.get(name) or error_cause(f"{name} {message}", count(data.get("statusCode")))
            self.send(events.ApiError, key, "api-error", clip(message, 2 * VALUE), cause)
            if not self.thread:
                self._end(key, "error")
        elif kind == "abort":
            self.calls.cancel(self.thread, self)
            if not self.thread:
                self._answered(None)
                self.notice(key, "interrupt")
                self._end(key, "interrupted")
        elif kind == "session.compaction_complete":
            if data.get("success") is not False:
                self.notice(key, "compaction")
            self.meter.compacted(mapping(data.get("compactionTokensUsed")), key, self._turn(), self)
        elif kind in ("session.truncation", "session.context_cleared"):
            self.notice(key, "compaction")
        elif kind == "tool.user_requested":
            self.user_ran(key, dig(data, "arguments", "command"))
        elif kind == "session.info":
            if data.get("infoType") == "rewind":  # What was undone has been cut out of the file.
                self.send(events.Rewind, key, self.line)
            elif data.get("infoType") == "fork":
                self.meter.forked |= string(data.get("message")).startswith("Forked from")
                self.notice(key, "command", "/fork")
        elif not kind.startswith(_IGNORED_FAMILIES):
            self.unknown(kind)

    def _session(self, kind: str, data: Record, key: str) -> None:
        if kind == "session.shutdown":
            self.meter.quit(mapping(data.get("modelMetrics")), key, self.turn, self)
            self._closed(key)
        elif kind == "system.message":
            # Only it tells a run under `-p` from one in a terminal.
            if data.get("role", "system") == "system":
                self.set_mode(_SCRIPTED in string(data.get("content"))[:1000])
        elif kind == "session.task_complete":
            self.said_last |= data.get("success") is not False
        elif kind.startswith("skill."):
            self.skill_turn = self.turn
            self.guidance(string(data.get("content")))
            self.set_skill(label(data.get("name")), ntpath.dirname(label(data.get("path"))))
        else:
            if kind == "session.resume" and not (data.get("sessionWasActive") or data.get("alreadyInUse")):
                self._closed(key)  # The client may have died without a word.
            context = mapping(data.get("context")) or data
            if cwd := label(context.get("cwd")):
                self.root = label(context.get("gitRoot"))
                self.set_place(cwd, label(context.get("branch")))

    def _turn(self) -> int:
        return (self.rows[_TURNS].get(self.thread) or 0) if self.thread else self.turn

    def _response(self, data: Record, key: str) -> None:
        thread, requests, request = self.thread, data.get("toolRequests") or [], string(data.get("apiCallId"))
        name, turn = request and digest(f"{thread} {request}"), self._turn()
        if begins := not name or name != self.response:
            self.response, turn = name, turn + 1
            self.send(events.Turn, key, turn)
        self.meter.responded(data, key, turn, self)
        if thread:
            self.rows[_TURNS].put(thread, turn)
        else:
            self.said_last = not requests and (begins or self.said_last)
            self.turn, self.working, self.refused = turn, True, False
        if thought := string(data.get("reasoningText")):
            self.send(events.Thinking, key, turn, len(thought))
        if (text := string(data.get("content"))).strip():
            reply = self.send(events.Reply, key, turn, self.prose(text))
            if thread:
                self.rows[REPLIES].put(thread, reply.text)
        for each in requests:
            self.calls.made(each, turn, self)

    def _step_ended(self, key: str) -> None:
        """What the client calls the end of a turn follows each response and its calls."""
        self.response = ""
        self.meter.release(self.thread, self)
        if self.said_last and not self.thread:
            self.calls.release("", self)
            self._end(key, "done", self.calls.jobs.pending(self.time))
        elif self.refused and not self.thread:
            self.turn_end(key, "interrupted", certain=False)

    def _end(self, key: str, reason: events.EndReason, wakes: events.Awaited = "") -> None:
        self.working = self.said_last = self.refused = False
        self.turn_end(key, reason, wakes)

    def _message(self, data: Record, key: str) -> None:
        text, source = data["content"].strip(), string(data.get("source"))
        typed = typed_words(text)
        if self.thread:
            if text and (not source or source.startswith("agent-")):
                self.brief(key, text)
        elif source not in ("", "user") or data.get("isAutopilotContinuation") or (text and not typed):
            if not self.working:
                self.wake(key, text)
        elif data.get("delivery") == "steering" and self.working:
            self.typed(key, typed, "queued")
        else:
            self.calls.cancel("", self)
            self.calls.jobs.others.clear()
            if self.turn:
                self.typed(key, typed)
            else:
                self.opening = (self.message(key, typed, "prompt"),)
            if self.turn > self.skill_turn:  # One that the user invokes is loaded before their message.
                self.set_skill("")
            self.working = True

    def _notified(self, notice: Record, key: str) -> None:
        kind = notice.get("type")
        if kind == "instruction_discovered":
            self.instructions(key, absolute(notice.get("sourcePath"), self.root or self.cwd), None)
            return
        if kind in ("shell_completed", "shell_detached_completed"):
            self.calls.shell_completed(notice)
        elif kind in ("agent_idle", "agent_completed"):
            self.calls.jobs.ended(label(notice.get("agentId")))
        self.wake(key)

    def _asking(self, data: Record) -> None:
        key, request = digest(data["requestId"]), mapping(data.get("permissionRequest"))
        if not data.get("resolvedByHook") and len(self.requests) < _MOST_REQUESTS:
            subject = next(filter(None, (string(request.get(name)) for name in _SUBJECTS)), "")
            action = "" if request.get("kind") in ("shell", subject) else label(request.get("kind"))
            self.requests.append(key)
            asked = f"{action} {clip(subject, COMMAND)}".strip()
            self.send(events.Activity, key, "asking", asked).thread = ""

    def _answered(self, key: str | None) -> None:
        """End one request for permission, or all."""
        for each in [each for each in self.requests if key in (None, each)]:
            self.requests.remove(each)
            self.send(events.Activity, each, "answered").thread = ""

    def _closed(self, key: str) -> None:
        self.calls.cancel(None, self)
        self._answered(None)
        self.working = self.said_last = False
        self.calls.jobs = Jobs()
        self.send(events.Activity, key, "closed")


@lru_cache(maxsize=16)
def _name_in(path: str, modified: int) -> str:
    import yaml

    with open_regular(path) as file, suppress(yaml.YAMLError, RecursionError):
        return label(dig(yaml.load(file.read(1 << 16), yaml.BaseLoader), "name")).strip()
    return ""
