"""Writes OpenCode sessions as each generation of the client does: a row at a time, changed in place."""

import json
import sqlite3
from dataclasses import replace
from itertools import count

from debriefd.core.events import Activity, TurnEnd

START = 1_780_000_000_000
CWD = "/home/dev/app"
TOKENS = {"input": 100, "output": 20, "reasoning": 5, "cache": {"read": 40, "write": 0}}

_TIMES = "time_created integer, time_updated integer"
_SESSION = f"(id text PRIMARY KEY, parent_id text, directory text, title text, {_TIMES})"
_V1 = f"""
CREATE TABLE IF NOT EXISTS session {_SESSION};
CREATE TABLE IF NOT EXISTS message (id text PRIMARY KEY, session_id text, {_TIMES}, data text);
CREATE TABLE IF NOT EXISTS part (id text PRIMARY KEY, message_id text, session_id text, {_TIMES}, data text);
CREATE INDEX IF NOT EXISTS message_order ON message (session_id, time_created, id);
CREATE INDEX IF NOT EXISTS part_order ON part (message_id, id);
CREATE INDEX IF NOT EXISTS part_session ON part (session_id);
"""
_FLAT = f"""
CREATE TABLE IF NOT EXISTS session_message
    (id text PRIMARY KEY, session_id text, type text, seq integer, {_TIMES}, data text);
CREATE UNIQUE INDEX IF NOT EXISTS flat_order ON session_message (session_id, seq);
CREATE INDEX IF NOT EXISTS flat_time ON session_message (session_id, time_created, id);
CREATE TABLE IF NOT EXISTS credential (value text);
"""


def tool(name, output="done", *, error=None, metadata=None, status=None, **arguments):
    """A call for `Session.respond`. With `status`, it is left in that state."""
    return {"name": name, "input": arguments, "output": output, "error": error} | {
        "metadata": metadata or {},
        "status": status,
    }


def bash(command, output="", exit=0, **metadata):
    return tool("bash", output, metadata={"exit": exit} | metadata, command=command)


def kept_by_an_upgrade(events):
    """An upgrade moves the time at which a response was completed, and ends the calls left running."""
    return [
        replace(event, time="") if type(event) is TurnEnd else event
        for event in events
        if type(event) is not Activity
    ]


class Store:
    def __init__(self, root):
        self.root, self.now, self.ids = root, START, count(1)
        self.after_write = lambda: None
        root.mkdir(parents=True, exist_ok=True)

    def tick(self):
        self.now += 7
        return self.now

    def session(self, id="ses_main", **info):
        return Session(self, {"id": id, "directory": CWD, "title": "A title"} | info)

    def close(self):
        pass


class Shards(Store):
    def path(self, id):
        return f"{self.root}/storage/message/{id}"

    def _write(self, name, record):
        file = self.root / "storage" / f"{name}.json"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("")
        self.after_write()
        file.write_text(json.dumps(record, indent=2))
        self.after_write()

    def put_session(self, id, info):
        (self.root / "storage/message" / id).mkdir(parents=True, exist_ok=True)
        self._write(f"session/project/{id}", info)

    def put_message(self, session, message):
        self._write(f"message/{session}/{message.id}", message.info)

    def put_part(self, session, message, index):
        self._write(f"part/{message.id}/prt_{index:04}", message.parts[index])

    def delete(self, session, message):
        (self.root / f"storage/message/{session}/{message.id}.json").unlink()


class V1(Store):
    schema, sessions = _V1 + _FLAT, "session"

    def __init__(self, root, name="opencode.db"):
        super().__init__(root)
        self.file = root / name
        self.db = sqlite3.connect(self.file, isolation_level=None)
        self.db.executescript(f"PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; {self.schema}")

    def path(self, id):
        return f"{self.file}#{id}"

    def close(self):
        self.db.close()

    def upsert(self, table, changing, *values):
        self.db.execute(
            f"INSERT INTO {table} VALUES ({', '.join('?' * len(values))}) ON CONFLICT (id)"
            f" DO UPDATE SET {changing} = excluded.{changing}, time_updated = excluded.time_updated",
            values,
        )
        self.after_write()

    def put_session(self, id, info):
        values = (info.get("parentID"), info["directory"], info["title"], info["time"]["created"], self.now)
        self.upsert(self.sessions, "title", id, *values)

    def put_message(self, session, message):
        self.upsert(
            "message", "data", message.id, session, message.created, self.now, json.dumps(message.info)
        )

    def put_part(self, session, message, index):
        id, data = f"prt_{message.id}_{index:04}", json.dumps(message.parts[index])
        self.upsert("part", "data", id, message.id, session, self.now, self.now, data)

    def delete(self, session, message):
        self.db.execute("DELETE FROM message WHERE id = ?", (message.id,))
        self.db.execute("DELETE FROM part WHERE message_id = ?", (message.id,))


class V2(V1):
    schema, sessions = f"CREATE TABLE IF NOT EXISTS session_v2 {_SESSION}; {_FLAT}", "session_v2"

    def put_message(self, session, message):
        if message.info.get("role") != "user" or message.parts:
            data = message.flat()
            row = (data.pop("type"), message.seq, message.created, self.now, json.dumps(data))
            self.upsert("session_message", "data", message.id, session, *row)

    def put_part(self, session, message, index):
        self.put_message(session, message)

    def delete(self, session, message):
        self.db.execute("DELETE FROM session_message WHERE id = ?", (message.id,))


class Message:
    """Kept in the shape of 1.x, unless it has a `type`, which only 2.x does."""

    def __init__(self, id, seq, info):
        self.id, self.seq, self.info, self.parts = id, seq, info, []
        self.created = info["time"]["created"]

    def flat(self):
        info = self.info
        if "type" in info:
            return dict(info)
        if info["role"] == "user":
            kind = "synthetic" if self.parts[0].get("synthetic") else "user"
            return {"type": kind, "time": info["time"], "text": self.parts[0]["text"]}
        flat = {"type": "assistant"} | {
            name: info[name] for name in ("time", "finish", "tokens") if name in info
        }
        if error := info.get("error"):
            kind = "aborted" if error["name"] == "MessageAbortedError" else "provider.error"
            flat["error"] = {"type": kind, "message": error["data"]["message"]}
        parts = [part for part in self.parts if not part["type"].startswith("step-")]
        return flat | {"content": [_flat_tool(part) if part["type"] == "tool" else part for part in parts]}


def _flat_tool(part):
    old = part["state"]
    state = {name: old[name] for name in ("status", "input", "metadata") if name in old}
    if old["status"] == "pending":
        state = {"status": "streaming", "input": '{"comm'}
    elif old["status"] == "completed":
        state["content"] = [{"type": "text", "text": old["output"]}]
    elif old["status"] == "error":
        error = old["error"]
        state["error"] = error if isinstance(error, dict) else {"type": "tool.execution", "message": error}
    time = {"created": old.get("time", {}).get("start"), "completed": old.get("time", {}).get("end")}
    return {"type": "tool", "id": part["callID"], "name": part["tool"], "state": state, "time": time}


class Session:
    def __init__(self, store, info):
        self.store, self.id, self.messages = store, info["id"], []
        self.info = {"time": {"created": store.tick()}} | info
        self.path = store.path(self.id)
        store.put_session(self.id, self.info)

    def rename(self, title):
        self.info["title"] = title
        self.store.put_session(self.id, self.info)

    def add(self, id=None, at=None, **info):
        number = next(self.store.ids)
        time = {"created": at or self.store.tick()}
        self.messages.append(Message(id or f"msg_{number:06}", number * 3, {"time": time} | info))
        self.store.put_message(self.id, self.messages[-1])
        return self.messages[-1]

    def part(self, message, index=None, **part):
        if index is None:
            index = len(message.parts)
            message.parts.append({})
        message.parts[index] |= part
        self.store.tick()
        self.store.put_part(self.id, message, index)
        return index

    def user(self, text, id=None, at=None, **flags):
        message = self.add(id, at, role="user")
        self.part(message, type="text", text=text, **flags)
        return message

    def respond(self, *items, id=None, at=None, finish=True, **info):
        """One response. A string is prose, and anything else comes from `tool`."""
        message = self.add(id, at, role="assistant", **info)
        self.part(message, type="step-start")
        running = []
        for item in items:
            if isinstance(item, str):
                self.part(message, self.part(message, type="text", text=""), text=item)
                continue
            call = {"type": "tool", "tool": item["name"], "callID": "call_0"}
            index = self.part(message, **call, state={"status": "pending", "input": {}})
            if item["status"] != "pending":
                time = {"start": self.store.tick()}
                self.part(message, index, state={"status": "running", "input": item["input"], "time": time})
            if not item["status"]:
                running.append((index, item))
        for index, item in running:
            self.end_call(message, index, item)
        if finish:
            self.finish(message)
        return message

    def end_call(self, message, index, item):
        state = message.parts[index]["state"]
        state = state | {"metadata": item["metadata"], "time": state["time"] | {"end": self.store.tick()}}
        if item["error"]:
            self.part(message, index, state=state | {"status": "error", "error": item["error"]})
        else:
            self.part(message, index, state=state | {"status": "completed", "output": item["output"]})

    def finish(self, message, error=None):
        called = any(part["type"] == "tool" for part in message.parts)
        message.info |= {"finish": "tool-calls" if called else "stop", "tokens": TOKENS}
        message.info["time"]["completed"] = self.store.tick()
        if error:
            message.info["error"] = {"name": error, "data": {"message": "it went wrong"}}
        self.store.put_message(self.id, message)

    def revert(self, keep):
        while len(self.messages) > keep:
            self.store.delete(self.id, self.messages.pop())

    def copy_to(self, store, id):
        """As a fork or an upgrade does: other ids, the same times of creation."""
        store.now = max(store.now, self.store.now)
        copy = store.session(id, **{name: value for name, value in self.info.items() if name != "id"})
        for message in self.messages:
            twin = Message(f"msg_copy_{next(store.ids):06}", message.seq, message.info)
            twin.parts = message.parts
            copy.messages.append(twin)
            store.put_message(id, twin)
            for index in range(len(twin.parts)):
                store.put_part(id, twin, index)
        store.ids = count(max(next(store.ids), next(self.store.ids)))
        return copy

    def export(self):
        if isinstance(self.store, V2):
            messages = [{"id": each.id} | each.flat() for each in self.messages]
        else:
            messages = [{"info": {"id": each.id} | each.info, "parts": each.parts} for each in self.messages]
        return {"info": self.info, "messages": messages}


STORES = (Shards, V1, V2)
