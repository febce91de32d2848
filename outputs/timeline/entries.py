"""Turns a session's events into the timeline's entries."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import orjson

from debriefd.core.events import (
    AgentReport,
    Call,
    Context,
    Event,
    Notice,
    Reply,
    Result,
    UserMessage,
    rewound,
)
from debriefd.core.text import full_length
from debriefd.outputs.timeline.places import Place, Places
from debriefd.outputs.timeline.states import States, Transition
from debriefd.outputs.timeline.survey import USER, Survey, Thread, agent_name, in_order

# Whether what a person typed lets the work go on.

_QUOTED = re.compile(r"```.*?```|`[^`\n]*`|^>[^\n]*", re.DOTALL | re.MULTILINE)
_CLAUSE_END = re.compile(r"[.,;:!?\n(—–]| - |\b(?:and|but|so|then)\b")
_HARMLESS = re.compile(
    r"\b(?:no (?:problems?|worries|objections?)|why not|not bad|never mind|don'?t worry)\b"
)
_NEGATIONS = frozenset(
    "not no never cannot dont doesnt didnt cant wont shouldnt neither nor nothing none hardly".split()
)
_DEFERRALS = frozenset("before until unless without".split())
_NEGATED_AFTER = re.compile(r" ?[?:]? ?(?:not yet|not|no|never) ?(?:[.!]|\Z)")
_ASIDE = re.compile(r"(\bnot|n't|\bnever),[^,.;!?\n]{1,40},")
"""As in "do not, under any circumstances, proceed"."""
_DOUBT = re.compile(r"(?:\bnot|n't|\bdont) (?:\w+ )?(?:think|believe|want|ready|convinced)\b")
_OTHER_WORK_FIRST = re.compile(r"\W*no\W[^\n]{0,80}\b(?:first|instead)\b")
_STATEMENT = re.compile(
    r"\b(?:(?:i|we|they|tests|errors) (?:continue|proceed)|(?:was|be|get|got|the|an|it|this) approved)$"
)
_REACH = 5
"""How many words before an approval a negation can stand. A doubt reaches to the end of its clause."""


class Approvals:
    def __init__(self, phrases: Iterable[str]) -> None:
        split = [phrase.lower().split() for phrase in phrases]
        self._cues = [words[0] for words in split]
        either = "|".join(r"\s+".join(map(re.escape, words)) for words in split)
        # Flags, paths and compounds such as --yes, continue.py and auto-approve are other words.
        self._phrase = re.compile(rf"(?:{either})(?!\w|[-/.]\w)")

    def verdict(self, text: str) -> bool | None:
        """True for an approval, False if one is negated anywhere in the text, None if it holds neither."""
        text = text.lower()
        if not any(cue in text for cue in self._cues):
            return None
        text = _QUOTED.sub(" ", text).replace("’", "'")
        verdict = None
        for found in self._phrase.finditer(text):
            before = text[max(found.start() - 80, 0) : found.start()]
            if before[-1:].isalnum() or before.endswith(("_", "-", "/")):
                continue
            clause = _CLAUSE_END.split(_ASIDE.sub(r"\1", _HARMLESS.sub(",", before)))[-1]
            words = [word.strip("*_\"'") for word in clause.split()[-_REACH:]]
            negated = any(word in _NEGATIONS or word.endswith("n't") for word in words)
            if negated or _DOUBT.search(clause) or _NEGATED_AFTER.match(text, found.end()):
                return False
            if _DEFERRALS.isdisjoint(words[-3:]) and not _STATEMENT.search(f"{clause}{found[0]}"):
                verdict = True
        return None if _OTHER_WORK_FIRST.match(text) else verdict


Entry = dict[str, Any]

MESSAGE, REPLY, VALUE = 1000, 100, 40
"""Characters kept of the user's message, of a reply, and of a value that is not a call's main input."""
_MARK = 16
"""Room for a mark: a text that would get no shorter is left whole."""
_UNCUT_NOTICES = ("command", "instructions", "file-changed")


def cut(text: str, limit: int) -> str:
    """Events' text is masked already, so a cut cannot lay a secret bare."""
    return text if len(text) <= limit + _MARK else f"{text[:limit]}… [{full_length(text)} chars]"


def _cut_value(value: Any) -> Any:
    if type(value) is str:
        return cut(value, VALUE)
    if type(value) is dict:
        return {name: _cut_value(item) for name, item in value.items()}
    return [_cut_value(item) for item in value] if type(value) is list else value


def _cut_input(call: Call) -> dict[str, Any]:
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


def _add_line(lines: bytearray, entry: Entry) -> None:
    """To the inside of a JSON array."""
    lines[-1:] = b"%b\n%b\n" % (b"," if lines else b"", orjson.dumps(entry))


class Entries:
    """Built by one walk through the session."""

    def __init__(
        self, found: Survey, places: Places, states: States, approvals: Approvals, full: bool
    ) -> None:
        self._found, self._places, self._states = found, places, states
        self._approvals, self._full = approvals, full
        self._delegations = {call.key for call in found.delegations} if found.has_states else set()
        self._contexts: dict[Thread, Entry] = {}
        self._files: dict[str, tuple[Place, Entry]] = {}
        self._plans: set[str] = set()
        self._launched: set[str] = set()
        self._seqs: dict[tuple[str, str], int] = {}
        self.timeline, self.notices, self.count = bytearray(), bytearray(), 0
        self.kinds, self.tools, self.main_tools = Counter[str](), Counter[str](), Counter[str]()
        self.edited: Counter[Place] = Counter()
        self.agents: Counter[str] = Counter()

    def walk(self, threads: list[Thread]) -> None:
        self._rewound = {moment for thread in threads for moment in rewound(thread.stream.events)}
        for thread, events in in_order(threads):
            self._thread = thread
            inherited = self._contexts.get(thread.parent) if thread.parent else None
            self._context = (
                self._contexts.get(thread)
                or inherited
                or {"cwd": thread.stream.identity.cwd or None, "branch": None}
            )
            for event in events:
                if type(event) is Call:
                    self._call(event)
                elif type(event) is Result:
                    self._result(event)
                elif type(event) is Reply:
                    text = event.text if self._full else cut(event.text, REPLY)
                    self._add(event, "assistant_message", {"content": text})
                elif type(event) is UserMessage:
                    self._user(event)
                elif type(event) is Context:
                    self._context = {"cwd": event.cwd or None, "branch": event.branch or None}
                elif isinstance(event, Notice):
                    self._notice(event, event.kind, event.text)
                elif type(event) is AgentReport:
                    self._report(event)
            self._contexts[thread] = self._context

    def seq_of(self, thread: Thread | None, call: str) -> int | None:
        return self._seqs.get((thread.id, call)) if thread else None

    def _add(self, event: Event, kind: str, fields: Entry) -> None:
        """It is encoded at once: a long session's entries would take several times the memory."""
        self.count += 1
        self.kinds[kind] += 1
        entry = {
            "timestamp": event.time or None,
            "seq": self.count,
            "type": kind,
            "actor": self._thread.actor,
            "context": self._context,
            "line": event.line,
        }
        if self._full:
            entry["offset"] = event.offset
        if self._thread.id:
            entry["agent_id"] = self._thread.id
        if self._rewound and event.moment in self._rewound:
            entry["rewound"] = True
        _add_line(self.timeline, entry | fields)

    def _user(self, message: UserMessage) -> None:
        # Kind words about a plan that was turned down do not accept it.
        refused = message.via == "rejection" and message.key in self._plans
        verdict = False if refused else self._approvals.verdict(message.text)
        text = message.text if self._full else cut(message.text, MESSAGE)
        self._add(message, "user_message", {"actor": USER, "content": text, "is_approval": verdict is True})
        if verdict is not None:
            self._states.answered(verdict)

    def _call(self, call: Call) -> None:
        entry: Entry = {"tool": {"name": call.tool, "input": call.input if self._full else _cut_input(call)}}
        if call.kind == "edit":
            files = [self._file(target, call) for target in call.targets or [""]]
            entry["file_classification"] = files[0]
            if len(files) > 1:
                entry["more_files"] = files[1:]
        self._add(call, "tool_use", entry)
        self._seqs[self._thread.id, call.key] = self.count
        self.tools[call.tool] += 1
        if not self._thread.id:
            self.main_tools[call.tool] += 1
        if call.kind == "agent":
            self.agents[agent_name(call)] += 1
            if call.key in self._delegations:
                tree = self._places.tree_of(self._context["cwd"] or "")
                self._moved(call, self._states.delegated(call, tree.type == "task_worktree"))
        elif call.role == "plan" and not self._thread.id:
            self._plans.add(call.key)
        if self._found.has_states and (claim := self._found.claims.get(call.key)):
            task = self._places.layout.task_of(claim.file.rpartition("/")[0])
            name = task.name if task and "$" not in task.name else None
            self._moved(call, self._states.claimed(claim, name, call.time))

    def _file(self, path: str, call: Call) -> Entry:
        if path not in self._files:
            place = self._places.of_file(path)
            tree = place.tree
            shown = {
                "path": path,
                "type": place.type,
                "worktree_type": tree.type,
                "agent": tree.agent or None,
            }
            self._files[path] = place, shown
        place, shown = self._files[path]
        if call.key not in self._found.undone:
            self.edited[place] += 1
        return shown

    def _result(self, result: Result) -> None:
        call = self._seqs.get((self._thread.id, result.key))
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

    def _report(self, report: AgentReport) -> None:
        # Any other report is its call's result, which is an entry already.
        if report.key in self._launched:
            self._notice(report, "agent-report", report.text, call_seq=self.seq_of(self._thread, report.key))
        self._moved(report, self._states.returned(report.key, report.time))

    def _notice(self, event: Event, kind: str, text: str, **more: object) -> None:
        notice = {"timestamp": event.time or None, "after_seq": self.count, "kind": kind}
        notice |= {"line": event.line, "offset": event.offset} if self._full else {"line": event.line}
        if self._thread.id:
            notice["agent_id"] = self._thread.id
        if text:
            notice["content"] = text if self._full or kind in _UNCUT_NOTICES else cut(text, REPLY)
        _add_line(self.notices, notice | more)

    def _moved(self, event: Event, transitions: list[Transition]) -> None:
        for each in transitions:
            entry = {
                "task": each.task or None,
                "from_state": each.before,
                "to_state": each.after,
                "trigger": self._thread.actor if self._thread.id else "main_agent",
                "user_approval_found": each.approved,
                "evidence": each.evidence,
            }
            self._add(event, "state_transition", entry)
