"""Converts what reflection kept until store version 3: `notes/`, `verdicts.db` and `reflection.json`."""

import os
import sqlite3
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

import msgspec
import orjson

from debriefd.config import Config
from debriefd.core.shell import steps
from debriefd.core.text import digest, epoch, iso_time, one_line
from debriefd.outputs.log.entries import LogEntry
from debriefd.outputs.log.writer import LOGGED, read_entries
from debriefd.reflect.digest import Digest, FileMet, Message, shortened, time_of
from debriefd.reflect.errors import ErrorOccurrence
from debriefd.reflect.history import ENTRY, moment_of
from debriefd.reflect.records import ANSWERS, LESSONS, Answer, Cause, Kind, Record, Reference
from debriefd.reflect.triage import LATEST, Latest
from debriefd.reflect.verdicts import READ, VERDICTS, Verdict, mark_of
from debriefd.sources.base import Identity
from debriefd.sources.projects import is_tool_worktree
from debriefd.store.ledger import Ledger

_FAULT_ANSWERS, _CAUGHT_UP = "fault-triage", "log-caught-up"
_DAMAGED = (
    OSError,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    sqlite3.DatabaseError,
    msgspec.MsgspecError,
)


def convert(config: Config, ledger: Ledger) -> Iterator[tuple[Identity, float, bytes]]:
    """Write what lasts to the ledger, in one step, and give each session's digest and last activity.

    What is damaged is passed over, as it was by the release that wrote it. It is safe to run again.
    """
    old = _Old(config, ledger)
    with suppress(*_DAMAGED):
        old.read_verdicts()
    for path in sorted(config.data_dir.glob("notes/*/*.json")):
        with suppress(*_DAMAGED):
            old.read_notes(orjson.loads(path.read_bytes()))
    old.convert_verdicts()
    old.convert_faults(ledger.all(_FAULT_ANSWERS))
    with suppress(*_DAMAGED):
        old.convert_latest()
    gone = {(kind, key): None for kind in (_FAULT_ANSWERS, _CAUGHT_UP) for key in ledger.all(kind)}
    records = {(LESSONS, id): record for id, record in old.records.items()}
    new = {place: msgspec.to_builtins(value) for place, value in {**old.notes, **records}.items()}
    ledger.update({**gone, **{place: value for place, value in new.items() if ledger.get(*place) is None}})
    for each in old.digests.values():
        each.items.sort(key=time_of)
        each.started = each.started or min(map(time_of, each.items), default="")
        active = old.active.get(each.id) or max((epoch(time_of(item)) for item in each.items), default=0)
        who = Identity(each.agent, each.id, cwd=each.cwd, started=each.started)
        yield who, active, msgspec.msgpack.encode(each)


class _Old:
    def __init__(self, config: Config, ledger: Ledger) -> None:
        self.digests: dict[str, Digest] = {}
        self.active: dict[str, float] = {}
        self.records: dict[str, Record] = {}
        self.notes: dict[tuple[str, str], object] = {}
        """What else goes in the ledger."""
        self._config, self._logged = config, ledger.all(LOGGED)
        self._entries = {entry.key: entry for entry in read_entries(config, ledger)}
        self._moments = {key: moment for moment, key in self._logged.items()}
        self._by_time = {(each.session, int(epoch(each.timestamp))): each for each in self._entries.values()}
        self._episodes: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {}
        """By moment: its session, and itself."""
        self._answers: dict[str, dict[str, dict[str, Any]]] = {}
        """By moment, and then by question."""
        self._dropped: dict[str, str] = {}
        self._stumbles: list[tuple[Digest, dict[str, Any], ErrorOccurrence]] = []

    def _moment(self, entry: LogEntry) -> str:
        return moment_of(entry, self._moments.get(entry.key))

    def read_verdicts(self) -> None:
        if not (path := self._config.data_dir / "verdicts.db").exists():
            return
        with closing(sqlite3.connect(path)) as db:
            origins = {id: orjson.loads(data) for id, data in db.execute("SELECT id, data FROM sessions")}
            for id, who in origins.items():
                if who["path"] and not who["withheld"]:
                    named = ("project", "root", "cwd", "path", "size", "reach", "request")
                    self.digests[id] = Digest(who["agent"], id, **{name: who[name] for name in named})
            for moment, session, data in db.execute("SELECT moment, session, data FROM episodes"):
                self._episodes[moment] = origins[session], (said := orjson.loads(data))
                if said["text"] and session in self.digests and not moment.startswith(ENTRY):
                    kept = ("line", "offset", "via", "interrupted", "skill", "copies")
                    fields = {name: said[name] for name in kept}
                    message = Message(moment, said["turn"], said["text"], **fields)
                    message.said, message.reply = shortened(said["said"], 240), one_line(said["reply"], 100)
                    self.digests[session].items.append(message)
            answers = "SELECT moment, question, data FROM answers ORDER BY rowid"
            for moment, question, data in db.execute(answers):
                self._answers.setdefault(moment, {})[question] = orjson.loads(data)
            files = "SELECT session, time, path, loaded, content FROM files LEFT JOIN texts ON text = digest"
            for session, time, name, loaded, content in db.execute(f"{files} ORDER BY files.rowid"):
                if session in self.digests:
                    packed = None if content is None else zlib.compress(content.encode())
                    self.digests[session].files.append(FileMet(time, name, bool(loaded), packed))
            self._dropped = dict(db.execute("SELECT session, until FROM dropped"))

    def read_notes(self, saved: dict[str, Any]) -> None:
        if not (notes := saved["notes"]):
            return
        own = self.digests.setdefault(notes["id"], Digest(notes["agent"], notes["id"]))
        for name in ("project", "root", "cwd", "started", "path"):
            setattr(own, name, notes[name])
        self.active[own.id] = saved["active"]
        messages = {time_of(each): each for each in own.items if isinstance(each, Message)}
        for lead in notes["leads"]:
            entry = self._by_time.get((own.id, int(epoch(lead["time"]))))
            if lead["time"] not in messages and entry:
                messages[lead["time"]] = Message(self._moment(entry), lead["turn"], entry.quote)
                own.items.append(messages[lead["time"]])
            if message := messages.get(lead["time"]):
                message.did, message.said = lead["did"], ""
        for each in notes["stumbles"]:
            error = ErrorOccurrence(each["moment"], each["turn"], [each["error"]], each["failed"])
            error.step = next(([*step.words] for step in steps(each["failed"]) if step.program != "cd"), [])
            error.hook = each["key"].startswith("hook ")
            error.worked, error.remedy = each["worked"], each["remedy"]
            own.items.append(error)
            self._stumbles.append((own, each, error))

    def convert_verdicts(self) -> None:
        """A message that was judged to the end counts as read, and a cause becomes a model's lesson."""
        read: dict[str, set[str]] = {}
        groups: dict[tuple[str, str], list[tuple[str, Record]]] = {}
        for old, answers in self._answers.items():
            who, said = self._episodes[old]
            key = old.removeprefix(ENTRY) if old.startswith(ENTRY) else self._logged.get(old, "")
            entry = self._entries.get(key) or self._by_time.get((who["id"], int(epoch(said["time"]))))
            moment = moment_of(entry, self._moments.get(key)) if entry and old.startswith(ENTRY) else old
            trigger, traced = answers.get("screening", {}).get("trigger"), answers.get("tracing", {})
            if trigger == "none" or traced:
                read.setdefault(entry.session if entry else who["id"], set()).add(mark_of(moment))
            if trigger and entry:
                verdict = Verdict(entry.session, said["turn"], "" if trigger == "none" else trigger)
                if traced.get("error", "none") != "none" and "indexed" not in answers:
                    verdict.error, verdict.mistake = traced["error"], traced["mistake"]
                self.notes[VERDICTS, moment] = verdict
            if entry and trigger != "none" and traced.get("verdict") in ("stated", "missing"):
                stated = traced.get("passage", "")
                worded = traced if stated else answers.get("grouping", traced)
                evidence = [Reference(who["agent"], entry.session, moment)]
                kind: Kind = "ignored" if stated else "correction"
                record = Record("", kind, who["project"], who["root"], evidence, by_model=True)
                record.title, record.text, record.stated = worded["subject"], worded["rule"], stated
                group = (who["project"] * bool(stated), stated or record.text)
                groups.setdefault(group, []).append((entry.key, record))
        places = {key: place for place, key in enumerate(self._entries)}
        for members in groups.values():
            members.sort(key=lambda pair: places[pair[0]])
            record = members[0][1]
            record.id, record.entries = members[0][0][:8], [key for key, _ in members]
            record.evidence = [each.evidence[0] for _, each in members]
            self.records[record.id] = record
        for entry in self._entries.values():
            if iso_time(max(0, epoch(entry.timestamp))) <= self._dropped.get(entry.session, ""):
                read.setdefault(entry.session, set()).add(mark_of(self._moment(entry)))
        self.notes |= {(READ, session): sorted(marks) for session, marks in read.items()}

    def convert_faults(self, answers: dict[str, dict[str, str]]) -> None:
        """Each keeps its id and its answer, which pass to the lesson that takes its occurrences."""
        places = ((each.project, each.root) for each in self.digests.values())
        counts = Counter(place for place in places if not is_tool_worktree(place[1]))
        usual = dict(place for place, _ in reversed(counts.most_common()))
        faults: dict[str, Record] = {}
        for who, stumble, error in self._stumbles:
            root = usual.get(who.project, who.project) if is_tool_worktree(who.root) else who.root
            key, line = digest(f"{root}|{stumble['key']}"), stumble["rule"]
            new = Record(key[:8], "error", who.project, root, [], stumble["subject"], line)
            record = faults.setdefault(key, new)
            record.errors = [digest(error.keys[0])]
            record.cause = Cause("absent", fix="Add this line.", rule=f"- {line}")
            record.evidence.append(Reference(who.agent, who.id, error.moment))
        kept = (each for key, each in faults.items() if key in answers or len(each.evidence) >= 3)
        self.records |= {each.id: each for each in kept}
        for key, said in answers.items():
            self.notes[ANSWERS, key[:8]] = msgspec.convert(said, Answer)

    def convert_latest(self) -> None:
        """So that `triage` goes on from the last report, and the next night has no old news."""
        path = self._config.data_dir / "reflection.json"
        state = orjson.loads(path.read_bytes())
        for topic in state["topics"]:
            if entries := [self._entries[key] for key in topic["entries"] if key in self._entries]:
                evidence = [Reference("", each.session, self._moment(each)) for each in entries]
                cause, id = msgspec.convert(topic["cause"], Cause), entries[0].key[:8]
                text = cause.rule.removeprefix("- ")
                new = Record(id, "correction", topic["context"], "", evidence, topic["subject"], text)
                record = self.records.setdefault(id, new)
                record.cause, record.entries = cause, [each.key for each in entries]
        told = [f"{id} " for id in self.records]
        self.notes[LATEST, ""] = Latest(state["report"], iso_time(os.path.getmtime(path)), told=told)
