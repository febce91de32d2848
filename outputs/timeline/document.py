"""The timeline as a JSON document, with a line for each event so that grep and diff work on it too."""

from collections import Counter
from collections.abc import Iterator
from importlib.resources import files
from typing import Any

import msgspec

from debriefd.config.sections import TimelineSettings
from debriefd.core import events as e
from debriefd.core.errors import escape_controls
from debriefd.core.text import full_length, writable
from debriefd.outputs.timeline.places import Place, Places
from debriefd.outputs.timeline.states import Approvals, States, Transition
from debriefd.outputs.timeline.survey import USER, Survey, agent_name, in_order
from debriefd.processors.session import Session
from debriefd.store.journal import pack_bytes, unpack_bytes

Entry = dict[str, Any]

VERSION = 1
_GONE = "The transcript has been deleted. This is what debriefd kept of it"
_GONE_FULL = ": --full cannot bring back text that was cut, nor the output of tools"
MESSAGE, REPLY, VALUE = 1000, 100, 40
"""Characters kept of the user's message, of a reply, and of a value that is not a call's main input."""
_MARK = 16
"""Room for a mark: a text that would get no shorter is left whole."""
_UNPACKED = 1 << 20
_ENCODER = msgspec.json.Encoder()
_UNCUT_NOTICES = ("command", "instructions", "file-changed")


def schema() -> bytes:
    return files("debriefd.outputs.timeline").joinpath("timeline.schema.json").read_bytes()


def deletion_note(session: Session, full: bool) -> str | None:
    return f"{_GONE}{_GONE_FULL if full else ''}." if session.gone else None


def cut(text: str, limit: int) -> str:
    """Events' text is masked already, so a cut cannot lay a secret bare."""
    return text if len(text) <= limit + _MARK else f"{text[:limit]}… [{full_length(text)} chars]"


def _cut_value(value: Any) -> Any:
    if type(value) is str:
        return cut(value, VALUE)
    if type(value) is dict:
        return {name: _cut_value(item) for name, item in value.items()}
    return [_cut_value(item) for item in value] if type(value) is list else value


def _cut_input(call: e.Call) -> dict[str, Any]:
    """The command, path or prompt stays as long as the event has it."""
    if call.shell and any(type(value) is list for value in call.input.values()):
        return call.input  # The command is given as a list of words.
    main = call.text[:REPLY]
    return {
        name: value
        if type(value) is str
        and (len(value) <= VALUE + _MARK or (main and value.startswith(main)) or value in call.targets)
        else _cut_value(value)
        for name, value in call.input.items()
    }


class _Lines:
    """A JSON array with an item a line. A long session's is kept compressed, at a tenth of the memory."""

    def __init__(self) -> None:
        self._packed: list[bytes] = []
        self._text, self._comma = bytearray(b"["), b"\n"

    def add(self, entry: Entry) -> None:
        if len(self._text) > _UNPACKED:
            self._packed.append(bytes(memoryview(pack_bytes(self._text))))  # The copy has no spare room.
            self._text.clear()
        self._text += self._comma
        _ENCODER.encode_into(entry, self._text, -1)
        self._comma = b",\n"

    def __iter__(self) -> Iterator[bytes]:
        yield from map(unpack_bytes, self._packed)
        yield b"[]" if self._text == b"[" else bytes(self._text + b"\n]")


class Timeline:
    """All of it that the transcript alone decides, from one walk through the session."""

    def __init__(self, found: Survey, places: Places, settings: TimelineSettings, full: bool) -> None:
        self._found, self._places, self._full = found, places, full
        self._states = States(settings, found.task.name if found.task else "", found.delegations)
        self._approvals = Approvals(settings.approvals)
        self._delegations = {call.key for call in found.delegations} if found.has_states else set()
        self._files: dict[str, tuple[Place, Entry]] = {}
        self._plans: set[str] = set()
        self._launched: set[str] = set()
        self._entries, self._notices, self._count = _Lines(), _Lines(), 0
        self._kinds, self._tools, self._main_tools = Counter[str](), Counter[str](), Counter[str]()
        self._rewound = {moment for thread in found.threads for moment in e.rewound(thread.stream.events)}
        self.edited: Counter[Place] = Counter()
        self.agents: set[str] = set()
        for thread, event in in_order(found.threads):
            self._thread = thread
            if not thread.context:
                inherited = thread.parent and thread.parent.context
                thread.context = inherited or {"cwd": thread.stream.identity.cwd or None, "branch": None}
            if type(event) is e.Call:
                self._call(event)
            elif type(event) is e.Result:
                self._result(event)
            elif type(event) is e.Reply:
                text = event.text if self._full else cut(event.text, REPLY)
                self._add(event, "assistant_message", {"content": text})
            elif type(event) is e.UserMessage:
                self._user(event)
            elif type(event) is e.Context:
                thread.context = {"cwd": event.cwd or None, "branch": event.branch or None}
            elif isinstance(event, e.Notice):
                self._notice(event, event.kind, event.text)
            elif type(event) is e.AgentReport:
                self._report(event)

    @property
    def state(self) -> str | None:
        """Where the session left its own task."""
        return next(iter(self._states.tasks.values())).state

    def module(self) -> str | None:
        """The top folder with most edits: in task and agent worktrees, or failing those in the main one."""
        for kinds in (("task_worktree", "agent_worktree"), ("main_worktree",)):
            tops: Counter[str] = Counter()
            for place, edits in self.edited.items():
                if place.tree.type in kinds and "/" in place.inside:
                    tops[place.inside.partition("/")[0]] += edits
            if tops:
                return tops.most_common(1)[0][0]
        return None

    def render(self, session: Session, git_status: Entry, task_state: Entry) -> Iterator[bytes]:
        """The document, in pieces."""
        sections = {
            "schema_version": VERSION,
            "session_metadata": self._metadata(session),
            "timeline": self._entries,
            "notices": self._notices,
            "git_status": git_status,
            "task_state": task_state,
            "statistics": {
                "total_events": self._count,
                "user_messages": self._kinds["user_message"],
                "tool_uses": dict(self._tools.most_common()),
                "main_tool_uses": dict(self._main_tools.most_common()),
                "state_transitions": self._kinds["state_transition"],
                "agents_invoked": sorted(self.agents),
                "approval_checkpoints": self._states.checkpoints,
            },
        }
        for number, (key, value) in enumerate(sections.items()):
            yield b'%b\n"%b":' % (b"," if number else b"{", key.encode())
            yield from map(escape_controls, value if isinstance(value, _Lines) else [_ENCODER.encode(value)])
        yield b"\n}\n"

    def _metadata(self, session: Session) -> Entry:
        main, task = session.main, self._found.task
        tallies = [thread.stream.tally for thread in self._found.threads]
        return {
            "session_id": writable(main.identity.id),
            "agent": main.identity.agent,
            "task_name": task.name if task else main.facts.title or None,
            "start_timestamp": min((tally.first for tally in tallies if tally.first), default=None),
            "end_timestamp": max(tally.last for tally in tallies) or None,
            "conversation_file": writable(main.path),
            "conversation_size_bytes": main.size,
            "sub_agents": [
                {
                    "agent_id": thread.id,
                    "actor": thread.actor,
                    "call_seq": thread.parent and thread.parent.seqs.get(thread.stream.identity.call),
                    "file": writable(thread.stream.path),
                }
                for thread in self._found.threads[1:]
            ],
            "skipped_records": sum(sum(tally.skipped.values()) for tally in tallies),
            "full": self._full and not session.gone,
            "transcript_deleted": session.gone,
            "note": deletion_note(session, self._full),
        }

    def _add(self, event: e.Event, kind: str, fields: Entry) -> None:
        """It is encoded at once: a long session's entries would take several times the memory."""
        self._count += 1
        self._kinds[kind] += 1
        entry = {
            "timestamp": event.time or None,
            "seq": self._count,
            "type": kind,
            "actor": self._thread.actor,
            "context": self._thread.context,
            "line": event.line,
        }
        if self._full:
            entry["offset"] = event.offset
        if self._thread.id:
            entry["agent_id"] = self._thread.id
        if self._rewound and event.moment in self._rewound:
            entry["rewound"] = True
        entry.update(fields)
        self._entries.add(entry)

    def _user(self, message: e.UserMessage) -> None:
        # Kind words about a plan that was turned down do not accept it.
        refused = message.via == "rejection" and message.key in self._plans
        verdict = False if refused else self._approvals.verdict(message.text)
        text = message.text if self._full else cut(message.text, MESSAGE)
        self._add(message, "user_message", {"actor": USER, "content": text, "is_approval": verdict is True})
        if verdict is not None:
            self._states.answered(verdict)

    def _call(self, call: e.Call) -> None:
        entry: Entry = {"tool": {"name": call.tool, "input": call.input if self._full else _cut_input(call)}}
        if call.kind == "edit":
            files = [self._file(target, call) for target in call.targets or [""]]
            entry["file_classification"] = files[0]
            if len(files) > 1:
                entry["more_files"] = files[1:]
        self._add(call, "tool_use", entry)
        self._thread.seqs[call.key] = self._count
        self._tools[call.tool] += 1
        if not self._thread.id:
            self._main_tools[call.tool] += 1
        if call.kind == "agent":
            self.agents.add(agent_name(call))
            if call.key in self._delegations:
                tree = self._places.tree_of(self._thread.context["cwd"] or "")
                self._moved(call, self._states.delegated(call, tree.type == "task_worktree"))
        elif call.role == "plan" and not self._thread.id:
            self._plans.add(call.key)
        if self._found.has_states and (claim := self._found.claims.get(call.key)):
            task = self._places.layout.task_of(claim.file.rpartition("/")[0])
            name = task.name if task and "$" not in task.name else None
            self._moved(call, self._states.claimed(claim, name, call.time))

    def _file(self, path: str, call: e.Call) -> Entry:
        if path not in self._files:
            place = self._places.of_file(path)
            tree = {"worktree_type": place.tree.type, "agent": place.tree.agent or None}
            self._files[path] = place, {"path": path, "type": place.type, **tree}
        place, shown = self._files[path]
        if call.key not in self._found.undone:
            self.edited[place] += 1
        return shown

    def _result(self, result: e.Result) -> None:
        call = self._thread.seqs.get(result.key)
        entry: Entry = {"call_seq": call, "outcome": result.outcome, "size": result.size}
        # The store keeps no output but the start of a failure's.
        if self._full and (result.text or not result.size):
            entry["content"] = result.text
        if result.key in self._plans:
            entry["is_approval"] = result.outcome == "ok"
        self._add(result, "tool_result", entry)
        if result.key in self._plans:
            if result.outcome in ("ok", "rejected"):
                self._states.answered(result.outcome == "ok")
        elif result.background:
            self._launched.add(result.key)
        elif result.key in self._delegations:
            self._moved(result, self._states.returned(result.key, result.time))

    def _report(self, report: e.AgentReport) -> None:
        # Any other report is its call's result, which is an entry already.
        if report.key in self._launched:
            self._notice(report, "agent-report", report.text, call_seq=self._thread.seqs.get(report.key))
        self._moved(report, self._states.returned(report.key, report.time))

    def _notice(self, event: e.Event, kind: str, text: str, **more: object) -> None:
        notice = {"timestamp": event.time or None, "after_seq": self._count, "kind": kind}
        notice |= {"line": event.line, "offset": event.offset} if self._full else {"line": event.line}
        if self._thread.id:
            notice["agent_id"] = self._thread.id
        if text:
            notice["content"] = text if self._full or kind in _UNCUT_NOTICES else cut(text, REPLY)
        self._notices.add(notice | more)

    def _moved(self, event: e.Event, transitions: list[Transition]) -> None:
        for each in transitions:
            trigger = self._thread.actor if self._thread.id else "main_agent"
            self._add(event, "state_transition", each | {"trigger": trigger})
