"""Builds Claude Code transcripts, record by record."""

import json
import re
import uuid
from pathlib import Path

from debriefd.core.text import epoch, iso_time

SESSION = "11111111-2222-4333-8444-555555555555"
START = epoch("2026-07-10T14:00:00Z")
REJECTED = "The user doesn't want to proceed with this tool use. The tool use was rejected."


class Transcript:
    """Each method appends records, a second apart, and returns the transcript, so calls chain."""

    def __init__(self, session=SESSION, cwd="/srv/shop", start=START, branch="main", agent=None):
        self.session, self.cwd, self.now, self.branch, self.agent = session, cwd, start, branch, agent
        self.records = []
        self.last_call = None
        self._ids = 0
        self._written = 0

    def new_id(self):
        self._ids += 1
        return str(uuid.uuid5(uuid.NAMESPACE_OID, f"{self.session} {self.agent} {self._ids}"))

    def raw(self, record):
        self.records.append(record)
        return self

    def add(self, kind, **fields):
        self.now += 1
        envelope = {"type": kind, "uuid": self.new_id(), "sessionId": self.session, "cwd": self.cwd}
        envelope |= {
            "timestamp": iso_time(self.now),
            "gitBranch": self.branch,
            "isSidechain": bool(self.agent),
        }
        return self.raw(envelope | ({"agentId": self.agent} if self.agent else {}) | fields)

    def user(self, content, **fields):
        return self.add("user", message={"role": "user", "content": content}, **fields)

    def respond(self, *blocks, **fields):
        """One response, with a line for each block."""
        message = {"id": f"msg_{self.new_id()}", "role": "assistant", "model": "test"}
        for block in blocks:
            usage = {"input_tokens": 10, "output_tokens": 5}
            self.add("assistant", message=message | {"content": [block], "usage": usage}, **fields)
        return self

    def say(self, text, **fields):
        return self.respond({"type": "text", "text": text}, **fields)

    def think(self, text):
        return self.respond({"type": "thinking", "thinking": text})

    def use(self, tool, **arguments):
        """A `tool_use` block. Its id is left in `last_call`."""
        self.last_call = f"toolu_{self.new_id()}"
        return {"type": "tool_use", "id": self.last_call, "name": tool, "input": arguments}

    def result(self, output, call=None, error=False, extra=None, **fields):
        block = {"type": "tool_result", "tool_use_id": call or self.last_call, "content": output}
        return self.user([block | {"is_error": error}], toolUseResult=extra, **fields)

    def call(self, tool, arguments, output="ok", error=False, extra=None):
        """A turn with one call, and its result."""
        return self.respond(self.use(tool, **arguments)).result(output, error=error, extra=extra)

    def together(self, *calls):
        """A turn with several calls, each a (tool, arguments) pair, and their results."""
        blocks = [self.use(tool, **arguments) for tool, arguments in calls]
        self.respond(*blocks)
        for block in blocks:
            self.result(f"output of {block['id']}", call=block["id"])
        return self

    def file(self, name):
        return name if name.startswith("/") else f"{self.cwd}/{name}"

    def read(self, name, output="some text", error=False, **arguments):
        return self.call("Read", {"file_path": self.file(name), **arguments}, output, error)

    def edit(self, name, output="Updated.", error=False, old="a", new="b"):
        arguments = {"file_path": self.file(name), "old_string": old, "new_string": new}
        return self.call("Edit", arguments, output, error)

    def bash(self, command, output="done", code=0):
        return self.call(
            "Bash", {"command": command}, f"Exit code {code}\n{output}" if code else output, code > 0
        )

    def reject(self, tool, arguments, reason=""):
        said = f" To tell you how to proceed, the user said:\n{reason}" if reason else ""
        return self.call(tool, arguments, REJECTED + said, error=True)

    def interrupt(self):
        return self.user([{"type": "text", "text": "[Request interrupted by user]"}])

    def compact(self):
        return self.add("system", subtype="compact_boundary").user("A recap.", isCompactSummary=True)

    def skill(self, name):
        self.call("Skill", {"skill": name}, f"Launching skill: {name}")
        return self.user(
            f"Base directory for this skill: {self.cwd}/.claude/skills/{name}\n\nSteps.", isMeta=True
        )

    def delegate(self, prompt, report, child="a1", calls=0, kind="Explore", tool="Agent"):
        """A foreground sub-agent. For its own file, see `child`."""
        content = [{"type": "text", "text": report}]
        extra = {"status": "completed", "agentId": child, "content": content, "totalToolUseCount": calls}
        return self.call(tool, {"prompt": prompt, "subagent_type": kind}, content, extra=extra)

    def launch(self, prompt, child="a1"):
        """A background sub-agent, which `notify` ends."""
        extra = {"status": "async_launched", "agentId": child}
        return self.call("Agent", {"prompt": prompt}, "Async agent launched successfully.", extra=extra)

    def notify(self, report, child="a1", calls=0, status="completed"):
        return self.user(
            f"<task-notification>\n<task-id>{child}</task-id>\n<status>{status}</status>\n"
            f"<result>{report}</result>\n<usage><tool_uses>{calls}</tool_uses></usage>\n</task-notification>"
        )

    def child(self, prompt, agent="a1"):
        return Transcript(self.session, self.cwd, self.now, self.branch, agent).user(prompt)

    def fork(self, session):
        """A new session that opens with this one's records."""
        copy = Transcript(session, self.cwd, self.now + 60, self.branch)
        copy.records = [record | {"sessionId": session} for record in self.records]
        return copy

    def lines(self, start=0):
        return [json.dumps(record).encode() + b"\n" for record in self.records[start:]]

    def path(self, home):
        folder = Path(home, ".claude/projects", re.sub("[^A-Za-z0-9]", "-", self.cwd))
        if self.agent:
            return folder / self.session / "subagents" / f"agent-{self.agent}.jsonl"
        return folder / f"{self.session}.jsonl"

    def forget_written(self):
        """Let go of the records that are in the file, for a session too large to hold."""
        del self.records[: self._written]
        self._written = 0

    def write(self, home):
        """Append the records that are not written yet to its file under `home`, and give the path."""
        path = self.path(home)
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.write(b"".join(self.lines(self._written)))
        self._written = len(self.records)
        return path
